"""A file once it has been read: typed columns, and their values in chunks of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from mlecli.arrays import Floats
from mlecli.errors import BadInput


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


class Handle(Protocol):
    """A chunk, or the place on disk from which to load it."""

    @property
    def start(self) -> int: ...
    def __len__(self) -> int: ...
    def load(self) -> Chunk: ...


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    handles: Sequence[Handle]
    """Any thread may load a chunk; no one may write to one."""
    rows: int
    locate: Callable[[int], str]
    """Where a row stands in the input, as in "line 17" or "line 17 of b.csv"."""
    notes: tuple[str, ...] = ()
    budget: int = 1 << 29
    """The bytes of rows that may be held in memory."""
    spilled: bool = False
    """Whether the chunks outgrew the budget and are on disk."""
