"""The values that `--at` gives to columns, and every combination of them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from mlecli.design.expressions import as_number
from mlecli.design.formula.arguments import LONGEST_SEQUENCE, steps
from mlecli.design.ordering import match_level
from mlecli.errors import BadInput, listing, shell_word
from mlecli.reading import find, number_label
from mlecli.reading.cells.dates import date_parts, days

At = str | Sequence[str] | Mapping[str, Any]
"""As on the command line, or each column's values: one, a list, or text such as "20:70:10"."""
CURVE_POINTS = 36
"""The most steps in a range for which none is given."""
MOST_POINTS = LONGEST_SEQUENCE


@dataclass(frozen=True)
class Variable:
    """A column that a model predicts from, or labels that its formula computes."""

    name: str
    levels: tuple[str, ...] = ()
    """Its labels, the reference first. A number has none."""
    range: tuple[float, float] | None = None
    """Of a number, in the rows fitted."""
    is_date: bool = False
    is_indicator: bool = False

    @property
    def is_continuous(self) -> bool:
        return not (self.levels or self.is_indicator)

    def spelt(self, value: float | str) -> str:
        if isinstance(value, str):
            return value
        if self.is_date:
            return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00")
        return number_label(value)


Point = tuple[tuple[str, float | str], ...]
"""A value for each of some variables."""


def points(at: At, variables: Mapping[str, Variable]) -> list[Point]:
    """The last column changes fastest. With no columns there is one point, which sets nothing."""
    axes: dict[str, list[float | str]] = {}
    for name, given in at.items() if isinstance(at, Mapping) else _pairs(at, variables):
        variable = variable_named("--at", str(name), variables)
        values = [*axes.get(variable.name, ()), *_values(variable, given)]
        axes[variable.name] = list(dict.fromkeys(values))
    if (count := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise BadInput(
            f"--at gives {count:,} combinations; the limit is {MOST_POINTS:,}.",
            "Give fewer values.",
        )
    return [tuple(zip(axes, values, strict=True)) for values in product(*axes.values())]


def variable_named(option: str, name: str, variables: Mapping[str, Variable]) -> Variable:
    names = list(variables)
    try:
        return variables[names[find(name, names)]]
    except BadInput as error:
        raise BadInput(
            f"{option}: the model has {error.problem}",
            f"It predicts from {listing(map(repr, names), 20) or 'no column'}.",
        ) from None


def _pairs(at: str | Sequence[str], names: Iterable[str]) -> Iterable[tuple[str, str | None]]:
    for item in [at] if isinstance(at, str) else at:
        # A name may hold an equals sign, and so may a label.
        known = [name for name in names if f"{item}=".startswith(f"{name}=")]
        name = max(known, key=len, default=item.partition("=")[0])
        yield name, None if name == item else item[len(name) + 1 :]


def _values(variable: Variable, given: Any) -> Sequence[float | str]:
    if given is None:
        return _usual(variable)
    if isinstance(given, str):
        given = [given] if given in variable.levels else given.split(",")
    elif not isinstance(given, Iterable):
        given = [given]
    if not (items := [str(item).strip() for item in given]):
        raise BadInput(f"--at gives {variable.name!r} no values.")
    if variable.levels:
        return [match_level("--at", item, variable.name, variable.levels) for item in items]
    return [value for item in items for value in _numbers(variable, item)]


def _usual(variable: Variable) -> Sequence[float | str]:
    """Every level, or the range that was fitted."""
    if variable.levels:
        return variable.levels
    if variable.is_indicator:
        return [0.0, 1.0]
    if variable.range is None:
        example = shell_word(f"{variable.name}=0:10")
        raise BadInput(f"The model keeps no range of {variable.name!r}.", f"Give --at {example}.")
    return _curve(*variable.range)


def _curve(first: float, last: float) -> list[float]:
    """Both ends, and round numbers between them."""
    if first == last:
        return [first]
    low, high = sorted([first, last])
    least = (high - low) / CURVE_POINTS
    unit = 10.0 ** math.floor(math.log10(least))
    step = unit * next((size for size in (1, 2, 5) if size * unit >= least), 10)
    inner = steps(math.ceil(low / step) * step, high, step) or ()
    return sorted({low, *(value for value in inner if low < value < high), high})


def _numbers(variable: Variable, item: str) -> Sequence[float]:
    def value(text: str) -> float:
        """A date may also be given as it is fitted, in days since 1970."""
        is_number = not (variable.is_date and date_parts(text.strip()))
        return as_number(text) if is_number else days(text.strip(), None)

    if math.isfinite(single := value(item)):
        return [single]
    parts = item.split(":")
    ends, step = list(map(value, parts[:2])), list(map(as_number, parts[2:]))
    if len(parts) not in (2, 3) or not np.isfinite([*ends, *step]).all():
        kind = "dates such as 2024-01-31" if variable.is_date else "numbers"
        raise BadInput(
            f"--at cannot give {item!r} to {variable.name!r}.",
            f"Give {kind}, as A,B or FROM:TO or FROM:TO:STEP. Repeat --at for another column.",
        )
    if not step:
        return _curve(*ends)
    if (values := steps(ends[0], ends[1], step[0])) is None:
        raise BadInput(
            f"--at: {item} must lead from its start to its end in under {MOST_POINTS:,} steps.",
            "Write FROM:TO:STEP, as in 20:70:10.",
        )
    return values
