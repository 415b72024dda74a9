"""What a formula's function is given: the numbers that it applies to, and its settings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mlecli.design.expressions import Expression
from mlecli.design.formula.syntax import Call, Constant, Node, Operation, Text, refusal
from mlecli.design.used_rows import UsedRows

Setting = tuple[float, ...] | tuple[str, ...]
"""As in R, a single value is a list of one."""
Forms = Mapping[str, str]
"""The settings that a function takes, in order, each with its form: one of the next four."""
NUMBER, NUMBERS, SWITCH, LABELS = "NUMBER", "c(A, B)", "TRUE", "c('a', 'b')"
LONGEST_SEQUENCE = 1_000


@dataclass(frozen=True)
class Argument:
    """The numbers that a function is applied to, on the rows of the fit."""

    used: UsedRows
    expression: Expression
    term: str
    """Where it stands, for messages."""


def settings_of(call: Call, forms: Forms) -> dict[str, Setting]:
    """Those that follow a call's first argument, by name."""
    unset = [name for name in forms if name not in call.keywords]
    settings: dict[str, Setting] = {}
    for keyword, argument in zip(call.keywords[1:], call.arguments[1:], strict=True):
        name = keyword or (unset.pop(0) if unset else "")
        value = listed(argument)
        if name in settings or name not in forms or not value or not _suits(value, forms[name]):
            usage = ", ".join(["x", *(f"{name}={form}" for name, form in forms.items())])
            raise refusal(
                f"{call.function}() takes no such argument", f"Write {call.function}({usage})."
            )
        settings[name] = value
    return settings


def _suits(value: Setting, form: str) -> bool:
    if isinstance(value[0], str) != (form == LABELS):
        return False
    return value in ((0,), (1,)) if form == SWITCH else form != NUMBER or len(value) == 1


def listed(node: Node) -> Setting | None:
    """The values of a constant, of c(a, b), of a:b or of seq(a, b, by); else None."""
    match node:
        case Constant(value):
            return (value,)
        case Text(text):
            return (text,)
        case Operation("-" | "+" as sign, (Constant(value),)):
            return (-value if sign == "-" else value,)
        case Call("c", arguments):
            parts = [listed(argument) or () for argument in arguments]
            texts = tuple(value for part in parts for value in part if isinstance(value, str))
            numbers = tuple(value for part in parts for value in part if not isinstance(value, str))
            return texts or numbers if all(parts) and not (texts and numbers) else None
        case Operation(":", ends):
            return _sequence(*ends, Constant(1))
        case Call("seq", (first, last, step), (None | "from", None | "to", None | "by")):
            return _sequence(first, last, step)
    return None


def _sequence(*nodes: Node) -> Setting | None:
    match [listed(node) for node in nodes]:
        case [(int() | float() as first,), (int() | float() as last,), (int() | float() as step,)]:
            return steps(first, last, step)
    return None


def steps(first: float, last: float, step: float) -> tuple[float, ...] | None:
    """From `first` up to `last`, as exact as they were written. None if too many, or none."""
    count = (last - first) / step + 1e-9 if step else -1
    if not (0 <= count < LONGEST_SEQUENCE and math.isfinite(step)):
        return None
    digits = 14 - math.floor(math.log10(max(abs(first), abs(last), abs(step))))
    return tuple(
        round(value, digits) for value in (first + step * np.arange(int(count) + 1)).tolist()
    )
