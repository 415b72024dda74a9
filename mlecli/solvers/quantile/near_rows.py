"""Which rows are near a fit, what the others add up to, and whether their signs held."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats
from mlecli.rows.block import Block
from mlecli.solvers.problem import Problem

TIED = 1e-5
"""Of the median size of the other residuals: a row this near is on the fit, but for rounding."""
FEW_ROWS = 1_500
MOST_IN_BAND = 0.8
"""Past this share of the rows, all are taken."""
MARGIN = 3.5
"""Along a path, a band is this many times as wide as the last fit was off its forecast."""
NARROWING = 0.8
"""And it keeps at least this share of its last width."""
FEWEST, FEWEST_PER_COLUMN = 200, 10
"""The rows of a band, however still the fit stands."""


@dataclass(frozen=True)
class Screen:
    centre: Floats
    """(fits, width): near the optimum."""
    tilt: float
    precision: Floats | None = None
    """Each column's sum of squares, inverted: a row with high leverage needs a wider band."""
    cutoff: float = np.inf
    tied: float = 0.0
    """Rows with a residual this small are never parted."""
    reach: float = np.inf
    """A residual well beyond the band's edge."""

    @property
    def takes_all(self) -> bool:
        return self.cutoff == np.inf

    def narrowed(self, sample: Block, precision: Floats, share: float, cutoff: float) -> "Screen":
        """To about `share` of the rows, or more if they are tied or within `cutoff`."""
        sizes = np.abs(residuals(sample, self.centre))
        nearest = sizes.min(axis=0)
        ordered = np.sort(nearest)
        others = ordered[ordered > TIED * ordered[int(0.99 * len(ordered))]]
        if not len(others):
            return self
        screen = replace(self, precision=precision, tied=TIED * others[len(others) // 2])
        distance, place = screen._distances(sample, nearest), int(share * len(nearest))
        cutoff = max(cutoff, np.partition(distance, place)[place] * (1 + 1e-9))
        inside = np.flatnonzero(distance <= cutoff)
        if len(inside) > MOST_IN_BAND * len(nearest):
            return self
        edge = ordered[min(int(1.2 * len(inside)) + 2, len(ordered) - 1)]
        return replace(screen, cutoff=cutoff, reach=3 * (edge + sizes[:, inside].mean()))

    def _leverage(self, block: Block) -> Floats:
        assert self.precision is not None
        return np.sqrt(block.x.squared().times(self.precision)) + 1e-150

    def _distances(self, block: Block, size: Floats) -> Floats:
        """How far each row is from the nearest fit, given the least size of its residuals."""
        return np.asarray(np.maximum(size - self.tied, 0) / self._leverage(block))

    def split(self, block: Block) -> tuple[Block, Floats]:
        """The band, and the slope that the other rows give each fit's loss, downhill."""
        residual = residuals(block, self.centre)
        outside = self._distances(block, np.abs(residual).min(axis=0)) > self.cutoff
        signed = np.copysign(outside, residual, out=residual)
        if self.tilt:
            signed += self.tilt * outside
        signed *= block.training
        return block.take(np.flatnonzero(~outside)), block.x.transposed_times(signed)

    def check(self, beta: Floats, block: Block) -> tuple[Floats, Floats, Floats]:
        """The training and held-out loss, and what the assumed signs miss of the first."""
        residual, weight, missed = residuals(block, beta), block.training, np.zeros(len(beta))
        if not self.takes_all:
            before = residuals(block, self.centre)
            crossed = np.flatnonzero((np.signbit(before) != np.signbit(residual)).any(axis=0))
            before, after = before[:, crossed], residual[:, crossed]
            distance = self._distances(block.take(crossed), np.abs(before).min(axis=0))
            wrong = (np.signbit(before) != np.signbit(after)) & (distance > self.cutoff)
            missed = 2 * np.vecdot(np.abs(after) * wrong, weight[:, crossed])
        size = np.abs(residual)
        if self.tilt:
            size += self.tilt * residual
        return np.vecdot(size, weight), np.vecdot(size, block.weight - weight), missed

    def moved(self, beta: Floats, band: Block) -> float:
        """The root mean square distance from the centre, of the fit that went farthest."""
        change = band.x.times(beta - self.centre) / self._leverage(band)
        return float(np.sqrt(np.vecdot(change, change).max() / len(band)))


@dataclass(frozen=True)
class Band:
    screen: Screen
    block: Block
    pull: Floats
    """(fits, width): from the rows outside it."""


class Bands:
    """Makes one band after another, each as wide as the last ones show that it must be."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.rows = problem, problem.rows
        shape = self.rows.shape
        self.screening = shape.rows > max(FEW_ROWS, 25 * shape.width)
        self.size = 0.6 * (shape.rows * (int(problem.free.sum()) + 1)) ** (2 / 3)
        """The fewest rows that the next band may have; at first, by Portnoy and Koenker's rule."""
        self.cutoff = 0.0
        """And the least distance that it must reach to."""

    @property
    def narrow(self) -> bool:
        """Whether the next band would leave out enough rows to be worth making."""
        return self.screening and self.size < self.rows.shape.rows / 2

    @cached_property
    def sample(self) -> Block:
        sample = self.problem.original_rows.sample(int(max(self.size, FEW_ROWS)))
        return self.problem.basis.of(sample).gathered()

    @cached_property
    def _all_rows(self) -> Block:
        return self.rows.gathered()

    @cached_property
    def _precision(self) -> Floats:
        squares = self.sample.x.squared().transposed_times(np.ones(len(self.sample)))
        return np.asarray(self.problem.free / (squares + 1))

    def around(self, centre: Floats) -> Band:
        screen = Screen(centre, self.problem.likelihood.tilt)
        if self.narrow:
            share = self.size / self.rows.shape.rows
            screen = screen.narrowed(self.sample, self._precision, share, self.cutoff)
        if screen.takes_all:
            return Band(screen, self._all_rows, np.zeros_like(centre))
        blocks, pulls = zip(*self.rows.map(screen.split), strict=True)
        return Band(screen, Block.joined(blocks), np.sum(pulls, axis=0))

    def widen(self, failed: Band) -> None:
        self.size, self.cutoff = 2 * max(self.size, len(failed.block)), 0.0

    def follow(self, band: Band, beta: Floats, forecast: bool) -> None:
        """Learn from a band that held the optimum `beta`, if its centre was a `forecast`."""
        if self.screening and forecast:
            moved = replace(band.screen, precision=self._precision).moved(beta, band.block)
            before = 0.0 if band.screen.takes_all else band.screen.cutoff
            self.cutoff = max(MARGIN * moved, NARROWING * before)
            self.size = FEWEST + FEWEST_PER_COLUMN * int(self.problem.free.sum())


def target(block: Block) -> Floats:
    return block.y if block.offset is None else block.y - block.offset[0]


def residuals(block: Block, beta: Floats) -> Floats:
    fit = block.x.times(beta)
    return np.subtract(target(block), fit, out=fit)
