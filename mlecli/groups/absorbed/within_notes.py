"""What a user should know of a fit within levels: the columns that it lost, and its bias."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.design.recipe import Grouping
from mlecli.errors import listing
from mlecli.groups.absorbed.within import Within

NEGLIGIBLE = 1e-6
"""Beside the largest entry of a relation, this is rounding."""
LEAST_BIAS = 0.02


def of_lost_columns(
    within: Within,
    groupings: Sequence[Grouping],
    terms: Sequence[str],
    flat: Mask,
    diverging: Mapping[int, int],
) -> Iterator[str]:
    relations, causes = within.relations, dict[tuple[str, bool], list[str]]()
    for column, alone, weights in zip(
        relations.columns, relations.alone, relations.weights, strict=True
    ):
        if column in diverging:
            continue
        others = np.flatnonzero(np.abs(weights) > NEGLIGIBLE * np.abs(weights).max()).tolist()
        cause = f"a sum of effects of {listing(grouping.name for grouping in groupings)}"
        if not alone:
            cause += f", and multiples of {listing(terms[at] for at in others if at != column)}"
        elif constant_in := _constant_in(within, groupings, within.lost_values(column)):
            cause = f"constant within the levels of {constant_in}"
        causes.setdefault((cause, bool(flat[column])), []).append(terms[column])
    for (cause, is_flat), names in causes.items():
        verb, them = ("is", "it") if len(names) == 1 else ("are", "them")
        outcome = f"The fit is without {them}." if is_flat else f"The prior holds {them} at 0."
        yield f"{listing(names)} {verb} absorbed: {cause}. {outcome}"
    if diverging:
        yield (
            f"No finite estimate for {listing(terms[at] for at in sorted(diverging))}: beside the "
            "absorbed effects, some rows are predicted perfectly. --prior gaussian gives one."
        )


def _constant_in(within: Within, groupings: Sequence[Grouping], values: Floats) -> str | None:
    pairs = zip(groupings, within.panel.z.members, strict=True)
    return next((g.name for g, member in pairs if member.is_constant(values, NEGLIGIBLE)), None)


def of_few_rows(within: Within, groupings: Sequence[Grouping]) -> Iterator[str]:
    """With T outcomes a level, the weights of a binary fit are too large by about 1 / (T - 1):
    exactly so for two. A shape that measures the noise takes too little of it, by about 1 / T."""
    panel, likelihood = within.panel, within.likelihood
    trials = panel.response.trials
    n = float(panel.weight.sum() if trials is None else panel.weight @ trials)
    each = f"{n / panel.z.members[0].count:.3g} {'rows' if trials is None else 'trials'}"
    few = f"With {each} a level of {groupings[0].name}"
    instead = "--groups has no such bias, if the effects are unrelated to the features."
    if likelihood.support.labelled or likelihood.support.has_trials:
        if (bias := within.levels / max(n - within.levels, 1)) >= LEAST_BIAS and len(panel.x):
            yield (
                f"{few}, the weights are biased away from 0, by about {bias:.0%}, and their "
                f"intervals do not allow for it. {instead}"
            )
    elif likelihood.shape_count and (bias := within.levels / n) >= LEAST_BIAS:
        yield (
            f"{few}, the effects take up about {bias:.0%} of the noise, so the likelihood's "
            "parameters understate it."
        )
