"""What a separation means for each coefficient, and which columns or levels are its cause."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.data.design import Design
from mlecli.data.rows import Block
from mlecli.errors import NoEstimate, listing, shell_word
from mlecli.estimation import posing, separation
from mlecli.estimation.optimum import Optimum
from mlecli.estimation.separation import TIE, Separation
from mlecli.likelihoods import Separable
from mlecli.solvers import newton


def directions(found: Separation, span: Floats, sizes: Floats) -> dict[int, int | None]:
    """For each coefficient that diverges, by its flat position, its sign where that is settled.

    `span` is the separation's in the units of the report, and `sizes` what rounding scales with.
    """
    span = np.where(np.abs(span) > TIE * sizes, span, 0.0).reshape(len(span), -1)
    diverging = np.flatnonzero(span.any(axis=0))
    signs = found.cone.signs(span[:, diverging].T, found.inside)
    return dict(zip(diverging.tolist(), signs, strict=True))


def note(design: Design, found: Optimum, diverging: Mask, prior: bool) -> str:
    """`diverging` is (outputs, width)."""
    assert found.separation is not None and isinstance(design.likelihood, Separable)
    recipe, classes = design.recipe, design.likelihood.classes
    count = partial(_touched, design.likelihood, found.separation.direction)
    apart, everyone, touched, rows = design.rows.sum(count, 4 * len(diverging))
    scaling = design.scaling
    apart = apart * scaling.scale + touched * scaling.shift
    everyone = everyone * scaling.scale + rows * scaling.shift
    levels, remedies = [], ["Leave it out of --unpenalized" if prior else "Use --prior gaussian"]
    for name, level, other in _settled_levels(design, everyone - apart, rows - touched):
        levels.append(f"{name}[{level}]")
        if other is not None:
            remedies.append(f"--reference {shell_word(f'{name}={other}')}")
    where = f", at {listing(levels, 12)}" if levels else ""
    if len(diverging) > 1:
        involved = [label for label, row in zip(classes, diverging, strict=True) if row.any()]
        where += f", in {listing(involved)}" if len(involved) < len(classes) - 1 else ""
        if not prior and len(classes) > 2 and diverging[1:].all(axis=0).any():
            other = shell_word(f"{recipe.target.name}={classes[1]}")
            remedies.append(f"--reference {other} if the class {classes[0]} is the cause")
    terms = listing((recipe.terms[column] for column in np.flatnonzero(diverging.any(axis=0))), 12)
    return (
        f"Quasi-complete separation: {touched:,} of {rows:,} rows rule out an outcome{where}. "
        f"There is no finite estimate for {terms}; the other figures are the limits. "
        f"{', or '.join(remedies)}."
    )


def _touched(
    likelihood: Separable, direction: Floats, block: Block
) -> tuple[Floats, Floats, int, int]:
    touched = separation.opened(likelihood, direction, block).any(axis=0)
    sums = block.x.transposed_times(np.vstack([touched, np.ones(len(block))]))
    return sums[0], sums[1], int(touched.sum()), len(block)


def _settled_levels(
    design: Design, ordinary: Floats, total: int
) -> Iterator[tuple[str, str, str | None]]:
    """The levels with no ordinary row. For a reference level, also one to take its place."""
    for feature, span in zip(design.recipe.features, design.recipe.spans, strict=True):
        if total and len(feature.parts) == 1 and feature.factors:
            (factor,) = feature.factors
            counts = np.r_[[total - ordinary[span].sum()] * factor.reduced, ordinary[span]]
            for place in np.flatnonzero(counts < 0.5):
                other = factor.levels[counts.argmax()] if factor.reduced and not place else None
                yield factor.name, factor.levels[place], other


def complete(design: Design, beta: Floats, prior: bool) -> NoEstimate:
    """The refusal for a target that `beta`, of shape (outputs, width), predicts without fail."""
    recipe = design.recipe
    pull = np.abs(beta).max(axis=0)
    order = sorted(range(len(recipe.spans)), key=lambda f: -pull[recipe.spans[f]].max(initial=0))
    order = [feature for feature in order if pull[recipe.spans[feature]].any()]
    sizes = [size for size in (1, 2, 3, 4, 8) if size < len(order)]
    size = next((size for size in sizes if _separate(design, order[:size])), len(order))
    names = list(dict.fromkeys(recipe.features[feature].name for feature in sorted(order[:size])))
    together = "predicts" if len(names) == 1 else "together predict"
    return NoEstimate(
        f"Complete separation: {listing(map(repr, names))} {together} {recipe.target.name!r} in "
        "every row, so the likelihood has no maximum.",
        "Exempt fewer columns from the prior, as with --prior gaussian alone."
        if prior
        else "Add --prior gaussian for finite estimates, or --drop a column that gives the "
        "target away.",
    )


def _separate(design: Design, features: list[int]) -> bool:
    columns = np.zeros(design.recipe.width, dtype=bool)
    for span in [range(design.recipe.intercept), *(design.recipe.spans[f] for f in features)]:
        columns[span] = True
    problem = posing.pose_flat(
        replace(design, totals=replace(design.totals, n=np.inf)), columns
    ).problem
    return separation.separates_all(problem, newton.minimise(problem, 0.0, watch=True).beta)
