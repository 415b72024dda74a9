"""Where the table stands in a file: its header, and what lies above and just below that."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass
from itertools import pairwise

from mlecli.errors import BadInput
from mlecli.reading.labels import clean
from mlecli.reading.numerals import numeral
from mlecli.reading.pieces import Row
from mlecli.reading.separator import ROWS_SEEN, is_value

COLUMNS_SEEN = 60
RULE = re.compile(r"[-=+|: ]*(?:---|===)[-=+|: ]*")
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°$€£²³].*|\w{1,4}/\w{1,4}|[kcmµμn]?(?:m[23]?|g|s|l|w|wh|hz|pa|v)|units?"
    r"|count|years?|yrs?|days?|hours?|min|sec|ft|in|lbs?|usd|eur|gbp|ppm|text|number|date",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    sep: str
    header: Sequence[str]
    missing: Set[str]
    first_line: int
    """Where the data start."""
    headings: Sequence[tuple[str, ...]] = ()
    """The filled cells of each line above that, which come again in files joined end to end."""
    notes: Sequence[str] = ()
    aligned: bool = False
    """Whether spaces separate, so that a row which lacks a cell does not show which."""


def filled(cells: Sequence[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(clean, cells)))


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(clean, cells))


def extent(cells: Sequence[str]) -> int:
    """How many cells there are up to the last filled one."""
    return next((j + 1 for j in reversed(range(len(cells))) if clean(cells[j])), 0)


def find_layout(rows: Sequence[Row], sep: str, has_header: bool, missing: Set[str]) -> Layout:
    """Settle the layout from the rows of the head."""
    rows = [row for row in rows if not is_blank(row.cells)]
    if not rows:
        raise BadInput("the input is empty.", "Give a table with a header line and rows below it.")
    shape = _Shape(rows[:ROWS_SEEN], missing)
    if not has_header:
        first = next((i for i, row in enumerate(rows) if not shape.is_title(row)), 0)
        width = max(extent(row.cells) for row in rows[first:] if len(row.cells) <= shape.fields)
        names = [f"V{j + 1}" for j in range(width)]
        return Layout(
            sep, names, missing, rows[first].line, (), _skipped(rows[:first], "above the data", sep)
        )
    at = shape.header()
    below = at + 1
    while below < min(at + 3, len(rows) - 1) and shape.is_units(rows[below]):
        below += 1
    header = _names(rows[at].cells, rows[below:], sep, shape.fields)
    notes = [
        *_skipped(rows[:at], "above the header", sep),
        *shape.check_names(Row(rows[at].line, header), rows[below:ROWS_SEEN]),
        *_skipped(rows[at + 1 : below], "below the header, as units or a rule", sep),
    ]
    first_line = (
        rows[below].line if below < len(rows) else rows[-1].line + 1 + "".join(header).count("\n")
    )
    return Layout(
        sep, header, missing, first_line, [filled(row.cells) for row in rows[:below]], notes
    )


def excerpt(cells: Sequence[str], sep: str) -> str:
    text = sep.join(cells[: extent(cells)]).strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _skipped(rows: Sequence[Row], where: str, sep: str) -> list[str]:
    if not rows:
        return []
    lines = f"line {rows[0].line}" if len(rows) == 1 else f"lines {rows[0].line} to {rows[-1].line}"
    return [f"{lines} skipped {where}: {excerpt(rows[0].cells, sep)}"]


def _names(header: list[str], data: Sequence[Row], sep: str, fields: int) -> list[str]:
    """The header, less a comment sign and trailing separators, and with room for row labels."""
    if sep == " " and header[0] == "#" and len(header) > fields:
        header = header[1:]
    header = [re.sub(r"^# +(?!of )(?=\S)", "", header[0]), *header[1:]]
    if _has_row_labels(header, data[:ROWS_SEEN]):
        return ["", *header]
    width = extent(header)
    if width < len(header):
        width = max([width, *(extent(row.cells[: len(header)]) for row in data)])
    return header[:width]


def _has_row_labels(header: Sequence[str], data: Sequence[Row]) -> bool:
    """R's `write.table` gives each row a label, all different, and the header no field for it."""
    if not data or not clean(header[0]) or any(len(r.cells) != len(header) + 1 for r in data[:5]):
        return False
    labels = [clean(row.cells[0]) for row in data]
    if len(set(labels)) < len(labels) or any(re.fullmatch(r"-?\d*\.\d+", x) for x in labels):
        return False
    return 2 * sum(extent(row.cells) > len(header) for row in data) > len(data)


class _Shape:
    """What the later rows of the head have in common, by which the earlier ones are told apart."""

    def __init__(self, rows: Sequence[Row], missing: Set[str]) -> None:
        self.rows, self.missing = rows, missing
        body = [row for row in rows if not row.cells[0].startswith("# ")] or rows
        late = [row.cells for row in body[len(body) // 2 :][:40]]
        self.fields = max(Counter(map(len, late)).items(), key=lambda item: item[::-1])[0]
        self.full = sorted(len(filled(cells[:COLUMNS_SEEN])) for cells in late)[len(late) // 2]
        self.valued = []
        for j in range(min(self.fields, COLUMNS_SEEN)):
            present = self._present([cells[j] for cells in late if j < len(cells)])
            if 2 * sum(map(is_value, present)) >= max(len(present), 1):
                self.valued.append(j)

    def header(self) -> int:
        """The fullest line of words above the first line of values, or else the first full line."""
        start, candidates = self._after_details(), []
        for at, row in enumerate(self.rows[start:], start):
            if self.is_title(row):
                continue
            values, words = self._census(row)
            if not self.valued or (values and self._size(row) >= min(self.full, 3)):
                break
            if words:
                candidates.append(at)
        else:
            at = start
        if candidates:
            return max(candidates, key=lambda i: self._merit(self.rows[i]))
        above = self.rows[at - 1].cells
        commented = at > 0 and above[0].startswith("#") and self._census(self.rows[at])[0] > 0
        return at - 1 if commented and len(above) - (above[0] == "#") == self.fields else at

    def is_title(self, row: Row) -> bool:
        """Whether a line above the data is a comment, or too sparse to name the columns."""
        first, size = clean(row.cells[0]), self._size(row)
        if first.startswith("#") and first.lower() not in self.missing:
            return (
                first.startswith("# ") or len(row.cells) != self.fields or size < min(self.full, 2)
            )
        if first.startswith("```"):
            return True
        if self._census(row)[0] and len(row.cells) >= self.fields:
            return False
        return (size == 1 < self.full and bool(first)) or 2 * size < self.full

    def is_units(self, row: Row) -> bool:
        """Whether a line below the header has only words where the values belong."""
        if RULE.fullmatch("".join(row.cells)):
            return True
        values, words = self._census(row)
        if values or not words:
            return False
        cells = self._present(row.cells[:COLUMNS_SEEN])
        return 2 * self._units(row) >= len(cells) or 1 < words == len(cells) or words > 2

    def check_names(self, header: Row, data: Sequence[Row]) -> list[str]:
        """Refuse a header that is really the first row of data."""
        names = [clean(cell) for cell in header.cells[:COLUMNS_SEEN]]
        recurring = [
            sum(clean(row.cells[j]) == name for row in data if j < len(row.cells))
            for j, name in enumerate(names)
        ]
        values, words = self._census(header)
        if values and not words:
            numbers = [names[j] for j in self.valued if j < len(names) and names[j]]
            if not all(recurring) and _is_series(numbers):
                return [f"line {header.line} is taken as the header, though its names are numbers"]
        elif self.valued or min(recurring, default=0) < max(2, len(data) / 20):
            return []
        raise BadInput(
            f"line {header.line} looks like data, not column names: {excerpt(header.cells, ',')}.",
            "Give --no-header. If these are the names, put a letter before one of them.",
        )

    def _after_details(self) -> int:
        """Skip an opening block of `key,value` lines that a blank line and a header follow."""
        for at, (row, after) in enumerate(pairwise(self.rows[:30]), 1):
            if self._size(row) > 2:
                break
            values, words = self._census(after)
            named = (words and not values) if self.valued else self.full > 2
            repeated = any(filled(r.cells) == filled(after.cells) for r in self.rows[:at])
            if (
                after.line > row.line + 1
                and named
                and self._size(after) >= self.full
                and not repeated
            ):
                single = at == 1 and self._size(row) >= self.full
                return 0 if single or (self.is_units(after) and self._units(after) > 1) else at
        return 0

    def _present(self, cells: Sequence[str]) -> list[str]:
        return [cell for cell in map(clean, cells) if cell.lower() not in self.missing]

    def _census(self, row: Row) -> tuple[int, int]:
        """How many values and how many words a row has in the columns of values."""
        shift = len(row.cells) == self.fields - 1 and not any(
            map(is_value, filled(row.cells[:COLUMNS_SEEN]))
        )
        cells = self._present(
            [row.cells[j - shift] for j in self.valued if shift <= j < len(row.cells) + shift]
        )
        values = sum(map(is_value, cells))
        return values, len(cells) - values

    def _size(self, row: Row) -> int:
        return len(filled(row.cells[:COLUMNS_SEEN]))

    def _units(self, row: Row) -> int:
        return sum(UNIT.fullmatch(cell) is not None for cell in filled(row.cells[:COLUMNS_SEEN]))

    def _merit(self, row: Row) -> tuple[bool, int]:
        names = filled(row.cells[:COLUMNS_SEEN])
        plain = not RULE.fullmatch("".join(names)) and not names[0].endswith(":")
        rivals = row is not self.rows[0] and self._units(row) == len(names)
        return plain, len(set(names)) - rivals


def _is_series(names: Sequence[str]) -> bool:
    """Whether numbers run as years, wavelengths and the positions of columns do."""
    values = [number.point for name in names if (number := numeral(name))]
    if len(values) < len(names):
        return len(names) > 2 and not values and list(names) == sorted(set(names))
    steps = [after - before for before, after in pairwise(values)]
    if not steps or not (all(step > 0 for step in steps) or all(step < 0 for step in steps)):
        return False
    years = all(value.is_integer() and 1800 <= value <= 2100 for value in values)
    positions = len(values) > 2 and values[0] in (0, 1) and set(steps) == {1}
    return years or positions or len(values) >= 10
