"""Newton's method for a smooth loss plus a penalty: one certified fit, or a path of them.

The certificate is the relative Newton decrement: the square root of the fall that one more step
promises, as a share of the objective. It is 0 just where the optimality conditions hold, and it
does not depend on the units or on the basis of the columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods import Additive
from mlecli.solvers.problem import VANISHING_RIDGE, Origin, Penalty, Problem, Solution, Stage
from mlecli.solvers.smooth_loss import Evaluation, GramLoss, SmoothLoss
from mlecli.solvers.steps import SmoothSteps, SparseSteps, Steps

TOLERANCE = 1e-10
ROUNDING_TOLERANCE = 1e-7
"""Accepted once rounding keeps the certificate from falling further."""
MOST_ITERATIONS = 300
LOOSE_VARIANCE = 1e4
"""A coefficient that moves by 1 for 1 / this much loss may be on its way to infinity."""


@dataclass(frozen=True)
class Iterate:
    beta: Floats
    evaluation: Evaluation
    objective: Floats
    step: Floats
    promise: Floats
    """The fall in the objective along `step`, were it linear: about twice the real one."""


def iterates(steps: Steps, penalty: Penalty, beta: Floats, now: Evaluation) -> Iterator[Iterate]:
    """Descend for as long as the caller asks. Each iterate comes with its next step."""
    before = None
    for _ in range(MOST_ITERATIONS):
        gradient = now.gradient + penalty.slope(beta)
        step = steps.step(beta, gradient, penalty)
        # |b + s| - |b| is written so that a tiny step is not lost in the rounding of b.
        same_side = np.sign(beta + step) == np.sign(beta)
        growth = np.where(same_side, np.sign(beta) * step, np.abs(beta + step) - np.abs(beta))
        promise = np.abs((gradient * step + penalty.l1 * growth).sum(axis=1))
        point = Iterate(beta, now, now.loss + penalty.value(beta), step, promise)
        yield point
        if steps.taken_at is None:  # The caller wants this step again, from a fresh Hessian.
            continue
        if before is not None and promise.sum() > 1e-5 * before:
            steps.slow()
        before = promise.sum()
        beta, after = _line_search(steps.loss, penalty, point)
        steps.learn(beta - point.beta, after.gradient - now.gradient)
        now = after


def _line_search(loss: SmoothLoss, penalty: Penalty, point: Iterate) -> tuple[Floats, Evaluation]:
    size, reach = np.abs(point.step).max(axis=1), np.abs(point.beta).max(axis=1)
    length = np.ones(len(size))
    if not loss.likelihood.quadratic:
        length = np.minimum(1, (3 + reach) / (size + 1e-300))
    for _ in range(60):
        beta = point.beta + length[:, None] * point.step
        after = loss.evaluate(beta)
        rise = after.loss + penalty.value(beta) - point.objective
        # Near the optimum the objective changes only by rounding, which must not stop a step.
        fine = rise <= 1e-12 * point.objective - 1e-4 * length * point.promise
        fine |= (length * size <= 1e-6 * reach) & (rise <= 1e-4 * point.objective + 1e-4)
        if fine.all():
            break
        length = np.where(fine, length, length / 3)
    return beta, after


def minimise(problem: Problem, strength: float, watch: bool) -> Solution:
    """Fit from the problem's start. If `watch`, stop uncertified on signs of separation."""
    loss, penalty = SmoothLoss(problem), problem.penalty.times(strength)
    steps = (SparseSteps if penalty.sparse else SmoothSteps)(loss, problem.free)
    now = loss.evaluate(problem.start[None])
    floor = _negligible_loss(problem)
    best, stalls, count, certified = np.inf, 0, -1, False
    for point in iterates(steps, penalty, problem.start[None], now):
        count += not steps.is_fresh(point.beta) or point.evaluation is not now or count < 0
        now = point.evaluation
        promise, size = float(point.promise[0]), float(np.abs(point.step).max())
        optimality = float(np.sqrt(promise / (abs(point.objective[0]) + floor)))
        if watch and promise < 1e-5 * problem.lightest and size**2 > LOOSE_VARIANCE * promise:
            break
        stalls = stalls + 1 if optimality > best / 2 else 0
        best = min(best, optimality)
        moving = 0 if penalty.sparse or loss.likelihood.quadratic else size
        moving /= 1 + np.abs(point.beta).max()
        settled = optimality <= TOLERANCE and moving <= 1e-8
        if settled or (stalls >= 3 and optimality <= ROUNDING_TOLERANCE and moving <= 1e-5):
            if certified := steps.is_fresh(point.beta) or stalls >= 6:
                break
            steps.forget()
        elif stalls >= 8 and isinstance(steps, SmoothSteps) and _is_singular(steps):
            break
    step = point.step[0] * certified
    excess = max(float(now.loss[0] + now.gradient[0] @ step), 0.0)
    inverse = steps.inverse if isinstance(steps, SmoothSteps) else None
    beta = point.beta[0] + step
    return Solution(beta, excess, steps.name, max(count, 1), optimality, certified, inverse)


def _is_singular(steps: SmoothSteps) -> bool:
    return steps.inverse is not None and steps.inverse.inflation > 1e13 and steps.wasted == 0


def _negligible_loss(problem: Problem) -> float:
    """What stands in for the objective, in the certificate, when the fit is perfect."""
    if isinstance(problem.likelihood, Additive):
        return 1e-12 * problem.target_size + 1e-300
    return 1e-3 * problem.lightest + 1e-12 * problem.target_size


def warm_start(problem: Problem, strength: float) -> Problem:
    """Start a tall fit from a sample of the rows, and a wide lasso from stronger lambdas."""
    shape, count = problem.rows.shape, int(problem.free.sum())
    size = max(shape.rows // 20, 100 * count, 5_000)
    if problem.warm:
        return problem
    if problem.penalty.sparse and shape.rows < 2 * count:
        path = NewtonPath(problem)
        top = np.abs(
            path.origin.gradient[0] / np.where(problem.penalty.flat, np.inf, problem.penalty.l1)
        ).max()
        for halvings in range(int(np.log2(max(top / strength, 1))), 0, -1):
            path.at(strength * 2.0**halvings)
        return replace(problem, start=path.beta[0])
    if problem.width == 1 or SmoothLoss(problem).likelihood.quadratic or size > shape.rows // 5:
        return problem
    sample = problem.original_rows.sample(size)
    share = sample.shape.weight / shape.weight
    # The ridge keeps a level that happens to be separated in the sample from running away.
    penalty = problem.penalty.times(strength * share, 0.25 * shape.weight / shape.rows)
    small = replace(problem, original_rows=sample, penalty=penalty)
    return replace(problem, start=NewtonPath(small, 1e-5, origin=False).at(1.0).beta[0])


class NewtonPath:
    """The folds advance together, each to a tolerance far below the noise in its held-out loss."""

    def __init__(self, problem: Problem, tolerance: float = 1e-6, origin: bool = True) -> None:
        self.problem, self.tolerance = problem, tolerance
        self.loss = (GramLoss if GramLoss.suits(problem) else SmoothLoss)(problem)
        if isinstance(self.loss, GramLoss):
            self.tolerance = min(tolerance, 1e-10)
        self.beta = np.tile(problem.start, (len(problem.shares), 1))
        self.now = self.loss.evaluate(self.beta)
        self.floor = _negligible_loss(problem)
        count, shape = int(problem.free.sum()), problem.rows.shape
        small = count <= 32 and (isinstance(self.loss, GramLoss) or shape.rows <= 2_000)
        self.steps: Steps = SmoothSteps(self.loss, problem.free)
        if problem.penalty.sparse or (small and problem.folds and problem.penalty.mix is None):
            self.steps = SparseSteps(self.loss, problem.free, may_share=shape.rows > 2_000)
        self.ridge: Floats | float = 0.0
        if origin:
            self.origin = self._origin()

    def _origin(self) -> Origin:
        problem = self.problem
        flat = problem.free & problem.penalty.flat
        first = np.flatnonzero(problem.free)[:1]
        curvature = float(self.loss.hessian(problem.start, first)[0, 0])
        if problem.folds:
            self.ridge = VANISHING_RIDGE * curvature * flat
        if flat.any():
            self._descend(SmoothSteps(self.loss, flat), problem.penalty.times(0, self.ridge))
        return Origin(self._stage(), self.now.gradient, curvature)

    def at(self, strength: float) -> Stage:
        self._descend(self.steps, self.problem.penalty.times(strength, self.ridge))
        return self._stage()

    def _stage(self) -> Stage:
        return Stage(self.beta, self.now.loss * self.problem.shares, self.now.held_out)

    def _descend(self, steps: Steps, penalty: Penalty) -> None:
        for count, point in enumerate(iterates(steps, penalty, self.beta, self.now)):
            allowed = self.tolerance * (np.abs(point.objective) + self.floor)
            if not self.loss.likelihood.quadratic:
                allowed = np.minimum(
                    allowed, 2e4 * self.tolerance + 1e-12 * allowed / self.tolerance
                )
            # The first step is always taken, or neighbouring lambdas would share one fit.
            if count and (point.promise <= allowed).all():
                break
            if count == 6 and isinstance(steps, SparseSteps):
                steps.stop_sharing()
        self.beta, self.now = point.beta, point.evaluation
