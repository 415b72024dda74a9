"""The first pass over a table: which rows a model can use, and which labels they hold."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.data.encoder import Gaps
from mlecli.data.expressions import Expression
from mlecli.data.recipe import Recipe
from mlecli.errors import BadInput, counted, listing
from mlecli.machine import in_order
from mlecli.reading import Chunk, Column, Kind, Table, number_label, sort_labels

T = TypeVar("T")

MOST_CLASSES = 500


@dataclass(frozen=True)
class UsedRows:
    """The rows of a table that have a weight, and a value in every column of a recipe."""

    table: Table
    recipe: Recipe

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.table.columns}

    @cached_property
    def gaps(self) -> Gaps:
        weights = None if self.recipe.weights is None else self.columns[self.recipe.weights]
        return Gaps((self.columns[name] for name in self.recipe.columns), weights)

    def map(self, f: Callable[[Chunk, Ints], T]) -> Iterator[T]:
        """`f` of each chunk's rows and of their positions in the table."""

        def apply(position: int) -> list[T]:
            chunk, index = self.gaps.without(self.table.chunks[position])
            return [f(chunk, index)] if len(index) else []

        for result in in_order(apply, range(len(self.table.chunks))):
            yield from result

    def values(self, expression: Expression, chunk: Chunk) -> Floats:
        return expression.evaluate(lambda name: chunk.numbers[self.columns[name].slot])

    def weights(self, chunk: Chunk) -> Floats:
        if self.recipe.weights is None:
            return np.ones(len(chunk))
        return self.values(Expression(self.recipe.weights), chunk) / self.recipe.weight_unit

    def first(self, where: Callable[[Chunk], Mask]) -> tuple[str, Chunk] | None:
        """The first row at which `where` holds: its place in the input, and its values."""

        def search(chunk: Chunk, index: Ints) -> tuple[str, Chunk] | None:
            for row in np.flatnonzero(where(chunk))[:1]:
                values = Chunk(0, chunk.numbers[:, [row]], chunk.codes[:, [row]])
                return self.table.locate(int(index[row])), values
            return None

        return next(filter(None, self.map(search)), None)

    def refuse(self, name: str, where: Callable[[Chunk], Mask], rule: str, remedy: str) -> None:
        """Refuse the first row at which `where` holds, if any, quoting its value of `name`."""
        if found := self.first(where):
            place, row = found
            column = self.columns[name]
            value = (
                repr(column.levels[row.codes[column.slot, 0]])
                if column.kind is Kind.TEXT
                else number_label(row.numbers[column.slot, 0])
            )
            raise BadInput(f"Column {name!r} has {value} on {place}, but {rule}.", remedy)


@dataclass(frozen=True)
class Census:
    rows: int
    levels: Mapping[str, list[str]]
    """Of each text column that the model uses, in order."""
    labels: Mapping[str, int]
    """How many rows have each value of the target, in order. Cut short if there are very many."""
    classes: int
    """How many values the target has, if they can be labels; else 0."""
    notes: tuple[str, ...]


def take_census(used: UsedRows, labelled: bool) -> Census:
    """Unless the target is to be `labelled`, only whether it has two values or more is learnt."""
    recipe, columns = used.recipe, used.columns
    text = [columns[name] for name in recipe.columns if columns[name].kind is Kind.TEXT]
    counts = {column.name: np.zeros(len(column.levels), dtype=np.int64) for column in text}
    numeric = recipe.target.name not in counts
    most = MOST_CLASSES if labelled else 2
    values: Counter[float] = Counter()
    rows = 0
    for size, tallies, targets in used.map(partial(_count, used, text, numeric, most)):
        rows += size
        for total, (codes, tally) in zip(counts.values(), tallies, strict=True):
            total[codes] += tally
        if len(values) <= most:
            values.update(targets)
    seen = {
        column.name: {column.levels[i]: int(tally[i]) for i in np.flatnonzero(tally).tolist()}
        for column, tally in zip(text, counts.values(), strict=True)
    }
    levels = {name: sort_labels(labels) for name, labels in seen.items()}
    if numeric:
        labels = {number_label(value): values[value] for value in sorted(values)}
    else:
        labels = {label: seen[recipe.target.name][label] for label in levels[recipe.target.name]}
    classes = len(labels) if len(labels) <= (most if numeric else MOST_CLASSES) else 0
    return Census(rows, levels, labels, classes, _dropped(used, rows))


def _count(
    used: UsedRows, text: list[Column], numeric: bool, most: int, chunk: Chunk, index: Ints
) -> tuple[int, list[tuple[Ints, Ints]], dict[float, int]]:
    tallies: list[tuple[Ints, Ints]] = []
    for column in text:
        tally = np.bincount(chunk.codes[column.slot])
        tallies.append((codes := np.flatnonzero(tally), tally[codes]))
    targets = {}
    if numeric:
        y = used.values(used.recipe.target.expression, chunk)
        values, counts = np.unique(y[: 4 * most], return_counts=True)
        if len(values) <= most:
            values, counts = np.unique(y, return_counts=True)
        targets = dict(zip(values[: most + 1].tolist(), counts.tolist(), strict=False))
    return len(index), tallies, targets


def _dropped(used: UsedRows, rows: int) -> tuple[str, ...]:
    table = used.table
    if rows == table.rows:
        return ()
    holed = [column for name in used.recipe.columns if (column := used.columns[name]).missing]
    holed.sort(key=lambda column: -column.missing)
    gaps = listing(f"{column.name} is missing in {column.missing:,}" for column in holed)
    complete = rows
    if used.recipe.weights is not None:
        complete = sum(int(used.gaps.complete(chunk).sum()) for chunk in table.chunks)
    if not complete:
        raise BadInput(
            f"Each of the {counted(table.rows, 'row')} lacks a value that the model needs: {gaps}.",
            "Leave out the columns with the most gaps, with --drop.",
        )
    if not rows:
        raise BadInput(f"Every weight in {used.recipe.weights!r} is 0, so no row is left.")
    why = f"{holed[0].name} is missing" if len(holed) == 1 else gaps
    missing = f"{counted(table.rows - complete, 'row')} dropped: {why}"
    weightless = f"{counted(complete - rows, 'row')} of weight 0 left out"
    return (missing,) * (complete < table.rows) + (weightless,) * (rows < complete)
