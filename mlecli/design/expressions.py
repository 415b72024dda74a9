"""Numbers computed from columns. An expression is data: only `OPERATIONS` can ever be run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from mlecli.arrays import Floats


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
}
MISSING = "missing"
"""The indicator of a column's gaps: the one operation that sees them before they are filled."""
OPERATIONS: dict[str, Callable[..., Floats]] = {
    **ELEMENTARY,
    **ARITHMETIC,
    MISSING: _is_missing,
    "constant": np.positive,
    "orthogonal": _orthogonal,
}


@dataclass(frozen=True)
class Expression:
    """A `column` as it stands, or an operation on its arguments followed by its constants."""

    column: str | None = None
    operation: str = ""
    arguments: tuple["Expression", ...] = ()
    constants: tuple[float, ...] = ()

    @classmethod
    def of(cls, operation: str, *operands: "Expression | float") -> "Expression":
        arguments = tuple(operand for operand in operands if isinstance(operand, Expression))
        constants = tuple(float(x) for x in operands if not isinstance(x, Expression))
        return cls(None, operation, arguments, constants)

    def columns(self) -> Iterator[str]:
        if self.column is not None:
            yield self.column
        for argument in self.arguments:
            yield from argument.columns()

    def evaluate(
        self, values_of: Callable[[str], Floats], means: Mapping[str, float] | None = None
    ) -> Floats:
        """NaN or an infinity where an operation is undefined. `means` fill their columns' gaps."""
        if self.column is not None:
            values = values_of(self.column)
            if means and self.column in means:
                return np.where(np.isnan(values), means[self.column], values)
            return values
        means = None if self.operation == MISSING else means
        operands = [argument.evaluate(values_of, means) for argument in self.arguments]
        with np.errstate(all="ignore"):
            return OPERATIONS[self.operation](*operands, *self.constants)
