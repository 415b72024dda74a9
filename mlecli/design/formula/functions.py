"""The functions of a formula, as R defines them. To add one, add its entry to `FUNCTIONS`.

What a function learns from the rows becomes plain constants in the expressions of its columns,
so a saved model needs nothing from here.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.expressions import ELEMENTARY, Expression
from mlecli.design.formula.arguments import LABELS, NUMBER, NUMBERS, SWITCH, Argument, Forms
from mlecli.design.formula.bands import bands
from mlecli.design.formula.bases import b_spline, natural_basis
from mlecli.design.formula.syntax import refusal
from mlecli.design.values import Values
from mlecli.errors import BadInput, counted
from mlecli.reading import Chunk

MOST_DEGREE = 20
VANISHED = 1e-9
"""A polynomial whose norm is this small beside the first one's is 0 on every row."""


@dataclass(frozen=True)
class Function:
    columns: Callable[..., list[Expression]]
    """From an `Argument` and the settings, whose names have _ for . and are in lower case."""
    settings: Forms = field(default_factory=dict)
    learns: bool = True
    """Whether it passes over the rows."""
    gives_labels: bool = False


def _elementary(name: str, x: Argument) -> list[Expression]:
    return [Expression.of(name, x.expression)]


def _unchanged(x: Argument) -> list[Expression]:
    return [x.expression]


def _centred(x: Argument) -> list[Expression]:
    n, _, total = _sums(x, [])
    return [Expression.of("-", x.expression, total / n)]


def _scaled(x: Argument) -> list[Expression]:
    """The recurrence gives a mean square of 1, and R's scale() divides by n - 1."""
    n, recurrence = _recurrence(x, 1)
    return _polynomials(x, math.sqrt(n / (n - 1)) if n > 1 else 1.0, recurrence)


def _poly(x: Argument, degree: float = 1, raw: bool = False) -> list[Expression]:
    """The columns of R's poly() have a sum of squares of 1."""
    if degree not in range(1, MOST_DEGREE + 1):
        raise refusal(f"the degree in {x.term} must be a whole number from 1 to {MOST_DEGREE}")
    if raw:
        return [Expression.of("^", x.expression, power + 1) for power in range(int(degree))]
    n, recurrence = _recurrence(x, int(degree))
    return _polynomials(x, math.sqrt(n), recurrence)


def _polynomials(x: Argument, divisor: float, recurrence: list[float]) -> list[Expression]:
    return [
        Expression.of("/", Expression.of("orthogonal", x.expression, *recurrence[:end]), divisor)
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


_KNOTS = {"df": NUMBER, "knots": NUMBERS}
_ENDS = {"intercept": SWITCH, "Boundary.knots": NUMBERS}
FUNCTIONS: dict[str, Function] = {
    **{name: Function(partial(_elementary, name), learns=False) for name in ELEMENTARY},
    "center": Function(_centred),
    "scale": Function(_scaled),
    "poly": Function(_poly, {"degree": NUMBER, "raw": SWITCH}),
    "ns": Function(natural_basis, _KNOTS | _ENDS),
    "bs": Function(b_spline, _KNOTS | {"degree": NUMBER} | _ENDS),
    "cut": Function(
        bands,
        {"breaks": NUMBERS, "labels": LABELS, "include.lowest": SWITCH, "right": SWITCH},
        gives_labels=True,
    ),
    "I": Function(_unchanged, learns=False),
}
LABELLING = ("C", "factor", "as.factor")
"""These have a column read as labels, so they act before any row is seen."""
OFFSET = "offset"
