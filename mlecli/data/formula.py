"""`--formula`: formulaic expands the terms, and each is read here into an `Expression`.

Nothing in a formula is ever evaluated as Python. Its syntax tree is matched against the few forms
below, and anything else is refused.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from mlecli.data.expressions import FUNCTIONS, Expression
from mlecli.data.recipe import Factor, Feature, Number, Recipe
from mlecli.data.roles import part_of
from mlecli.data.transforms import LEARNT
from mlecli.errors import BadInput
from mlecli.reading import Column, Kind, find

ALLOWED = ", ".join([*FUNCTIONS, *LEARNT, "I", "C"])
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
QUOTED = re.compile(r"(`[^`]*`)")
MOST_DEGREE, MOST_TERMS, LONGEST = 20, 5_000, 20_000


def categorical_columns(formula: str, names: Sequence[str]) -> list[str]:
    """The columns that stand in C(), which must be read as labels."""
    calls = re.findall(r"(?<![\w.`])C\(\s*(`[^`]*`|[\w.]+)\s*\)", formula)
    return [names[find(name.strip("`"), names)] for name in calls]


def recipe(formula: str, columns: Mapping[str, Column], spare: Sequence[str]) -> Recipe:
    """`spare` are the columns that `.` stands for."""
    reader = _Reader(columns)
    (left, *others), _ = _expand(formula, ())
    targets = reader.parts(left[0]) if len(left) == 1 and not others else []
    if len(targets) != 1:
        raise _refusal("it needs one target to the left of ~")
    target = targets[0] if isinstance(targets[0], Number) else Number.of(targets[0].name)
    _, terms = _expand(formula, [name for name in spare if name not in target.columns()])
    features, intercept = [], False
    for term in terms:
        if [factor.expr for factor in term] == ["1"]:
            intercept = True
            continue
        choices = [reader.parts(factor) for factor in term]
        name = ":".join(
            parts[0].name if len(parts) == 1 else _name(f)
            for f, parts in zip(term, choices, strict=True)
        )
        features += [Feature(name, parts) for parts in product(*choices)]
    if any(part.name == target.name for feature in features for part in feature.parts):
        raise _refusal(f"the target {target.name!r} also stands to the right of ~")
    return Recipe(target, tuple(features), intercept)


def _refusal(why: str) -> BadInput:
    return BadInput(
        f"--formula cannot be used: {why}.",
        f"Write it as in 'y ~ log(x) + a*b', with `backticks` around unusual names. "
        f"The functions are {ALLOWED}.",
    )


def _expand(formula: str, spare: Sequence[str]) -> tuple[list[Any], list[Any]]:
    """The factors of each term, on the left and on the right."""
    from formulaic import Formula

    # Python gives ^ the wrong precedence; formulaic reads ** as it reads ^.
    pieces = QUOTED.split(formula)
    text = "".join(piece if piece.startswith("`") else piece.replace("^", "**") for piece in pieces)
    if "~" not in text:
        raise _refusal("it has no ~ between the target and the features")
    if len(text) > LONGEST or re.search(r"(?:[^*~+]+\*(?!\*)){13}", text[:2_000]):
        raise _refusal("it is too long")
    try:
        parsed: Any = Formula(text, _context={"__formulaic_variables_available__": list(spare)})
        left, right = ([term.factors for term in side] for side in (parsed.lhs, parsed.rhs))
    except Exception as error:  # formulaic lets Python's own parsing errors through.
        raise _refusal(f"it does not parse ({str(error).splitlines()[0].rstrip('.')})") from None
    if not left or len(right) > MOST_TERMS + len(spare):
        raise _refusal("it has no target" if not left else f"it has over {MOST_TERMS:,} terms")
    return left, right


def _name(factor: Any) -> str:
    return str(factor.expr).replace(" ** ", "^")


@dataclass(frozen=True)
class _Reader:
    columns: Mapping[str, Column]

    def parts(self, factor: Any) -> Sequence[Number | Factor]:
        """What one factor of a term stands for: one part, or one for each degree of a poly()."""
        if factor.eval_method.value == "lookup":
            return [part_of(self._column(factor.expr))]
        # A name in backticks is not Python, so a numbered placeholder stands in for it.
        quoted = [name.strip("`") for name in QUOTED.findall(factor.expr)]
        source = QUOTED.sub(lambda name: f"_{quoted.index(name[0][1:-1])}_", factor.expr)
        try:
            return list(self._parts(ast.parse(source, mode="eval").body, _name(factor), quoted))
        except (SyntaxError, RecursionError, OverflowError):
            raise _refusal(f"{factor.expr!r} does not parse") from None

    def _parts(self, node: ast.expr, name: str, quoted: list[str]) -> Iterator[Number | Factor]:
        match node:
            case ast.Call(ast.Name("C"), [ast.Name() | ast.Attribute() as column], []):
                yield Factor(self._named(column, quoted).name)
            case ast.Call(ast.Name("poly"), [inner, ast.Constant(int(top))], []) | ast.Call(
                ast.Name("poly"), [inner], [ast.keyword("degree", ast.Constant(int(top)))]
            ):
                if not 1 <= top <= MOST_DEGREE:
                    raise _refusal(f"the degree in {name} must be from 1 to {MOST_DEGREE}")
                values = self._number(inner, quoted)
                for degree in range(1, top + 1):
                    term = f"{name}[{degree}]" if top > 1 else name
                    yield Number(term, Expression.of("poly", values, degree))
            case _:
                expression = self._number(node, quoted)
                if not any(expression.columns()):
                    raise _refusal(f"{name!r} uses no column")
                yield Number(name, expression)

    def _number(self, node: ast.expr, quoted: list[str]) -> Expression:
        match node:
            case ast.Constant(int(value) | float(value)):
                return Expression.of("constant", value)
            case ast.Name() | ast.Attribute():
                if (column := self._named(node, quoted)).kind is Kind.TEXT:
                    raise _refusal(f"{column.name!r} holds labels, and arithmetic needs numbers")
                return Expression(column.name)
            case ast.UnaryOp(ast.USub(), inner):
                return Expression.of("*", self._number(inner, quoted), -1)
            case ast.UnaryOp(ast.UAdd(), inner) | ast.Call(ast.Name("I"), [inner], []):
                return self._number(inner, quoted)
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                sides = self._number(left, quoted), self._number(right, quoted)
                return Expression.of(OPERATORS[type(operator)], *sides)
            case ast.Call(ast.Name(name), [inner], []) if name in {*FUNCTIONS, *LEARNT} - {"poly"}:
                return Expression.of(name, self._number(inner, quoted))
        raise _refusal(f"{ast.unparse(node)!r} is not among the forms it allows")

    def _named(self, node: ast.expr, quoted: list[str]) -> Column:
        name = ast.unparse(node)
        if (placeholder := re.fullmatch(r"_(\d+)_", name)) and int(placeholder[1]) < len(quoted):
            name = quoted[int(placeholder[1])]
        return self._column(name)

    def _column(self, name: str) -> Column:
        if name not in self.columns:
            names = list(self.columns)
            name = names[find(name, names)]
        return self.columns[name]
