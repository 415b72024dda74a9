"""A file once it has been read: typed columns, and their values in chunks of rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from mlecli.arrays import Floats, Ints
from mlecli.errors import BadInput

T = TypeVar("T")


class Kind(StrEnum):
    NUMBER = "number"
    TEXT = "text"
    DATE = "date"
    EMPTY = "empty"


@dataclass(frozen=True)
class Spelling:
    """How a column was written. A model keeps it, to have new rows read in the same way."""

    kind: Kind
    decimal: str | None = None
    unit: str = ""
    """The currency, percent sign or unit that goes with its numbers."""
    dates: str | None = None
    """`day-first` or `month-first`, for dates such as 01/02/2024."""
    verbatim: bool = False
    """Whether the labels `1.1` and `1.10` differ."""

    def marked(self, decimal: str | None) -> "Spelling":
        return Spelling(self.kind, decimal, self.unit, self.dates, self.verbatim)


class OtherUnit(BadInput):
    """The fault of a column whose numbers are not all in the unit that they should be in."""


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    slot: int
    """Its row in `Chunk.codes` if it is text, else its row in `Chunk.numbers`."""
    missing: int = 0
    levels: Sequence[str] = ()
    """The labels of a text column; a code is a position here."""
    all_different: bool = False
    """A text column in which no label is repeated."""
    unnamed: bool = False
    """It holds row labels: the header gave it no name, or the format marks it as an index."""
    fault: BadInput | None = None
    """Why a model cannot use it. Raised only by a model that tries."""
    notes: tuple[str, ...] = ()
    """What to tell the user of a model that uses it."""
    nearly_all_different: bool = False
    """A text column with at least nine different labels to every ten rows that have one."""
    spelling: Spelling = Spelling(Kind.EMPTY)
    order: tuple[str, ...] = ()
    """The labels in the order that the file declares, if it does."""


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows. Each column of the file is one contiguous row of an array here."""

    start: int
    """How many rows of the table come before these."""
    numbers: Floats
    """Finite, or NaN where a value is missing. Dates are days since 1970."""
    codes: NDArray[np.int32]
    """-1 where a label is missing."""

    def __len__(self) -> int:
        return int(self.numbers.shape[1])

    def load(self) -> "Chunk":
        return self

    def recoded(self, recoding: Mapping[int, Ints]) -> "Chunk":
        """`recoding` holds, by slot, what each code becomes. Its last entry is for -1."""
        codes = self.codes.copy()
        for slot, new in recoding.items():
            codes[slot] = new[codes[slot]]
        return replace(self, codes=codes)


class Handle(Protocol):
    """A chunk, or the place on disk from which to load it."""

    def load(self) -> Chunk: ...


class Remote(Protocol):
    """Chunks that other machines hold. They are never loaded here: `Partitions` says how."""

    def map(self, task: Callable[[Chunk], T]) -> Iterator[T]: ...
    def persist(self, split: Callable[[Chunk], list[Chunk]], regroup: Any) -> "Remote": ...


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    handles: Sequence[Handle] | Remote
    """Any thread may load a chunk; no one may write to one."""
    rows: int
    locate: Callable[[int], str]
    """Where a row stands in the input, as in "line 17" or "line 17 of b.csv"."""
    notes: tuple[str, ...] = ()
    budget: int = 1 << 29
    """The bytes of rows that may be held in memory."""
    passed_over: int = 0
    """The rows that were read and that a filter left out."""

    @property
    def rows_read(self) -> int:
        return self.rows + self.passed_over

    def map(self, task: Callable[[Chunk], T]) -> Iterator[T]:
        if isinstance(self.handles, Sequence):
            return (task(handle.load()) for handle in self.handles)
        return self.handles.map(task)

    def changed(self, change: Callable[[Chunk], Chunk]) -> "Table":
        """With `change` made to each chunk. One that it leaves without rows is dropped."""
        step = partial(_changed, change)
        if isinstance(self.handles, Sequence):
            return replace(self, handles=[new for old in self.handles for new in step(old)])
        return replace(self, handles=self.handles.persist(step, iter))


@dataclass(frozen=True)
class _ChangedOnLoading:
    handle: Handle
    change: Callable[[Chunk], Chunk]

    def load(self) -> Chunk:
        return self.change(self.handle.load())


def _changed(change: Callable[[Chunk], Chunk], handle: Handle) -> list[Any]:
    if not len(chunk := change(handle.load())):
        return []
    return [chunk if isinstance(handle, Chunk) else _ChangedOnLoading(handle, change)]
