"""A formula's draft recipe, with each call written out as the columns that it stands for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from mlecli.design.checks import refuse_undefined
from mlecli.design.expressions import Expression
from mlecli.design.formula.functions import FUNCTIONS, Argument
from mlecli.design.formula.syntax import refusal
from mlecli.design.formula.terms import MOST_TERMS, too_many_terms
from mlecli.design.recipe import Factor, Feature, Number, Recipe
from mlecli.design.used_rows import UsedRows


def learn(used: UsedRows) -> Recipe:
    learner, recipe = _Learner(used), used.recipe
    choices = [[learner.parts(part) for part in feature.parts] for feature in recipe.features]
    if sum(math.prod(map(len, term)) for term in choices) > MOST_TERMS + len(used.columns):
        raise too_many_terms()
    features = tuple(
        Feature(feature.name, parts)
        for feature, term in zip(recipe.features, choices, strict=True)
        for parts in product(*term)
    )
    target = Number(recipe.target.name, learner.single(recipe.target.expression, "the target"))
    return replace(recipe, target=target, features=features)


@dataclass(frozen=True)
class _Learner:
    used: UsedRows
    known: dict[Expression, list[Expression]] = field(default_factory=dict)
    """So that a call in many terms is learnt once."""

    def parts(self, part: Number | Factor) -> Sequence[Number | Factor]:
        if isinstance(part, Factor):
            return [part]
        columns = self._columns(part.expression, part.name)
        if len(columns) == 1:
            return [Number(part.name, columns[0])]
        return [Number(f"{part.name}[{n}]", column) for n, column in enumerate(columns, start=1)]

    def single(self, expression: Expression, term: str) -> Expression:
        columns = self._columns(expression, term)
        if len(columns) > 1:
            why = f"{expression.operation}() gives {len(columns)} columns where {term} needs one"
            raise refusal(why, "Let it stand as a term of its own.")
        return columns[0]

    def _columns(self, expression: Expression, term: str) -> list[Expression]:
        if expression not in self.known:
            self.known[expression] = self._written_out(expression, term)
        return self.known[expression]

    def _written_out(self, expression: Expression, term: str) -> list[Expression]:
        arguments = tuple(self.single(argument, term) for argument in expression.arguments)
        if (function := FUNCTIONS.get(expression.operation)) is None:
            return [replace(expression, arguments=arguments)]
        (x,) = arguments
        if function.learn is None:
            return function.columns(x, ())
        refuse_undefined(self.used, Number(term, x))
        return function.columns(
            x, function.learn(Argument(self.used, x, term), *expression.constants)
        )
