"""The levels that some columns make together, and each row's place among them.

A column of labels and a column of numbers serve alike: a level is known by its labels.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, repeat

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.recipe import Grouping
from mlecli.reading import Chunk, Column, Kind, number_label, sort_labels

UNSEEN = -1
TABLE_CELLS_PER_VALUE = 20
"""Whole numbers that lie this close together are found in a table, and others by bisection."""
MOST_DIGITS = 15
LARGEST_WHOLE = 10.0**MOST_DIGITS
"""From here on a float no longer holds every digit."""


@dataclass(frozen=True)
class Finder:
    """Where values stand among some that are known, and in order."""

    known: Floats
    table: Ints | None

    @classmethod
    def of(cls, known: Floats) -> "Finder":
        span = known[-1] - known[0]
        if span > TABLE_CELLS_PER_VALUE * len(known) or (known % 1).any():
            return cls(known, None)
        table = np.zeros(int(span) + 1, dtype=np.intp)
        table[(known - known[0]).astype(np.intp)] = np.arange(len(known))
        return cls(known, table)

    @np.errstate(invalid="ignore")
    def __call__(self, values: Floats) -> Ints:
        if self.table is None:
            places = np.minimum(np.searchsorted(self.known, values), len(self.known) - 1)
        else:
            places = self.table.take((values - self.known[0]).astype(np.intp), mode="clip")
        return np.where(self.known[places] == values, places, UNSEEN)


class LevelCoder:
    """A grouping's levels, bound to the columns of one table."""

    def __init__(self, grouping: Grouping, columns: Mapping[str, Column]) -> None:
        self.readers = [
            _LabelReader(columns[name], labels)
            for name, labels in zip(grouping.columns, grouping.labels, strict=True)
        ]
        # Columns are joined one at a time, so that no key outgrows the square of the levels.
        self.joins: list[Finder] = []
        keys = self.readers[0].of_levels
        for reader in self.readers[1:]:
            pairs, keys = np.unique(keys * reader.count + reader.of_levels, return_inverse=True)
            self.joins.append(Finder.of(pairs.astype(np.float64)))
        self.level_of_key = np.append(np.argsort(keys), UNSEEN)

    def __call__(self, chunk: Chunk) -> Ints:
        """Each row's level, or UNSEEN."""
        keys = self.readers[0](chunk)
        for reader, join in zip(self.readers[1:], self.joins, strict=True):
            places = reader(chunk)
            keys = join(np.where(np.minimum(keys, places) < 0, -1.0, keys * reader.count + places))
        return np.asarray(self.level_of_key[keys])


class _LabelReader:
    """Numbers the different labels that one column has in a grouping's levels."""

    def __init__(self, column: Column, labels: Sequence[str]) -> None:
        self.slot, self.finder = column.slot, None
        if column.kind is Kind.TEXT:
            place = dict(zip(dict.fromkeys(labels), count(), strict=False))
            self.count, self.of_levels = len(place), np.arange(len(labels))
            if len(place) < len(labels):
                self.of_levels = np.fromiter(map(place.__getitem__, labels), np.intp)
            by_code = np.fromiter(map(place.get, column.levels, repeat(UNSEEN)), np.intp)
            self.by_code = np.append(by_code, UNSEEN)  # For the code of a missing label, -1.
        else:
            known, self.of_levels = np.unique(np.array(labels, np.float64), return_inverse=True)
            self.count, self.finder = len(known), Finder.of(known)

    def __call__(self, chunk: Chunk) -> Ints:
        if self.finder is None:
            return np.asarray(self.by_code[chunk.codes[self.slot]])
        return self.finder(chunk.numbers[self.slot])


def cells_of(columns: Sequence[Column], chunk: Chunk) -> Floats:
    """(columns, rows): numbers as they are, and labels as their codes."""
    rows = [(chunk.codes if c.kind is Kind.TEXT else chunk.numbers)[c.slot] for c in columns]
    return np.array(rows, dtype=np.float64)


def distinct(cells: Floats) -> Floats:
    """The different columns of `cells`, in order."""
    cells = np.sort(cells) if len(cells) == 1 else cells[:, np.lexsort(cells[::-1])]
    return cells[:, np.r_[True, (cells[:, 1:] != cells[:, :-1]).any(axis=0)][: cells.shape[1]]]


def labels_of(column: Column, cells: Floats) -> tuple[str, ...]:
    if column.kind is Kind.TEXT:
        return tuple(map(column.levels.__getitem__, cells.astype(np.intp).tolist()))
    if (np.abs(cells) < LARGEST_WHOLE).all() and not (cells % 1).any():
        return tuple(map(str, cells.astype(np.int64).tolist()))
    return tuple(map(number_label, cells.tolist()))


def in_label_order(columns: Sequence[Column], cells: Floats) -> Floats:
    """Codes follow the order of the file, and no result should."""
    ranks = cells.copy()
    for row, column in zip(ranks, columns, strict=True):
        if column.kind is Kind.TEXT:
            row[:] = _ranks(column.levels)[row.astype(np.intp)]
    return cells[:, np.lexsort(ranks[::-1])]


def _ranks(labels: Sequence[str]) -> Floats:
    """Numbers that sort as the labels do. Most long lists are of plain codes, which are quick."""
    if all(map(str.isdecimal, labels)) and max(map(len, labels)) < MOST_DIGITS:
        values = np.array(labels, dtype=np.float64)
        if np.diff(np.sort(values)).all():
            return values
    rank = dict(zip(sort_labels(labels), count(), strict=False))
    return np.fromiter(map(rank.__getitem__, labels), np.float64)
