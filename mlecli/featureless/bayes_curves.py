"""The prior, the likelihood and the posterior of one parameter, for a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.fitting.fitter import Fitter
from mlecli.likelihoods import Likelihood
from mlecli.likelihoods.figures import Precision
from mlecli.rows.block import Block
from mlecli.rows.passes import Rows

COUNT_DIGITS = 6
"""Counts are shares times a total, so they are cleared of their rounding."""
POINTS = 401
MOST_CURVES = 6
FAR_TAIL = 1e-5
SHOWN_FALL = 9.0
"""A curve is drawn until its logarithm has fallen by this much."""
REACHES = np.geomspace(1e-12, 1e6, 121)
"""In units of eta: how far from the peak the edge of a curve is looked for."""


@dataclass(frozen=True)
class BayesCurves:
    """Each is a logarithm, up to a constant."""

    name: str
    grid: Floats
    likelihood: Floats
    prior: Floats | None = None
    posterior: Floats | None = None


def of_chances(
    outcomes: Sequence[str], counts: Floats, prior: Floats | None
) -> tuple[BayesCurves, ...]:
    """For the commonest outcomes, each against all the others."""
    shown = [1] if len(counts) == 2 else sorted(np.argsort(-counts, stable=True)[:MOST_CURVES])
    curves = []
    for k in shown:
        pairs = [np.array([counts[k], counts.sum() - counts[k]]) + 1]
        if prior is not None:
            own = np.array([prior[k], prior.sum() - prior[k]])
            pairs += [own, own + pairs[0] - 1]
        tails = np.array([FAR_TAIL, 1 - FAR_TAIL])
        ends = [special.betaincinv(a, b, tails) for a, b in pairs]
        grid = np.unique([np.linspace(low, high, POINTS) for low, high in ends])
        logarithms = (special.xlogy(a - 1, grid) + special.xlog1py(b - 1, -grid) for a, b in pairs)
        curves.append(BayesCurves(f"p[{outcomes[k]}]", grid, *logarithms))
    return tuple(curves)


def log_likelihoods(rows: Rows, likelihood: Likelihood, intercepts: Floats) -> Floats:
    """Less the constants, with the noise scale and the shapes held."""
    (losses,) = rows.sum(partial(_losses, likelihood, intercepts), 3 * len(intercepts))
    return np.asarray(likelihood.log_likelihood(losses, rows.shape.weight))  # type: ignore[arg-type]


@np.errstate(all="ignore")
def _losses(likelihood: Likelihood, intercepts: Floats, block: Block) -> tuple[Floats]:
    eta = block.eta(intercepts[:, None, None])
    return (likelihood.deviance(eta, block.response) @ block.weight,)


def reaches(peak: float, unit: float) -> Floats:
    """Points on both sides of a peak, in order, from very near it to very far."""
    return np.asarray(peak + unit * np.r_[-REACHES[::-1], 0.0, REACHES])


def span(points: Floats, logarithms: Floats, fall: float) -> tuple[float, float]:
    """The neighbours of all the points that are within `fall` of the highest."""
    high = np.flatnonzero(logarithms >= np.nanmax(logarithms) - fall)
    return points[max(high[0] - 1, 0)], points[min(high[-1] + 1, len(points) - 1)]


def counts_of(design: Design) -> tuple[Sequence[str], Floats]:
    """The outcomes of a target of labels or of trials, and how often each came."""
    mean = design.totals.mean
    shares = np.r_[1 - mean, mean] if len(mean) == 1 else mean
    outcomes = design.recipe.classes or ("failure", "success")
    return outcomes, np.round(shares * design.totals.trials, COUNT_DIGITS)


def of_fit(fit: Fitter) -> tuple[BayesCurves, ...]:
    """The likelihood alone, if there are no features and it has a peak of some width."""
    design, likelihood = fit.design, fit.likelihood
    if design.recipe.features or design.recipe.groups:
        return ()
    if not (likelihood.summed and likelihood.has_density) or fit.exact:
        return ()
    if not likelihood.support.plain_numbers and design.recipe.offset is None:
        return of_chances(*counts_of(design), None)
    if likelihood.support.labelled:
        return ()
    points = reaches(float(fit.optimum.beta[0, 0]), likelihood.unit(design.target_spread))
    ends = span(points, log_likelihoods(design.rows, likelihood, points), SHOWN_FALL)
    grid = np.linspace(*ends, POINTS)
    etas = (grid + design.scaling.lift)[:, None, None]
    usual = [next(likelihood.distribution(eta, Precision(0.95))) for eta in etas]
    name, shown = usual[0].name, np.array([each.value for each in usual])
    return (BayesCurves(name, shown, log_likelihoods(design.rows, likelihood, grid)),)
