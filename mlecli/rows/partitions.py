"""The one door to the rows: every pass over them is a task that `Partitions` runs on each piece.

A task must pickle, and must never hold the table: it is a free function, or a method of plain data,
with its other arguments bound by `partial`. So threads, a disk or a cluster can be behind the door.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar, cast

from mlecli import progress
from mlecli.machine import MOST_THREADS, all_blas_threads, in_order
from mlecli.reading import Table

T = TypeVar("T")
Sums = TypeVar("Sums", bound=tuple[Any, ...])
Split = Callable[[Any], list[Any]]
"""Makes any number of parts from a piece."""


class Partitions(Protocol):
    def __len__(self) -> int: ...

    def map(self, task: Callable[[Any], T]) -> Iterator[T]:
        """`task` of each piece, in order."""

    def reduce(self, split: Split, task: Callable[[Any], Sums], parts: float, huge: bool) -> Sums:
        """The sum, in order, of `task` over the parts of every piece.

        There are about `parts` of them. If `huge`, few results fit in memory at once.
        """

    def persist(
        self, split: Split, regroup: Callable[[Iterable[Any]], Iterable[Any]]
    ) -> "Partitions":
        """The parts as new pieces, made once and kept. `regroup` may join or cut neighbours."""


@dataclass(frozen=True)
class Threads:
    """Pieces in this process's memory or on its disk."""

    pieces: Sequence[Any]
    load: Callable[[Any], Any] = lambda piece: piece

    def __len__(self) -> int:
        return len(self.pieces)

    def map(self, task: Callable[[Any], T], threads: bool = True) -> Iterator[T]:
        run = in_order if threads else map
        for done, result in enumerate(run(partial(self._on, task), range(len(self))), start=1):
            progress.advance("pass", done, len(self))
            yield result

    def _on(self, task: Callable[[Any], T], position: int) -> T:
        return task(self.load(self.pieces[position]))

    def _parts(self, split: Split, threads: bool) -> Iterator[Any]:
        return (part for parts in self.map(split, threads) for part in parts)

    def reduce(self, split: Split, task: Callable[[Any], Sums], parts: float, huge: bool) -> Sums:
        if huge:
            with all_blas_threads():
                return total(map(task, self._parts(split, threads=False)))
        if len(self) < min(MOST_THREADS, parts / 2):  # Too few to share, so share their parts.
            return total(in_order(task, self._parts(split, threads=False)))
        return total(self.map(partial(piece_total, split, task)))

    def persist(self, split: Split, regroup: Callable[[Iterable[Any]], Iterable[Any]]) -> "Threads":
        return Threads(list(regroup(self._parts(split, threads=True))))


def _where_they_are(table: Table) -> Partitions:
    if isinstance(table.handles, Sequence):
        return Threads(table.handles, lambda handle: handle.load())
    return cast(Partitions, table.handles)


provider: ContextVar[Callable[[Table], Partitions]] = ContextVar(
    "provider", default=_where_they_are
)


def chunks_of(table: Table) -> Partitions:
    return provider.get()(table)


def piece_total(split: Split, task: Callable[[Any], Sums], piece: Any) -> Sums:
    return total(map(task, split(piece)))


def total(parts: Iterable[Sums]) -> Sums:
    """Add tuples place by place, into the first. An empty one stands for a piece with no rows."""
    sums: list[Any] = []
    for part in parts:
        if sums:
            for position in range(len(part)):
                sums[position] += part[position]
        else:
            sums = list(part)
        del part
    return cast(Sums, tuple(sums))
