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
LISTING = ("c", "seq", "quantile")
"""The calls that list a setting's values."""
LONGEST_SEQUENCE = 1_000
QUARTILES = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Quantiles:
    """Knots or breaks that are yet to be learnt from a function's own argument."""

    shares: tuple[float, ...]


@dataclass(frozen=True)
class Argument:
    """The numbers that a function is applied to, on the rows of the fit."""

    used: UsedRows
    expression: Expression
    term: str
    """Where it stands, for messages."""


def settings_of(call: Call, forms: Forms) -> dict[str, Setting | Quantiles]:
    """Those that follow a call's first argument, by name."""
    unset = [name for name in forms if name not in call.keywords]
    settings: dict[str, Setting | Quantiles] = {}
    usage = ", ".join(["x", *(f"{name}={form}" for name, form in forms.items())])
    remedy = f"Write {call.function}({usage})."
    for keyword, argument in zip(call.keywords[1:], call.arguments[1:], strict=True):
        name = keyword or (unset.pop(0) if unset else "")
        if name in settings or name not in forms:
            raise refusal(f"{call.function}() takes no such argument", remedy)
        if forms[name] == NUMBERS and (shares := _shares(argument, call.arguments[0])):
            settings[name] = Quantiles(shares)
        elif (value := listed(argument)) and _suits(value, forms[name]):
            settings[name] = value
        else:
            others = " For c(A, B), seq(A, B, by=C) or quantile(x, c(0.1, 0.9)) will do."
            raise refusal(
                f"{call.function}() cannot take that as its {name}",
                remedy + others if forms[name] == NUMBERS else remedy,
            )
    return settings


def _shares(node: Node, subject: Node) -> tuple[float, ...] | None:
    """Those of quantile(subject, shares); else None."""
    match node:
        case Call("quantile", (x,)) if x == subject:
            return QUARTILES
        case Call("quantile", (x, given), (_, None | "probs")) if x == subject:
            shares = _numbers(given)
            return shares if all(0 <= share <= 1 for share in shares) else None
    return None


def _suits(value: Setting, form: str) -> bool:
    if isinstance(value[0], str) != (form == LABELS):
        return False
    return value in ((0,), (1,)) if form == SWITCH else form != NUMBER or len(value) == 1


def listed(node: Node) -> Setting | None:
    """The values of a constant, of c(a, b), of a:b or of seq(), perhaps scaled; else None."""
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
        case Operation(":", ends) | Call("seq", (_, _) as ends, (None | "from", None | "to")):
            return _sequence(*ends, Constant(1))
        case Call("seq", (first, last, step), (None | "from", None | "to", None | "by")):
            return _sequence(first, last, step)
        case Call("seq", (first, last, Constant(count)), (None, None, "length.out" | "length")):
            match _numbers(first), _numbers(last):
                case (low,), (high,) if count in range(2, LONGEST_SEQUENCE + 1):
                    return steps(low, high, (high - low) / (count - 1))
        case Operation("*" | "/" as operator, (values, Constant(by))) if 0 < by < math.inf:
            return tuple(x * by if operator == "*" else x / by for x in _numbers(values)) or None
    return None


def _numbers(node: Node) -> tuple[float, ...]:
    """Empty unless it lists numbers."""
    return tuple(value for value in listed(node) or () if not isinstance(value, str))


def _sequence(*nodes: Node) -> Setting | None:
    match [_numbers(node) for node in nodes]:
        case [(first,), (last,), (step,)]:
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
