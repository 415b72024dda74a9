"""From a formula's tree to expressions over a table's columns. `--where` is translated here too."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass

from mlecli.design.expressions import (
    ARITHMETIC,
    COMPARISONS,
    EXTREMES,
    LOGIC,
    MISSING,
    Expression,
    as_number,
)
from mlecli.design.formula import syntax
from mlecli.design.formula.arguments import LISTING, Quantiles, Setting, listed, settings_of
from mlecli.design.formula.functions import FUNCTIONS, LABELLING, OFFSET
from mlecli.design.formula.syntax import Call, Constant, Name, Node, Operation, Text, refusal
from mlecli.design.ordering import match_level
from mlecli.reading import Column, Kind, number_label, sort_labels
from mlecli.reading.cells.dates import days

TRUTHS = {True: ("true", "yes"), False: ("false", "no")}
"""The labels that TRUE and FALSE stand for."""
INSTEAD = {
    "cbind": "Put the successes left of the ~, and give --noise binomial --trials COLUMN.",
    "relevel": "Name the column alone, and give --reference COLUMN=LEVEL.",
    "ifelse": "A condition counts as 1 or 0, as in I((x > 3) * x).",
    "s": "For a smooth curve, write ns(x, 4).",
}
"""For functions that users bring from R, the way to the same end."""


@dataclass(frozen=True)
class Invocation(Expression):
    """A call of one of the `FUNCTIONS`, which `learning` has yet to write out."""

    settings: tuple[tuple[str, Setting | Quantiles], ...] = ()


def check_call(call: Call) -> None:
    """Refuse, from its text alone, a call that cannot be made."""
    counts = {"is.na": 1, OFFSET: 1, **dict.fromkeys(EXTREMES, 2)}
    if call.function in FUNCTIONS:
        settings_of(call, FUNCTIONS[call.function].settings)
    elif call.function in counts:
        if len(call.arguments) != counts[call.function] or any(call.keywords):
            usage = ", ".join("xy"[: counts[call.function]])
            raise refusal(
                f"{call.function}() takes no such argument", f"Write {call.function}({usage})."
            )
    elif call.function not in (*LABELLING, *LISTING):
        known = ", ".join([*FUNCTIONS, *counts, *LABELLING])
        remedy = INSTEAD.get(call.function, f"The functions are {known}.")
        raise refusal(f"it has no function {call.function!r}", remedy)


def is_condition(node: Node) -> bool:
    match node:
        case Call("I", (inner,)):
            return is_condition(inner)
        case Call(function):
            return function == "is.na"
        case Operation(operator):
            return operator in (*COMPARISONS, *LOGIC, "&&", "||", "%in%")
    return False


@dataclass(frozen=True)
class Translator:
    names: Mapping[str, str]
    """The column that each name in the text means."""
    table: Mapping[str, Column]
    cut_twice: Container[str] = ()
    """What is cut into bands in two ways, whose names must then keep their breaks."""
    numerals: Container[str] = ()
    """Columns of numbers that are read as labels only because factor() stands around them."""

    def spelt(self, node: Node) -> str:
        return syntax.spelt(node, self.names)

    def number(self, node: Node) -> Expression:
        """A condition is 1 where it holds, 0 where it does not, and NaN where that is not known."""
        match node:
            case Constant(value) if math.isfinite(value):
                return Expression.of("constant", value)
            case Name(text) if self.names[text] in self.numerals:
                return Expression.of("numeral", Expression(self.names[text]))
            case Name(text):
                if (column := self.table[self.names[text]]).kind is Kind.TEXT:
                    raise refusal(f"{column.name!r} holds labels, and arithmetic needs numbers")
                return Expression(column.name)
            case Operation("!" | "&" | "&&" | "|" | "||" as operator, sides):
                return Expression.of(operator[0], *map(self.condition, sides))
            case Operation(sign, (inner,)):
                return Expression.of("*", self.number(inner), -1 if sign == "-" else 1)
            case Operation(operator, sides) if operator in ARITHMETIC:
                return Expression.of(operator, *map(self.number, sides))
            case Operation("%in%", (subject, among)) if values := listed(among):
                # As in R, a gap is not among them, where == leaves it undecided.
                found = self._among(subject, values)
                return Expression.of("&", found, Expression.of("!", Expression.of(MISSING, found)))
            case Operation(operator, (left, right)) if operator in COMPARISONS:
                return self._comparison(operator, left, right)
            case Call("is.na", (inner,)):
                labels = self._column(inner, Kind.TEXT)
                return Expression.of(MISSING, _is_among(labels) if labels else self.number(inner))
            case Call(function, sides) if function in EXTREMES:
                return Expression.of(function, *map(self.number, sides))
            case Call(function) if function in FUNCTIONS and not FUNCTIONS[function].gives_labels:
                return self.call(node)
        raise refusal(f"{self.spelt(node)} is not a number, so it cannot stand inside a call")

    def call(self, call: Call) -> Invocation:
        settings = tuple(settings_of(call, FUNCTIONS[call.function].settings).items())
        return Invocation(None, call.function, (self.number(call.arguments[0]),), settings=settings)

    def condition(self, node: Node) -> Expression:
        """A column of yes and no, or of 0 and 1, is a condition as it stands."""
        if column := self._column(node, Kind.TEXT):
            if set(column.levels) <= {*TRUTHS[True], *TRUTHS[False]}:
                return _is_among(column, *TRUTHS[True])
            example = f"{self.spelt(node)} == {column.levels[0]!r}"
            raise refusal(f"{column.name!r} holds labels, and is no condition", f"Write {example}.")
        number = self.number(node)
        return number if is_condition(node) else Expression.of("!=", number, 0)

    def _column(self, node: Node, kind: Kind) -> Column | None:
        column = self.table[self.names[node.text]] if isinstance(node, Name) else None
        return column if column and column.kind is kind else None

    def _comparison(self, operator: str, left: Node, right: Node) -> Expression:
        if isinstance(left, Operation) and left.operator in COMPARISONS and not is_condition(right):
            raise refusal("it has a chain of comparisons", "Write & between them: 0 < x & x < 1.")
        for subject, other in (left, right), (right, left):
            values = listed(other) or ()
            if operator in ("==", "!=") and self._column(subject, Kind.TEXT) and len(values) == 1:
                equal = self._among(subject, values)
                return equal if operator == "==" else Expression.of("!", equal)
        return Expression.of(operator, self._compared(left, right), self._compared(right, left))

    def _compared(self, node: Node, other: Node) -> Expression:
        """Labels that are all numbers, such as the years of factor(year), compare as numbers."""
        if isinstance(node, Text):
            return Expression.of("constant", self._value(other, node.text))
        if column := self._column(node, Kind.TEXT):
            if not holds_numerals(column):
                raise refusal(
                    f"{column.name!r} holds labels, which can only be equal to a label or not",
                    f"Write {self.spelt(node)} == 'a', or {self.spelt(node)} %in% c('a', 'b').",
                )
            return Expression.of("numeral", Expression(column.name))
        return self.number(node)

    def _among(self, subject: Node, values: Setting) -> Expression:
        if column := self._column(subject, Kind.TEXT):
            return _is_among(column, *(self._label(column, value) for value in values))
        numbers = [self._value(subject, value) for value in values]
        return Expression.of("%in%", self.number(subject), *numbers)

    def _label(self, column: Column, value: float | str) -> str:
        """A label that no row has is refused, since it is most likely misspelt."""
        if isinstance(value, bool):
            known = [label for label in (*TRUTHS[value], f"{value:d}") if label in column.levels]
            value = known[0] if known else TRUTHS[value][0]
        text = value if isinstance(value, str) else number_label(value)
        levels = column.levels if text in column.levels else sort_labels(column.levels)
        return match_level("A comparison cannot be made", text, column.name, levels)

    def _value(self, subject: Node, value: float | str) -> float:
        """What is compared with the numbers or the dates of `subject`."""
        dated = self._column(subject, Kind.DATE)
        number = days(value, None) if dated and isinstance(value, str) else as_number(value)
        if not math.isfinite(number):
            wanted = "date, such as '2024-01-31'" if dated else "number"
            raise refusal(
                f"{self.spelt(subject)} cannot be compared with {value!r}", f"Give a {wanted}."
            )
        return number


def holds_numerals(column: Column) -> bool:
    return all(math.isfinite(as_number(level)) for level in column.levels)


def _is_among(column: Column, *labels: str) -> Expression:
    return Expression.of("among", Expression(column.name), labels=labels)
