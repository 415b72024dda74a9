"""From a table to a fitted mixture: choose the columns, search, and put back their units."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.mixtures import verdicts
from mlecli.mixtures.assignments import FarRows, assign
from mlecli.mixtures.bic_search import Findings, Standing, search
from mlecli.mixtures.em import Cloud
from mlecli.mixtures.finishing import NO_PEAK
from mlecli.mixtures.fitted_mixture import Component, FittedMixture, Rival, as_gaussians
from mlecli.mixtures.gaussians import Gaussians, parameter_counts
from mlecli.mixtures.measurements import Measurements
from mlecli.mixtures.mixture_options import COVARIANCES, MixtureOptions
from mlecli.mixtures.redundancy import ColumnProfile
from mlecli.mixtures.starts import Points
from mlecli.model.parts import Certificate, Counts, as_vectors
from mlecli.model.remembering import remember_columns
from mlecli.rows.block import Block
from mlecli.rows.matrix import Matrix

OPTIMIZER = "EM and Newton"
PLOTTED_ROWS = 4_000
MANY_REPEATS = 0.2
"""Of the rows: so many repeats are remarked on, unless the rounding accounts for them."""


def estimate(
    measured: Measurements, options: MixtureOptions, na: tuple[str, ...] | None
) -> FittedMixture:
    used, rows, profile = measured.used, measured.rows, measured.profile
    recipe, spread = used.recipe, profile.spread
    sampling = recipe.weights_are == "sampling"
    n = float(rows.shape.rows) if sampling else profile.mass
    standardised = rows.then(partial(_standardise, profile.mean, spread)).cached()
    worth = profile.effective_rows if sampling else n
    findings = search(Cloud(standardised, profile.mass, worth, profile.steps / spread), options)
    peak, standings, names = findings.peak, findings.standings, recipe.predictors
    if not standings:
        fewest = options.numbers[0] if options.numbers else 1
        raise verdicts.too_few_rows(fewest, len(names), findings.distinct_rows)
    if peak is None:
        raise verdicts.all_collapsed(standings, names)
    components = _in_data_units(peak.gaussians, profile)
    assigned = assign(rows, as_gaussians(components), spread)
    rivals = [_rival(standing, standings[0], profile, n) for standing in standings]
    notes = [
        *measured.notes,
        *_row_notes(measured, findings, assigned.far),
        *verdicts.search_notes(standings, options, names),
    ]
    if sampling:
        rivals = [replace(rival, bic=None) for rival in rivals]
    if sampling and len(rivals) > 1:
        notes.append(
            "Sampling weights have no BIC. The rivals are ranked by that of the "
            f"{worth:,.0f} rows of equal weight that these are worth"
        )
    return FittedMixture(
        recipe,
        Counts(used.table.rows, rows.shape.rows, n, n),
        COVARIANCES[standings[0].form],
        components,
        Component(1.0, tuple(profile.mean.tolist()), as_vectors(profile.root.T @ profile.root)),
        assigned.log_likelihood,
        assigned.k_means_loss,
        assigned.assignment,
        tuple(rivals),
        Certificate(OPTIMIZER, peak.steps, peak.distance),
        remember_columns(used, na),
        tuple(notes),
    )


def rows_to_plot(measured: Measurements) -> Points:
    block = measured.rows.sample(PLOTTED_ROWS).gathered()
    return Points(block.x.dense, block.weight)


def _standardise(mean: Floats, spread: Floats, block: Block) -> Block:
    return replace(block, x=Matrix.of((block.x.dense - mean[:, None]) / spread[:, None]))


def _in_data_units(mixture: Gaussians, profile: ColumnProfile) -> tuple[Component, ...]:
    """The largest first, and of equal ones that with the lowest first mean."""
    weights, spread = mixture.weights[0], profile.spread
    means = profile.mean + spread * mixture.means[0]
    covariances = np.outer(spread, spread) * mixture.covariances[0]
    return tuple(
        Component(float(weights[k]), tuple(means[k].tolist()), as_vectors(covariances[k]))
        for k in np.lexsort([means[:, 0], -weights.round(6)])
    )


def _rival(standing: Standing, winner: Standing, profile: ColumnProfile, n: float) -> Rival:
    parameters = int(parameter_counts(standing.components, len(profile.mean))[standing.form])
    log_likelihood = bic = behind = None
    if standing.log_likelihood is not None and standing.bic is not None and winner.bic is not None:
        log_likelihood = n * (standing.log_likelihood - float(np.log(profile.spread).sum()))
        bic = parameters * float(np.log(n)) - 2 * log_likelihood
        behind = standing.bic - winner.bic
    return Rival(
        standing.components,
        COVARIANCES[standing.form],
        parameters,
        log_likelihood,
        bic,
        behind,
        standing.starts,
        standing.reached,
        sum(verdict != NO_PEAK for verdict in standing.failures),
    )


def _row_notes(measured: Measurements, findings: Findings, far: FarRows) -> Iterator[str]:
    profile, drawn = measured.profile, findings.sampled_rows
    if far.count:
        place = measured.used.table.locate(far.position)
        yield f"{far.describe(place)}. Such rows stretch a component, and can hide groups"
    # Rounded values repeat by chance, unless their grid has many more cells than there are rows.
    log_cells = np.log(profile.spread / profile.steps).sum()
    repeats = 1 - findings.distinct_rows / drawn
    if repeats > MANY_REPEATS and log_cells > np.log(10 * drawn):
        yield (
            f"{repeats:.0%} of the rows repeat another. BIC takes each for new evidence, so if "
            "they are copies it finds too many components: remove them"
        )
