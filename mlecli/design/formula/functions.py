"""The functions of a formula, as R defines them. To add one, add its entry to `FUNCTIONS`.

What a function learns from the rows becomes plain constants in the expressions of its columns,
so a saved model needs nothing from here.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.expressions import ELEMENTARY, Expression
from mlecli.design.formula.syntax import refusal
from mlecli.design.used_rows import UsedRows
from mlecli.design.values import Values
from mlecli.errors import BadInput, counted
from mlecli.reading import Chunk

MOST_DEGREE = 20
VANISHED = 1e-9
"""A polynomial whose norm is this small beside the first one's is 0 on every row."""


@dataclass(frozen=True)
class Argument:
    """The numbers that a function is applied to, on the rows of the fit."""

    used: UsedRows
    expression: Expression
    term: str
    """Where it stands, for messages."""


@dataclass(frozen=True)
class Function:
    columns: Callable[[Expression, Sequence[float]], list[Expression]]
    """From the argument and what was learnt."""
    learn: Callable[..., Sequence[float]] | None = None
    """From an `Argument` and the settings."""
    settings: Mapping[str, float] = field(default_factory=dict)
    """The numbers that may follow the argument, with their defaults."""


def _elementary(name: str, x: Expression, learnt: Sequence[float]) -> list[Expression]:
    return [Expression.of(name, x)]


def _unchanged(x: Expression, learnt: Sequence[float]) -> list[Expression]:
    return [x]


def _learn_mean(x: Argument) -> Sequence[float]:
    n, _, total = _sums(x, [])
    return [total / n]


def _centred(x: Expression, learnt: Sequence[float]) -> list[Expression]:
    return [Expression.of("-", x, *learnt)]


def _learn_scale(x: Argument) -> Sequence[float]:
    """The recurrence gives a mean square of 1, and R's scale() divides by n - 1."""
    n, recurrence = _recurrence(x, 1)
    return [math.sqrt(n / (n - 1)) if n > 1 else 1.0, *recurrence]


def _learn_poly(x: Argument, degree: float) -> Sequence[float]:
    """The columns of R's poly() have a sum of squares of 1."""
    if degree not in range(1, MOST_DEGREE + 1):
        raise refusal(f"the degree in {x.term} must be a whole number from 1 to {MOST_DEGREE}")
    n, recurrence = _recurrence(x, int(degree))
    return [math.sqrt(n), *recurrence]


def _polynomials(x: Expression, learnt: Sequence[float]) -> list[Expression]:
    divisor, *recurrence = learnt
    return [
        Expression.of("/", Expression.of("orthogonal", x, *recurrence[:end]), divisor)
        for end in range(2, len(recurrence) + 1, 2)
    ]


def _recurrence(x: Argument, degree: int) -> tuple[float, list[float]]:
    """The weight of the rows, and by Stieltjes's procedure each degree's centre and norm."""
    recurrence: list[float] = []
    for _ in range(degree):
        n, _, moment = _sums(x, recurrence)
        centre = moment / n
        recurrence += [centre, math.sqrt(_sums(x, [*recurrence, centre, 1.0])[1] / n)]
        if not recurrence[-1] > VANISHED * recurrence[1]:
            raise BadInput(
                f"{x.term} needs {counted(degree + 1, 'different value')} or more to work with.",
                "Lower the degree, or leave the term out." if degree > 1 else "Leave it out.",
            )
    return n, recurrence


def _sums(x: Argument, recurrence: Sequence[float]) -> list[float]:
    """Weighted sums of 1, of the latest polynomial's square, and of that times x."""
    polynomial = Expression.of("orthogonal", x.expression, *recurrence)
    parts = x.used.map(partial(_chunk_sums, x.used.values, x.expression, polynomial))
    return list(map(float, np.sum(list(parts), axis=0)))


def _chunk_sums(
    values: Values, x: Expression, polynomial: Expression, chunk: Chunk, index: Ints
) -> Floats:
    weight = values.weights(chunk)
    with np.errstate(all="ignore"):  # Values too large to square are refused later, by name.
        squares = weight * values.of(polynomial, chunk) ** 2
        return np.array([weight.sum(), squares.sum(), (squares * values.of(x, chunk)).sum()])


FUNCTIONS: dict[str, Function] = {
    **{name: Function(partial(_elementary, name)) for name in ELEMENTARY},
    "center": Function(_centred, _learn_mean),
    "scale": Function(_polynomials, _learn_scale),
    "poly": Function(_polynomials, _learn_poly, {"degree": 1}),
    "I": Function(_unchanged),
}
LABELLING = ("C",)
"""These have a column read as labels, so they act before any row is seen."""
