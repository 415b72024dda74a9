"""From measurements to a fitted mixture: standardise, search, and put back the columns' units."""

from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.errors import NoEstimate, counted
from mlecli.mixtures import verdicts
from mlecli.mixtures.assignments import assign
from mlecli.mixtures.bic_search import Standing, search
from mlecli.mixtures.copies import find_copies
from mlecli.mixtures.em import Cloud
from mlecli.mixtures.fitted_mixture import Component, FittedMixture, Rival, as_gaussians
from mlecli.mixtures.gaussians import Gaussians, parameter_counts
from mlecli.mixtures.measurements import Measurements
from mlecli.mixtures.mixture_options import COVARIANCES, MixtureOptions
from mlecli.mixtures.redundancy import ColumnProfile, profile_of, redundant
from mlecli.mixtures.starts import Points
from mlecli.model.parts import Certificate, Counts, as_vectors
from mlecli.model.remembering import remember_columns
from mlecli.rows.block import Block
from mlecli.rows.matrix import Matrix

OPTIMIZER = "EM and Newton"
PLOTTED_ROWS = 4_000


def estimate(
    measured: Measurements, options: MixtureOptions, na: tuple[str, ...] | None
) -> FittedMixture:
    """Duplicated rows have no say in the choice of the mixture, but are fitted if they can be."""
    if measured.used.recipe.weights_are == "sampling":
        return _best_mixture(measured, options, na)
    copies = find_copies(measured.rows, measured.profile)
    if copies.first is None:
        return _best_mixture(measured, options, na, copies.worth)
    rest = replace(measured, rows=copies.rest, profile=profile_of(copies.rest))
    count = counted(round(measured.profile.mass - rest.profile.mass), "row")
    place = measured.used.table.locate(copies.first)
    note = f"{count} are duplicates that rounding cannot explain, such as that on {place}"
    if len(options.numbers) == 1 or redundant(rest.profile):
        return _noting(_best_mixture(measured, options, na), note)
    choice = _best_mixture(rest, options, na)
    without_them = _noting(
        choice, f"{note}. They are set aside: a component would collapse onto them"
    )
    if assign(copies.copied, choice.gaussians, rest.profile.spread).far.count:
        return without_them
    try:
        chosen = replace(options, components=choice.k, covariance=choice.covariance)
        refit = _best_mixture(measured, chosen, na)
    except NoEstimate:
        return without_them
    others = (replace(each, log_likelihood=None, bic=None) for each in choice.rivals[1:])
    refit = replace(refit, rivals=(refit.rivals[0], *others), notes=choice.notes)
    return _noting(refit, f"{note}. They are fitted, but the rivals are ranked without them")


def _noting(model: FittedMixture, *notes: str) -> FittedMixture:
    return replace(model, notes=(*model.notes, *notes))


def _best_mixture(
    measured: Measurements, options: MixtureOptions, na: tuple[str, ...] | None, share: float = 1.0
) -> FittedMixture:
    """Rivals are ranked as if there were only this `share` of the rows."""
    used, rows, profile = measured.used, measured.rows, measured.profile
    sampling = used.recipe.weights_are == "sampling"
    n = float(rows.shape.rows) if sampling else profile.mass
    worth = profile.effective_rows if sampling else share * n
    standardised = rows.then(partial(_standardise, profile.mean, profile.spread)).cached()
    cloud = Cloud(standardised, profile.mass, worth, profile.steps / profile.spread)
    findings = search(cloud, options)
    if (peak := findings.peak) is None:
        raise verdicts.no_estimate(findings, options, used.recipe.predictors)
    rivals = [_rival(each, findings.standings[0], profile, n) for each in findings.standings]
    components = _in_data_units(peak.gaussians, profile)
    assigned = assign(rows, as_gaussians(components), profile.spread)
    notes = list(verdicts.search_notes(findings.standings, options, used.recipe.predictors))
    if sampling:
        rivals = [replace(each, bic=None) for each in rivals]
    if sampling and len(rivals) > 1:
        notes.append(
            "Sampling weights have no BIC. The rivals are ranked by that of the "
            f"{worth:,.0f} rows of equal weight that these are worth"
        )
    if share < 1 and len(rivals) > 1:
        rivals[1:] = [replace(each, bic=None) for each in rivals[1:]]
        notes.append(
            "Many rows repeat another, and rounding cannot explain it. All are fitted, but the "
            f"rivals are ranked by the BIC of the {worth:,.0f} rows that they are worth"
        )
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
        standing.collapsed,
    )
