"""The rows of a table that a model uses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from mlecli.arrays import Ints, Mask
from mlecli.design.encoder import Gaps
from mlecli.design.recipe import Recipe
from mlecli.design.values import Values
from mlecli.errors import BadInput
from mlecli.reading import Chunk, Column, Kind, Table, number_label
from mlecli.rows.partitions import chunks_of

T = TypeVar("T")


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
        for result in chunks_of(self.table).map(partial(_on_used_rows, self.gaps, task)):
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
