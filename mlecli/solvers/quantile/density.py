"""The curvature of the expected absolute error: 2 X' diag(f) X, with f each row's density at 0.

This is Powell's kernel estimate, so the noise may have any shape and may differ between rows. The
window holds the share of the rows that Hall and Sheather's rule gives. A row of high leverage, as
in a rare level, has too few like it in the window, so its density is drawn towards the rows' mean.
Where the spread is known to vary, each row's window is in proportion to its own fitted spread.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.rows.block import Block
from mlecli.solvers.information import Doubt, Information
from mlecli.solvers.linalg import invert
from mlecli.solvers.problem import Problem, Solution

OCTAVES, BINS_PER_OCTAVE, OCTAVES_BELOW = 64, 16, 48
"""The histogram of the residuals' sizes: from 2^-48 to 2^16 times their mean."""
LEAST_SPREAD = 0.2
"""Of a row, as a share of the mean. A straight line would otherwise reach 0."""


@dataclass(frozen=True)
class Density:
    """Each row's density at 0, as `factor` times a kernel of its residual."""

    beta: Floats
    scale: float
    """The mean size of a residual."""
    tilt: float
    support: Ints
    trend: Floats | None = None
    """The coefficients of a line through the residuals' sizes."""
    width: float = 1.0
    mean: float = 1.0
    """Of the kernel, over the rows."""
    factor: float = 1.0
    inverse: Floats | None = None
    """What gives a row's leverage, from its values in the columns of `support`."""

    @property
    def typical(self) -> float:
        return self.factor * self.mean / self.scale

    def spread(self, block: Block) -> Floats:
        if self.trend is None:
            return np.full(len(block), self.scale)
        return np.maximum(block.x.times(self.trend), LEAST_SPREAD * self.scale)

    def distances(self, block: Block) -> Floats:
        return np.asarray(np.abs(block.y - block.eta(self.beta)[0]) / self.spread(block))

    def kernel(self, block: Block) -> Floats:
        return np.asarray(
            np.exp(-np.square(np.minimum(self.distances(block) / self.width, 30)) / 2)
        )

    def derivatives(self, block: Block) -> tuple[Floats, Floats]:
        assert self.inverse is not None
        spread = self.spread(block)
        # About mean / leverage rows like this one lie in the window.
        leverage = block.x.select(self.support).quadratic(self.inverse) / spread
        shrunk = self.mean * (self.kernel(block) + leverage) / (self.mean + leverage)
        # A row on the fit could as well be on either side. It takes the rarer, not rounding's.
        rounding = math.copysign(1e-12 * np.abs(self.beta).max(), self.tilt)
        error = block.eta(self.beta) - block.y
        above = error > rounding if self.tilt >= 0 else error >= rounding
        slope = np.where(above, 1.0, -1.0) - self.tilt
        return slope, (2 * self.factor * shrunk / spread)[None, None]


def information(problem: Problem, solution: Solution, doubt: Doubt) -> Information | None:
    """None under a prior, or where no noise is left."""
    if not solution.deviance or not problem.penalty.flat.all():
        return None
    contradiction = doubt(problem.rows.sum(_squares)[0][problem.free])
    scale = solution.deviance / problem.rows.shape.weight
    density, hessian = _estimate(problem, solution.beta, scale, varying=contradiction is not None)
    root = invert(hessian).root
    typical = density.typical / (1 - density.tilt**2)
    return Information(problem, density.derivatives, root, contradiction, typical)


def _estimate(
    problem: Problem, beta: Floats, scale: float, varying: bool
) -> tuple[Density, Floats]:
    """The density, and the curvature that it gives the free coefficients."""
    rows, support = problem.rows, np.flatnonzero(problem.free)
    n, count = rows.shape.weight, len(support)
    density = Density(beta[None], scale, problem.likelihood.tilt, support)
    if varying:
        (sizes,) = rows.sum(partial(_sizes, density))
        trend = np.zeros_like(beta)
        trend[support] = invert(rows.gram(support)).times(scale * sizes[support])
        density = replace(density, trend=trend)

    (counts,) = rows.sum(partial(_histogram, density))
    # The fit passes through one row for each coefficient by construction, not by chance.
    wanted = 2 * _hall_sheather(density.tilt) * n ** (2 / 3)
    wanted = min(wanted, 0.8 * (n - count), 1.6 * (1 - abs(density.tilt)) * n) + count
    tied = counts[: 16 * BINS_PER_OCTAVE].sum()
    below = np.cumsum(counts)
    wanted = min(max(wanted, tied + (wanted - count) / 4), tied + 0.99 * (n - tied))
    place = min(int(np.searchsorted(below, wanted)), len(counts) - 1)
    edge = place + 1 - (below[place] - wanted) / (counts[place] or 1.0)
    # A normal kernel as wide, by its standard deviation, as a window that reaches to that edge.
    density = replace(density, width=2 ** (edge / BINS_PER_OCTAVE - OCTAVES_BELOW) / math.sqrt(3))

    mass, gram = rows.sum(partial(_mass, density), 4, count**2)
    inverse = invert(gram).times(np.eye(count))
    by_chance = max(1 - count / mass, 0.2) * n / (n - count)
    factor = by_chance / (density.width * math.sqrt(2 * math.pi))
    density = replace(density, mean=mass / n, factor=factor, inverse=inverse)
    return density, rows.sum(partial(_curvature, density), 4, count**2)[0]


def _hall_sheather(tilt: float) -> float:
    """The constant of their rule, for 95% intervals."""
    z = NormalDist().inv_cdf((1 + tilt) / 2)
    return math.cbrt(1.96**2 * 1.5 * NormalDist().pdf(z) ** 2 / (2 * z * z + 1))


def _squares(block: Block) -> tuple[Floats]:
    return (block.x.squared().transposed_times(block.weight),)


def _sizes(density: Density, block: Block) -> tuple[Floats]:
    return (block.x.transposed_times(block.weight * density.distances(block)),)


def _histogram(density: Density, block: Block) -> tuple[Floats]:
    octave = np.clip(np.log2(density.distances(block) + 1e-300) + OCTAVES_BELOW, 0, OCTAVES - 1)
    bins = (octave * BINS_PER_OCTAVE).astype(np.intp)
    return (np.bincount(bins, block.weight, OCTAVES * BINS_PER_OCTAVE).astype(np.float64),)


def _mass(density: Density, block: Block) -> tuple[float, Floats]:
    gram = block.x.select(density.support).grams((block.weight / density.spread(block))[None])[0]
    return float(block.weight @ density.kernel(block)), gram


def _curvature(density: Density, block: Block) -> tuple[Floats]:
    _, curvature = density.derivatives(block)
    return (block.x.select(density.support).grams(block.weight * curvature[0])[0],)
