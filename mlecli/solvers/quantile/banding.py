"""Pinball error, with any penalty: solved on a screened band of rows, and verified on all.

A row that is clearly above or below the fit matters only through its sign, so all such rows are
summed into one. Near an optimum at which no sign is wrong, that leaves the objective unchanged.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.rows.block import Block
from mlecli.solvers.linalg import uncertified
from mlecli.solvers.problem import VANISHING_RIDGE, Origin, Penalty, Problem, Solution, Stage
from mlecli.solvers.quantile import working_set
from mlecli.solvers.quantile.interior_point import System

TOLERANCE = 1e-8
"""Of the duality gap, as a share of the objective."""
FEW_ROWS = 1_500


@dataclass(frozen=True)
class _Screen:
    centre: Floats
    """(fits, width): near the optimum."""
    precision: Floats
    """Each column's sum of squares, inverted: a row with high leverage needs a wider band."""
    tilt: float
    cutoff: float = np.inf

    def distances(self, block: Block) -> tuple[Floats, Floats]:
        """Each fit's residuals, and how far each row is from the nearest fit."""
        residual = _residuals(block, self.centre)
        leverage = np.sqrt(block.x.squared().times(self.precision)) + 1e-150
        return residual, np.abs(residual).min(axis=0) / leverage

    def split(self, block: Block) -> tuple[Block, Floats]:
        residual, distance = self.distances(block)
        outside = distance > self.cutoff
        signed = (np.sign(residual) + self.tilt) * block.training * outside
        lump = np.c_[block.x.transposed_times(signed), signed @ _target(block)]
        return block.take(np.flatnonzero(~outside)), lump

    def check(self, beta: Floats, block: Block) -> tuple[Floats, Floats, Floats]:
        """The training and held-out loss, and by how much the summed rows understate the first."""
        residual, weight = _residuals(block, beta), block.training
        size, missed = np.abs(residual), np.zeros(len(beta))
        if np.isfinite(self.cutoff):
            crossed = np.flatnonzero((residual * _residuals(block, self.centre) < 0).any(axis=0))
            before, distance = self.distances(block.take(crossed))
            wrong = (before * residual[:, crossed] < 0) & (distance > self.cutoff)
            missed = 2 * np.vecdot(size[:, crossed] * wrong, weight[:, crossed])
        size += self.tilt * residual
        return np.vecdot(size, weight), np.vecdot(size, block.weight - weight), missed


class QuantilePath:
    def __init__(self, problem: Problem, tolerance: float = 1e-6) -> None:
        self.problem, self.tolerance, self.rows = problem, tolerance, problem.rows
        self.beta = np.tile(problem.start, (len(problem.shares), 1))
        self.gradient = np.zeros_like(self.beta)
        self.visited: list[tuple[float, Stage]] = []
        self.iterations = 0
        self.ridge: Floats | float = 0.0
        shape = self.rows.shape
        self.screening = shape.rows > max(FEW_ROWS, 25 * shape.width)
        self.band = 0.6 * (shape.rows * (int(problem.free.sum()) + 1)) ** (2 / 3)

    @cached_property
    def _sample(self) -> Block:
        sample = self.problem.original_rows.sample(int(max(self.band, FEW_ROWS)))
        block = self.problem.basis.of(sample).gathered()
        return replace(block, held=np.zeros((len(self.beta), len(block))))

    @cached_property
    def _all_rows(self) -> Block:
        return self.rows.gathered()

    @cached_property
    def _precision(self) -> Floats:
        squares = self._sample.x.squared().transposed_times(np.ones(len(self._sample)))
        return np.asarray(self.problem.free / (squares + 1))

    @cached_property
    def origin(self) -> Origin:
        problem, weight = self.problem, self.rows.shape.weight
        flat = problem.free & problem.penalty.flat
        if problem.folds:
            self.ridge = VANISHING_RIDGE * flat * weight / np.sqrt(self._mean_square)
        stage, _ = self.solve(problem.penalty.times(0, self.ridge), flat)
        return Origin(stage, self.gradient, weight**2 / (stage.training.mean() + 1e-100))

    @property
    def _mean_square(self) -> float:
        return self.problem.target_size / self.rows.shape.weight + 1e-200

    def at(self, strength: float) -> Stage:
        if self.screening and self.visited and strength < self.visited[-1][0]:
            # A fit whose loss is already at its least is the fit at every weaker lambda too.
            _, last = self.visited[-1]
            if (last.training <= self._least_loss * (1 + self.tolerance / 10)).all():
                return last
        if self.screening and len(self.visited) == 2:
            (far, older), (near, newer) = ((at, stage.beta) for at, stage in self.visited)
            ahead = np.clip((strength - near) / (near - far + 1e-300), 0, 1)
            self.beta = (newer + ahead * (newer - older)) * (newer != 0)
        stage, _ = self.solve(self.problem.penalty.times(strength, self.ridge), self.problem.free)
        self.visited = [*self.visited[-1:], (strength, stage)]
        return stage

    @cached_property
    def _least_loss(self) -> Floats:
        """Each fold's, under a penalty far fainter than any on the path."""
        faint = self.problem.penalty.times(1e-9 * self.visited[-1][0], self.ridge)
        unheld = QuantilePath(self.problem, self.tolerance / 100)
        return unheld.solve(faint, self.problem.free)[0].training

    def solve(self, penalty: Penalty, free: Mask, polish: bool = False) -> tuple[Stage, float]:
        """The fits, and if they are to be polished, the duality gap of the first."""
        shape, fits = self.rows.shape, len(self.beta)
        nothing = np.zeros((fits, 0, shape.width + 1))
        if self.screening and not self.problem.warm and not self.iterations:
            share = self._sample.weight.sum() / shape.weight
            self._solve_band(self._sample, nothing, penalty.times(share), free, 1e-4)
        least = np.full(fits, np.inf)
        while True:
            screen = _Screen(self.beta, np.zeros(shape.width), self.problem.likelihood.tilt)
            if self.screening and self.band < shape.rows / 2:
                screen = replace(screen, precision=self._precision)
                cutoff = np.quantile(screen.distances(self._sample)[1], self.band / shape.rows)
                screen = replace(screen, cutoff=float(cutoff) * (1 + 1e-9))
                bands, lumps = zip(*self.rows.map(screen.split), strict=True)
                band, lump = Block.joined(bands), np.sum(lumps, axis=0)[:, None]
            else:
                band, lump = self._all_rows, nothing
            gap = self._solve_band(band, lump, penalty, free, self.tolerance, polish)
            loss, held_out, missed = self.rows.sum(partial(screen.check, self.beta), 4 * fits)
            if (missed <= self.tolerance * loss / shape.rows).all():
                self.band = max(0.85 * self.band, 2 * np.sqrt(shape.rows * free.sum()), 200)
                return Stage(self.beta, loss, held_out), gap + float(missed[0])
            objective = loss / self.problem.shares + penalty.value(self.beta)
            if np.isinf(least).all():
                start = self.rows.sum(partial(screen.check, screen.centre), 4 * fits)[0]
                least = start / self.problem.shares + penalty.value(screen.centre)
            self.beta = np.where((objective < least)[:, None], self.beta, screen.centre)
            least = np.minimum(least, objective)
            self.band *= 2

    def _solve_band(
        self,
        band: Block,
        lumps: Floats,
        penalty: Penalty,
        free: Mask,
        tolerance: float,
        polish: bool = False,
    ) -> float:
        shares = self.problem.shares[:, None]
        # No slope can exceed this, so a larger L1 weight would only unbalance the equations.
        l1 = np.minimum(penalty.l1, 4 * self.rows.shape.weight / shares.min())
        weight, lumps, tilt = (
            band.training / shares,
            lumps / shares[..., None],
            self.problem.likelihood.tilt,
        )
        whole = System(band.x, _target(band), weight, lumps, l1, penalty.l2, tilt)
        # Together the folds save Python's overhead, but each must carry the others' columns.
        used = np.count_nonzero(self.beta, axis=1).max()
        apart = penalty.sparse and self.beta.any(axis=0).sum() > max(
            1.5 * used, working_set.FEW_COLUMNS
        )
        groups = np.arange(len(shares)).reshape((-1, 1) if apart else (1, -1))

        found = []
        for fits in groups:
            system, warm = whole.of_fits(fits), bool(self.visited)
            start = working_set.BandFit(self.beta[fits], self.gradient[fits])
            found.append(working_set.minimise(system, free, start, tolerance, warm, polish))
        self.beta = np.vstack([part.beta for part in found])
        self.gradient = np.vstack([part.gradient for part in found])
        self.iterations += sum(part.iterations for part in found)
        return found[0].gap


def minimise(problem: Problem, strength: float, watch: bool = False) -> Solution:
    """A very weak lasso is lost in the rounding of the loss. A stronger one that leaves the loss at
    its least has the same optimum, and a bound too: the least objective is concave in lambda.
    """
    penalty, n, iterations = problem.penalty.times(strength), problem.rows.shape.weight, 0
    stronger = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1) if penalty.sparse else ()
    boosts = [strong / strength for strong in stronger if strong > strength]
    least_loss = 0.0
    for attempt, boost in enumerate([1.0, *boosts]):
        if attempt == 1:
            stage, gap = QuantilePath(problem, 1e-12).solve(penalty.times(0), problem.free, True)
            least_loss = max(float(stage.training[0]) - gap, 0.0)
        path = QuantilePath(problem, 1e-12)
        stage, gap = path.solve(penalty.times(boost), problem.free, polish=True)
        beta, loss = stage.beta[0], float(stage.training[0])
        iterations += path.iterations
        if problem.width == 1 and penalty.flat.all():
            beta = _midway(problem, beta)
        gap = max(gap / boost + (loss - least_loss) * (1 - 1 / boost), 0.0)
        floor = 1e-6 * (np.sqrt(problem.target_size * n) + n * np.abs(beta).sum()) + 1e-300
        optimality = float(gap / (loss + penalty.value(beta) + floor))
        if optimality <= TOLERANCE or not problem.target_size:
            return Solution(beta, loss, "interior point", iterations, optimality)
    raise uncertified(f"the duality gap stayed at {optimality:.1e}")


def _midway(problem: Problem, beta: Floats) -> Floats:
    """Any point between the two middle values is a median. The usual one is halfway."""
    gaps = np.min(list(problem.rows.map(partial(_nearest_steps, beta))), axis=0)
    return (
        np.asarray(beta + (gaps[0] - gaps[1]) / 2)
        if 0 < gaps.min() <= gaps.max() < np.inf
        else beta
    )


def _nearest_steps(beta: Floats, block: Block) -> tuple[float, float]:
    """How far the only coefficient can rise, and fall, before the fit meets a row."""
    column = block.x.to_array()[0]
    steps = _residuals(block, beta[None])[0][column != 0] / column[column != 0]
    steps[np.abs(steps) <= 1e-13 * np.abs(beta[0])] = 0
    return steps[steps >= 0].min(initial=np.inf), -steps[steps <= 0].max(initial=-np.inf)


def _target(block: Block) -> Floats:
    return block.y if block.offset is None else block.y - block.offset[0]


def _residuals(block: Block, beta: Floats) -> Floats:
    return _target(block) - block.x.times(beta)
