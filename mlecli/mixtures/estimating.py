"""From measurements to a fitted mixture: standardise, search, and put back the columns' units."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.errors import counted
from mlecli.mixtures import verdicts
from mlecli.mixtures.assignments import assign
from mlecli.mixtures.bic_search import Findings, Standing, search
from mlecli.mixtures.copies import Copies, find_copies
from mlecli.mixtures.em import Cloud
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
from mlecli.rows.passes import Rows

OPTIMIZER = "EM and Newton"
PLOTTED_ROWS = 4_000


def estimate(
    measured: Measurements, options: MixtureOptions, na: tuple[str, ...] | None
) -> FittedMixture:
    used, rows, profile = measured.used, measured.rows, measured.profile
    if used.recipe.weights_are == "sampling":
        n = float(rows.shape.rows)
        findings, rivals, notes = _with_sampling_weights(measured, options)
    else:
        n = profile.mass
        findings, rivals, notes = _with_counts(measured, options)
    if (peak := findings.peak) is None:
        raise verdicts.no_estimate(findings, options, used.recipe.predictors)
    components = _in_data_units(peak.gaussians, profile)
    assigned = assign(rows, as_gaussians(components), profile.spread)
    notes += verdicts.search_notes(findings.standings, options, used.recipe.predictors)
    if assigned.far.count:
        far = assigned.far.describe(used.table.locate(assigned.far.position))
        notes.append(f"{far}. Such rows stretch a component, and can hide groups")
    return FittedMixture(
        used.recipe,
        Counts(used.table.rows_read, rows.shape.rows, n, n),
        rivals[0].covariance,
        components,
        Component(1.0, tuple(profile.mean.tolist()), as_vectors(profile.root.T @ profile.root)),
        assigned.log_likelihood * n / profile.mass,
        assigned.k_means_loss * n / profile.mass,
        assigned.assignment,
        tuple(rivals),
        Certificate(OPTIMIZER, peak.steps, peak.distance),
        remember_columns(used, na),
        (*measured.notes, *notes),
    )


def rows_to_plot(measured: Measurements) -> Points:
    block = measured.rows.sample(PLOTTED_ROWS).gathered()
    return Points(block.x.dense, block.weight)


def _with_sampling_weights(
    measured: Measurements, options: MixtureOptions
) -> tuple[Findings, list[Rival], list[str]]:
    profile, worth = measured.profile, measured.profile.effective_rows
    findings = search(_cloud(measured.rows, profile, profile.mass, worth), options)
    rivals = _rivals(findings.standings, profile, measured.rows.shape.rows)
    note = (
        "Sampling weights have no BIC. The rivals are ranked by that of the "
        f"{worth:,.0f} rows of equal weight that these are worth"
    )
    return findings, [replace(each, bic=None) for each in rivals], [note] if rivals[1:] else []


def _with_counts(
    measured: Measurements, options: MixtureOptions
) -> tuple[Findings, list[Rival], list[str]]:
    """Copied rows are fitted like any others, but have no say in the choice of the mixture."""
    profile, copies = measured.profile, find_copies(measured.rows, measured.profile)
    cloud = _cloud(measured.rows, profile, profile.mass, profile.mass)
    notes = list(_copy_notes(measured, copies))
    if copies.first is not None and len(options.numbers) != 1:
        choice = search(_cloud(copies.rest, profile, copies.mass, copies.mass), options)
        if choice.peak is not None:
            best, *others = _rivals(choice.standings, profile, copies.mass)
            refit = search(cloud, replace(options, components=best.k, covariance=best.covariance))
            if refit.peak is not None:
                rivals = _rivals(refit.standings, profile, profile.mass)
                rivals += [replace(each, log_likelihood=None, bic=None) for each in others]
                winner = replace(refit.standings[0], bic=choice.standings[0].bic)
                notes[0] += ". They are fitted, but the rivals are ranked by their BIC without them"
                return replace(refit, standings=[winner, *choice.standings[1:]]), rivals, notes
    findings = search(cloud, options)
    return findings, _rivals(findings.standings, profile, profile.mass), notes


def _copy_notes(measured: Measurements, copies: Copies) -> Iterator[str]:
    if copies.first is not None:
        rows = counted(round(measured.profile.mass - copies.mass), "row")
        place = measured.used.table.locate(copies.first)
        yield f"{rows} are duplicates that rounding cannot explain, such as that on {place}"
    if copies.repeats:
        yield (
            f"{copies.repeats:.0%} of the rows repeat another. BIC takes each for new evidence, so "
            "if they are duplicates it finds too many components: remove them"
        )


def _cloud(rows: Rows, profile: ColumnProfile, mass: float, n: float) -> Cloud:
    standardised = rows.then(partial(_standardise, profile.mean, profile.spread)).cached()
    return Cloud(standardised, mass, n, profile.steps / profile.spread)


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


def _rivals(standings: list[Standing], profile: ColumnProfile, n: float) -> list[Rival]:
    return [_rival(standing, standings[0], profile, n) for standing in standings]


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
        standing.collapsed,
    )
