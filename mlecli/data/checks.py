"""Values that a model cannot use. Totals raise the suspicion; only then are the rows searched."""

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.data.census import UsedRows
from mlecli.data.encoder import Encoder
from mlecli.data.expressions import Expression
from mlecli.data.moments import Moments, Totals
from mlecli.data.recipe import Number
from mlecli.errors import BadInput, NoEstimate
from mlecli.likelihoods import Likelihood, Response
from mlecli.likelihoods.counts import not_a_count
from mlecli.reading import Chunk

LARGEST_VALUE = 1e100


def check_values(
    used: UsedRows, encoder: Encoder, likelihood: Likelihood, moments: Moments, totals: Totals
) -> None:
    recipe = encoder.recipe
    if totals.invalid:
        refuse_undefined(used, recipe.target)
        refuse_out_of_range(used, encoder, likelihood)
    if not totals.trials:
        raise BadInput(
            f"Every number of trials in {recipe.trials!r} is 0, so nothing was observed."
        )
    if why := likelihood.degenerate(totals.mean):
        raise NoEstimate(
            f"The target {recipe.target.name!r} {why}, so its estimate is infinite.",
            "Add rows that have one, or choose another --target.",
        )
    size = moments.size
    for column in np.flatnonzero(
        ~(size < LARGEST_VALUE) | ((size > 0) & (size < 1 / LARGEST_VALUE))
    ):
        for number in [recipe.target, *(n for f in recipe.features for n in f.numbers)]:
            refuse_undefined(used, number)
            _refuse_huge(used, number)
        names = [*(recipe.terms[place] for place in encoder.at), recipe.target.name, recipe.offset]
        raise BadInput(
            f"The values of {names[column]!r} are too large or too small to compute with.",
            f"Change their units, to lie between {1 / LARGEST_VALUE} and {LARGEST_VALUE}.",
        )


def _refuse_huge(used: UsedRows, number: Number) -> None:
    used.refuse(
        number.columns()[0],
        lambda chunk: np.abs(used.values(number.expression, chunk)) >= LARGEST_VALUE,
        f"{number.name} must stay below {LARGEST_VALUE} to be computed with",
        "Mend the value, name it in --na, or change the column's units.",
    )


def refuse_undefined(used: UsedRows, number: Number) -> None:
    if number.expression.column is None and number.columns():
        used.refuse(
            number.columns()[0],
            lambda chunk: ~np.isfinite(used.values(number.expression, chunk)),
            f"{number.name} is not a finite number there",
            "Mend the value, name it in --na, or change the formula.",
        )


def refuse_out_of_range(used: UsedRows, encoder: Encoder, likelihood: Likelihood) -> None:
    recipe = encoder.recipe
    remedy = "Mend the value, or name it in --na if it stands for a missing one."

    def trials(chunk: Chunk) -> Floats:
        return used.values(Expression(recipe.trials), chunk)

    def invalid(chunk: Chunk) -> Mask:
        response = Response(encoder.target(chunk), trials(chunk) if recipe.trials else None)
        return likelihood.invalid(response)

    if recipe.weights is not None:
        rule = "a weight cannot be negative"
        used.refuse(recipe.weights, lambda chunk: used.weights(chunk) < 0, rule, remedy)
    if recipe.trials is not None:
        rule = "a number of trials is a whole number, 0 or more"
        used.refuse(recipe.trials, lambda chunk: not_a_count(trials(chunk)), rule, remedy)
    rule = f"the target of {likelihood.name} noise must be {likelihood.expects}"
    used.refuse(recipe.target.columns()[0], invalid, rule, remedy)
