"""One step of EM for several mixtures, in one pass over the rows.

    E step   r[k] = weight[k] Normal(x; mean[k], covariance[k]) / p(x), for each row x
    M step   weight[k], mean[k] and covariance[k] are those of the rows, weighted by r[k]

A log-density is linear in the products (1, x, x x'), and the M step needs only their sums. So two
matrix products serve every component of every mixture. That form cancels digits for a component
that is narrow beside its distance from the origin, which is therefore measured from its own mean.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.mixtures.gaussians import DIAGONAL, Gaussians, to_responsibilities
from mlecli.rows.block import Block
from mlecli.rows.passes import Rows

MOST_CANCELLATION = 1e6
"""The factor by which the products may magnify rounding errors."""
MANY_COLUMNS = 10
"""With so many, mixtures that need no cross products are worth a pass of their own."""
LEAST_ERROR = 10 * float(np.finfo(np.float64).eps)
MOST_INFLATION = 1e12
"""A column's variance over what the others leave of it. Beyond this, that is rounding error."""
NARROWEST_SPREAD = 0.5 + 1e-9
"""In steps between a column's values. Rounding moves a value by as much, and a narrower density
sums to well over 1 on those values, so that it would gain by the rounding and not by the fit."""
ROW_SLACK = 0.01
"""How much of its rows a component may share with the others and still be said to hold them."""
KISH_SLACK = 0.5
"""Kish's number is rounded, since a faint share of much-repeated rows lowers it too."""
SOUND, FEW_ROWS = -1, -2
"""Verdicts on a mixture. Any other is the column in which a component has become too narrow."""


@dataclass(frozen=True)
class Cloud:
    """Rows of standardised columns."""

    rows: Rows
    mass: float
    """The sum of the weights."""
    n: float
    """The number of observations that they are worth."""
    steps: Floats
    """To which each column is rounded."""


@dataclass(frozen=True)
class EmStep:
    log_likelihood: Floats
    """Of the mixtures that were given, for one unit of weight."""
    gaussians: Gaussians
    verdicts: Ints
    """On the new mixtures."""


def em_step(cloud: Cloud, gaussians: Gaussians) -> EmStep:
    with np.errstate(all="ignore"):
        narrow = cancellation(gaussians) > MOST_CANCELLATION
        log_likelihood, tallies = np.empty(len(gaussians)), np.empty((*gaussians.weights.shape, 2))
        updated = gaussians
        apart = ~narrow & (gaussians.forms >= DIAGONAL) & (gaussians.columns >= MANY_COLUMNS)
        steps = ((~narrow & ~apart, _by_products), (apart, _by_products), (narrow, _by_deviations))
        for which, step in steps:
            if which.any():
                some = gaussians if which.all() else gaussians.take(which)
                log_likelihood[which], tallies[which], moments = step(cloud.rows, some)
                updated = updated.with_some(which, moments)
        distinct, kish = tallies[..., 0], np.square(updated.weights) / tallies[..., 1]
        held = np.minimum(distinct + ROW_SLACK, kish + KISH_SLACK)
        updated = updated.constrained()
        return EmStep(log_likelihood / cloud.mass, updated, judge(updated, held, cloud.steps))


def cancellation(gaussians: Gaussians) -> Floats:
    """For each mixture, the largest of a column's mean squares over its variance given the rest."""
    squares = np.square(gaussians.means) + _diagonal(gaussians.covariances)
    return np.asarray((squares * _diagonal(gaussians.precisions)).max(axis=(1, 2)))


def rounding_error(gaussians: Gaussians) -> float:
    """Of an EM step from one mixture, in the standard errors that a single row would give."""
    growth = float(cancellation(gaussians)[0])
    if growth > MOST_CANCELLATION:  # What is left is that of storing a far mean or a thin shape.
        inflation = _diagonal(gaussians.covariances) * _diagonal(gaussians.precisions)
        growth = growth**0.5 + float(inflation.max())
    return LEAST_ERROR * growth


def judge(gaussians: Gaussians, held: Floats, steps: Floats) -> Ints:
    """Whether a component has collapsed, given the number of rows that each has `held`.

    That is the lesser of sum r and Kish's number, (sum r w)^2 / sum r w^2. With repeats merged into
    the weight w, thirty copies of a row and a few of its neighbours count as little more than one.
    """
    variances = _diagonal(gaussians.covariances)
    floor = np.maximum(np.square(NARROWEST_SPREAD * steps), variances / MOST_INFLATION)
    # The reciprocal of a precision is that column's variance, given the other columns.
    narrowness = (floor * _diagonal(gaussians.precisions)).max(axis=1)
    flat: Mask = (variances <= floor).any(axis=1)
    column = np.where(flat.any(axis=1), flat.argmax(axis=1), narrowness.argmax(axis=1))
    verdicts = np.where((narrowness < 1).all(axis=1), SOUND, column)
    enough = (held > gaussians.columns + 1).all(axis=1)
    return np.where(enough | (gaussians.components == 1), verdicts, FEW_ROWS)


def _diagonal(matrices: Floats) -> Floats:
    return matrices.diagonal(axis1=-2, axis2=-1)


@cache
def _pairs(columns: int, crossed: bool) -> tuple[Ints, Ints]:
    """The columns of each product: all pairs, or each column with itself."""
    first, second = np.triu_indices(columns) if crossed else np.diag_indices(columns)
    return first, second


def _by_products(rows: Rows, gaussians: Gaussians) -> tuple[Floats, Floats, Gaussians]:
    """The log-likelihoods, each component's sums of r and r w^2, and its moments."""
    columns, precisions = gaussians.columns, gaussians.precisions
    crossed = bool((gaussians.forms < DIAGONAL).any())
    first, second = _pairs(columns, crossed)
    linear = np.matvec(precisions, gaussians.means)
    constant = gaussians.log_peaks - np.vecdot(linear, gaussians.means) / 2
    quadratic = precisions[..., first, second] * np.where(first == second, -0.5, -1.0)
    coefficients = np.concatenate([constant[..., None], linear, quadratic], axis=-1)
    depth = constant.size + coefficients.shape[-1]
    task = partial(_sum_products, coefficients, crossed)
    log_likelihood, sums = rows.sum(task, 2 * depth, coefficients.size)
    masses, tallies = sums[..., 0], sums[..., -2:]
    averages = sums[..., 1:-2] / masses[..., None]
    means, covariances = averages[..., :columns], np.zeros_like(precisions)
    entries = averages[..., columns:] - means[..., first] * means[..., second]
    covariances[..., first, second] = covariances[..., second, first] = entries
    return log_likelihood, tallies, Gaussians(gaussians.forms, masses, means, covariances)


def _sum_products(coefficients: Floats, crossed: bool, block: Block) -> tuple[Floats, Floats]:
    """The log-likelihoods; and each component's sums of the products, then of r and r w^2."""
    x, (mixtures, components, width) = block.x.dense, coefficients.shape
    columns, end = len(x), len(x) + 1
    products = np.empty((width + 2, len(block)))
    products[0], products[1:end], products[width:] = 1, x, _tallied(block)
    for j in range(columns):
        partners = x[j:] if crossed else x[j : j + 1]
        np.multiply(partners, x[j], out=products[end : end + len(partners)])
        end += len(partners)
    with np.errstate(all="ignore"):
        shares = coefficients.reshape(-1, width) @ products[:width]
        log_density = to_responsibilities(shares.reshape(mixtures, components, -1))
        if (block.weight != 1).any():
            products[:width] *= block.weight
        sums = shares @ products.T
        return log_density @ block.weight, sums.reshape(mixtures, components, -1)


def _tallied(block: Block) -> Floats:
    return np.array([np.ones(len(block)), np.square(block.weight)])


def _by_deviations(rows: Rows, gaussians: Gaussians) -> tuple[Floats, Floats, Gaussians]:
    """What `_by_products` gives, more slowly and with no cancellation."""
    task = partial(_sum_deviations, gaussians)
    log_likelihood, tallies, masses, sums, products = rows.sum(
        task, 4 * gaussians.means.size, gaussians.covariances.size
    )
    shifts = sums / masses[..., None]
    covariances = products / masses[..., None, None] - shifts[..., None] * shifts[..., None, :]
    moments = Gaussians(gaussians.forms, masses, gaussians.means + shifts, covariances)
    return log_likelihood, tallies, moments


def _sum_deviations(
    gaussians: Gaussians, block: Block
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    with np.errstate(all="ignore"):
        shares = gaussians.log_terms(block.x.dense)
        log_density = to_responsibilities(shares)
        tallies = shares @ _tallied(block).T
        shares *= block.weight
        deviations = block.x.dense - gaussians.means[..., None]
        products = (deviations * shares[..., None, :]) @ deviations.mT
        sums = np.matvec(deviations, shares)
        return log_density @ block.weight, tallies, shares.sum(axis=-1), sums, products
