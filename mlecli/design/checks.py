"""Values that a model cannot use. Totals raise the suspicion; only then are the rows searched."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.design.encoder import Encoder
from mlecli.design.expressions import Expression
from mlecli.design.moments import Moments, Totals
from mlecli.design.recipe import Number, Recipe
from mlecli.design.refusals import leave_out, together
from mlecli.design.used_rows import UsedRows
from mlecli.design.values import Values
from mlecli.errors import BadInput, NoEstimate, listing
from mlecli.likelihoods import Likelihood, Response
from mlecli.likelihoods.counts import not_a_count
from mlecli.likelihoods.support import Support
from mlecli.reading import Chunk, Kind

LARGEST_VALUE = 1e100
MEND = "Mend the value, or name it in --na if it stands for a missing one."


def check_columns(used: UsedRows, formula: str | None) -> None:
    """Refuse, all at once, the columns that cannot play their parts."""
    recipe, columns = used.recipe, used.columns
    features = set(recipe.fillable)
    numeric = {recipe.weights: "--weights", recipe.trials: "--trials"}
    if recipe.offset_formula is None:
        numeric[recipe.offset] = "--exposure" if recipe.exposure else "--offset"
    faults = {}
    for name in recipe.columns:
        column = columns[name]
        if column.kind is Kind.EMPTY:
            remedy = leave_out([name], formula) if name in features else "Name another column"
            faults[name] = BadInput(f"Column {name!r} has no values.", f"{remedy}, or fill it in.")
        elif column.fault is not None:
            faults[name] = column.fault
        elif name in numeric and column.kind is not Kind.NUMBER:
            held = listing(map(repr, column.levels), 3) or "dates"
            faults[name] = BadInput(f"{numeric[name]} needs numbers, but {name!r} holds {held}.")
        elif name in numeric and name == recipe.target.name:
            faults[name] = BadInput(f"{name!r} cannot be both the target and {numeric[name]}.")
    if faults:
        all_features = faults.keys() <= features
        raise together(faults, f"{leave_out(list(faults), formula)}." if all_features else "")
    if not recipe.features and not recipe.intercept:
        raise BadInput(
            "With no features and no intercept there is nothing to estimate.",
            "Name some features, or leave out --no-intercept.",
        )


def check_values(
    used: UsedRows, encoder: Encoder, likelihood: Likelihood, moments: Moments, totals: Totals
) -> None:
    recipe = encoder.recipe
    if totals.invalid:
        refuse_undefined(used, recipe.target)
        refuse_out_of_range(
            used, encoder, likelihood, _or_another(likelihood.support, totals.lowest)
        )
    if not totals.trials:
        raise BadInput(
            f"Every number of trials in {recipe.trials!r} is 0, so nothing was observed."
        )
    names = [*(recipe.terms[place] for place in encoder.at), recipe.target.name, recipe.offset]
    check_sizes(replace(used, recipe=recipe), names, moments.size)


def check_outcomes(recipe: Recipe, likelihood: Likelihood, totals: Totals) -> None:
    if why := likelihood.degenerate(totals.mean):
        raise NoEstimate(
            f"The target {recipe.target.name!r} {why}, so its estimate is infinite.",
            "Add rows that have one, or choose another --target.",
        )


def check_sizes(used: UsedRows, names: Sequence[str | None], size: Floats) -> None:
    """Refuse the first of `names` whose root mean square is out of range."""
    recipe = used.recipe
    for column in np.flatnonzero(
        ~(size < LARGEST_VALUE) | ((size > 0) & (size < 1 / LARGEST_VALUE))
    ):
        _refuse_exposure(used)
        for number in [recipe.target, *(n for f in recipe.features for n in f.numbers)]:
            refuse_undefined(used, number)
            _refuse_huge(used, number)
        raise BadInput(
            f"The values of {names[int(column)]!r} are too large or too small to compute with.",
            f"Change their units, to lie between {1 / LARGEST_VALUE} and {LARGEST_VALUE}.",
        )


def _refuse_huge(used: UsedRows, number: Number) -> None:
    if number.columns():
        used.refuse(
            number.columns()[0],
            partial(_huge, used.values, number.expression),
            f"{number.name} must stay below {LARGEST_VALUE} to be computed with",
            "Mend the value, name it in --na, or change the column's units.",
        )


def refuse_undefined(used: UsedRows, number: Number) -> None:
    if number.expression.column is None and number.columns():
        used.refuse(
            number.columns()[0],
            partial(_undefined, used.values, number.expression),
            f"{number.name} is not a finite number there",
            "Mend the value, name it in --na, or change the formula.",
        )


def refuse_negative_weights(used: UsedRows) -> None:
    if (weights := used.recipe.weights) is not None:
        used.refuse(weights, partial(_negative, used.values), "a weight cannot be negative", MEND)


def _refuse_exposure(used: UsedRows) -> None:
    if used.recipe.offset_formula is not None:
        refuse_undefined(used, used.recipe.offset_formula)
    if used.recipe.exposure and (offset := used.recipe.offset_term) is not None:
        used.refuse(
            offset.columns()[0],
            partial(_undefined, used.values, offset.expression),
            "an exposure must be above 0",
            "Mend the value, or remove the rows in which nothing could be observed.",
        )


def _or_another(support: Support, lowest: float) -> str:
    """The remedy, with the nearest likelihood that would take a target with this least value."""
    while support.wider is not None:
        support, options = support.wider
        if not support.excludes(Response(np.array([lowest]))).any():
            return f"{MEND} If it is right, use {options}."
    return MEND


def refuse_out_of_range(
    used: UsedRows, encoder: Encoder, likelihood: Likelihood, remedy: str = MEND
) -> None:
    recipe = encoder.recipe
    refuse_negative_weights(used)
    _refuse_exposure(used)
    if recipe.trials is not None:
        rule = "a number of trials is a whole number, 0 or more"
        used.refuse(recipe.trials, partial(_not_counts, used.values, recipe.trials), rule, MEND)
    rule = f"the target of {likelihood.name} noise must be {likelihood.support.words}"
    used.refuse(recipe.target.columns()[0], partial(_invalid, encoder, likelihood), rule, remedy)


def _huge(values: Values, expression: Expression, chunk: Chunk) -> Mask:
    return np.abs(values.of(expression, chunk)) >= LARGEST_VALUE


def _undefined(values: Values, expression: Expression, chunk: Chunk) -> Mask:
    return ~np.isfinite(values.of(expression, chunk))


def _negative(values: Values, chunk: Chunk) -> Mask:
    return values.weights(chunk) < 0


def _not_counts(values: Values, name: str, chunk: Chunk) -> Mask:
    return not_a_count(values.cells(chunk, name))


def _invalid(encoder: Encoder, likelihood: Likelihood, chunk: Chunk) -> Mask:
    return likelihood.support.excludes(Response(encoder.target(chunk), encoder.trials(chunk)))
