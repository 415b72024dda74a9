"""A smooth loss along a path of lambdas. The folds advance together, each from its last fit."""

import numpy as np

from mlecli.arrays import Floats
from mlecli.solvers.descent import iterates, negligible_loss
from mlecli.solvers.problem import VANISHING_RIDGE, Origin, Penalty, Problem, Stage
from mlecli.solvers.smooth_loss import GramLoss, SmoothLoss
from mlecli.solvers.steps import SmoothSteps, SparseSteps, Steps

LARGE_SAMPLE = 2e4
"""A loss in nats. Above it the tolerance stops growing, so that large samples stay precise."""


class NewtonPath:
    def __init__(self, problem: Problem, tolerance: float = 1e-6) -> None:
        """Each fit ends when a step promises less than `tolerance` of its objective."""
        self.problem, self.tolerance = problem, tolerance
        self.loss = (GramLoss if GramLoss.suits(problem) else SmoothLoss)(problem)
        self.beta = np.tile(problem.start, (len(problem.shares), 1))
        self.now = self.loss.evaluate(self.beta)
        self.ridge: Floats | float = 0.0
        from_grams = isinstance(self.loss, GramLoss)
        if from_grams:
            self.tolerance = min(tolerance, 1e-10)
        small = problem.free.sum() <= 32 and (from_grams or problem.rows.shape.rows <= 2_000)
        if problem.penalty.sparse or (small and problem.folds and problem.penalty.mix is None):
            self.steps: Steps = SparseSteps(self.loss, problem.free, min(tolerance, 1e-9))
        else:
            self.steps = SmoothSteps(self.loss, problem.free)
        self._origin: Origin | None = None

    @property
    def origin(self) -> Origin:
        if self._origin is None:
            problem = self.problem
            flat, first = problem.free & problem.penalty.flat, np.flatnonzero(problem.free)[:1]
            curvature = float(self.loss.hessian(problem.start, first)[0, 0])
            curvature /= float(np.broadcast_to(problem.variances, flat.shape)[first[0]])
            if problem.folds:
                self.ridge = VANISHING_RIDGE * curvature * flat
            if flat.any():
                self._descend(SmoothSteps(self.loss, flat), problem.penalty.times(0, self.ridge))
            self._origin = Origin(self._stage(), self.now.gradient, curvature)
        return self._origin

    def at(self, strength: float) -> Stage:
        self._descend(self.steps, self.problem.penalty.times(strength, self.ridge))
        return self._stage()

    def _stage(self) -> Stage:
        return Stage(self.beta, self.now.loss * self.problem.shares, self.now.held_out)

    def _descend(self, steps: Steps, penalty: Penalty) -> None:
        floor = negligible_loss(self.problem)
        ceiling = np.inf if self.loss.likelihood.quadratic else LARGE_SAMPLE + 1e6 * floor
        for count, point in enumerate(iterates(steps, penalty, self.beta, self.now)):
            allowed = self.tolerance * np.minimum(np.abs(point.objective) + floor, ceiling)
            # The first step is always taken, or neighbouring lambdas would share one fit.
            if count and (point.promise <= allowed).all():
                break
            if count == 6 and isinstance(steps, SparseSteps):
                steps.stop_sharing()
        self.beta, self.now = point.beta, point.evaluation
