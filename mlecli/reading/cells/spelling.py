"""What each column holds and how it is spelt, judged from tallies of its cells."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

from mlecli.reading.cells.labels import number_label
from mlecli.reading.cells.numerals import is_currency, is_measure, number_in
from mlecli.reading.cells.tally import MANY, UNSEEN, WHOLE, Tally
from mlecli.reading.table import Kind, Spelling


def judge(tally: Tally, forced: Kind | Spelling | None, dates: str | None) -> Spelling:
    """A column's spelling, with no decimal mark but a saved one. With no cells, it is numbers."""
    if not isinstance(forced, Spelling):
        unit = _unit(tally, numeric=forced is Kind.NUMBER)
        kind = forced or _commonest_kind(tally, unit)
        forced = Spelling(kind, unit=unit if kind is Kind.NUMBER else "")
    if forced.kind is not Kind.DATE:
        return forced
    orders = [dates, *tally.proofs(Kind.DATE), forced.dates]
    return replace(forced, dates=next(filter(None, orders), None))


def _commonest_kind(tally: Tally, unit: str) -> Kind:
    rows = dict.fromkeys((Kind.NUMBER, Kind.DATE, Kind.TEXT), 0)
    for form, count in tally.rows.items():
        rows[Kind.TEXT if form.unit != unit and is_measure(form.unit) else form.kind] += count
    majority = (kind for kind, count in rows.items() if 2 * count > sum(rows.values()))
    return next(majority, Kind.TEXT if tally.rows else Kind.NUMBER)


def _unit(tally: Tally, numeric: bool) -> str:
    """A currency, or the unit of most cells. A few doses, as `5 mg` and `10 mg`, are labels."""
    if not any(form.unit for form in tally.rows):
        return ""
    rows = Counter[str]()
    for form, count in tally.rows.items():
        rows[form.unit] += 0 if form.zero else count
    for unit in sorted(filter(None, rows), key=lambda unit: (-rows[unit], unit)):
        if is_currency(unit):
            return unit
        if 2 * rows[unit] > rows.total():
            different = len(tally.measures)
            spaced = not all(map(str.isalnum, tally.measures))
            varied = different > MANY or (spaced and different > max(2, rows[unit] / 2))
            if numeric or unit == "%" or varied:
                return unit
    return ""


def pooled(files: Sequence[Sequence[Tally]]) -> list[Tally]:
    """Each column's tally over several files."""
    return [reduce(add, column) for column in zip(*files, strict=True)]


def decimal_marks(
    tallies: Sequence[Tally], sep: str, saved: Sequence[str | None]
) -> list[str | None]:
    """The decimal mark of each column of a file, or `None` where it would be a guess.

    The column's own cells decide; failing that a model's `saved` mark, unless the file shows
    another; failing that the other columns; failing that the separator.
    """
    own = [next(iter(tally.proofs(Kind.NUMBER)), None) for tally in tallies]

    def proves(mark: str) -> bool:
        proving = (tally for tally, its in zip(tallies, own, strict=True) if its == mark)
        return any(_commonest_kind(t, _unit(t, numeric=False)) is Kind.NUMBER for t in proving)

    proved = set(filter(proves, ".,"))

    def unproved(tally: Tally, kept: str | None) -> str | None:
        if kept:
            return kept if kept in proved or not proved else None
        doubts = {form.doubt for form in tally.rows}
        # 999 beside 1.000 suggests thousands; a program that writes three decimals does so always.
        grouped = "." in doubts and (WHOLE in tally.rows or UNSEEN in tally.rows)
        if proved == {","}:
            return "," if sep == ";" or grouped or "." not in doubts else None
        if proved:
            return "." if proved == {"."} else None
        only_decimals = sep != ";" and "." in doubts and "," not in doubts and not grouped
        return "." if sep == "," or only_decimals else None

    return [m or unproved(tally, kept) for m, tally, kept in zip(own, tallies, saved, strict=True)]


def surprise(tally: Tally, spelling: Spelling) -> str | None:
    """How a cell is read, if the user might not expect it."""
    settled = spelling.decimal in tally.proofs(Kind.NUMBER)
    for form, cell in tally.examples.items():
        grouped = not settled and spelling.decimal and form.doubt not in ("", spelling.decimal)
        if (
            grouped
            or form.odd_sign
            or (form.unit == spelling.unit != "" and not is_currency(form.unit))
        ):
            return f"{cell!r} is read as {number_label(number_in(cell, spelling.decimal))}"
    return None
