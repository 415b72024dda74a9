"""Formulate a design and a prior as a problem for the solvers, if it is within the limits."""

from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.design.building import Design
from mlecli.design.roles import named
from mlecli.errors import BadInput, NoEstimate, counted
from mlecli.machine import reserve
from mlecli.optimum import aliasing, kernel
from mlecli.optimum.separation import empty_cells
from mlecli.options import Options
from mlecli.priors import PRIORS, Prior
from mlecli.solvers.problem import Penalty, Problem

MOST_COEFFICIENTS = 20_000
"""For a fit that needs their whole Hessian. A lasso and a wide ridge do not."""


@dataclass(frozen=True)
class Formulation:
    problem: Problem
    units: Floats
    """For each column of the design, what its weight is multiplied by before the prior applies."""
    flat: Mask
    """The columns that are fitted with no prior."""
    aliases: dict[int, Floats]
    exempt: tuple[str, ...] = ()
    prior: Prior | None = None

    @property
    def penalised(self) -> Mask:
        return self.units > 0

    @property
    def has_prior(self) -> bool:
        return bool(self.units.any())


def formulate(design: Design, options: Options) -> Formulation:
    if options.prior.prior is None:
        return formulate_flat(design, np.ones(design.recipe.width, dtype=bool))
    likelihood, shape = design.likelihood, design.rows.shape
    if not likelihood.summed:
        raise BadInput(
            f"{likelihood.name} noise takes no prior: its loss is a maximum, not a sum over rows.",
            "Leave out --prior, or use --noise gaussian or --noise laplace.",
        )
    exempt = named(options.prior.unpenalized, [feature.name for feature in design.recipe.features])
    unit, usable = _prior_units(design, options.prior.standardize, set(exempt))
    prior = PRIORS[options.prior.prior].of(
        likelihood.unit(design.target_spread), options.prior.settings
    )
    l1, l2 = prior.weights[0] * unit, prior.weights[1] * unit**2
    rows = design.rows
    if wide := shape.width > max(shape.rows, 300):
        _check_room_for_wide(design, options)
        rows = rows.in_memory()
    flat = usable & (unit == 0)
    in_hessian = flat.sum() if l1.any() else shape.rows if wide else shape.width
    _check_size(design, int(in_hessian))
    found = aliasing.find(design, rows, np.flatnonzero(flat))
    usable[list(found.aliases)] = False
    problem = replace(_problem(design, l1, l2, usable), original_rows=rows, basis=found.basis)
    if wide and not l1.any():
        problem = kernel.rotated(problem)
    return Formulation(problem, unit, usable & flat, found.aliases, tuple(exempt), prior)


def formulate_flat(design: Design, columns: Mask) -> Formulation:
    """With no prior, on some of the design's columns."""
    usable, shape = columns.copy(), design.rows.shape
    if not design.likelihood.may_saturate and usable.sum() > 2 * shape.rows + 50:
        # The first columns will almost surely fill every dimension, which settles it quickly.
        first = np.flatnonzero(usable)[: shape.rows + 50]
        _check_size(design, len(first))
        _check_rank(design, len(first) - len(aliasing.find(design, design.rows, first).aliases))
    _check_size(design, int(usable.sum()))
    if columns.all():
        empty_cells.refuse_too_many(design)
    found = aliasing.find(design, design.rows, np.flatnonzero(usable))
    usable[list(found.aliases)] = False
    _check_rank(design, int(usable.sum()))
    none = np.zeros(shape.width)
    problem = replace(_problem(design, none, none, usable), basis=found.basis)
    return Formulation(problem, none, usable, found.aliases)


def intercept_only(design: Design) -> Problem:
    bare = replace(design.recipe, features=(), intercept=True)
    design = replace(design, recipe=bare, rows=design.intercept_rows)
    return _problem(design, np.zeros(1), np.zeros(1), np.ones(1, dtype=bool))


def _problem(design: Design, l1: Floats, l2: Floats, usable: Mask) -> Problem:
    likelihood, totals, outputs = design.likelihood, design.totals, design.likelihood.outputs
    free, start = np.tile(usable, (outputs, 1)), np.zeros((outputs, len(usable)))
    # Only differences between classes matter, unless a prior says otherwise.
    free[: likelihood.reference_outputs] &= (l1 > 0) | (l2 > 0)
    mean = totals.mean - design.scaling.target_shift
    if design.recipe.intercept:
        start[:, 0] = likelihood.first_intercepts(mean)
    shapes = likelihood.first_shapes(mean, design.target_spread)
    none = np.zeros(len(shapes))
    return Problem(
        design.rows,
        likelihood,
        Penalty(np.r_[np.tile(l1, outputs), none], np.r_[np.tile(l2, outputs), none]),
        np.r_[free.ravel(), none == 0],
        np.r_[start.ravel(), shapes],
        likelihood.size(mean, design.target_spread) * totals.n,
        totals.lightest,
        np.r_[np.tile(_variances(design)[: len(usable)], outputs), none + 1],
    )


def _variances(design: Design) -> Floats:
    spread = design.spread if design.recipe.intercept else design.size
    return np.where(design.constant | (spread == 0), 1.0, np.square(spread / design.scaling.scale))


def _prior_units(design: Design, standardize: bool, exempt: set[str]) -> tuple[Floats, Mask]:
    """What each fitted weight is multiplied by before the prior applies, and which are fitted."""
    recipe = design.recipe
    unit = np.ones(recipe.width)
    if standardize:
        unit = np.where(design.constant, 0.0, design.spread)
    usable = ~design.constant if recipe.intercept else ~(design.constant & (design.size == 0))
    spans = [s for f, s in zip(recipe.features, recipe.spans, strict=True) if f.name in exempt]
    for span in [range(recipe.intercept), *spans]:
        unit[span], usable[span] = 0, True
    if not (unit * usable).any():
        raise BadInput(
            "The prior has no feature weights to act on: "
            + (
                "every feature is constant or exempt."
                if recipe.features
                else "there are no features."
            ),
            "Add a feature that varies, or leave out --prior.",
        )
    return unit * usable / design.scaling.scale, usable


def _check_rank(design: Design, rank: int) -> None:
    n = design.totals.n
    if not rank:
        raise NoEstimate("Every feature is 0 in every row.", "Leave out --no-intercept.")
    if rank >= n and not design.likelihood.may_saturate:
        weighted = " (the sum of the weights)" if design.recipe.weights else ""
        raise NoEstimate(
            f"With {counted(design.recipe.width, 'column')} and {counted(n, 'observation')}"
            f"{weighted}, any target would be fitted exactly."
            + "".join(f" {note}." for note in design.dropped),
            "Add --prior gaussian or --prior laplace, or use fewer features.",
        )


def _check_size(design: Design, columns: int) -> None:
    recipe, outputs = design.recipe, design.likelihood.outputs
    count = columns * outputs
    if count < 1_000:
        return
    widest = max(recipe.features, key=lambda feature: feature.width)
    cause, remedy = f"{columns:,} columns", "Use fewer features, or --prior laplace."
    if outputs > widest.width:
        cause += f" for each of the {outputs} classes of {recipe.target.name!r}"
        remedy = "Merge classes, use --noise gaussian for a measurement, or use fewer features."
    elif widest.width > 1:
        cause += f", {widest.width:,} of them for {widest.name!r}"
        remedy = "Leave that column out with --drop, merge its levels, or use --prior laplace."
    job = f"A fit of {count:,} coefficients ({cause})"
    if count > MOST_COEFFICIENTS:
        raise BadInput(f"{job} is past the limit of {MOST_COEFFICIENTS:,}.", remedy)
    reserve(3.6 * count**2, job, remedy)


def _check_room_for_wide(design: Design, options: Options) -> None:
    shape = design.rows.shape
    cells = shape.rows * shape.row_cells
    job = f"A fit with more columns ({shape.width:,}) than rows ({shape.rows:,})"
    if options.reading.memory is not None and 8 * cells > shape.budget:
        raise BadInput(
            f"{job} cannot be streamed, and its {8 * cells / 1e6:,.0f} MB exceed --memory.",
            "Raise --memory, or use fewer features.",
        )
    reserve(3 * cells, f"{job} cannot be streamed. It", "Use fewer features.")
