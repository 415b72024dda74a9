"""Telling the header from titles, units and data, by what the later rows have in common."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from itertools import pairwise

from mlecli.errors import BadInput
from mlecli.reading.cells.labels import clean
from mlecli.reading.cells.numerals import number_in, numeral
from mlecli.reading.delimited.pieces import Fields, filled, quoted
from mlecli.reading.delimited.separator import is_value

COLUMNS_SEEN = 60
YEAR = re.compile(r"(?:18|19|20)\d\d|2100")
RULE = re.compile(r"[-=+|: ]*(?:---|===)[-=+|: ]*")
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°$€£²³].*|\w{1,4}/\w{1,4}|[kcmµμn]?(?:m[23]?|g|s|l|w|wh|hz|pa|v)|units?"
    r"|count|years?|yrs?|days?|hours?|min|sec|ft|in|lbs?|usd|eur|gbp|ppm|text|number|date",
    re.IGNORECASE,
)


class FirstRows:
    """The first rows of a file, none of them blank."""

    def __init__(self, rows: Sequence[Fields], missing: Set[str], spaced: bool) -> None:
        self.rows, self.missing, self.spaced = rows, missing, spaced
        body = [row for row in rows if not row.cells[0].startswith("# ")] or rows
        late = [row.cells for row in body[len(body) // 2 :][:40]]
        self.fields = max(Counter(map(len, late)).items(), key=lambda item: item[::-1])[0]
        self.full = sorted(len(filled(cells[:COLUMNS_SEEN])) for cells in late)[3 * len(late) // 4]
        self.valued = []
        for j in range(min(self.fields, COLUMNS_SEEN)):
            present = self._present([cells[j] for cells in late if j < len(cells)])
            if 2 * sum(map(is_value, present)) >= max(len(present), 1):
                self.valued.append(j)

    def header(self) -> int:
        """The fullest line of words above the first line of values, or else the first full line."""
        start, candidates = self._after_sentences() if self.spaced else self._after_details(), []
        for at, row in enumerate(self.rows[start:], start):
            if self.is_title(row):
                continue
            values, words = self._census(row)
            size = self._size(row) + (not row.cells[0])
            if not self.valued or (values and size >= min(self.full, 3)):
                break
            if words:
                candidates.append(at)
        else:
            at = start
        if candidates and self.spaced and start:
            return candidates[0]
        if candidates:
            return max(candidates, key=lambda i: self._merit(self.rows[i]))
        above = self.rows[at - 1].cells
        commented = at > 0 and above[0].startswith("#") and self._census(self.rows[at])[0] > 0
        return at - 1 if commented and len(above) - (above[0] == "#") == self.fields else at

    def is_title(self, row: Fields) -> bool:
        """Whether a line above the data is a comment, or too sparse to name the columns."""
        first, size = clean(row.cells[0]), self._size(row)
        if first.startswith("#") and first.lower() not in self.missing:
            comment = first.startswith("# ") or (self.spaced and first == "#")
            return comment or len(row.cells) != self.fields or size < min(self.full, 2)
        if first.startswith("```") or len(row.cells) == 1 < self.fields:
            return True
        if 2 * len(row.cells) < self.fields and not is_value(first):
            return True
        if self._census(row)[0] and len(row.cells) >= self.fields:
            return False
        return (size == 1 < self.full and bool(first)) or 2 * size < self.full

    def is_units(self, row: Fields) -> bool:
        """Whether a line below the header has only words where the values belong."""
        if RULE.fullmatch("".join(row.cells)):
            return True
        values, words = self._census(row)
        if values or not words:
            return False
        cells = self._present(row.cells[:COLUMNS_SEEN])
        if 2 * self._units(row) >= len(cells):
            return True
        like_data = any(self._recurrences(row)) or any(re.match(r"\W*\d+\W*$", c) for c in cells)
        return not like_data and (1 < words == len(cells) or words > 2)

    def check_names(self, header: Fields) -> list[str]:
        """Refuse a header that is really the first row of data."""
        recurring = self._recurrences(header)
        values, words = self._census(header)
        if values and not words:
            names, last = self._valued_cells(header), self._valued_cells(self.rows[-1])
            series = _is_series(names) or header.cells == ["", "0", "1"]
            if (
                (series and not all(recurring) and not _is_series(last))
                or (_are_years(header.cells) and not _are_years(self.rows[-1].cells))
                or (_have_units(names) and not _have_units(last))
            ):
                return [f"line {header.line} is taken as the header, though its names are numbers"]
        elif self.valued or min(recurring, default=0) < max(2, len(self.rows) / 20):
            return []
        raise BadInput(
            f"line {header.line} looks like data, not column names: {quoted(header.cells, ',')}.",
            "Give --no-header. If these are the names, put a letter before one of them.",
        )

    def _after_sentences(self) -> int:
        """Where spaces separate, a title is split into words as the header is. So the header is the
        last line above the values that has a word for each column, and is no line of units.
        """
        named = []
        for at, row in enumerate(self.rows if self.valued else ()):
            values, words = self._census(row)
            if values and not words and len(row.cells) >= self.fields:
                break
            distinct = len(set(row.cells)) == len(row.cells) and row.cells[0] != "#"
            if distinct and not values and self.fields - len(row.cells) in (0, 1):
                named.append((2 * self._units(row) < len(row.cells), len(row.cells), at))
        return max(named)[-1] if named else 0

    def _after_details(self) -> int:
        """Skip an opening block of `key,value` lines that a blank line and a header follow."""
        for at, (row, after) in enumerate(pairwise(self.rows[:30]), 1):
            if self._size(row) > 2 or is_value(clean(row.cells[0])) or (self.full <= 2 and at > 6):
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
                single = at == 1 and self._size(row) >= self.full > 1
                return 0 if single or (self.is_units(after) and self._units(after) > 1) else at
        return 0

    def _present(self, cells: Sequence[str]) -> list[str]:
        return [cell for cell in map(clean, cells) if cell.lower() not in self.missing]

    def _census(self, row: Fields) -> tuple[int, int]:
        """How many values and how many words a row has in the columns of values."""
        if len(row.cells) == self.fields - 1 and not any(
            map(is_value, filled(row.cells[:COLUMNS_SEEN]))
        ):
            row = Fields(row.line, ["", *row.cells])  # A header with no field for the row labels.
        cells = self._valued_cells(row)
        values = sum(map(is_value, cells))
        return values, len(cells) - values

    def _recurrences(self, row: Fields) -> list[int]:
        """How often each cell of a row comes again in its column."""
        later = [other.cells for other in self.rows if other.line > row.line]
        return [
            sum(cells[j].strip() == cell.strip() for cells in later if j < len(cells))
            for j, cell in enumerate(row.cells[:COLUMNS_SEEN])
            if cell.strip()
        ]

    def _valued_cells(self, row: Fields) -> list[str]:
        return self._present([row.cells[j] for j in self.valued if j < len(row.cells)])

    def _size(self, row: Fields) -> int:
        return len(filled(row.cells[:COLUMNS_SEEN]))

    def _units(self, row: Fields) -> int:
        return sum(UNIT.fullmatch(cell) is not None for cell in filled(row.cells[:COLUMNS_SEEN]))

    def _merit(self, row: Fields) -> tuple[bool, int]:
        names = filled(row.cells[:COLUMNS_SEEN])
        plain = not RULE.fullmatch("".join(names)) and not names[0].endswith(":")
        rivals = row is not self.rows[0] and self._units(row) == len(names)
        return plain, len(set(names)) - rivals


def _have_units(cells: Sequence[str]) -> bool:
    return any((number := numeral(cell)) and number.unit for cell in cells)


def _are_years(cells: Sequence[str]) -> bool:
    """Whether the values among the cells are two or more years, in order."""
    years = list(filter(is_value, filled(cells)))
    ordered = sorted(set(years)) in (years, years[::-1])
    return len(years) > 1 and ordered and all(map(YEAR.fullmatch, years))


def _is_series(names: Sequence[str]) -> bool:
    """Whether numbers run as years, wavelengths and the positions of columns do."""
    values = [number_in(name, ".") for name in names if numeral(name)]
    if len(values) < len(names):
        return len(names) > 2 and not values and list(names) == sorted(set(names))
    steps = [after - before for before, after in pairwise(values)]
    if not steps or not (all(step > 0 for step in steps) or all(step < 0 for step in steps)):
        return False
    positions = len(values) > 2 and values[0] in (0, 1) and set(steps) == {1}
    return _are_years(names) or positions or len(values) >= 10
