"""An expression's exact derivative in a column, by the chain rule.

Differences would not do: a row may lie on the edge of a band, or beside the pole of a logarithm.
An operation with no entry in `PARTIALS` moves in steps, and is flat between them.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.expressions import OPERATIONS, Expression
from mlecli.design.splines import natural_spline, spline

IMAGINARY_STEP = 1e-20


def _polynomial_slope(x: Floats, *constants: float) -> Floats:
    """A polynomial at x + ih has the imaginary part h p'(x), with no cancellation."""
    step = IMAGINARY_STEP * constants[1]
    return np.asarray(OPERATIONS["orthogonal"](x + 1j * step, *constants).imag / step)


def _single(slope: Callable[..., Floats]) -> Callable[..., Sequence[Floats]]:
    return lambda *operands: [slope(*operands)]


PARTIALS: dict[str, Callable[..., Sequence[Floats | float]]] = {
    "log": lambda x: [1 / x],
    "log2": lambda x: [1 / (x * np.log(2))],
    "log10": lambda x: [1 / (x * np.log(10))],
    "log1p": lambda x: [1 / (1 + x)],
    "exp": lambda x: [np.exp(x)],
    "sqrt": lambda x: [0.5 / np.sqrt(x)],
    "abs": lambda x: [np.sign(x)],
    "sin": lambda x: [np.cos(x)],
    "cos": lambda x: [-np.sin(x)],
    "+": lambda *summands: [1.0] * len(summands),
    "-": lambda a, b: [1.0, -1.0],
    "*": lambda a, b: [b, a],
    "/": lambda a, b: [np.divide(1, b), -a / np.square(b)],
    "^": lambda a, b: [b * np.power(a, b - 1), np.power(a, b) * np.log(a)],
    "%%": lambda a, b: [1.0, -np.floor_divide(a, b)],
    "pmin": lambda a, b: [1.0 * (a < b), 1.0 * (a >= b)],
    "pmax": lambda a, b: [1.0 * (a >= b), 1.0 * (a < b)],
    "orthogonal": _single(_polynomial_slope),
    "spline": _single(partial(spline, derivative=1)),
    "natural spline": _single(partial(natural_spline, derivative=1)),
}
"""Each operation's derivatives in its arguments. At a corner, those just to the right of it."""


def has_slope(expression: Expression, column: str) -> bool:
    if expression.operation not in PARTIALS:
        return expression.column == column
    return any(has_slope(argument, column) for argument in expression.arguments)


def slope(
    expression: Expression, column: str, evaluate: Callable[[Expression], Floats]
) -> Floats | float:
    if expression.operation not in PARTIALS:
        return float(expression.column == column)
    operands = map(evaluate, expression.arguments)
    with np.errstate(all="ignore"):
        partials = PARTIALS[expression.operation](*operands, *expression.constants)
        return sum(
            outer * slope(argument, column, evaluate)
            for argument, outer in zip(expression.arguments, partials, strict=False)
            if has_slope(argument, column)
        )
