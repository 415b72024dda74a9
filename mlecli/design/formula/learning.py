"""A formula's draft recipe, with each call written out as the columns that it stands for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from mlecli.design.checks import refuse_undefined
from mlecli.design.expressions import Expression
from mlecli.design.formula.arguments import LABELS, NUMBERS, Argument, Quantiles, Setting
from mlecli.design.formula.functions import FUNCTIONS
from mlecli.design.formula.syntax import refusal
from mlecli.design.formula.terms import MOST_TERMS, too_many_terms
from mlecli.design.formula.translation import Invocation
from mlecli.design.quantiles import quantiles
from mlecli.design.recipe import Factor, Feature, Number, Recipe
from mlecli.design.used_rows import UsedRows


def learn(used: UsedRows) -> Recipe:
    learner, recipe = Learner(used), used.recipe
    groups = tuple(
        replace(g, bars=tuple(replace(b, features=learner.features(b.features)) for b in g.bars))
        for g in recipe.groups
    )
    features = learner.features(recipe.features)
    target = Number(recipe.target.name, learner.single(recipe.target.expression, "the target"))
    if (offset := recipe.offset_formula) is not None:
        offset = Number(offset.name, learner.single(offset.expression, "the offset"))
    return replace(recipe, target=target, features=features, offset_formula=offset, groups=groups)


@dataclass(frozen=True)
class Learner:
    used: UsedRows
    known: dict[Expression, list[Expression]] = field(default_factory=dict)
    """So that a call in many terms is learnt once."""

    def features(self, drafts: Sequence[Feature]) -> tuple[Feature, ...]:
        choices = [[self.parts(part) for part in feature.parts] for feature in drafts]
        if sum(math.prod(map(len, term)) for term in choices) > MOST_TERMS + len(self.used.columns):
            raise too_many_terms()
        return tuple(
            Feature(feature.name, parts)
            for feature, term in zip(drafts, choices, strict=True)
            for parts in product(*term)
        )

    def parts(self, part: Number | Factor) -> Sequence[Number | Factor]:
        if isinstance(part, Factor):
            if part.expression is None:
                return [part]
            codes = self.single(part.expression, part.name)
            refuse_undefined(self.used, Number(part.name, codes))
            return [replace(part, expression=codes)]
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
        if not isinstance(expression, Invocation):
            return [replace(expression, arguments=arguments)]
        function, (x,) = FUNCTIONS[expression.operation], arguments
        if function.learns:
            if not any(x.columns()):
                raise refusal(f"{expression.operation}() in {term} uses no column")
            refuse_undefined(self.used, Number(term, x))
        settings: dict[str, Setting | float | str] = {}
        for name, given in expression.settings:
            values = self._values(given, x)
            several = function.settings[name] in (NUMBERS, LABELS)
            settings[name.lower().replace(".", "_")] = values if several else values[0]
        return function.columns(Argument(self.used, x, term), **settings)

    def _values(self, setting: Setting | Quantiles, x: Expression) -> Setting:
        if not isinstance(setting, Quantiles):
            return setting
        return tuple(quantiles(self.used, x, np.sort(setting.shares)).tolist())
