"""A smooth loss along a path of lambdas. The folds advance together, each from its last fit."""

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.solvers.newton.descent import iterates, negligible_loss
from mlecli.solvers.newton.steps import SmoothSteps, SparseSteps, Steps
from mlecli.solvers.posterior import Posterior, QuadraticPosterior
from mlecli.solvers.problem import VANISHING_RIDGE, Origin, Penalty, Problem, Stage

LARGE_SAMPLE = 2e4
"""A loss in nats. Above it the tolerance stops growing, so that large samples stay precise."""


class NewtonPath:
    def __init__(self, problem: Problem, tolerance: float = 1e-6) -> None:
        """Each fit ends when a step promises less than `tolerance` of its objective."""
        self.problem, self.tolerance = problem, tolerance
        self.posterior = (QuadraticPosterior if QuadraticPosterior.suits(problem) else Posterior)(
            problem
        )
        self.beta = np.tile(problem.start, (len(problem.shares), 1))
        self.now = self.posterior.evaluate(self.beta)
        self.ridge: Floats | float = 0.0
        from_grams = isinstance(self.posterior, QuadraticPosterior)
        if from_grams:
            self.tolerance = min(tolerance, 1e-10)
        small = problem.free.sum() <= 32 and (from_grams or problem.rows.shape.rows <= 2_000)
        if problem.penalty.sparse or (small and problem.folds and problem.penalty.mix is None):
            self.steps: Steps = SparseSteps(self.posterior, problem.free, min(tolerance, 1e-9))
        else:
            self.steps = SmoothSteps(self.posterior, problem.free)
        self._origin: Origin | None = None

    @property
    def origin(self) -> Origin:
        if self._origin is None:
            problem = self.problem
            flat, first = problem.free & problem.penalty.flat, np.flatnonzero(problem.free)[:1]
            curvature = self._curvature(problem.start, first)
            if problem.folds:
                self.ridge = VANISHING_RIDGE * curvature * (flat & problem.is_weight)
            if flat.any():
                self._descend(
                    SmoothSteps(self.posterior, flat), problem.penalty.times(0, self.ridge)
                )
            if problem.likelihood.shape_count:  # Their first guesses say little about it.
                curvature = self._curvature(self.beta[0], first)
            self._origin = Origin(self._stage(), self.now.gradient, curvature)
        return self._origin

    def _curvature(self, beta: Floats, first: Ints) -> float:
        variance = np.broadcast_to(self.problem.variances, beta.shape)[first[0]]
        return float(abs(self.posterior.hessian(beta, first)[0, 0]) / variance)

    def at(self, strength: float) -> Stage:
        self._descend(self.steps, self.problem.penalty.times(strength, self.ridge))
        return self._stage()

    def _stage(self) -> Stage:
        return Stage(self.beta, self.now.loss * self.problem.shares, self.now.held_out)

    def _descend(self, steps: Steps, penalty: Penalty) -> None:
        floor = negligible_loss(self.problem)
        likelihood, n = self.problem.likelihood, self.problem.rows.shape.weight
        ceiling = np.inf if likelihood.quadratic else LARGE_SAMPLE + 1e6 * floor
        if likelihood.shape_count:  # Such a loss may hold a constant that the target's unit sets.
            ceiling = min(n / 10, LARGE_SAMPLE) * likelihood.factor
        if not np.array_equal(moved := self.problem.off_boundary(self.beta), self.beta):
            self.beta, self.now = moved, self.posterior.evaluate(moved)
        for count, point in enumerate(iterates(steps, penalty, self.beta, self.now)):
            allowed = self.tolerance * np.minimum(np.abs(point.objective) + floor, ceiling)
            # The first step is always taken, or neighbouring lambdas would share one fit.
            if count and (point.decrement <= allowed).all():
                break
            if count == 6 and isinstance(steps, SparseSteps):
                steps.stop_sharing()
        self.beta, self.now = point.beta, point.evaluation
