"""Some rows as they would be with variables set, and how their `eta` moves with a column."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.expressions import Expression
from mlecli.design.recipe import Feature
from mlecli.design.slopes import slope
from mlecli.design.values import Values
from mlecli.model.applying import Applied, Applier
from mlecli.model.effects.grid import Point
from mlecli.model.row_levels import RowLevels
from mlecli.reading import Chunk
from mlecli.rows.matrix import Matrix


class _Remembering(Values):
    """Values that are worked out once for a chunk's many alterations, since splines are slow."""

    def __init__(self, values: Values, known: dict[Expression, Floats], changed: set[str]) -> None:
        vars(self).update(vars(values))
        self.known, self.changed = known, changed
        self.forced: dict[Expression, Floats] = {}

    def of(self, expression: Expression, chunk: Chunk) -> Floats:
        if expression in self.forced:
            return self.forced[expression]
        if (columns := set(expression.columns())) and columns <= self.changed:  # Alike in all rows.
            first = Chunk(0, chunk.numbers[:, :1], chunk.codes[:, :1])
            return np.broadcast_to(super().of(expression, first), len(chunk))
        if columns & self.changed:
            return super().of(expression, chunk)
        if expression not in self.known:
            self.known[expression] = super().of(expression, chunk)
        return self.known[expression]


@dataclass(frozen=True)
class Gradient:
    """The derivative of `eta` in one column is x·beta + rest."""

    x: Matrix
    rest: Floats | float
    levels: RowLevels | None
    """With the derivative of z, if the levels have slopes of their own. They are in `rest`."""


@dataclass(frozen=True)
class Altered:
    applier: Applier
    chunk: Chunk

    @classmethod
    def of(
        cls, applier: Applier, chunk: Chunk, point: Point, known: dict[Expression, Floats]
    ) -> "Altered":
        """`known` is shared by all the alterations of one chunk."""
        values = _Remembering(applier.encoder.values, known, set(dict(point)))
        for name, value in point:
            factor, column = applier.model.recipe.factors.get(name), applier.columns.get(name)
            if factor is not None and factor.expression is not None:
                code = factor.expression.labels.index(str(value))
                values.forced[factor.expression] = np.full(len(chunk), float(code))
            elif column is None:  # Its weights are all 0.
                continue
            elif isinstance(value, str):
                chunk = replace(chunk, codes=chunk.codes.copy())
                chunk.codes[column.slot] = column.levels.index(value)
            else:
                chunk = replace(chunk, numbers=chunk.numbers.copy())
                chunk.numbers[column.slot] = value
        applier = copy(applier)
        applier.encoder = copy(applier.encoder)
        applier.encoder.values = values
        return cls(applier, chunk)

    def applied(self) -> Applied:
        return self.applier(self.chunk)

    def gradient(self, applied: Applied, column: str, features: list[int]) -> Gradient:
        """`features` are the places of those that use the column."""
        model, rows = self.applier.model, len(self.chunk)
        recipe, none = model.recipe, np.empty((0, rows))
        at = np.array([term for j in features for term in recipe.spans[j]], dtype=np.intp)
        dense = np.vstack([none, *(self._slopes(recipe.features[j], column) for j in features)])
        dense /= model.predictor.scaling.scale[at, None]
        x, levels = Matrix(recipe.width, dense, at, none.astype(np.intp)), None
        offset = recipe.offset_term
        rest = self._slope(offset.expression, column) if offset else 0.0
        if applied.levels is not None and recipe.group_features:
            z: list[Floats] = [none]
            for bar in (bar for grouping in recipe.groups for bar in grouping.bars):
                z.append(np.zeros((int(bar.intercept), rows)))
                z += [self._slopes(feature, column) for feature in bar.features]
            levels = replace(applied.levels, z=np.vstack(z))
            rest = rest + levels.parts.sum(axis=0)
        return Gradient(x, rest, levels)

    def _slopes(self, feature: Feature, column: str) -> Floats:
        """(terms, rows)."""
        numbers = [number.expression for number in feature.numbers]
        product = reduce(partial(Expression.of, "*"), numbers, Expression.of("constant", 1))
        cells = self.applier.encoder.cell(self.chunk, feature) == np.arange(feature.width)[:, None]
        return np.where(cells, self._slope(product, column), 0.0)

    def _slope(self, expression: Expression, column: str) -> Floats | float:
        return slope(expression, column, partial(self.applier.encoder.values.of, chunk=self.chunk))
