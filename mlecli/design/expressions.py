"""Numbers computed from columns. An expression is data: only `OPERATIONS` can ever be run."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.splines import natural_spline, spline


def _sum(*summands: Floats) -> Floats:
    return reduce(np.add, summands)


def _is_missing(values: Floats) -> Floats:
    return np.isnan(values).astype(np.float64)


def _orthogonal(values: Floats, *constants: float) -> Floats:
    """A polynomial from its three-term recurrence: a centre and a norm for each degree."""
    previous, current, last_norm = np.zeros_like(values), np.ones_like(values), 0.0
    for centre, norm in zip(constants[::2], constants[1::2], strict=True):
        previous, current = current, ((values - centre) * current - last_norm * previous) / norm
        last_norm = norm
    return current


def _compared(test: np.ufunc, left: Floats, right: Floats) -> Floats:
    return np.where(np.isnan(left) | np.isnan(right), np.nan, test(left, right))


def _one_of(values: Floats, *constants: float) -> Floats:
    return np.where(np.isnan(values), np.nan, np.isin(values, constants))


def _both(left: Floats, right: Floats) -> Floats:
    """As in R, one false side settles it, though the other be unknown."""
    return np.where((left == 0) | (right == 0), 0.0, left * right)


def _either(left: Floats, right: Floats) -> Floats:
    return 1 - _both(1 - left, 1 - right)


def _band(values: Floats, *edges: float) -> Floats:
    """Which interval holds each value, from 0. An interval holds its upper edge."""
    place = np.searchsorted(edges, values)
    return np.where((place > 0) & (place < len(edges)), place - 1.0, np.nan)


def as_number(label: str | float) -> float:
    try:
        return float(label)
    except ValueError:
        return math.nan


ELEMENTARY: dict[str, Callable[..., Floats]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
}
ARITHMETIC: dict[str, Callable[..., Floats]] = {
    "+": _sum,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
}
EXTREMES: dict[str, Callable[..., Floats]] = {"pmin": np.minimum, "pmax": np.maximum}
COMPARISONS: dict[str, Callable[..., Floats]] = {
    "==": partial(_compared, np.equal),
    "!=": partial(_compared, np.not_equal),
    "<": partial(_compared, np.less),
    "<=": partial(_compared, np.less_equal),
    ">": partial(_compared, np.greater),
    ">=": partial(_compared, np.greater_equal),
}
LOGIC: dict[str, Callable[..., Floats]] = {"&": _both, "|": _either, "!": partial(np.subtract, 1)}
MISSING = "missing"
"""The indicator of a column's gaps: the one operation that sees them before they are filled."""
OPERATIONS: dict[str, Callable[..., Floats]] = {
    **ELEMENTARY,
    **ARITHMETIC,
    **EXTREMES,
    **COMPARISONS,
    **LOGIC,
    "%in%": _one_of,
    MISSING: _is_missing,
    "constant": np.positive,
    "orthogonal": _orthogonal,
    "spline": spline,
    "natural spline": natural_spline,
    "band": _band,
    "truth": np.positive,
}
OF_LABELS: dict[str, Callable[[str, Sequence[str]], float]] = {
    "among": lambda label, labels: label in labels,
    "numeral": lambda label, labels: as_number(label),
}
"""The operations whose argument is a text column."""


@dataclass(frozen=True)
class Expression:
    """A `column` as it stands, or an operation on its arguments followed by its constants."""

    column: str | None = None
    operation: str = ""
    arguments: tuple["Expression", ...] = ()
    constants: tuple[float, ...] = ()
    labels: tuple[str, ...] = ()
    """Those that a text column is compared with; or, for a factor, those that 0, 1... stand for."""

    @classmethod
    def of(
        cls, operation: str, *operands: "Expression | float", labels: Sequence[str] = ()
    ) -> "Expression":
        arguments = tuple(operand for operand in operands if isinstance(operand, Expression))
        constants = tuple(float(x) for x in operands if not isinstance(x, Expression))
        return cls(None, operation, arguments, constants, tuple(labels))

    def parts(self) -> Iterator["Expression"]:
        """Itself, and every expression within it."""
        yield self
        for argument in self.arguments:
            yield from argument.parts()

    def columns(self) -> Iterator[str]:
        return (part.column for part in self.parts() if part.column is not None)

    def evaluate(
        self,
        values_of: Callable[[str], Floats],
        levels: Mapping[str, Sequence[str]],
        fills: Mapping[str, float | str],
    ) -> Floats:
        """NaN or an infinity where an operation is undefined.

        A text column's values are codes for its `levels`. `fills` stand in their columns' gaps.
        """
        if self.column is not None:
            values = values_of(self.column)
            if self.column in fills:
                return np.where(np.isnan(values), fills[self.column], values)
            return values
        if self.operation in OF_LABELS:
            (name,), operation = self.columns(), OF_LABELS[self.operation]
            gap = operation(str(fills[name]), self.labels) if name in fills else math.nan
            by_code = np.array([*(operation(level, self.labels) for level in levels[name]), gap])
            return np.asarray(by_code[values_of(name).astype(np.intp)], dtype=np.float64)
        fills = {} if self.operation == MISSING else fills
        operands = [argument.evaluate(values_of, levels, fills) for argument in self.arguments]
        with np.errstate(all="ignore"):
            return OPERATIONS[self.operation](*operands, *self.constants)
