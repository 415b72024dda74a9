"""The second pass over a table: each column's mean and spread, and the target's totals."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods import Likelihood
from mlecli.rows.block import Block
from mlecli.rows.passes import Rows


@dataclass(frozen=True)
class Moments:
    """Of the dense columns, then the target, then the offset; weighted by weights and trials."""

    mean: Floats
    spread: Floats
    """The standard deviation, with divisor n."""

    @property
    def size(self) -> Floats:
        return np.hypot(self.mean, self.spread)


@dataclass(frozen=True)
class Totals:
    n: float
    """The sum of the weights."""
    trials: float
    """The same, with each row counted once for each of its trials."""
    lightest: float
    mean: Floats
    """Of the likelihood's `observed`: what an intercept alone would predict."""
    least_loss: float
    best_log_likelihood: float
    invalid: bool
    """Whether any weight, number of trials or target is out of range."""
    lowest: float
    """The least target."""


def measure(rows: Rows, likelihood: Likelihood) -> tuple[Moments, Totals]:
    # Measuring from one row keeps the digits of a spread of 1 about a mean of 1e9, and makes the
    # spread of a constant column exactly 0.
    with np.errstate(all="ignore"):
        origin = next(rows.map(partial(_first_row, likelihood)))
        parts, sums, least_values, invalid = rows.sum(partial(_measure, likelihood, origin), 4)
        masses, means, squares = map(np.array, zip(*parts, strict=True))
        mass = masses.sum()
        mean = masses @ means / mass
        spread = np.sqrt((squares.sum(axis=0) + masses @ np.square(means - mean)) / mass)
        n, least, best = sums[:3].tolist()
        lightest, lowest = np.min(least_values, axis=0).tolist()
        totals = Totals(
            n, float(mass), min(1.0, lightest), sums[3:] / mass, least, best, bool(invalid), lowest
        )
        return Moments(origin + mean, spread), totals


def _extras(likelihood: Likelihood, block: Block) -> Floats:
    y = likelihood.on_eta_scale(block.y)
    return np.vstack([y, np.zeros(len(block)) if block.offset is None else block.offset])


@np.errstate(all="ignore")
def _first_row(likelihood: Likelihood, block: Block) -> Floats:
    return np.concatenate([block.x.dense[:, 0], _extras(likelihood, block)[:, 0]])


@np.errstate(all="ignore")
def _measure(
    likelihood: Likelihood, origin: Floats, block: Block
) -> tuple[list[tuple[float, Floats, Floats]], Floats, list[tuple[float, float]], int]:
    weight, response = block.weight, block.response
    mass = weight if block.trials is None else weight * block.trials
    values = np.empty((len(origin), len(block)))
    np.subtract(block.x.dense, origin[:-2, None], out=values[:-2])
    np.subtract(_extras(likelihood, block), origin[-2:, None], out=values[-2:])
    mean = values @ mass / (mass.sum() or 1.0)
    values -= mean[:, None]
    squares = np.vecdot(values, values if (mass == 1).all() else values * mass)
    invalid = int(likelihood.support.excludes(response).any() or weight.min() < 0)
    if block.trials is not None:
        invalid |= bool((block.trials != np.floor(block.trials)).any())
    observed = likelihood.observed(response)
    sums = np.zeros(3 + len(observed))
    if not invalid and np.isfinite(block.y).all():
        sums[:3] = (
            weight.sum(),
            likelihood.least_loss(response) @ weight,
            likelihood.best_log_likelihood(response) @ weight,
        )
        sums[3:] = observed @ weight
    return [(mass.sum(), mean, squares)], sums, [(weight.min(), block.y.min())], invalid
