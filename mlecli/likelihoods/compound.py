"""A poisson number of gamma amounts, added up: Tweedie's law for a power between 1 and 2.

With m terms expected, each of shape g, its density at its own mean y is

    y p(y) = sqrt(g) / (2 pi) * sum over j >= 1 of exp(-(1 + g) b(j) - d(j) - d(j g))

where b(j) = j log(j / m) + m - j, and d is the error of Stirling's formula. That is the series of
Dunn and Smyth, in a form that keeps its digits however large m is.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods.counts import of_counts
from mlecli.likelihoods.special import log_ratio, stirling_error

NEGLIGIBLE = 37.0
"""A term whose logarithm is this far below the largest adds nothing to the sum."""
TERMS_A_DEVIATION = 1.4
"""Where the terms change slowly, this many to each standard deviation give the whole sum."""
LOG_TERMS = -500.0, 34.0
"""The range of log m. Above it, whole numbers are no longer exact."""
QUANTILE_GRID = 2.0**-10
"""In log m. Rows that agree this closely share a quantile, as a multiple of their mean."""


@dataclass(frozen=True)
class _Terms:
    """The j that matter, for one row after another."""

    j: Floats
    rows: Ints
    starts: Ints
    strides: Floats
    divergence: Floats
    """b(j)."""

    @classmethod
    def about(cls, m: Floats, shape: float, sharpness: float) -> "_Terms":
        """For terms that fall as exp(-sharpness b(j)). Bernstein's inequality gives their ends."""
        fall = NEGLIGIBLE / sharpness
        first = np.maximum(np.floor(m - np.sqrt(2 * fall * m)), 1)
        last = m + fall / 3 + np.sqrt(fall**2 / 9 + 2 * fall * m) + 2
        strides = np.floor(np.sqrt(m / (1 + shape)) / TERMS_A_DEVIATION)
        strides = np.where(first > 1, np.maximum(strides, 1), 1)
        counts = ((last - first) // strides + 1).astype(np.intp)
        rows, starts = np.repeat(np.arange(len(m)), counts), np.cumsum(counts) - counts
        j = first[rows] + strides[rows] * (np.arange(len(rows)) - starts[rows])
        excess = j - m[rows]
        return cls(j, rows, starts, strides, j * log_ratio(excess, np.minimum(j, m[rows])) - excess)

    def total(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)


def log_peak(log_m: Floats, shape: float) -> Floats:
    """(3, rows): log(y p(y)) at the mean, and its slopes in log m and in the shape g."""
    if not len(log_m):
        return np.empty((3, 0))
    m = np.exp(np.clip(log_m, *LOG_TERMS))
    terms = _Terms.about(m, shape, 1 + shape)
    error, error_slope = of_counts(partial(_errors, shape), terms.j)
    exponents = -(1 + shape) * terms.divergence - error
    top = np.maximum.reduceat(exponents, terms.starts)
    weights = np.exp(exponents - top[terms.rows])
    total = terms.total(weights)
    value = top + np.log(total * terms.strides * np.sqrt(shape) / (2 * np.pi))
    by_log_m = (1 + shape) * terms.total(weights * (terms.j - m[terms.rows])) / total
    by_shape = 1 / (2 * shape) - terms.total(weights * (terms.divergence + error_slope)) / total
    return np.array([value, by_log_m, by_shape])


def _errors(shape: float, j: Floats) -> Floats:
    j = np.maximum(j, 1)
    return np.array(
        [stirling_error(j) + stirling_error(j * shape), j * stirling_error(j * shape, 1)]
    )


@dataclass(frozen=True)
class Compound:
    """With the methods of a `scipy.stats` distribution that are needed."""

    mean: Floats
    log_m: Floats
    shape: float

    def rvs(self, random_state: np.random.Generator) -> Floats:
        m = np.exp(np.clip(self.log_m, *LOG_TERMS))
        amounts = random_state.gamma(self.shape * random_state.poisson(m))
        return np.asarray(amounts * self.mean / (self.shape * m))

    def logpdf(self, y: Floats) -> Floats:
        """At 0, the logarithm of the mass there."""
        m, g, some = np.exp(self.log_m), self.shape, y > 0
        density, ratio = -m, y[some] / self.mean[some]
        own = m[some] * ratio ** (g / (1 + g))
        density[some] += (1 + g) * own - g * m[some] * ratio - np.log(y[some])
        density[some] += log_peak(np.log(own), g)[0]
        return density

    def ppf(self, share: float) -> Floats:
        from scipy.optimize.elementwise import find_root

        steps = np.rint(np.clip(self.log_m, *LOG_TERMS) / QUANTILE_GRID)
        grid, places = np.unique(steps, return_inverse=True)
        m, ratios = np.exp(grid * QUANTILE_GRID), np.zeros(len(grid))
        if (some := np.exp(-m) < share).any():
            # By Markov's inequality, a quantile is at most the mean over the share above it.
            ends = 0 * m[some], np.full(some.sum(), 1 / (1 - share))
            miss = partial(self._miss, share)
            ratios[some] = find_root(miss, ends, args=(m[some],), tolerances={"xrtol": 1e-8}).x
        return ratios[places] * self.mean

    def _miss(self, share: float, ratio: Floats, m: Floats) -> Floats:
        """The chance of at most `ratio` times the mean, less `share`."""
        from scipy.special import gammainc

        terms = _Terms.about(m, self.shape, 1.0)
        chances = np.exp(-terms.divergence - stirling_error(terms.j)) / np.sqrt(2 * np.pi * terms.j)
        below = gammainc(terms.j * self.shape, (ratio * m * self.shape)[terms.rows])
        return np.exp(-m) + terms.strides * terms.total(chances * below) - share
