"""The formula functions that learn from the rows. What they learn becomes plain constants."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.data.census import UsedRows
from mlecli.data.checks import refuse_undefined
from mlecli.data.expressions import Expression
from mlecli.data.recipe import Number, Recipe
from mlecli.errors import BadInput
from mlecli.reading import Chunk

LEARNT = ("center", "scale", "poly")


def learn(used: UsedRows) -> Recipe:
    """The recipe with center(), scale() and poly() written out, as R defines them."""
    learner, recipe = _Learner(used), used.recipe
    features = tuple(
        replace(f, parts=tuple(learner.number(p) if isinstance(p, Number) else p for p in f.parts))
        for f in recipe.features
    )
    return replace(recipe, target=learner.number(recipe.target), features=features)


@dataclass(frozen=True)
class _Learner:
    used: UsedRows
    recurrences: dict[Expression, list[float]] = field(default_factory=dict)

    def number(self, number: Number) -> Number:
        return Number(number.name, self._written_out(number.name, number.expression))

    def _written_out(self, name: str, expression: Expression) -> Expression:
        arguments = tuple(self._written_out(name, argument) for argument in expression.arguments)
        if expression.operation not in LEARNT:
            return replace(expression, arguments=arguments)
        (values,) = arguments
        degree = int(expression.constants[0]) if expression.constants else 1
        constants, n = self._recurrence(name, values, degree)
        if expression.operation == "center":
            return Expression.of("-", values, constants[0])
        if not min(constants[1::2]) > 1e-9 * constants[1]:
            raise BadInput(
                f"{name} needs more than {degree} different values to work with.",
                "Lower the degree, or leave the term out.",
            )
        # The recurrence gives a mean square of 1. R's poly() has a sum of squares of 1, and its
        # scale() divides by n - 1.
        size = math.sqrt(n if expression.operation == "poly" else n / (n - 1) if n > 1 else 1)
        return Expression.of("/", Expression.of("orthogonal", values, *constants), size)

    def _recurrence(self, name: str, values: Expression, degree: int) -> tuple[list[float], float]:
        """Stieltjes's procedure: each degree's centre and norm come from sums over the rows."""
        if values not in self.recurrences:
            refuse_undefined(self.used, Number(name, values))
        constants = self.recurrences.setdefault(values, [])
        while len(constants) < 2 * degree and (not constants or constants[-1] > 0):
            n, _, centre = self._sums(values, constants)
            constants += [centre / n, 1.0]
            constants[-1] = math.sqrt(self._sums(values, constants)[1] / n)
        return constants[: 2 * degree], self._sums(values, [])[0]

    def _sums(self, values: Expression, constants: list[float]) -> list[float]:
        """Weighted sums of 1, of the latest polynomial's square, and of that times the values."""

        def sums(chunk: Chunk, index: Ints) -> Floats:
            weight, x = self.used.weights(chunk), self.used.values(values, chunk)
            square = self.used.values(Expression.of("orthogonal", values, *constants), chunk) ** 2
            return np.array([weight.sum(), (weight * square).sum(), (weight * square * x).sum()])

        return list(map(float, np.sum(list(self.used.map(sums)), axis=0)))
