"""Pinball error, with any penalty: solved on a screened band of rows, and verified on all.

A row that is clearly above or below the fit matters only through its sign, so all such rows add up
to one linear term. Near an optimum at which no sign is wrong, that leaves the objective unchanged.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.machine import in_order
from mlecli.rows.block import Block
from mlecli.solvers.linalg import uncertified
from mlecli.solvers.problem import VANISHING_RIDGE, Origin, Penalty, Problem, Solution, Stage
from mlecli.solvers.quantile import working_set
from mlecli.solvers.quantile.interior_point import System
from mlecli.solvers.quantile.near_rows import Band, Bands, Screen, residuals, target
from mlecli.solvers.quantile.working_set import BandFit

TOLERANCE = 1e-8
"""Of the duality gap, as a share of the objective."""
GROUP_CELLS = 60_000
"""Fits advance together while their rows stay in the cache."""
MOST_GROWTH = 1.3
"""Of a forecast step, over the one before."""
FIRST_LEAP, SHORTEST_LEAP = 0.65, 0.82
"""Once the fit stands still, this share of lambda is tried, then its square, and so on.
A leap that fails is shortened, until it would save nothing."""


@dataclass(frozen=True)
class _Attempt:
    """A solve on one band, checked on all the rows."""

    fit: BandFit
    stage: Stage
    missed: Floats
    """By how much the assumed signs understate each fit's loss."""
    holds: bool


class QuantilePath:
    def __init__(self, problem: Problem, tolerance: float = 1e-6) -> None:
        self.problem, self.tolerance, self.rows = problem, tolerance, problem.rows
        self.beta = np.tile(problem.start, (len(problem.shares), 1))
        self.gradient = np.zeros_like(self.beta)
        self.visited: list[tuple[float, Stage]] = []
        self.iterations = 0
        self.ridge: Floats | float = 0.0
        self.bands = Bands(problem)
        self.settled_to, self.leap = np.inf, FIRST_LEAP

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
        if self.visited and strength > self.visited[-1][0]:  # Back from a look at the far end.
            self.visited, self.settled_to = self.visited[:-1], np.inf
        if self.bands.screening and len(self.visited) > 1:
            if self._settled(strength):
                return self.visited[-1][1]
            self.beta = _ahead([stage.beta for _, stage in self.visited])
        stage, _ = self.solve(self.problem.penalty.times(strength, self.ridge), self.problem.free)
        self.visited = [*self.visited[-2:], (strength, stage)]
        return stage

    def _settled(self, strength: float) -> bool:
        """A fit whose loss a weaker lambda cannot lower is the fit at every lambda between."""
        (_, before), (_, last) = self.visited[-2:]
        slack = 1 + self.tolerance / 10
        if (before.training > last.training * slack).any():
            self.leap = FIRST_LEAP
        elif strength < self.settled_to and self.leap < SHORTEST_LEAP:
            penalty = self.problem.penalty.times(strength * self.leap, self.ridge)
            far = self._attempt(self.bands.around(self.beta), penalty, self.problem.free)
            if far and far.holds and (last.training <= far.stage.training * slack).all():
                self.settled_to, self.leap = strength * self.leap, self.leap**2
            else:
                self.leap **= 1 / 4
        return strength >= self.settled_to

    def solve(self, penalty: Penalty, free: Mask, polish: bool = False) -> tuple[Stage, float]:
        """The fits, and if they are to be polished, the duality gap of the first."""
        if self.bands.narrow and not self.problem.warm and not self.iterations:
            self._start_from_sample(penalty, free)
        least = None
        while True:
            band = self.bands.around(self.beta)
            tried = self._attempt(band, penalty, free, polish)
            if tried and tried.holds:
                self.beta, self.gradient = tried.fit.beta, tried.fit.gradient
                self.bands.follow(band, self.beta, forecast=bool(self.visited))
                return tried.stage, tried.fit.gap + float(tried.missed[0])
            self.bands.widen(band)
            if tried:
                if least is None:
                    least = self._objective(self._checked(band, self.beta)[0], penalty)
                objective = self._objective(tried.stage, penalty)
                self.beta = np.where((objective < least)[:, None], tried.fit.beta, self.beta)
                least = np.minimum(least, objective)

    def _objective(self, stage: Stage, penalty: Penalty) -> Floats:
        return stage.training / self.problem.shares + penalty.value(stage.beta)

    def _attempt(
        self, band: Band, penalty: Penalty, free: Mask, polish: bool = False
    ) -> _Attempt | None:
        """None if the optimum is clearly beyond the band."""
        rows, shares = self.rows.shape.rows, self.problem.shares[:, None]
        weight, pull = band.block.training / shares, band.pull / shares
        system = self._system(band.block, weight, pull, penalty, band.screen.reach)
        # A band's typical residual is smaller than the table's by its share of the rows, and at
        # an outer quantile it overstates the loss.
        excess = rows / len(band.block) * (1 - self.problem.likelihood.tilt**2)
        tolerance = self.tolerance * (1 if polish else excess)
        if (fit := self._solved(system, free, tolerance, polish)).lost:
            return None
        stage, missed = self._checked(band, fit.beta)
        wrong = (missed > self.tolerance * stage.training / rows).any()
        return _Attempt(fit, stage, missed, holds=not wrong)

    def _checked(self, band: Band, beta: Floats) -> tuple[Stage, Floats]:
        loss, held_out, missed = self.rows.sum(partial(band.screen.check, beta), 2 * len(beta))
        return Stage(beta, loss, held_out), missed

    def _start_from_sample(self, penalty: Penalty, free: Mask) -> None:
        """One fit, which serves as the start of every fold's."""
        sample, start = self.bands.sample, BandFit(self.beta[:1], self.gradient[:1])
        penalty = penalty.times(sample.weight.sum() / self.rows.shape.weight)
        system = self._system(sample, sample.weight[None], 0 * start.beta, penalty)
        found = working_set.minimise(system, free, start, 1e-4, warm=False, polish=False)
        self.beta = np.repeat(found.beta, len(self.beta), axis=0)
        self.iterations += found.iterations

    def _system(
        self, block: Block, weight: Floats, pull: Floats, penalty: Penalty, reach: float = np.inf
    ) -> System:
        # No slope can exceed this, so a larger L1 weight would only unbalance the equations.
        l1 = np.minimum(penalty.l1, 4 * self.rows.shape.weight / self.problem.shares.min())
        if tilt := self.problem.likelihood.tilt:
            pull = pull + tilt * block.x.transposed_times(weight)
        # The quantile says how many of all the rows lie below the fit. A band is split evenly.
        lean = tilt if reach == np.inf else 0.0
        return System(block.x, target(block), weight, pull, l1, penalty.l2, lean, reach)

    def _solved(self, whole: System, free: Mask, tolerance: float, polish: bool) -> BandFit:
        # Together the folds save Python's overhead, but each must carry the others' columns.
        fits, used = len(self.beta), np.count_nonzero(self.beta, axis=1).max()
        apart = whole.l1.any() and self.beta.any(axis=0).sum() > max(
            1.5 * used, working_set.FEW_COLUMNS
        )
        count = fits if apart else min(whole.weight.size // GROUP_CELLS + 1, fits)

        def solved(group: Ints) -> BandFit:
            start, warm = BandFit(self.beta[group], self.gradient[group]), bool(self.visited)
            return working_set.minimise(whole.of_fits(group), free, start, tolerance, warm, polish)

        run = map if apart else in_order
        found = list(run(solved, np.array_split(np.arange(fits), count)))
        self.iterations += sum(part.iterations for part in found)
        return BandFit(
            np.vstack([part.beta for part in found]),
            np.vstack([part.gradient for part in found]),
            gap=found[0].gap,
            lost=any(part.lost for part in found),
        )


def _ahead(fits: list[Floats]) -> Floats:
    """The next fit of a geometric path, if its steps keep growing or shrinking as they have."""
    steps = np.diff(fits, axis=0)
    size = np.vdot(steps[0], steps[0])
    growth = np.clip(np.vdot(steps[0], steps[-1]) / size, 0, MOST_GROWTH) if size else 1.0
    return np.asarray((fits[-1] + growth * steps[-1]) * (fits[-1] != 0))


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
    if not 0 < gaps.min() <= gaps.max() < np.inf:
        return beta
    halfway = np.asarray(beta + (gaps[0] - gaps[1]) / 2)
    # The fit may instead be on a row, but for rounding. Then the loss rises on either side.
    both = np.array([beta, halfway])
    losses, _, _ = problem.rows.sum(partial(Screen(both, problem.likelihood.tilt).check, both))
    return halfway if losses[1] <= losses[0] * (1 + 1e-13) else beta


def _nearest_steps(beta: Floats, block: Block) -> tuple[float, float]:
    """How far the only coefficient can rise, and fall, before the fit meets a row."""
    column = block.x.to_array()[0]
    steps = residuals(block, beta[None])[0][column != 0] / column[column != 0]
    steps[np.abs(steps) <= 1e-13 * np.abs(beta[0])] = 0
    return steps[steps >= 0].min(initial=np.inf), -steps[steps <= 0].max(initial=-np.inf)
