"""What every kind of source hands to a scan: rows whose cells are split, but not yet understood."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.reading.table import Kind


@dataclass(frozen=True)
class Cells:
    """Part of a column, as written: row `i` holds `values[codes[i]]`. Values come in row order."""

    values: Sequence[str]
    codes: Ints

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Cells":
        position: dict[str, int] = {}
        codes = [position.setdefault(cell, len(position)) for cell in cells]
        return cls(list(position), np.array(codes, np.intp))

    def first_row(self, value: int) -> int:
        return int(np.argmax(self.codes == value))


@dataclass(frozen=True)
class Oddity:
    """A line that was not an ordinary row."""

    what: str
    line: int


@dataclass(frozen=True)
class Batch:
    lines: range | Ints
    """Where each row starts in its file."""
    numbers: Floats
    """A chunk's numbers, with only the columns absent from `cells` filled in."""
    cells: Mapping[int, Cells]
    records: Callable[[], list[str]]
    """The rows as comma-separated text."""
    oddities: Sequence[Oddity] = ()


@dataclass(frozen=True)
class Request:
    """How a scan wants a source's columns, which it knows by their positions in that source."""

    height: int
    """The rows of a chunk's numbers."""
    slots: Mapping[int, int]
    """Columns that the source may put straight into those rows, where all cells are plain."""
    decimal: str
    unsure: Set[int]
    """Those of them in which only whole numbers count as plain."""
    missing: Set[str]
    ignored: Set[int]
    """Columns that are not wanted. It may grow during the scan."""


@dataclass(frozen=True)
class Part:
    """One file or frame, opened and with its first rows seen."""

    header: Sequence[str]
    """The names as written, blank where there is none."""
    sample: Sequence[Sequence[str]]
    """The first cells of each column."""
    batches: Callable[[Request], Iterator[Batch]]
    sep: str = ","
    declared: Mapping[int, Kind] = field(default_factory=dict)
    """The kinds that the format itself states."""
    notes: Sequence[str] = ()
    unit: str = "line"


def csv_record(cells: Iterable[str]) -> str:
    return ",".join(
        '"' + cell.replace('"', '""') + '"'
        if "," in cell or '"' in cell or "\n" in cell or "\r" in cell
        else cell
        for cell in cells
    )


def reordered(records: Iterable[str], order: Sequence[int]) -> list[str]:
    return [csv_record(cells[j] for j in order) for cells in csv.reader(records)]
