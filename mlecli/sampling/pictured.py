"""The figures that a picture of a posterior needs, gathered while its rows are at hand."""

from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods import Likelihood
from mlecli.likelihoods.assumptions import Assumption
from mlecli.rows.block import Block
from mlecli.sampling.summary import Certified

MOST_MARGINALS, MOST_OTHERS = 12, 4
"""Of all that is drawn, and of the parameters and spreads among them."""
GRID_POINTS = 200
REPLICAS, REPLICA_ROWS = 60, 5_000


@dataclass(frozen=True)
class Marginal:
    name: str
    draws: Floats
    """(draws, chains)."""
    prior: tuple[Floats, Floats] | None
    """Points and the density there, if the prior is proper and on this quantity alone."""
    flat: bool


@dataclass(frozen=True)
class Replicas:
    """Targets that the model simulates for some of the rows. A label is its class's position."""

    observed: Floats
    simulated: Floats
    """(replicas, rows)."""


@dataclass(frozen=True)
class Pictured:
    marginals: list[Marginal]
    count: int
    """Of the quantities, of which the marginals may be only some."""
    replicas: Replicas


@np.errstate(all="ignore")
def pictured(run: Certified) -> Pictured:
    names, coefficients = run.quantities.names, run.quantities.coefficient_count
    others = [place for place in names if place >= coefficients][:MOST_OTHERS]
    weights = [place for place in names if place < coefficients]
    if not (run.fit.design.recipe.features or run.fit.design.recipe.groups):
        weights = []
    # Where there are too many, those whose sign is clearest.
    clarity = np.abs(run.values.mean(axis=(0, 1))) / run.values.std(axis=(0, 1))
    weights = sorted(
        sorted(weights, key=lambda place: -clarity[place])[: MOST_MARGINALS - len(others)]
    )
    priors = _of_others(run) | _of_weights(run, weights)
    marginals = [
        Marginal(names[j], run.values[..., j], priors.get(j), j < coefficients and j not in priors)
        for j in weights + others
    ]
    return Pictured(marginals, len(names), _replicas(run))


def _grid(values: Floats) -> Floats:
    """Over the draws, and as far again."""
    low, high = values.min(), values.max()
    return np.linspace(2 * low - high, 2 * high - low, 3 * GRID_POINTS)


def _of_weights(run: Certified, places: list[int]) -> dict[int, tuple[Floats, Floats]]:
    """A scale that is learned is held at its draws, so this is the prior that the weights felt."""
    design, setup, priors = run.fit.design, run.fit.setup, {}
    if (weights := run.fit.weights) is None:
        return run.fit.featureless_priors(run.quantities.keys)
    rates = run.thinned(GRID_POINTS).rates[:, None]
    if not design.recipe.features:  # The prior is on the mean, which follows the one coefficient.
        places = [1]
    for place in places:
        column = place % design.recipe.width
        if unit := setup.units[column] * design.scaling.scale[column]:
            grid = _grid(run.values[..., place])
            size = np.abs(grid - (0.0 if design.recipe.features else design.scaling.lift)) * unit
            penalty = weights.prior.weights[0] * size + weights.prior.weights[1] * size**2
            density = np.exp(weights.log_normalisers(rates) - rates * penalty).mean(axis=0) * unit
            priors[place] = grid, density
    return priors


def _of_others(run: Certified) -> dict[int, tuple[Floats, Floats]]:
    """Each assumption is on a coordinate. Moving that shows which quantity follows, and how."""
    density, priors = run.quantities.interpreter.density, {}
    assumed: dict[int, Assumption] = dict(
        zip(density.shape_places, density.assumptions, strict=True)
    )
    assumed |= {density.latents.size + j: each for j, each in density.hyperparameters.assumptions()}
    first = run.quantities.coefficient_count
    for column, assumption in assumed.items():
        if assumption.proper:
            coordinates = _grid(run.unknowns[..., column])
            unknowns = run.unknowns[0, :1].repeat(len(coordinates), axis=0)
            unknowns[:, column] = coordinates
            values = run.quantities(unknowns)[:, first:]
            (moved,) = np.nonzero(np.ptp(values, axis=0) > 1e-9 * np.abs(values).max(axis=0))
            if len(moved) > 1:  # A slope's spread moves its intercept's too, but not in proportion.
                ratios = values[:, moved] / np.exp(coordinates)[:, None]
                moved = moved[np.isclose(ratios[0], ratios[-1], atol=0)]
            for place in moved:
                slope = np.abs(np.gradient(values[:, place], coordinates))
                priors[first + int(place)] = (
                    values[:, place],
                    np.exp(-assumption.energy(coordinates)[0]) / slope,
                )
    return priors


def _replicas(run: Certified) -> Replicas:
    design, drawn = run.fit.design, run.thinned(REPLICAS)
    rows = (
        design.rows if design.rows.shape.rows <= REPLICA_ROWS else design.rows.sample(REPLICA_ROWS)
    )
    block, random = rows.gathered(), np.random.default_rng(0)
    if design.recipe.weights:  # A row that stands for several is simulated as several.
        count = int(np.clip(design.totals.n, len(block), REPLICA_ROWS))
        ends = block.weight.cumsum() / block.weight.sum()
        block = block.take(np.searchsorted(ends, (np.arange(count) + 0.5) / count))
    pairs = zip(drawn.likelihoods, drawn.eta(block), strict=True)
    simulated = np.array([_simulated(likelihood, eta, block, random) for likelihood, eta in pairs])
    shift = design.scaling.target_shift
    return Replicas(block.y + shift, simulated + shift)


def _simulated(
    likelihood: Likelihood, eta: Floats, block: Block, random: np.random.Generator
) -> Floats:
    if not likelihood.support.labelled:
        return np.asarray(likelihood.law(eta, block.response).rvs(random_state=random), np.float64)
    below = likelihood.expected(eta).cumsum(axis=0)[:-1]
    return np.asarray((below < random.random(len(block))).sum(axis=0), dtype=np.float64)
