"""A column of numbers or dates on its way through a scan: its values, and its first fault."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.errors import BadInput, shell_word
from mlecli.reading.batch import Cells
from mlecli.reading.cells import dates
from mlecli.reading.cells.labels import LONGEST_EXCERPT, clean, excerpt
from mlecli.reading.cells.missing import MissingCodes
from mlecli.reading.cells.numerals import TYPOGRAPHY, number_in, numeral
from mlecli.reading.cells.tally import GAP, WHOLE, ZERO, Form, Tally, survey
from mlecli.reading.table import Kind, OtherUnit, Spelling


class BadCell(NamedTuple):
    row: int
    cell: str
    spelling: Spelling


class Quantities:
    def __init__(self, name: str, missing: MissingCodes) -> None:
        self.name, self.missing, self.gaps = name, missing, 0
        self._first: dict[str, BadCell] = {}
        """The first cell that is in a `foreign` unit, and the first that is otherwise `bad`."""

    def convert(self, cells: Cells, start: int, spelling: Spelling, tally: Tally) -> Floats:
        """Each row's value, NaN if it is missing or bad. `start` rows come before these."""
        written = list(map(clean, cells.values))
        if spelling.kind is Kind.DATE:
            forms, values = _dates(written, spelling, self.missing)
        else:
            forms, values = _numbers(written, cells.typed, spelling, self.missing)
        counts = np.bincount(cells.codes, minlength=len(written))
        tally.add(written, forms, counts.tolist())
        gaps = np.array([form is GAP for form in forms])
        if spelling.kind is Kind.NUMBER:
            gaps |= np.isin(values, self.missing.numbers)
        foreign, bad = _in_other_unit(forms, spelling) & ~gaps, ~gaps & ~np.isfinite(values)
        for how, marked in ("foreign", foreign), ("bad", bad):
            if how not in self._first and marked.any():
                row = int(np.argmax(marked[cells.codes]))
                self._first[how] = BadCell(start + row, written[cells.codes[row]], spelling)
        self.gaps += int(counts[gaps].sum())
        return np.where(gaps | bad | foreign, np.nan, values)[cells.codes]

    def absorb(self, other: "Quantities", start: int) -> None:
        self.gaps += other.gaps
        for how, first in other._first.items():
            self._first.setdefault(how, first._replace(row=start + first.row))

    def fault(self, locate: Callable[[int], str]) -> BadInput | None:
        if not self._first:
            return None
        row, cell, spelling = self._first.get("foreign") or self._first["bad"]
        found = has_cell(self.name, cell, locate(row))
        if "foreign" not in self._first:
            return self._refusal(cell, found, spelling)
        unit = f"in {spelling.unit!r}" if spelling.unit else "without a unit"
        remedy = mend_cell(self.name, cell, self.missing)
        return OtherUnit(f"{found}, but its numbers are {unit}.", remedy)

    def _refusal(self, cell: str, found: str, spelling: Spelling) -> BadInput:
        remedy, mark = mend_cell(self.name, cell, self.missing), spelling.decimal
        if spelling.kind is Kind.DATE:
            if not (parts := dates.date_parts(cell)) or not dates.needs_order(parts):
                return BadInput(f"{found}, which is not a date.", remedy)
            if spelling.dates:
                return BadInput(f"{found}, which is no {spelling.dates} date.", remedy)
            return BadInput(
                f"{found}, an ambiguous spelling of a date.",
                "Give --dates day-first or --dates month-first.",
            )
        if numeral(cell) is None:
            return BadInput(f"{found}, which is not a number.", remedy)
        point, comma = number_in(cell, "."), number_in(cell, ",")
        if not math.isfinite(point) and not math.isfinite(comma):
            return BadInput(f"{found}, which is not a finite number.", remedy)
        if mark is None:
            return BadInput(
                f"{found}, which could be {point:g} or {comma:g}.",
                "Give the decimal mark: --decimal . or --decimal ,",
            )
        return BadInput(
            f"{found}, but its decimal mark is {mark!r}.",
            "Correct it, or give the file's mark with --decimal.",
        )


def _numbers(
    cells: Sequence[str], typed: Floats | None, spelling: Spelling, missing: MissingCodes
) -> tuple[list[Form], Floats]:
    written = survey(cells, missing.words)
    plain = "\n".join(cells).translate(TYPOGRAPHY).split("\n")
    forms, values = (
        [form for form, _ in written],
        [
            number.value(cell, spelling.decimal) if number else math.nan
            for cell, (_, number) in zip(plain, written, strict=True)
        ],
    )
    for at, value in enumerate([] if typed is None else typed.tolist()):
        if math.isfinite(value):  # It needs no decimal mark, and is no evidence of one.
            forms[at], values[at] = WHOLE if value else ZERO, value
    return forms, np.array(values)


def _in_other_unit(forms: Sequence[Form], spelling: Spelling) -> Mask:
    """A bare number goes with any unit but percent: beside 12%, 0.12 could be on either scale."""
    fitting = {spelling.unit} if spelling.unit == "%" else {spelling.unit, ""}
    foreign = {
        form
        for form in set(forms)
        if form.kind is spelling.kind is Kind.NUMBER and not form.zero and form.unit not in fitting
    }
    return np.array([form in foreign for form in forms]) if foreign else np.zeros(len(forms), bool)


def _dates(
    cells: Sequence[str], spelling: Spelling, missing: MissingCodes
) -> tuple[list[Form], Floats]:
    present = [cell.lower() not in missing.words for cell in cells]
    written, values = list(compress(cells, present)), np.full(len(cells), np.nan)
    if (iso := dates.iso_days(written)) is not None:
        values[present] = iso
        date = Form(Kind.DATE)
        return [date if there else GAP for there in present], values
    values[present] = [dates.days(cell, spelling.dates) for cell in written]
    return forms_of(cells, missing), values


def forms_of(cells: Sequence[str], missing: MissingCodes) -> list[Form]:
    """The forms of cleaned cells, with the order of day and month that each date proves."""
    return [
        form._replace(proves=dates.proved_order(cell)) if form.kind is Kind.DATE else form
        for cell, (form, _) in zip(cells, survey(cells, missing.words), strict=True)
    ]


def tally_of(counts: Mapping[str, int], missing: MissingCodes) -> Tally:
    """The tally of cells that occur so many times each."""
    tally, cells = Tally(), list(map(clean, counts))
    tally.add(cells, forms_of(cells, missing), counts.values())
    return tally


def has_cell(name: str, cell: str, where: str) -> str:
    return f"column {name!r} has {excerpt(cell)} on {where}"


def mend_cell(name: str, cell: str, missing: MissingCodes) -> str:
    """What to do about a cell that is unlike the rest of its column."""
    labels = f"--categorical {shell_word(name)} if the column holds labels."
    if "," in cell or len(cell) > LONGEST_EXCERPT:  # --na takes a list with commas.
        return f"Correct it, or give {labels}"
    return f"Correct it, give {missing.adding(cell)} if it means a missing value, or {labels}"
