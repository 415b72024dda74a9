"""The random effects that no data of this shape could tell a spread of, and the slopes' basis."""

from itertools import combinations

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import ROUNDING, Design
from mlecli.design.recipe import INTERCEPT, Grouping
from mlecli.errors import BadInput, NoEstimate, counted, listing, shell_word
from mlecli.groups.algebra.indicators import Membership
from mlecli.groups.panel import escape_ways
from mlecli.options import Options
from mlecli.rows.block import Block

DETERMINED = 1e-7
"""Of one level's effect: if the data determine less beside the features, they determine none."""


def check_options(design: Design, options: Options) -> None:
    likelihood, recipe = design.likelihood, design.recipe
    instead = "Or use --absorb in place of the random effects."
    if not likelihood.has_density:
        raise BadInput(
            "Random effects need a likelihood, not a loss alone.", f"Leave out --shape. {instead}"
        )
    if recipe.weights_are == "sampling":
        raise BadInput(
            f"Random effects need a likelihood, and sampling weights ({recipe.weights}) give none.",
            f"If they count rows, give --weights-are counts. {instead}",
        )
    if options.inference.se == "robust":
        raise BadInput("--se robust is not valid with random effects.", f"Leave it out. {instead}")
    if not options.columns.reml and not likelihood.quadratic:
        raise BadInput(
            f"--no-reml does not suit {likelihood.name} noise, which never uses REML.",
            "Leave it out.",
        )


def check_levels(design: Design, block: Block) -> None:
    likelihood, groups, n = design.likelihood, design.recipe.groups, design.totals.trials
    assert block.groups is not None
    ways = escape_ways(likelihood, block.response)
    # Counts have a spread of their own, which an effect for each row can add to.
    has_own_spread = likelihood.support.labelled or likelihood.support.has_trials
    has_own_spread |= likelihood.estimates_scale
    for grouping, codes in zip(groups, block.groups, strict=True):
        name, effects = grouping.name, grouping.count * max(map(len, grouping.sets))
        if grouping.count == 1:
            raise BadInput(
                f"{name} has one level in the rows used, and one effect has no spread.",
                "Leave it out of the groups.",
            )
        if has_own_spread and grouping.count >= n:
            raise BadInput(
                f"{name} has one row a level, so under {likelihood.name} noise its effects cannot "
                "be told from the noise.",
                "Leave it out of the groups, or group by a column whose labels repeat.",
            )
        if likelihood.estimates_scale and effects >= n:
            raise BadInput(
                f"{name} has {effects:,} effects for {counted(n, 'row')}, so they cannot be told "
                "from the noise.",
                "Leave out a slope, or write || for |.",
            )
        member = Membership.plain(codes, grouping.count)
        settled = np.abs(member.totals(ways)) == member.totals(np.ones(len(ways)))
        if settled.all() and INTERCEPT in grouping.terms:
            raise NoEstimate(
                f"The target never varies within a level of {name}, so their spread is infinite.",
                "Make one row of each level, and fit without the groups.",
            )
    for (a, codes), (b, others) in combinations(zip(groups, block.groups, strict=True), 2):
        alike = a.count == b.count and set(a.terms) & set(b.terms)
        if alike and len(np.unique(codes * b.count + others)) == a.count:
            raise BadInput(
                f"{a.name} and {b.name} make the same groups, so only the sum of their variances "
                "could be told.",
                "Leave one of them out.",
            )


def check_determined(grouping: Grouping, used: Floats) -> None:
    """`used` is REML's, which leaves out the effects that the features could take up."""
    for term, count in zip(grouping.terms, used.diagonal(), strict=True):
        if count < DETERMINED:
            raise BadInput(
                f"The features already fit every level of {grouping.name} its own {term}, which "
                "leaves no spread to estimate.",
                f"Keep {shell_word(grouping.name)} as a feature or as a group, not both. Or use "
                "fewer features that are constant within its levels.",
            )


def whitening(grouping: Grouping, z: Floats, weight: Floats) -> Floats:
    """What makes the columns of each correlated set orthonormal. The model is the same in any
    such basis, and this one has no units."""
    basis = np.zeros((len(z), len(z)))
    for terms in grouping.sets:
        own = slice(terms.start, terms.stop)
        upper = np.asarray(np.linalg.qr((z[own] * np.sqrt(weight / weight.sum())).T, mode="r"))
        sizes = np.sqrt(np.square(upper).sum(axis=0))
        if idle := [
            terms[at] for at in np.flatnonzero(abs(upper.diagonal()) <= 1e3 * ROUNDING * sizes)
        ]:
            raise BadInput(
                f"{listing(grouping.terms[at] for at in idle)} cannot vary by {grouping.name}: "
                "it is constant, or a combination of the terms before it.",
                "Leave it out before the bar.",
            )
        basis[own, own] = np.linalg.inv(upper).T
    return basis
