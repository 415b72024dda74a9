"""The evidence p(y) under a gaussian prior: the likelihood, averaged over the prior.

    log p(y) = log p(y | w) + log p(w) + (d / 2) log(2 pi) - log det(H) / 2

at the mode w, where H is the Hessian of -log posterior in the d coefficients. That is exact for
gaussian noise, and Laplace's approximation otherwise. A flat prior counts as a density of 1 in the
data's own units.
"""

import math
from dataclasses import dataclass

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.likelihoods import Likelihood
from mlecli.solvers.linalg import Inverse
from mlecli.solvers.newton.path import NewtonPath
from mlecli.solvers.problem import Problem
from mlecli.tuning.cross_validation import strength_range

EXACT = 1e-14
"""Of the target's size: a loss below this is rounding."""
LEVEL = 1e-4
"""With many columns the evidence levels off as lambda falls. A peak stands this far above that."""


@dataclass(frozen=True)
class Evidence:
    design: Design
    problem: Problem

    def at(
        self,
        strength: float,
        beta: Floats,
        deviance: float,
        inverse: Inverse,
        likelihood: Likelihood,
    ) -> float:
        """At the likelihood's own noise scale and shapes."""
        totals, problem, factor = self.design.totals, self.problem, likelihood.factor
        if not factor:
            return math.inf
        precisions = (
            2 * strength * problem.penalty.l2[problem.free & ~problem.penalty.flat] / factor
        )
        count = int((problem.free & problem.is_weight).sum())
        of_shapes = inverse.root[:, count:]
        log_determinant = inverse.log_determinant + np.linalg.slogdet(of_shapes.T @ of_shapes)[1]
        return float(
            likelihood.log_likelihood(deviance, totals.n)
            + totals.best_log_likelihood
            - strength * problem.penalty.value(beta) / factor
            + np.log(precisions / (2 * math.pi)).sum() / 2
            + (count * math.log(2 * math.pi * factor) - log_determinant) / 2
            + self._log_volume()
        )

    def best_scaled(self, strength: float, beta: Floats, deviance: float) -> Likelihood:
        """The likelihood with the noise scale of the greatest evidence at this lambda.

        The weights are integrated out, so the penalty counts as noise too, and each flat
        coefficient uses up a row.
        """
        problem = self.problem
        objective = deviance + strength * float(problem.penalty.value(beta))
        spare = max(self.design.totals.n - (problem.free & problem.penalty.flat).sum(), 1)
        return problem.at(beta).scaled_to(objective, spare)

    def _log_volume(self) -> float:
        """Of a unit cube of the fitted flat coefficients, in the data's units."""
        problem = self.problem
        flat = problem.shaped(problem.free & problem.penalty.flat)
        edges = np.zeros((flat[-1].sum(), *flat.shape))
        edges[np.arange(len(edges)), -1, np.flatnonzero(flat[-1])] = 1
        edges = problem.original(edges.reshape(len(edges), flat.size))[:, -1]
        edges = (edges / self.design.scaling.scale)[:, edges.any(axis=0)]
        return float(flat.any(axis=1).sum() * np.linalg.slogdet(edges[:, : len(edges)])[1])

    def best(self) -> tuple[float, Floats, int]:
        """The lambda of the greatest evidence, a start there, and -1 or 1 if it is at an end."""
        from scipy.optimize import minimize_scalar

        problem = self.problem
        path, support = NewtonPath(problem, 1e-13), np.flatnonzero(problem.free)
        tall, scaled = problem.rows.shape.rows > len(support), problem.likelihood.estimates_scale

        def depth(log_strength: float) -> float:
            stage = path.at(strength := math.exp(log_strength))
            inverse = path.posterior.inverse(stage.beta[0], strength, support)
            fit = strength, stage.beta[0], float(stage.training[0])
            return -min(self.at(*fit, inverse, self.best_scaled(*fit)), 1e300)

        top, bottom = strength_range(problem, path.origin)
        # Large counts or slight noise call for a far weaker prior than prediction ever does.
        bottom *= 1e-16 if tall else 1e-4
        grid, depths = np.arange(math.log(top * 10), math.log(bottom), -1.5), []
        for point in grid:
            depths.append(depth(point))
            progress.advance("evidence", len(depths), len(grid))
            deviance = float(path.now.loss[0])
            if tall and scaled and deviance < EXACT * problem.target_size:
                return math.exp(point), path.beta[0], -1
            # While the prior still holds the fit back, a higher peak can lie beyond a deep valley.
            held_back = math.exp(point) * problem.penalty.value(path.beta[0])
            factor = self.best_scaled(math.exp(point), path.beta[0], deviance).factor
            falling = len(depths) > 3 and min(depths) + 10 < depths[-2] < depths[-1]
            if falling and held_back < factor:
                break
        place = int(np.argmin(depths))
        end = 1 if place == 0 else -1 if depths[-1] <= depths[place] + LEVEL else 0
        chosen = float(grid[place if end >= 0 else len(depths) - 1])
        if not end:
            bounds = chosen - 1.5, chosen + 1.5
            chosen = float(minimize_scalar(depth, bounds=bounds, options={"xatol": 1e-4}).x)
        return math.exp(chosen), path.beta[0], end
