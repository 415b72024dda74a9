"""`Partitions` whose pieces a cluster holds. A pass is one task for each share of the input."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast

from mlecli import progress
from mlecli.cluster.connection import Connection, Future
from mlecli.rows.partitions import Split, Sums, piece_total, total

T = TypeVar("T")

ADDED_AT_ONCE = 16
"""More sums than this are first added up in groups, on the workers."""


@dataclass(frozen=True)
class Holding:
    """What a worker keeps of one share. No task may change it, since any may run twice."""

    pieces: list[Any]
    about: Any = None

    def __len__(self) -> int:
        return len(self.pieces)

    def __sizeof__(self) -> int:
        """Dask goes by this to decide what to move, and what to write to disk."""
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(self, protocol=5, buffer_callback=arrays.append)
        return len(rest) + sum(array.raw().nbytes for array in arrays)


@dataclass(frozen=True)
class Holdings:
    connection: Connection
    futures: Sequence[Future]
    """Of each share's `Holding`, in the order of the rows."""
    pieces: int

    def __len__(self) -> int:
        return self.pieces

    def map(self, task: Callable[[Any], T]) -> Iterator[T]:
        for results in self._results(self._pass(partial(_of_each, task))):
            yield from results

    def reduce(self, split: Split, task: Callable[[Any], Sums], parts: float, huge: bool) -> Sums:
        sums, size = self._pass(partial(_share_total, split, task)), 2 if huge else ADDED_AT_ONCE
        while len(sums) > size:
            groups = [sums[at : at + size] for at in range(0, len(sums), size)]
            sums = self.connection.each("sum", _added, groups)
        return cast(Sums, total(self._results(sums)))

    def persist(
        self, split: Split, regroup: Callable[[Iterable[Any]], Iterable[Any]]
    ) -> "Holdings":
        futures = self._pass(partial(_remade, split, regroup))
        pieces = sum(self._results(self.connection.each("count", len, futures)))
        return Holdings(self.connection, futures, pieces)

    def _pass(self, task: Callable[[Holding], Any]) -> list[Future]:
        return self.connection.each("pass", task, self.futures)

    def _results(self, futures: Sequence[Future]) -> Iterator[Any]:
        for done, result in enumerate(self.connection.results(futures), start=1):
            progress.advance("pass", done, len(futures))
            yield result


def _of_each(task: Callable[[Any], T], holding: Holding) -> list[T]:
    return list(map(task, holding.pieces))


def _share_total(split: Split, task: Callable[[Any], Sums], holding: Holding) -> Sums:
    return total(piece_total(split, task, piece) for piece in holding.pieces)


def _added(sums: Sequence[Sums]) -> Sums:
    return total(map(deepcopy, sums))


def _remade(
    split: Split, regroup: Callable[[Iterable[Any]], Iterable[Any]], holding: Holding
) -> Holding:
    return Holding(list(regroup(part for piece in holding.pieces for part in split(piece))))
