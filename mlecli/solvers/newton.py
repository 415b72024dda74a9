"""One certified fit of a smooth loss plus a penalty, by Newton's method.

The certificate is the relative Newton decrement: the square root of the fall that one more step
promises, as a share of the objective. It is 0 just where the optimality conditions hold, and it
does not depend on the units or on the basis of the columns.
"""

from dataclasses import replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.solvers.descent import iterates, negligible_loss
from mlecli.solvers.newton_path import NewtonPath
from mlecli.solvers.problem import Problem, Solution
from mlecli.solvers.smooth_loss import SmoothLoss
from mlecli.solvers.steps import SmoothSteps, SparseSteps, Steps

TOLERANCE = 1e-10
ROUNDING_TOLERANCE = 1e-7
"""Accepted once rounding keeps the certificate from falling further."""
LOOSE_VARIANCE = 1e4
"""A coefficient that moves by 1 for 1 / this much loss may be on its way to infinity."""


def minimise(problem: Problem, strength: float, watch: bool) -> Solution:
    """If `watch`, stop uncertified on signs of separation."""
    penalty, start, rough_hessian = problem.penalty.times(strength), problem.start, None
    if not problem.warm:
        start, rough_hessian = _warm_start(problem, strength)
    loss = SmoothLoss(problem)
    steps: Steps = SparseSteps(loss, problem.free)
    if not penalty.sparse:
        steps = SmoothSteps(loss, problem.free, rough_hessian)
    del rough_hessian
    floor, quadratic = negligible_loss(problem), loss.likelihood.quadratic
    best, before, stalls, renewed, certified = np.inf, np.inf, 0, False, False
    for count, point in enumerate(iterates(steps, penalty, start[None])):
        promise, size = float(point.promise[0]), float(np.abs(point.step).max())
        optimality = float(np.sqrt(promise / (abs(point.objective[0]) + floor)))
        if watch and promise < 1e-5 * problem.lightest and size**2 > LOOSE_VARIANCE * promise:
            break
        # With an old Hessian, slow progress is still progress.
        stalls = stalls + 1 if optimality > best * (0.5 if steps.wasted < 2 else 0.9) else 0
        fresh = steps.is_fresh(point.beta)
        contraction = optimality if fresh else optimality / (best + 1e-300) if count else 1.0
        expected = optimality * min(contraction, 1.0)
        best = min(best, optimality)
        moving = 0.0 if penalty.sparse or quadratic else size / (1 + np.abs(point.beta).max())
        stalled = stalls >= 3 and optimality <= ROUNDING_TOLERANCE and moving <= 1e-5
        settled = stalled or (optimality <= TOLERANCE and moving <= 1e-8)
        # Rounding can jog the coefficients for ever, but the Hessian must be from the end.
        if certified := settled and (fresh or (renewed and stalls >= 6)):
            break
        renewed = settled
        # Separation shows only near the limit, so a loss that still falls must go on falling.
        falling = watch and before - point.objective[0] > 1e-5 * problem.lightest
        if stalls >= 8 and not falling and _is_singular(steps):
            break
        before = point.objective[0]
        # The certificate and the standard errors need the Hessian at the last point.
        last = settled or (expected <= TOLERANCE / 3 and steps.price() < 3)
        steps.due |= last and not quadratic
    step = point.step[0] * certified
    excess = max(float(point.evaluation.loss[0] + point.evaluation.gradient[0] @ step), 0.0)
    inverse = steps.inverse if isinstance(steps, SmoothSteps) else None
    beta = point.beta[0] + step
    return Solution(beta, excess, steps.name, max(count, 1), optimality, certified, inverse)


def _is_singular(steps: Steps) -> bool:
    inverse = steps.inverse if isinstance(steps, SmoothSteps) else None
    return inverse is not None and steps.wasted == 0 and inverse.inflation > 1e13


def _warm_start(problem: Problem, strength: float) -> tuple[Floats, Floats | None]:
    """Coefficients near the optimum, and perhaps a Hessian near its own, for little work."""
    shape, count = problem.rows.shape, int(problem.free.sum())
    if problem.penalty.sparse and shape.rows < 2 * count:
        return _from_stronger_lambdas(problem, strength), None
    size = min(max(shape.rows // 20, 100 * count, 5_000), shape.rows // 5)
    if (
        problem.width == 1
        or SmoothLoss(problem).likelihood.quadratic
        or size < max(5_000, 30 * count)
    ):
        return problem.start, None
    sample = problem.original_rows.sample(size)
    share = sample.shape.weight / shape.weight
    # The ridge keeps a level that happens to be separated in the sample from running away.
    ridge = 0.05 * sample.shape.weight / sample.shape.rows
    penalty = problem.penalty.times(strength * share, ridge)
    path = NewtonPath(replace(problem, original_rows=sample, penalty=penalty), 1e-5)
    beta = path.at(1.0).beta[0]
    if penalty.sparse:
        return beta, None
    hessian = path.loss.hessian(beta, np.flatnonzero(problem.free))
    hessian[np.diag_indices(count)] += 2 * ridge
    hessian /= share
    return beta, hessian


def _from_stronger_lambdas(problem: Problem, strength: float) -> Floats:
    path, l1 = NewtonPath(problem), problem.penalty.l1
    top = (np.abs(path.origin.gradient[0])[l1 > 0] / l1[l1 > 0]).max()
    for halvings in range(min(int(np.log2(max(top / strength, 1))), 60), 0, -1):
        path.at(strength * 2.0**halvings)
    return np.asarray(path.beta[0])
