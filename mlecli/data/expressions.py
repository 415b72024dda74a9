"""Numbers computed from columns. An expression is data: only `OPERATIONS` can ever be run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Floats


def _orthogonal(values: Floats, *constants: float) -> Floats:
    """A polynomial from its three-term recurrence: a centre and a norm for each degree."""
    previous, current, last_norm = np.zeros_like(values), np.ones_like(values), 0.0
    for centre, norm in zip(constants[::2], constants[1::2], strict=True):
        previous, current = current, ((values - centre) * current - last_norm * previous) / norm
        last_norm = norm
    return current


FUNCTIONS: dict[str, Callable[..., Floats]] = {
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
OPERATIONS: dict[str, Callable[..., Floats]] = {
    **FUNCTIONS,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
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

    def evaluate(self, values_of: Callable[[str], Floats]) -> Floats:
        """NaN or an infinity where an operation is undefined."""
        if self.column is not None:
            return values_of(self.column)
        operands = [argument.evaluate(values_of) for argument in self.arguments]
        with np.errstate(all="ignore"):
            return OPERATIONS[self.operation](*operands, *self.constants)
