"""The rows that a model uses, and the labels that they hold.

A pass over them is a task: a function of plain data and a chunk, which never holds the table.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from mlecli.arrays import Ints, Mask
from mlecli.data.encoder import Gaps
from mlecli.data.expressions import Expression
from mlecli.data.recipe import Recipe
from mlecli.data.values import Values
from mlecli.errors import BadInput
from mlecli.likelihoods.counts import not_a_count
from mlecli.machine import in_order
from mlecli.reading import Chunk, Column, Kind, Table, number_label, sort_labels

T = TypeVar("T")

MOST_CLASSES = 500


def map_chunks(table: Table, task: Callable[[Chunk], T]) -> Iterator[T]:
    """`task` of each chunk, in order."""
    return in_order(partial(_on_chunk, table.chunks, task), range(len(table.chunks)))


def _on_chunk(chunks: Sequence[Chunk], task: Callable[[Chunk], T], position: int) -> T:
    return task(chunks[position])


@dataclass(frozen=True)
class UsedRows:
    """The rows of a table that have a weight, and a value in each column that a recipe requires."""

    table: Table
    recipe: Recipe

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.table.columns}

    @cached_property
    def gaps(self) -> Gaps:
        weights = None if self.recipe.weights is None else self.columns[self.recipe.weights]
        return Gaps((self.columns[name] for name in self.recipe.required), weights)

    @cached_property
    def values(self) -> Values:
        return Values(self.recipe, self.columns)

    def map(self, task: Callable[[Chunk, Ints], T]) -> Iterator[T]:
        """`task` of each chunk's rows and of their positions in the table."""
        for result in map_chunks(self.table, partial(_on_used_rows, self.gaps, task)):
            yield from result

    def refuse(self, name: str, where: Callable[[Chunk], Mask], rule: str, remedy: str) -> None:
        """Refuse the first row at which `where` holds, if any, quoting its value of `name`."""
        firsts = self.map(partial(_first_row, self.values, name, where))
        if first := next(filter(None, firsts), None):
            position, cell = first
            column = self.columns[name]
            text = column.kind is Kind.TEXT
            value = repr(column.levels[int(cell)]) if text else number_label(cell)
            place = self.table.locate(position)
            raise BadInput(f"Column {name!r} has {value} on {place}, but {rule}.", remedy)


def _on_used_rows(gaps: Gaps, task: Callable[[Chunk, Ints], T], chunk: Chunk) -> list[T]:
    chunk, index = gaps.without(chunk)
    return [task(chunk, index)] if len(index) else []


def _first_row(
    values: Values, name: str, where: Callable[[Chunk], Mask], chunk: Chunk, index: Ints
) -> tuple[int, float] | None:
    rows = np.flatnonzero(where(chunk))
    return (int(index[rows[0]]), float(values.cells(chunk, name)[rows[0]])) if len(rows) else None


@dataclass(frozen=True)
class Census:
    rows: int
    levels: Mapping[str, list[str]]
    """Of each text column among the features and the target, in order."""
    labels: Mapping[str, int]
    """How many rows have each value of the target, in order. Cut short if there are very many."""
    counts_with_offset: bool
    """Whether there is an offset, and every value of the target is a count."""


def take_census(used: UsedRows, labelled: bool) -> Census:
    """Unless the target is to be `labelled`, only whether it has two values or more is learnt."""
    recipe, columns, target = used.recipe, used.columns, used.recipe.target
    numeric = target.expression.column not in used.values.text
    text = [columns[name] for name in [*recipe.factors, *([] if numeric else [target.name])]]
    counts = {column.name: np.zeros(len(column.levels), dtype=np.int64) for column in text}
    most = MOST_CLASSES if labelled else 2
    counter = _Counter(
        used.values,
        [column.slot for column in text],
        target.expression if numeric else None,
        most,
        recipe.offset is not None,
    )
    values: Counter[float] = Counter()
    rows, all_counts = 0, True
    for size, tallies, targets, are_counts in used.map(counter):
        rows, all_counts = rows + size, all_counts and are_counts
        for total, (codes, tally) in zip(counts.values(), tallies, strict=True):
            total[codes] += tally
        if len(values) <= most:
            values.update(targets)
    seen = {
        column.name: {column.levels[i]: int(tally[i]) for i in np.flatnonzero(tally).tolist()}
        for column, tally in zip(text, counts.values(), strict=True)
    }
    levels = {name: sort_labels(labels) for name, labels in seen.items()}
    for name, fill in recipe.fills.items():
        if isinstance(fill, str):
            levels[name].append(fill)
    if numeric:
        labels = {number_label(value): values[value] for value in sorted(values)}
    else:
        labels = {label: seen[target.name][label] for label in levels[target.name]}
    return Census(rows, levels, labels, all_counts)


@dataclass(frozen=True)
class _Counter:
    values: Values
    text_slots: list[int]
    target: Expression | None
    """None if it is text, and so among the slots."""
    most: int
    has_offset: bool

    def __call__(
        self, chunk: Chunk, index: Ints
    ) -> tuple[int, list[tuple[Ints, Ints]], dict[float, int], bool]:
        tallies: list[tuple[Ints, Ints]] = []
        for slot in self.text_slots:
            tally = np.bincount(chunk.codes[slot] + 1)[1:]  # A gap to be filled has the code -1.
            codes = np.flatnonzero(tally)
            tallies.append((codes, tally[codes]))
        if self.target is None:
            return len(index), tallies, {}, False
        y = self.values.of(self.target, chunk)
        distinct, counts = np.unique(y[: 4 * self.most], return_counts=True)
        if len(distinct) <= self.most:
            distinct, counts = np.unique(y, return_counts=True)
        targets = dict(zip(distinct[: self.most + 1].tolist(), counts.tolist(), strict=False))
        return len(index), tallies, targets, self.has_offset and not not_a_count(y).any()
