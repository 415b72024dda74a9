"""A class that never occurs at some level is separated there, which counting proves at once.

Each such cell is one more direction to prove and to sign, so a table of too many is refused.
"""

from functools import partial

from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.errors import BadInput, listing
from mlecli.likelihoods import Likelihood
from mlecli.rows.block import Block

MOST_EMPTY_CELLS = 2_000


def refuse_too_many(design: Design) -> None:
    """For a fit with no prior."""
    recipe, likelihood = design.recipe, design.likelihood
    if likelihood.outputs < 3 or likelihood.outputs * recipe.width <= MOST_EMPTY_CELLS:
        return
    (counts,) = design.rows.sum(partial(_counts, likelihood), likelihood.outputs)
    # A column with no rows at all is merely aliased.
    empty = ((counts == 0) & counts.any(axis=0)).sum(axis=0)
    features = zip(recipe.features, recipe.spans, strict=True)
    by_feature = {each.name: int(empty[span].sum()) for each, span in features if each.stays_codes}
    if (total := sum(by_feature.values())) <= MOST_EMPTY_CELLS:
        return
    names = sorted(filter(by_feature.get, by_feature), key=lambda name: -by_feature[name])
    raise BadInput(
        f"Separation: {total:,} pairs of a class of {recipe.target.name!r} (it has "
        f"{likelihood.outputs}) and a level of {listing(map(repr, names))} never occur, so each "
        f"has no finite estimate. The limit is {MOST_EMPTY_CELLS:,}.",
        "Add --prior gaussian --lambda 1 for finite estimates, leave such columns out with --drop, "
        "or name another target with -y.",
    )


def _counts(likelihood: Likelihood, block: Block) -> tuple[Floats]:
    return (block.x.transposed_times(likelihood.observed(block.response)),)
