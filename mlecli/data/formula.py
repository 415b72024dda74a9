"""`--formula`: formulaic expands the terms, and each is read here into an `Expression`.

Nothing in a formula is ever evaluated as Python. formulaic runs parts of a call even to parse it,
so it is shown only placeholders. Each call's syntax tree is matched against the few forms below,
and anything else is refused.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from mlecli.data.expressions import FUNCTIONS, Expression
from mlecli.data.recipe import Factor, Feature, Number, Recipe
from mlecli.data.roles import part_of
from mlecli.data.transforms import LEARNT
from mlecli.errors import BadInput
from mlecli.reading import Column, Kind, find

ALLOWED = ", ".join([*FUNCTIONS, *LEARNT, "I", "C"])
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
QUOTED = re.compile(r"(`[^`]*`)")
BARE = re.compile(r"[-+*/:~|.()0-9]+")
MOST_DEGREE, MOST_TERMS, LONGEST = 20, 5_000, 20_000


class _Written(NamedTuple):
    """One factor of a term: a column's name, or else a call or a number."""

    text: str
    is_name: bool


Terms = list[list[_Written]]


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
        if term == [_Written("1", is_name=False)]:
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


def _expand(formula: str, spare: Sequence[str]) -> tuple[Terms, Terms]:
    """The terms on the left and on the right."""
    from formulaic import Formula

    # Python gives ^ the wrong precedence; formulaic reads ** as it reads ^.
    pieces = QUOTED.split(formula)
    text = "".join(piece if piece.startswith("`") else piece.replace("^", "**") for piece in pieces)
    if "~" not in text:
        raise _refusal("it has no ~ between the target and the features")
    if any("%in%" in piece for piece in pieces[::2]):  # formulaic's differs from R's.
        raise _refusal("write a:b in place of a %in% b")
    if len(text) > LONGEST or re.search(r"(?:[^*~+]+\*(?!\*)){13}", text[:2_000]):
        raise _refusal("it is too long")
    placeholders = {_Written(name, is_name=True): f"v{n}" for n, name in enumerate(spare)}
    context = {"__formulaic_variables_available__": list(placeholders.values())}
    try:
        parsed: Any = Formula(" ".join(_disguised(text, placeholders)), _context=context)
        sides = [[term.factors for term in side] for side in (parsed.lhs, parsed.rhs)]
    except Exception:  # formulaic lets Python's own parsing errors through.
        raise _refusal(f"{formula!r} does not parse") from None
    meant = {placeholder: written for written, placeholder in placeholders.items()}
    left, right = (
        [[meant.get(f.expr, _Written(f.expr, is_name=False)) for f in term] for term in side]
        for side in sides
    )
    if not left or len(right) > MOST_TERMS + len(spare):
        raise _refusal("it has no target" if not left else f"it has over {MOST_TERMS:,} terms")
    return left, right


def _disguised(text: str, placeholders: dict[_Written, str]) -> Iterator[str]:
    """The formula's operators and numbers, with a placeholder for everything else."""
    from formulaic.parser.algos.sanitize_tokens import sanitize_tokens
    from formulaic.parser.algos.tokenize import tokenize

    for token in sanitize_tokens(tokenize(text)):
        kind = token.kind and token.kind.name
        if kind not in ("NAME", "PYTHON") and BARE.fullmatch(token.token):
            yield token.token
        else:
            written = _Written(token.token, is_name=kind == "NAME")
            yield placeholders.setdefault(written, f"v{len(placeholders)}")


def _name(factor: _Written) -> str:
    return factor.text.replace(" ** ", "^")


@dataclass(frozen=True)
class _Reader:
    columns: Mapping[str, Column]

    def parts(self, factor: _Written) -> Sequence[Number | Factor]:
        """What one factor of a term stands for: one part, or one for each degree of a poly()."""
        if factor.is_name:
            return [part_of(self._column(factor.text))]
        # A name in backticks is not Python, so a numbered placeholder stands in for it.
        quoted = [name.strip("`") for name in QUOTED.findall(factor.text)]
        source = QUOTED.sub(lambda name: f"_{quoted.index(name[0][1:-1])}_", factor.text)
        try:
            return list(self._parts(ast.parse(source, mode="eval").body, _name(factor), quoted))
        except (SyntaxError, RecursionError, OverflowError):
            raise _refusal(f"{factor.text!r} does not parse") from None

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
