"""What each column holds and how it is spelt, judged by its first cells."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

from mlecli.reading.dates import is_date
from mlecli.reading.labels import clean, number_label
from mlecli.reading.numerals import Numeral, bare_numbers, is_currency, numeral
from mlecli.reading.table import Kind

MANY = 10
"""More different numbers than this are measurements, not the names of groups."""
EVIDENCE = 2000
"""The most different cells of an untidy column that are weighed."""
CODE = re.compile("[A-Z]{2}")
PROVES_POINT = re.compile(r"\.(?![0-9]{3}(?![0-9]))|(?<![0-9])0?\.|[0-9]{4}\.")


@dataclass(frozen=True)
class Judgement:
    kind: Kind
    mark: str | None = None
    """The decimal mark. With none, `1.234` and `1,234` are ambiguous."""
    unit: str = ""
    """The currency sign, percent sign or unit that goes with the numbers."""
    bare: bool = True
    """Whether the numbers seen have nothing but a sign, digits, a mark and an exponent."""
    coded: bool = False
    """Whether the labels are two-capital codes, among which `NO` is Norway."""
    example: str = ""
    """A cell whose reading the user might not expect."""
    doubt: str = ""
    """A cell that reads one way under each decimal mark."""

    def notes(self, name: str) -> tuple[str, ...]:
        grouped = self.mark is not None and self.mark not in self.doubt
        cell = self.example or (self.doubt if grouped else "")
        if self.kind is not Kind.NUMBER or (number := numeral(cell)) is None:
            return ()
        return (f"in {name!r}, {cell!r} is read as {number_label(number.under(self.mark))}",)


def mostly_numbers(numbers: Sequence[int], words: Sequence[int]) -> bool:
    """Judge a column by how often each of its different numbers and words occurs."""
    return sum(numbers) > sum(words) or len(numbers) > max(MANY, 2 * len(words))


def judge(cells: Sequence[str], missing: Set[str], forced: Kind | None = None) -> Judgement:
    """A column's spelling, with a decimal mark only if its own cells prove one."""
    spelling = _judge_bare(cells, missing) or _judge_untidy(cells, missing, forced is Kind.NUMBER)
    return replace(spelling, kind=forced) if forced else spelling


def _judge_bare(cells: Sequence[str], missing: Set[str]) -> Judgement | None:
    present = [cell for cell in cells if cell.lower() not in missing]
    if not present:
        return Judgement(Kind.EMPTY)
    for mark in ".,":
        if bare_numbers(present, mark) is not None:
            if PROVES_POINT.search(" ".join(present).replace(mark, ".")):
                return Judgement(Kind.NUMBER, mark)
            return Judgement(Kind.NUMBER, doubt=next((c.strip() for c in present if mark in c), ""))
    return None


def _judge_untidy(cells: Sequence[str], missing: Set[str], numeric: bool) -> Judgement:
    counts = Counter(cell for cell in map(clean, cells) if cell.lower() not in missing)
    seen = list(counts)[:EVIDENCE]
    if not seen:
        return Judgement(Kind.EMPTY)
    numbers = {cell: number for cell in seen if (number := numeral(cell))}
    unit = _unit(numbers, counts, numeric)
    numbers = {
        cell: n for cell, n in numbers.items() if n.unit in ("", "%", unit) or is_currency(n.unit)
    }
    words = [cell for cell in seen if cell not in numbers]
    if numeric or mostly_numbers([counts[c] for c in numbers], [counts[c] for c in words]):
        return _number_spelling(numbers, unit)
    if 2 * sum(counts[cell] for cell in words if is_date(cell)) > sum(counts[c] for c in seen):
        return Judgement(Kind.DATE)
    codes = sum(cell != "NO" and CODE.fullmatch(cell) is not None for cell in seen)
    return Judgement(Kind.TEXT, coded=2 * codes >= len(seen))


def _unit(numbers: Mapping[str, Numeral], counts: Counter[str], numeric: bool) -> str:
    """The column's unit. A few doses such as `5 mg` and `10 mg` are labels, and have none."""
    units = Counter[str]()
    for cell, number in numbers.items():
        units[number.unit] += counts[cell]
    for unit, count in units.most_common():
        if is_currency(unit):
            return unit
        if unit and 2 * count > sum(counts[cell] for cell in list(counts)[:EVIDENCE]):
            cells = [cell for cell, number in numbers.items() if number.unit == unit]
            varied = len(cells) > MANY or (
                len(cells) > max(2, count / 2) and not cells[0].isalnum()
            )
            if numeric or unit == "%" or varied:
                return unit
    return ""


def _number_spelling(numbers: Mapping[str, Numeral], unit: str) -> Judgement:
    votes = Counter(number.mark for number in numbers.values() if number.mark)
    mark = votes.most_common(1)[0][0] if votes else None
    surprises = (
        cell
        for cell, number in numbers.items()
        if (number.unit == unit != "" and not is_currency(unit)) or cell.endswith((")", "-"))
    )
    doubts = (cell for cell, number in numbers.items() if number.ambiguous and not mark)
    bare = bare_numbers(list(numbers), mark or ".") is not None
    return Judgement(Kind.NUMBER, mark, unit, bare, False, next(surprises, ""), next(doubts, ""))


@dataclass(frozen=True)
class Locale:
    """What a file as a whole says about its decimal mark."""

    sep: str
    proved: Set[str]
    """The marks that its columns prove."""
    given: str | None

    @property
    def usual(self) -> str:
        return self.given or ("," if self.proved == {","} else ".")

    def complete(self, spelling: Judgement) -> Judgement:
        """Give a column the mark that its own cells leave open, unless that would be a guess."""
        mark = self.given or spelling.mark
        if mark is None and spelling.kind is Kind.TEXT:
            mark = "," if self.sep == ";" and not self.proved else self.usual
        elif mark is None and self.proved:
            mark = (
                self.usual
                if self.proved == {"."} or (self.proved, self.sep) == ({","}, ";")
                else None
            )
        elif mark is None and self.sep != ";" and (self.sep == "," or "," not in spelling.doubt):
            mark = "."
        return spelling if mark == spelling.mark else replace(spelling, mark=mark)
