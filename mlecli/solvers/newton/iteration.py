"""One certified fit of a smooth loss plus a penalty, by Newton's method."""

from dataclasses import replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.solvers.newton.class_blocks import Classes
from mlecli.solvers.newton.convergence import MANY_COEFFICIENTS, Judge
from mlecli.solvers.newton.descent import iterates
from mlecli.solvers.newton.path import NewtonPath
from mlecli.solvers.newton.steps import SmoothSteps, SparseSteps, Steps
from mlecli.solvers.posterior import Posterior
from mlecli.solvers.problem import Problem, Solution

FEWEST_SAMPLED = 5_000
SAMPLE_RIDGE = 0.05
"""For each row. It keeps a level that happens to be separated in a sample from running away."""
DEAR_WORK = 2e10
"""In arithmetic operations. A brief fit of many coefficients does without a dearer Hessian."""


def minimise(problem: Problem, strength: float, watch: bool) -> Solution:
    """If `watch`, stop uncertified on signs of separation."""
    penalty, start, rough_hessian = problem.penalty.times(strength), problem.start, None
    if not problem.warm:
        start, rough_hessian = _warm_start(problem, strength)
    posterior = Posterior(problem)
    steps: Steps = SparseSteps(posterior, problem.free)
    if not penalty.sparse:
        steps = SmoothSteps(posterior, problem.free, rough_hessian)
    del rough_hessian
    spared = problem.brief and not penalty.sparse and _is_dear(problem)
    classes = Classes.of(posterior, problem.free) if spared else None
    judge, count = Judge(problem, penalty, steps, watch, classes), -1
    for point in iterates(steps, penalty, problem.off_boundary(start[None])):
        count += 1
        if judge.is_finished(point):
            break
    if judge.bounded:
        fit = point.beta[0], float(point.evaluation.loss[0])
        return Solution(*fit, "L-BFGS", max(count, 1), judge.optimality, bounded=True)
    # A saddle is stationary too.
    certified = judge.certified and (steps.inverse is None or steps.inverse.convex)
    step = point.step[0] if certified else np.zeros_like(start)
    deviance = float(point.evaluation.loss[0] + point.evaluation.gradient[0] @ step)
    if problem.likelihood.convex:
        deviance = max(deviance, 0.0)
    beta, optimality = point.beta[0] + step, float(judge.optimality)
    solution = Solution(beta, deviance, steps.name, max(count, 1), optimality, certified)
    solution = replace(solution, flat=judge.flat, widening=judge.widening, runaway=judge.runaway)
    return replace(solution, inverse=steps.inverse)


def _is_dear(problem: Problem) -> bool:
    count = int(problem.free.sum())
    return count > MANY_COEFFICIENTS and (problem.rows.shape.rows + count) * count**2 > DEAR_WORK


def _warm_start(problem: Problem, strength: float) -> tuple[Floats, Floats | None]:
    """Coefficients near the optimum, and perhaps a Hessian near its own, for little work."""
    shape, count = problem.rows.shape, int(problem.free.sum())
    if problem.penalty.sparse and shape.rows < 2 * count:
        return _from_stronger_lambdas(problem, strength), None
    size = min(max(shape.rows // 20, 100 * count, FEWEST_SAMPLED), shape.rows // 5)
    if problem.width == 1 or problem.likelihood.quadratic or size < max(FEWEST_SAMPLED, 30 * count):
        return problem.start, None
    sample = problem.original_rows.sample(size)
    share = sample.shape.weight / shape.weight
    ridge = SAMPLE_RIDGE * sample.shape.weight / sample.shape.rows * problem.is_weight
    penalty = problem.penalty.times(strength * share, ridge)
    path = NewtonPath(replace(problem, original_rows=sample, penalty=penalty), 1e-5)
    beta = path.at(1.0).beta[0]
    if penalty.sparse:
        return beta, None
    hessian = path.posterior.hessian(beta, np.flatnonzero(problem.free))
    hessian[np.diag_indices(count)] += 2 * ridge[problem.free]
    hessian /= share
    return beta, hessian


def _from_stronger_lambdas(problem: Problem, strength: float) -> Floats:
    path, l1 = NewtonPath(problem), problem.penalty.l1
    top = (np.abs(path.origin.gradient[0])[l1 > 0] / l1[l1 > 0]).max()
    for halvings in range(min(int(np.log2(max(top / strength, 1))), 60), 0, -1):
        path.at(strength * 2.0**halvings)
    return np.asarray(path.beta[0])
