"""What every kind of source hands to a scan: rows whose cells are split, but not yet understood."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.reading.table import Kind

NEEDS_QUOTES = re.compile(r'[,"\r\n]')
SAMPLE_ROWS = 1000
SAMPLE_CELLS = 10_000


class Cells(NamedTuple):
    """Part of a column, as written: row `i` holds `values[codes[i]]`."""

    values: Sequence[str]
    codes: Ints
    """The values are in the order of their first rows."""
    typed: Floats | None = None
    """For each value that its format holds as a number, that number. NaN for the others."""

    @classmethod
    def of(cls, cells: Iterable[Any]) -> "Cells":
        position: dict[Any, int] = {}
        codes = [position.setdefault(cell, len(position)) for cell in cells]
        return cls(list(position), np.array(codes, np.intp))

    def each(self) -> list[str]:
        return [self.values[code] for code in self.codes.tolist()]

    def take(self, rows: Mask) -> "Cells":
        kept = Cells.of(self.codes[rows].tolist())
        old: Any = kept.values
        typed = None if self.typed is None else self.typed[old]
        return Cells([self.values[code] for code in old], kept.codes, typed)

    def first_rows(self) -> Ints:
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.codes), prepend=-1))


class Oddity(NamedTuple):
    """A line that was not an ordinary row."""

    what: str
    line: int


class Batch(NamedTuple):
    lines: Ints
    """Where each row starts in its file."""
    numbers: Floats
    """A chunk's numbers, NaN but for the columns that the source has converted itself."""
    cells: Mapping[int, Cells]
    records: Callable[[], list[str]]
    """The rows as comma-separated text."""
    oddities: Sequence[Oddity] = ()

    def without(self, rows: Mask, why: str) -> "Batch":
        return Batch(
            self.lines[~rows],
            self.numbers.compress(~rows, axis=1),
            {j: cells.take(~rows) for j, cells in self.cells.items()},
            lambda: list(compress(self.records(), ~rows)),
            [*self.oddities, *(Oddity(why, line) for line in self.lines[rows].tolist())],
        )


class Request(NamedTuple):
    """How a scan wants a source's columns, which it knows by their positions in that source."""

    height: int
    """The rows of a chunk's numbers."""
    slots: Mapping[int, int]
    """Columns that the source may put straight into those rows, where all cells are bare."""
    decimal: str
    whole: Set[int]
    """Those of them in which only whole numbers count as bare."""
    ignored: Set[int]
    """Columns that are not wanted. It may grow during the scan."""


class File(NamedTuple):
    number: int
    name: str
    one_of_several: bool = False

    def about(self, remark: str) -> str:
        return f"{self.name}: {remark}" if self.one_of_several else remark


@dataclass(frozen=True)
class Part:
    """One file or frame, opened and with its first rows seen."""

    header: Sequence[str]
    """The names as written, blank where there is none."""
    sample: Sequence[Sequence[str]]
    """The first cells of each column whose values come as text."""
    batches: Callable[[Request], Iterator[Batch]]
    sep: str = ","
    notes: Sequence[str] = ()
    unit: str = "line"
    declared: Mapping[int, Kind] = field(default_factory=dict)
    """The kinds that the format itself states."""
    orders: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """The labels of the columns whose format states their order."""
    row_labels: Set[int] = frozenset()
    """The columns that the format marks as an index, not as data."""


def sample_rows(columns: int) -> int:
    return min(SAMPLE_ROWS, 5 + SAMPLE_CELLS // max(columns, 1))


def csv_record(cells: Iterable[str]) -> str:
    return ",".join(
        '"' + cell.replace('"', '""') + '"' if NEEDS_QUOTES.search(cell) else cell for cell in cells
    )
