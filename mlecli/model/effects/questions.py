"""What is asked of a model: mean predictions, their slopes, or differences between them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from mlecli.arrays import Mask
from mlecli.design.expressions import MISSING, OF_LABELS
from mlecli.design.slopes import PARTIALS, has_slope
from mlecli.errors import BadInput, listing, shell_word
from mlecli.model.effects.grid import MOST_POINTS, Point, Variable, variable_named
from mlecli.model.fitted import Fitted
from mlecli.reading import Chunk, Column, Kind, Table, sort_labels
from mlecli.rows.partitions import chunks_of

MOST_LEVELS = 100
"""Each level takes a prediction for every row, so a column with more must be asked for."""
MOST_QUESTIONS = 30 * MOST_POINTS


@dataclass(frozen=True)
class Scenario:
    """The rows with some variables set, and their mean prediction or its slope `along` a column."""

    point: Point
    along: str | None = None


@dataclass(frozen=True)
class Question:
    subject: str
    """The term whose effect is wanted; empty for the mean prediction."""
    change: str
    at: Point
    scenario: Scenario
    baseline: Scenario | None = None
    """What is subtracted."""

    @property
    def variables(self) -> set[str]:
        return {*dict(self.scenario.point), *filter(None, [self.scenario.along])}


def variables_of(model: Fitted, table: Table) -> dict[str, Variable]:
    """In the order of the model's terms. `table` may lack the columns whose weights are all 0."""
    recipe, columns = model.recipe, {column.name: column for column in table.columns}
    ranges = model.training.ranges if model.training else {}
    names = [
        name
        for part in (part for feature in recipe.features for part in feature.parts)
        for name in [*part.columns(), *([part.name] if part.name in recipe.factors else [])]
    ]
    indicators, variables = _indicators(table, ranges), {}
    for name in dict.fromkeys([*names, *recipe.predictors]):
        if name in recipe.factors:
            variables[name] = Variable(name, recipe.factors[name].levels)
        elif name in columns and columns[name].kind is Kind.TEXT:
            variables[name] = Variable(name, _levels(model, columns[name]))
        else:
            is_indicator = name in indicators if name in columns else ranges.get(name) == (0, 1)
            variables[name] = Variable(
                name, (), ranges.get(name), name in recipe.dates, is_indicator
            )
    return variables


def _levels(model: Fitted, column: Column) -> tuple[str, ...]:
    """Of a text column that is no factor: those of these rows, and those that a formula names."""
    parts = (part for whole in model.recipe.expressions for part in whole.parts())
    compared = (p for p in parts if p.operation in OF_LABELS and column.name in p.columns())
    return tuple(sort_labels({*column.levels, *(label for p in compared for label in p.labels)}))


def _indicators(table: Table, ranges: Mapping[str, tuple[float, float]]) -> set[str]:
    """The columns that hold only 0 and 1 here, and that ran from 0 to 1 in the fit."""
    slots = {
        column.name: column.slot
        for column in table.columns
        if column.kind is Kind.NUMBER and ranges.get(column.name, (0, 1)) == (0, 1)
    }
    if not slots:
        return set()
    only = np.all(list(chunks_of(table).map(partial(_only_0_and_1, list(slots.values())))), axis=0)
    return {name for name, holds in zip(slots, only, strict=True) if holds}


def _only_0_and_1(slots: list[int], chunk: Chunk) -> Mask:
    values = chunk.numbers[slots]
    return np.asarray(((values == 0) | (values == 1) | np.isnan(values)).all(axis=1))


def ask(
    model: Fitted,
    variables: Mapping[str, Variable],
    features: Sequence[str] | None,
    grid: Sequence[Point],
) -> tuple[list[Question], list[str]]:
    """The questions, and notes on what they leave out."""
    notes = list(_outside(model, variables, grid))
    if features is None and (
        any(grid) or not (model.recipe.features or model.recipe.group_features)
    ):
        return [Question("", "", point, Scenario(point)) for point in grid], notes
    sloping, stepping = _uses(model)
    if features is None:
        # A number that has no slope acts through its bands, or is an offset.
        chosen = [
            each
            for name, each in variables.items()
            if name in sloping
            or name in model.recipe.factors
            or (name in stepping and not each.is_continuous)
        ]
        # A condition on labels that are listed themselves would only repeat their differences.
        labelled = {each.name for each in chosen if not each.is_continuous}
        computed = (factor for factor in model.recipe.factors.values() if factor.expression)
        repeats = {factor.name for factor in computed if labelled.issuperset(factor.columns())}
        chosen = [each for each in chosen if each.name not in repeats]
        if long := [each.name for each in chosen if len(each.levels) > MOST_LEVELS]:
            flag = f"--features {shell_word(long[0])}"
            notes.append(f"Left out, with over {MOST_LEVELS} levels: {listing(long)}. See {flag}")
        chosen = [each for each in chosen if each.name not in long]
        slopes = sloping | stepping
    else:
        named = [variable_named("--features", name, variables) for name in features]
        meant = (_meant_by(each, model, variables, sloping) for each in named)
        chosen = list(dict.fromkeys(chain.from_iterable(meant)))
        slopes = {each.name for each in chosen}
    jumping = slopes & (stepping | _banded(model))
    if jumps := sorted(name for name in jumping if variables[name].is_continuous):
        flag = f"--at {shell_word(jumps[0])}"
        notes.append(f"The prediction jumps with {listing(jumps)}; no slope shows that. See {flag}")
    if len(grid) * sum(len(variable.levels) or 1 for variable in chosen) > MOST_QUESTIONS:
        raise BadInput(f"That is over {MOST_QUESTIONS:,} effects.", "Give fewer values to --at.")
    return [q for variable in chosen for point in grid for q in _about(variable, point)], notes


def _uses(model: Fitted) -> tuple[set[str], set[str]]:
    """The columns in which the features' numbers have a slope, and those in which they jump."""
    sloping: set[str] = set()
    stepping: set[str] = set()
    features = [*model.recipe.features, *model.recipe.group_features]
    for number in (number for feature in features for number in feature.numbers):
        sloping |= {name for name in number.columns() if has_slope(number.expression, name)}
        for part in number.expression.parts():
            if part.operation not in ("", MISSING, *PARTIALS):
                stepping.update(part.columns())
    return sloping, stepping


def _banded(model: Fitted) -> set[str]:
    computed = (factor for factor in model.recipe.factors.values() if factor.expression)
    return {name for factor in computed for name in factor.columns()}


def _meant_by(
    variable: Variable, model: Fitted, variables: Mapping[str, Variable], sloping: set[str]
) -> list[Variable]:
    """A number that is only cut into bands has no slope, so it means those bands."""
    if not variable.is_continuous or variable.name in sloping:
        return [variable]
    factors = [f.name for f in model.recipe.factors.values() if variable.name in f.columns()]
    return [variables[name] for name in factors] or [variable]


def _about(variable: Variable, at: Point) -> Iterator[Question]:
    name = variable.name
    if variable.is_continuous:
        yield Question(name, "per day" if variable.is_date else "per unit", at, Scenario(at, name))
        return
    if name in dict(at):
        raise BadInput(f"{name!r} cannot be both changed by --features and set by --at.")
    values: Sequence[float | str] = variable.levels or (0.0, 1.0)
    baseline = Scenario((*at, (name, values[0])))
    for value in values[1:]:
        term = f"{name}[{value}]" if variable.levels else name
        change = f"vs {values[0]}" if variable.levels else "1 vs 0"
        yield Question(term, change, at, Scenario((*at, (name, value))), baseline)


def _outside(
    model: Fitted, variables: Mapping[str, Variable], grid: Sequence[Point]
) -> Iterator[str]:
    """Nothing was learnt about an offset, so no value of one extrapolates."""
    features = [*model.recipe.features, *model.recipe.group_features]
    learnt = {name for feature in features for part in feature.parts for name in part.columns()}
    for name in dict(grid[0]):
        if name in learnt and (variable := variables[name]).range is not None:
            low, high = variable.range
            values = dict.fromkeys(float(dict(point)[name]) for point in grid)
            if beyond := [variable.spelt(value) for value in values if not low <= value <= high]:
                ends = f"{variable.spelt(low)} to {variable.spelt(high)}"
                yield f"{name} was fitted from {ends}, so this extrapolates: {listing(beyond, 4)}"
