"""The numbers that a recipe takes from a chunk. It is plain data, so a task may carry it."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.expressions import Expression
from mlecli.design.recipe import Factor, Recipe
from mlecli.reading import Chunk, Column, Kind


class Values:
    def __init__(self, recipe: Recipe, columns: Mapping[str, Column]) -> None:
        self.slots = {name: column.slot for name, column in columns.items()}
        self.text = {name for name, column in columns.items() if column.kind is Kind.TEXT}
        self.weight_column, self.weight_unit = recipe.weights, recipe.weight_unit
        self.levels = {name: columns[name].levels for name in self.text}
        self.fills = {
            name: fill
            for name, fill in recipe.fills.items()
            if name in columns and columns[name].missing
        }

    def cells(self, chunk: Chunk, name: str) -> Floats:
        """A column as it was read: its numbers, or the codes of its labels."""
        stored = chunk.codes if name in self.text else chunk.numbers
        return np.asarray(stored[self.slots[name]], dtype=np.float64)

    def of(self, expression: Expression, chunk: Chunk) -> Floats:
        return expression.evaluate(partial(self.cells, chunk), self.levels, self.fills)

    def labels(self, factor: Factor) -> Sequence[str]:
        """What its `codes` stand for."""
        return self.levels[factor.name] if factor.expression is None else factor.expression.labels

    def codes(self, factor: Factor, chunk: Chunk) -> Ints:
        """-1 where there is no label."""
        if factor.expression is None:
            return np.asarray(chunk.codes[self.slots[factor.name]])
        codes = np.nan_to_num(self.of(factor.expression, chunk), nan=-1).astype(np.intp)
        return np.broadcast_to(codes, len(chunk))

    def weights(self, chunk: Chunk) -> Floats:
        if self.weight_column is None:
            return np.ones(len(chunk))
        return self.cells(chunk, self.weight_column) / self.weight_unit
