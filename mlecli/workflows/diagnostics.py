"""The figures that a picture of a fit needs, gathered while its rows are at hand."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats, Ints
from mlecli.design.used_rows import UsedRows
from mlecli.featureless.bayes_curves import BayesCurves, of_fit
from mlecli.fitting.fitter import Fitter
from mlecli.groups import RefitsEffects
from mlecli.likelihoods import Likelihood, Response
from mlecli.model.curves import Calibration, group_count
from mlecli.model.effects.fitted_curve import FittedCurve, fitted_curve
from mlecli.model.fitted import Fitted
from mlecli.optimum import solving
from mlecli.priors import Prior
from mlecli.rows.block import Block
from mlecli.tuning.cross_validation import strength_range

SAMPLE_ROWS = 20_000
"""Enough to place calibration groups or trace a path. Past it, a likelihood is interpolated."""
CHEAP_CELLS = 500_000
"""Rows times coefficients, up to which a fine path takes no time worth saving."""
MOST_TRACES = 60


@dataclass(frozen=True)
class Residuals:
    """A histogram of every row's residual, and the fitted noise density at `grid`."""

    edges: Floats
    heights: Floats
    beyond: float
    """The weight of the rows outside the edges."""
    grid: Floats
    density: Floats


@dataclass(frozen=True)
class Traces:
    """The largest penalised weights along a path of lambdas, each times its column's spread."""

    strengths: Floats
    places: Ints
    """(traces, 2): the output and the column of each, the largest in the fit first."""
    values: Floats
    """(strengths, traces)."""
    rows: int
    """How many rows it was fitted to: all, or a sample with its share of lambda."""


@dataclass(frozen=True)
class Belief:
    """The first trace's weight, with all else held at the fit. Each curve peaks at 1."""

    estimate: float
    grid: Floats
    prior: Floats
    likelihood: Floats
    posterior: Floats


@dataclass(frozen=True)
class Diagnostics:
    spread: Floats
    """For each column, what its weight is multiplied by to compare with the others."""
    residuals: Residuals | None
    """Where noise is added to the prediction, unless the fit leaves none."""
    calibration: tuple[Calibration, ...]
    """Otherwise, one for each output."""
    traces: Traces | None
    belief: Belief | None
    curve: FittedCurve | None = None
    """If the features use one column."""
    bayes: tuple[BayesCurves, ...] = ()
    """With no features, for each parameter."""


def diagnose(fit: Fitter, model: Fitted, used: UsedRows) -> Diagnostics:
    design, likelihood = fit.design, fit.likelihood
    spread = np.where(design.constant, design.size, design.spread)
    residuals = traces = belief = None
    calibration: tuple[Calibration, ...] = ()
    if likelihood.residual_reach(0.99) is not None:
        residuals = _residuals(fit, likelihood) if likelihood.scale else None
    else:
        calibration = _calibration(fit, likelihood)
    if (prior := fit.setup.prior) is not None:
        units = spread / design.scaling.scale
        traces = _traces(fit, units)
        output, column = traces.places[0]
        belief = _belief(fit, prior, output, column, units[column]) if likelihood.scale else None
    curve = fitted_curve(model, used)
    return Diagnostics(spread, residuals, calibration, traces, belief, curve, of_fit(fit))


def _residuals(fit: Fitter, noise: Likelihood) -> Residuals:
    rows, beta, n = fit.design.rows, fit.optimum.beta, fit.design.totals.n
    usual = noise.residual_reach(0.99) or 0.0
    farthest = max(rows.map(partial(_farthest, noise, beta)))
    reach = float(np.clip(farthest, usual, 2.5 * usual)) * (1 + 1e-9)
    bins = min(int(1.5 * np.cbrt(max(n, rows.shape.rows))) + 1, 35) * 2 + 1
    edges, grid = np.linspace(-reach, reach, bins + 1), np.linspace(-1.1, 1.1, 601) * reach
    (counts,) = rows.sum(partial(_binned, noise, beta, edges), 2)
    deviance = noise.deviance(-grid[None], Response(noise.link_function.mean(0 * grid)))
    density = np.exp([noise.log_likelihood(each, 1) for each in deviance])
    heights = counts[1:-1] / (n * np.diff(edges))
    return Residuals(edges, heights, float(counts[0] + counts[-1]), grid, density)


def _residual(noise: Likelihood, beta: Floats, block: Block) -> Floats:
    return np.asarray(noise.on_eta_scale(block.y) - block.eta(beta)[0])


def _farthest(noise: Likelihood, beta: Floats, block: Block) -> float:
    return float(np.abs(_residual(noise, beta, block)).max())


def _binned(noise: Likelihood, beta: Floats, edges: Floats, block: Block) -> tuple[Floats]:
    return (_grouped(edges, _residual(noise, beta, block), block.weight)[0],)


def _grouped(edges: Floats, by: Floats, *values: Floats) -> Floats:
    """(values, groups): sums between the edges, and beyond each end."""
    groups = np.searchsorted(edges, by)
    return np.array([np.bincount(groups, value, len(edges) + 1) for value in values])


def _calibration(fit: Fitter, likelihood: Likelihood) -> tuple[Calibration, ...]:
    rows, beta = fit.rows_with_limit(), fit.optimum.beta
    sample, groups = rows.sample(SAMPLE_ROWS).gathered(), group_count(fit.design.totals.trials)
    shares = np.linspace(0, 1, groups + 1)[1:-1]
    means = likelihood.mean(sample.eta(beta))
    edges = np.quantile(means, shares, axis=1, weights=_sizes(sample), method="inverted_cdf").T
    edges *= 1 + 1e-9  # Rounding must not part rows that have the same prediction.
    (sums,) = rows.sum(partial(_calibrated, likelihood, beta, edges), 8 * likelihood.outputs)
    return tuple(
        Calibration(size, predicted / size, observed / size, np.sqrt(variance) / size)
        for size, predicted, observed, variance in (each[:, each[0] > 0] for each in sums)
    )


def _sizes(block: Block) -> Floats:
    return block.weight if block.trials is None else block.weight * block.trials


def _calibrated(likelihood: Likelihood, beta: Floats, edges: Floats, block: Block) -> tuple[Floats]:
    eta, size = block.eta(beta), _sizes(block)
    mean, observed = likelihood.mean(eta), likelihood.observed(block.response) * block.weight
    variance, outputs = likelihood.variance(eta, block.response) * block.weight, range(len(mean))
    sums = [
        _grouped(edges[k], mean[k], size, size * mean[k], observed[k], variance[k]) for k in outputs
    ]
    return (np.array(sums),)


def _traces(fit: Fitter, units: Floats) -> Traces:
    problem, chosen, curve = fit.setup.problem, fit.optimum.strength, fit.tuned.curve
    whole, count = problem.rows.shape, int(problem.free.sum())
    quadratic = problem.likelihood.quadratic
    size = max(SAMPLE_ROWS, 20 * count)
    # Beside cross-validation one more path is cheap, and squared error reads the rows just once.
    grouped = fit.path() if isinstance(fit, RefitsEffects) else None
    if curve is None and not (quadratic or grouped) and whole.rows > 2 * size:
        problem = replace(problem, original_rows=problem.original_rows.sample(size))
    problem = problem.cached()
    shape, path = problem.rows.shape, grouped or solving.path(problem)
    share = shape.weight / whole.weight
    top = strength_range(problem, path.origin)[0] / share
    cheap = shape.rows * count <= CHEAP_CELLS or (quadratic and count <= 300)
    if curve is None:
        bottom, marks = min(chosen, top) / (30 if cheap else 2), [2 * chosen, chosen]
    else:
        top, bottom, marks = curve.strengths[0], curve.strengths[-1], [chosen]
    steps = 50 if cheap else 10 if curve is None else 20
    strengths = np.unique(np.r_[np.geomspace(top, bottom, steps), marks])[::-1]
    betas = []
    for done, strength in enumerate(strengths, start=1):
        betas.append(problem.original(path.at(strength * share).beta[0]) * units)
        progress.advance("path", done, len(strengths))
    values = np.array(betas)
    places = np.argwhere(np.broadcast_to(fit.setup.penalised, values.shape[1:]))
    sizes = np.abs([np.abs(values).max(axis=0), fit.optimum.beta * units])[:, *places.T]
    places = places[np.lexsort(-sizes)[:MOST_TRACES]]
    return Traces(strengths, places, values[:, *places.T], shape.rows)


def _belief(fit: Fitter, prior: Prior, output: int, column: int, unit: float) -> Belief:
    likelihood, rows, beta = fit.likelihood, fit.rows_with_limit(), fit.optimum.beta
    factor, estimate = likelihood.factor, float(beta[output, column])
    prior_unit = fit.setup.units[column]
    l1, l2 = prior.weights[0] * prior_unit, prior.weights[1] * prior_unit**2
    prior_width = math.exp(-prior.log_normaliser(fit.optimum.strength / factor)) / (2 * prior_unit)

    def depths(points: Floats) -> Floats:
        losses = partial(_moved_losses, likelihood, beta, output, column, points - estimate)
        return np.asarray(rows.sum(losses, 3 * len(points) * likelihood.outputs)[0] / factor)

    # A parabola through three points says roughly where the likelihood lies.
    step = 2 * (likelihood.residual_reach(0.68) or 1.0) / np.sqrt(max(fit.design.totals.trials, 4))
    left, middle, right = depths(estimate + step * np.arange(-1, 2))
    information = max((left - 2 * middle + right) / step**2, (10 * prior_width + step) ** -2)
    width, peak = information**-0.5, estimate + (left - right) / (2 * step * information)
    bumps = [(estimate, min(width, 2 * prior_width)), (peak, width)]
    if min(abs(estimate), abs(peak)) < 100 * width:
        bumps.append((0.0, min(prior_width, 2 * width)))
    for reach in 4.5, 12, 30:
        around = [centre + size * reach * np.arange(-40, 41) / 40 for centre, size in bumps]
        margin = 0.03 * np.ptp(around)
        low, high = np.min(around) - margin, np.max(around) + margin
        grid = np.unique(np.r_[*around, np.linspace(low, high, 100)])
        if rows.shape.rows * likelihood.outputs <= SAMPLE_ROWS:
            data = depths(grid)
        else:
            from scipy.interpolate import CubicSpline

            data = CubicSpline(nodes := np.linspace(low, high, 13), depths(nodes))(grid)
        penalty = fit.optimum.strength * (l1 * np.abs(grid) + l2 * np.square(grid)) / factor
        curves = [np.exp(depth.min() - depth) for depth in (data, penalty + data)]
        if curves[-1][[0, -1]].max() < 0.01:
            break
    return Belief(estimate * unit, grid * unit, np.exp(-penalty), *curves)


def _moved_losses(
    likelihood: Likelihood, beta: Floats, output: int, column: int, moves: Floats, block: Block
) -> tuple[Floats]:
    eta = np.tile(block.eta(beta), (len(moves), 1, 1))
    eta[:, output] += moves[:, None] * block.x.select(np.array([column])).to_array()
    return (likelihood.total(likelihood.deviance(eta, block.response), block.weight),)
