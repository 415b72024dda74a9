"""The curvature of the expected absolute error: 2 X' diag(f) X, with f each row's density at 0.

This is Powell's kernel estimate, so the noise may have any shape and may differ between rows. The
window holds the share of the rows that Hall and Sheather's rule gives.
"""

import math
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.data.rows import Block
from mlecli.estimation.optimum import Optimum

HALL_SHEATHER = 0.9716
"""At the median, for 95% intervals: 1.96^(2/3) (1.5 / (2 pi))^(1/3)."""
OCTAVES, BINS_PER_OCTAVE = 64, 16
"""The histogram of the residuals' sizes: from 2^-48 to 2^16 times their mean."""


def kernel_hessian(found: Optimum, scale: float) -> tuple[Floats, float]:
    """The curvature in the free coefficients, and the rows' mean density."""
    problem, beta = found.problem, found.solution.beta[None]
    n, support = problem.rows.shape.weight, np.flatnonzero(problem.free)
    (counts,) = problem.rows.sum(partial(_histogram, beta, scale))
    # The fit passes through one row for each coefficient by construction, not by chance.
    wanted = min(2 * HALL_SHEATHER * n ** (2 / 3), 0.8 * (n - len(support))) + len(support)
    tied = counts[: 16 * BINS_PER_OCTAVE].sum()
    below = np.cumsum(counts)
    wanted = min(max(wanted, tied + (wanted - len(support)) / 4), tied + 0.99 * (n - tied))
    place = min(int(np.searchsorted(below, wanted)), len(counts) - 1)
    edge = place + 1 - (below[place] - wanted) / (counts[place] or 1.0)
    # A normal kernel as wide, by its standard deviation, as a window that reaches to that edge.
    width = scale * 2 ** (edge / BINS_PER_OCTAVE - 48) / math.sqrt(3)
    gram, mass = problem.rows.sum(partial(_kernel_gram, beta, width, support), 2, len(support) ** 2)
    by_chance = max(1 - len(support) / mass, 0.2) * n / (n - len(support))
    factor = by_chance / (width * math.sqrt(2 * math.pi))
    return 2 * factor * gram, factor * mass / n


def _histogram(beta: Floats, scale: float, block: Block) -> tuple[Floats]:
    size = np.abs(block.y - block.eta(beta)[0]) / scale
    octave = np.clip(np.log2(size + 1e-300) + 48, 0, OCTAVES - 1)
    bins = (octave * BINS_PER_OCTAVE).astype(np.intp)
    return (np.bincount(bins, block.weight, OCTAVES * BINS_PER_OCTAVE).astype(np.float64),)


def _kernel_gram(beta: Floats, width: float, support: Ints, block: Block) -> tuple[Floats, float]:
    distance = np.minimum(np.abs(block.y - block.eta(beta)[0]) / width, 30)
    kernel = block.weight * np.exp(-np.square(distance) / 2)
    return block.x.select(support).grams(kernel[None])[0], float(kernel.sum())
