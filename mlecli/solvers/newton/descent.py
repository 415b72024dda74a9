"""The loop of Newton's method, for several fits at once: step, search along it, repeat."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.solvers.newton.steps import Steps
from mlecli.solvers.posterior import Evaluation
from mlecli.solvers.problem import Penalty, Problem

MOST_ITERATIONS = 300
CUT_SHORT = 0.2
"""A step of which less than this share could be taken has left the ground that its Hessian saw."""


@dataclass(frozen=True)
class Iterate:
    beta: Floats
    evaluation: Evaluation
    objective: Floats
    step: Floats
    decrement: Floats
    """The fall in the objective along `step`, were it linear: about twice the real one."""


def iterates(
    steps: Steps, penalty: Penalty, beta: Floats, now: Evaluation | None = None
) -> Iterator[Iterate]:
    """Descend for as long as the caller asks. Each iterate comes with its next step."""
    now, before = now or steps.evaluate(beta), 0.0
    for iteration in range(MOST_ITERATIONS):
        step = steps.step(beta, now, penalty)
        now = replace(now, hessian=None)
        point = Iterate(
            beta, now, now.loss + penalty.value(beta), step, _decrement(penalty, beta, now, step)
        )
        yield point
        if steps.posterior.problem.collapse(beta):
            return
        if before:
            steps.judge(point.decrement.sum() / before, iteration)
        before = point.decrement.sum()
        beta, now = _line_search(steps, penalty, point)
        if np.abs(beta - point.beta).max() < CUT_SHORT * np.abs(step).max():
            steps.distrust()
        steps.learn(beta - point.beta, now.gradient - point.evaluation.gradient)


def _decrement(penalty: Penalty, beta: Floats, now: Evaluation, step: Floats) -> Floats:
    moving = np.flatnonzero(step.any(axis=0))
    gradient = (now.gradient + penalty.slope(beta) if penalty.l2.any() else now.gradient)[:, moving]
    beta, step = beta[:, moving], step[:, moving]
    # |b + s| - |b| is written so that a tiny step is not lost in the rounding of b.
    same_side = np.sign(beta + step) == np.sign(beta)
    growth = np.where(same_side, np.sign(beta) * step, np.abs(beta + step) - np.abs(beta))
    return np.asarray(np.abs((gradient * step + penalty.l1[moving] * growth).sum(axis=1)))


def _line_search(steps: Steps, penalty: Penalty, point: Iterate) -> tuple[Floats, Evaluation]:
    if not point.step.any():
        return point.beta, point.evaluation
    if not steps.posterior.likelihood.quadratic:
        point = _within_reach(steps, penalty, point)
    size, reach = np.abs(point.step).max(axis=1), np.abs(point.beta).max(axis=1)
    length = np.ones(len(size))
    for _ in range(60):
        beta = point.beta + length[:, None] * point.step
        after = steps.evaluate(beta)
        rise = after.loss + penalty.value(beta) - point.objective
        # Near the optimum the objective changes only by rounding, which must not stop a step.
        fine = rise <= 1e-12 * np.abs(point.objective) - 1e-4 * length * point.decrement
        fine |= (length * size <= 1e-6 * reach) & (rise <= 1e-4 * point.objective + 1e-4)
        if fine.all():
            break
        length = np.where(fine, length, length / 3)
    return beta, after


def _within_reach(steps: Steps, penalty: Penalty, point: Iterate) -> Iterate:
    """Where a row is fitted far on its wrong side there is no curvature, and the step is wild.

    Shortening it stops every other coefficient too, so a damped step is taken if it promises more.
    """
    radius = 3 + np.abs(point.beta).max(axis=1, keepdims=True)

    def shortened(step: Floats) -> Floats:
        return np.asarray(step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / radius, 1))

    if (np.abs(point.step) <= radius).all():
        return point
    step = shortened(point.step)
    decrement = _decrement(penalty, point.beta, point.evaluation, step)
    if (wild := np.abs(point.step) > 5 * radius).any():
        gradient = point.evaluation.gradient + penalty.slope(point.beta)
        damping = float(np.abs(gradient / radius)[wild].max())
        other = shortened(steps.damped(gradient, penalty, damping))
        better = _decrement(penalty, point.beta, point.evaluation, other)
        step = np.where((better > decrement)[:, None], other, step)
        decrement = np.maximum(decrement, better)
    return replace(point, step=step, decrement=decrement)


def negligible_loss(problem: Problem) -> float:
    """What stands in for the objective, as a yardstick, when the fit is perfect."""
    least = problem.likelihood.negligible_loss(problem.rows.shape.weight, problem.lightest)
    return least + 1e-12 * problem.target_size
