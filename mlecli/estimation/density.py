"""The curvature of the expected absolute error: 2 X' diag(f) X, with f each row's density at 0.

This is Powell's kernel estimate, so the noise may have any shape and may differ between rows. The
window holds the share of the rows that Hall and Sheather's rule gives. A row of high leverage, as
in a rare level, has too few like it in the window, so its density is drawn towards the rows' mean.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.data.rows import Block
from mlecli.estimation.optimum import Optimum
from mlecli.solvers.linalg import invert

Kernel = Callable[[Block], Floats]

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
    kernel = partial(_kernel, beta, width)
    (mass,) = problem.rows.sum(partial(_mass, kernel))
    root = invert(problem.rows.gram(support)).root
    shrunk = partial(_shrunk_gram, kernel, mass / n, support, root.T @ root)
    (gram,) = problem.rows.sum(shrunk, 4, len(support) ** 2)
    by_chance = max(1 - len(support) / mass, 0.2) * n / (n - len(support))
    factor = by_chance / (width * math.sqrt(2 * math.pi))
    return 2 * factor * gram, factor * mass / n


def _histogram(beta: Floats, scale: float, block: Block) -> tuple[Floats]:
    size = np.abs(block.y - block.eta(beta)[0]) / scale
    octave = np.clip(np.log2(size + 1e-300) + 48, 0, OCTAVES - 1)
    bins = (octave * BINS_PER_OCTAVE).astype(np.intp)
    return (np.bincount(bins, block.weight, OCTAVES * BINS_PER_OCTAVE).astype(np.float64),)


def _kernel(beta: Floats, width: float, block: Block) -> Floats:
    distance = np.minimum(np.abs(block.y - block.eta(beta)[0]) / width, 30)
    return np.asarray(np.exp(-np.square(distance) / 2))


def _mass(kernel: Kernel, block: Block) -> tuple[float]:
    return (float(block.weight @ kernel(block)),)


def _shrunk_gram(
    kernel: Kernel, mean: float, support: Ints, inverse: Floats, block: Block
) -> tuple[Floats]:
    x = block.x.select(support)
    leverage = x.quadratic(inverse)  # About mean / leverage rows like this one lie in the window.
    shrunk = mean * (kernel(block) + leverage) / (mean + leverage)
    return (x.grams((block.weight * shrunk)[None])[0],)
