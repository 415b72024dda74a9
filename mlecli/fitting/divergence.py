"""Which columns or levels are the cause of a separation, in words."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.errors import NoEstimate, listing, shell_word
from mlecli.likelihoods import Likelihood
from mlecli.optimum import formulation
from mlecli.optimum.separation import proof
from mlecli.optimum.solving import Optimum
from mlecli.rows.block import Block
from mlecli.solvers.newton import iteration
from mlecli.solvers.newton.convergence import MANY_COEFFICIENTS


def note(design: Design, found: Optimum, span: Floats, prior: bool) -> str:
    assert found.separation is not None
    recipe, classes = design.recipe, design.likelihood.classes
    diverging, lone = np.asarray(span.any(axis=0)), found.separation.unseen.levels
    diverging[0, lone] = True
    count = partial(_touched, design.likelihood, found.separation.direction)
    apart, everyone, touched, rows = design.rows.sum(count, 4 * len(diverging))
    scaling = design.scaling
    apart = apart * scaling.scale + touched * scaling.shift
    everyone = everyone * scaling.scale + rows * scaling.shift
    levels = list(_settled_levels(design, everyone - apart, rows - touched))
    where = f", at {listing(levels, 12)}" if levels else ""
    if len(diverging) > 1:
        involved = [label for label, row in zip(classes, diverging, strict=True) if row.any()]
        where += f", in {listing(involved)}" if len(involved) < len(classes) - 1 else ""
    terms = listing((recipe.terms[column] for column in np.flatnonzero(diverging.any(axis=0))), 12)
    remedy = "Leave it out of --unpenalized." if prior else "Use --prior gaussian."
    if not prior and not len(lone) and (better := _better_reference(design, span)):
        name, level, left = better
        remedy += f" With --reference {shell_word(f'{name}={level}')}, all but {left} is finite."
    return (
        f"Quasi-complete separation: {touched:,} of {rows:,} rows rule out an outcome{where}. "
        f"There is no finite estimate for {terms}; the other figures are the limits. {remedy}"
    )


def _better_reference(design: Design, span: Floats) -> tuple[str, str, str] | None:
    """A column whose reference is the whole cause, another level of it, and what would be left.

    Then every other level moves alike, and measuring from one of them leaves the rest finite.
    """
    recipe, classes = design.recipe, design.likelihood.classes
    if span.shape[1] > 2 and _alike(span[:, 1:].swapaxes(1, 2)):
        return recipe.target.name, classes[1], f"the class {classes[0]}"
    for feature, places in zip(recipe.features, recipe.spans, strict=True):
        if len(feature.parts) == 1 and feature.factors and len(places) > 1 and recipe.intercept:
            (factor,), others = feature.factors, np.delete(span, [0, *places], axis=2)
            if (
                factor.reduced
                and not others.any()
                and _alike(np.dstack([-span[..., :1], span[..., places]]))
            ):
                return factor.name, factor.levels[1], f"{factor.name}[{factor.levels[0]}]"
    return None


def _alike(moves: Floats) -> bool:
    """Whether the entries along the last axis are all the same."""
    return bool(np.allclose(moves, moves[..., :1], rtol=1e-6, atol=0))


def _touched(
    likelihood: Likelihood, direction: Floats, block: Block
) -> tuple[Floats, Floats, int, int]:
    touched = proof.opened(likelihood, direction, block).any(axis=0)
    sums = block.x.transposed_times(np.vstack([touched, np.ones(len(block))]))
    return sums[0], sums[1], int(touched.sum()), len(block)


def _settled_levels(design: Design, ordinary: Floats, total: int) -> Iterator[str]:
    """The levels with no ordinary row."""
    for feature, span in zip(design.recipe.features, design.recipe.spans, strict=True):
        if total and len(feature.parts) == 1 and feature.factors:
            (factor,) = feature.factors
            counts = np.r_[[total - ordinary[span].sum()] * factor.reduced, ordinary[span]]
            for place in np.flatnonzero(counts < 0.5):
                yield f"{factor.name}[{factor.levels[place]}]"


def complete(design: Design, beta: Floats, prior: bool) -> NoEstimate:
    """The refusal for a target that `beta`, of shape (outputs, width), predicts without fail."""
    recipe = design.recipe
    pull = np.abs(beta).max(axis=0)
    order = sorted(range(len(recipe.spans)), key=lambda f: -pull[recipe.spans[f]].max(initial=0))
    order = [feature for feature in order if pull[recipe.spans[feature]].any()]
    # Each try is a fit, and those of many classes are slow to fail.
    dear = len(beta) > 2 and beta.size > MANY_COEFFICIENTS
    sizes = [size for size in ((1,) if dear else (1, 2, 3, 4, 8)) if size < len(order)]
    size = next((size for size in sizes if _separate(design, order[:size])), len(order))
    names = list(dict.fromkeys(recipe.features[feature].name for feature in sorted(order[:size])))
    together = "predicts" if len(names) == 1 else "together predict"
    return NoEstimate(
        f"Complete separation: {listing(map(repr, names))} {together} {recipe.target.name!r} in "
        "every row, so the likelihood has no maximum.",
        _remedy(prior),
    )


def _separate(design: Design, features: list[int]) -> bool:
    columns = np.zeros(design.recipe.width, dtype=bool)
    for span in [range(design.recipe.intercept), *(design.recipe.spans[f] for f in features)]:
        columns[span] = True
    problem = formulation.formulate_flat(
        replace(design, totals=replace(design.totals, n=np.inf)), columns
    ).problem
    return proof.separates_all(problem, iteration.minimise(problem, 0.0, watch=True).beta)


def between_cuts(design: Design, direction: Floats, prior: bool) -> NoEstimate:
    """The refusal for ordered classes whose cuts move apart without end along `direction`."""
    recipe, moved = design.recipe, np.abs(direction[0]) > 1e-6 * np.abs(direction).max()
    features = zip(recipe.features, recipe.spans, strict=True)
    names = list(dict.fromkeys(feature.name for feature, span in features if moved[span].any()))
    return NoEstimate(
        f"Separation: by {listing(map(repr, names))}, the lower levels of {recipe.target.name!r} "
        "are told from the higher ones without fail, so the cuts have no finite estimate.",
        _remedy(prior),
    )


def _remedy(prior: bool) -> str:
    if prior:
        return "Exempt fewer columns from the prior, as with --prior gaussian alone."
    return (
        "Add --prior gaussian for finite estimates, or --drop a column that gives the target away."
    )
