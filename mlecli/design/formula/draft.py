"""A formula matched to a header, and the draft of its recipe, in which calls are still calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from mlecli.design.expressions import ARITHMETIC, Expression
from mlecli.design.formula import syntax
from mlecli.design.formula.functions import FUNCTIONS, LABELLING
from mlecli.design.formula.syntax import Call, Constant, Dot, Name, Node, Operation, refusal, walk
from mlecli.design.formula.terms import Expansion
from mlecli.design.recipe import Factor, Feature, Number, Recipe, part_of
from mlecli.design.refusals import find_all
from mlecli.reading import Column, Kind


@dataclass(frozen=True)
class Formula:
    target: Node
    terms: Node
    columns: Mapping[str, str]
    """The column that each of its names means."""
    labelled: list[str]
    """The columns that it asks to have read as labels."""
    has_dot: bool

    @classmethod
    def of(cls, text: str, names: Sequence[str]) -> "Formula":
        tree = syntax.parse(text)
        nodes = list(walk(tree))
        tildes = sum(isinstance(node, Operation) and node.operator == "~" for node in nodes)
        if not isinstance(tree, Operation) or tree.operator != "~" or tildes > 1:
            raise refusal("it needs one ~ between the target and the features")
        calls = [node for node in nodes if isinstance(node, Call)]
        labelled = [_labelled_name(call) for call in calls if call.function in LABELLING]
        for call in calls:
            if call.function not in LABELLING:
                _settings(call)
        columns = find_all((node.text for node in nodes if isinstance(node, Name)), names)
        target, terms = tree.arguments
        return cls(target, terms, columns, [columns[name] for name in labelled], Dot() in nodes)

    def recipe(self, table: Mapping[str, Column], spare: Sequence[str]) -> Recipe:
        """`spare` are the columns that `.` stands for, unless the target uses them."""
        if not isinstance(self.target, Name | Call):
            raise refusal("it needs one target to the left of ~", "Put arithmetic inside I().")
        part = self._variable(table, self.target)
        target = part if isinstance(part, Number) else Number.of(part.name)
        taken = target.columns()
        dot = [part_of(table[name]) for name in spare if name not in taken]
        expansion = Expansion(partial(self._variable, table), self._spelt, dot)
        try:
            terms = expansion.terms(self.terms)
        except RecursionError:
            raise refusal("it has too long a product") from None
        if any(part in term for term in terms):
            raise refusal(f"the target {target.name!r} also stands to the right of ~")
        features = tuple(Feature(":".join(part.name for part in term), term) for term in terms)
        return Recipe(target, features, expansion.intercept)

    def _spelt(self, node: Node) -> str:
        return syntax.spelt(node, self.columns)

    def _variable(self, table: Mapping[str, Column], node: Node) -> Number | Factor:
        if isinstance(node, Name):
            return part_of(table[self.columns[node.text]])
        if isinstance(node, Call) and node.function in LABELLING:
            return Factor(self.columns[_labelled_name(node)])
        number = Number(self._spelt(node), self._expression(table, node))
        if not number.columns():
            raise refusal(f"{number.name} uses no column")
        return number

    def _expression(self, table: Mapping[str, Column], node: Node) -> Expression:
        match node:
            case Constant(value):
                return Expression.of("constant", value)
            case Name(text):
                if (column := table[self.columns[text]]).kind is Kind.TEXT:
                    raise refusal(f"{column.name!r} holds labels, and arithmetic needs numbers")
                return Expression(column.name)
            case Operation(sign, (inner,)):
                return Expression.of("*", self._expression(table, inner), -1 if sign == "-" else 1)
            case Operation(operator, sides) if operator in ARITHMETIC:
                return Expression.of(operator, *(self._expression(table, side) for side in sides))
            case Call(function, (inner, *_)) if function in FUNCTIONS:
                return Expression.of(function, self._expression(table, inner), *_settings(node))
        raise refusal(f"{self._spelt(node)} is not a number, so it cannot stand inside a call")


def _labelled_name(call: Call) -> str:
    match call.arguments:
        case (Name(text),):
            return text
    raise refusal(
        f"{call.function}() takes one column and nothing else",
        "To choose the first level, use --reference.",
    )


def _settings(call: Call) -> list[float]:
    """The numbers that follow a call's argument, in its function's order."""
    if call.function not in FUNCTIONS:
        known = ", ".join([*FUNCTIONS, *LABELLING])
        raise refusal(f"it has no function {call.function!r}", f"The functions are {known}.")
    defaults = FUNCTIONS[call.function].settings
    unset = [name for name in defaults if name not in call.keywords]
    settings = dict(defaults)
    for keyword, argument in zip(call.keywords[1:], call.arguments[1:], strict=True):
        name = keyword or (unset.pop(0) if unset else "")
        if name not in defaults or not isinstance(argument, Constant):
            form = ", ".join(["x", *(f"{name}=NUMBER" for name in defaults)])
            raise refusal(
                f"{call.function}() takes no such argument", f"Write {call.function}({form})."
            )
        settings[name] = argument.value
    return list(settings.values())
