"""Some rows as they would be with variables set, and how their `eta` moves with a column."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.expressions import Expression
from mlecli.design.slopes import has_slope, slope
from mlecli.design.values import Values
from mlecli.model.applying import Applied, Applier
from mlecli.model.effects.grid import Point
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

    def gradient(self, column: str, features: list[int]) -> Gradient:
        """`features` are the places of those that use the column."""
        encoder, recipe, rows = self.applier.encoder, self.applier.model.recipe, len(self.chunk)
        evaluate = partial(encoder.values.of, chunk=self.chunk)
        parts, terms = [np.empty((0, rows))], list[int]()
        for feature, span in ((recipe.features[j], recipe.spans[j]) for j in features):
            numbers = [number.expression for number in feature.numbers]
            if any(has_slope(number, column) for number in numbers):
                product = reduce(partial(Expression.of, "*"), numbers)
                cells = encoder.cell(self.chunk, feature) == np.arange(feature.width)[:, None]
                parts.append(np.where(cells, slope(product, column, evaluate), 0.0))
                terms += span
        at = np.array(terms, dtype=np.intp)
        dense = np.vstack(parts) / self.applier.model.predictor.scaling.scale[at, None]
        x = Matrix(recipe.width, dense, at, np.empty((0, rows), np.intp))
        offset = recipe.offset_term
        return Gradient(x, slope(offset.expression, column, evaluate) if offset else 0.0)
