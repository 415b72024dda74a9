"""Lambda from the prior's scale when the noise scale is estimated too: their joint maximum.

A fit at lambda has a loss, which gives a noise scale, which implies a lambda. A peak is a lambda
that implies itself, and there can be several. Two facts find the highest: the implied lambda never
falls as lambda grows, and the optimal objective is concave in lambda, so a chord bounds it below.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

from mlecli.arrays import Floats
from mlecli.likelihoods import Likelihood
from mlecli.optimum import solving
from mlecli.optimum.solving import Optimum
from mlecli.priors import Prior
from mlecli.solvers.linalg import uncertified
from mlecli.solvers.problem import Problem

MOST_FITS = 200


@dataclass(frozen=True)
class _Trial:
    strength: float
    loss: float
    penalty: float
    beta: Floats

    @property
    def objective(self) -> float:
        return self.loss + self.strength * self.penalty


@dataclass(frozen=True)
class Joint:
    problem: Problem
    likelihood: Likelihood
    prior: Prior
    prior_scale: float
    least_loss: float
    """With no prior. It must be above 0."""

    def implied(self, loss: float) -> float:
        likelihood = self.likelihood.scaled_to(max(loss, self.least_loss), self._n)
        return likelihood.factor * self.prior.rate(self.prior_scale)

    @property
    def _n(self) -> float:
        return self.problem.rows.shape.weight

    def _depth(self, objective: float, strength: float) -> float:
        """-log posterior, up to a constant, at the noise scale that makes lambda `strength`."""
        likelihood = self.likelihood.with_factor(strength / self.prior.rate(self.prior_scale))
        return -likelihood.log_likelihood(objective, self._n)

    def _height(self, fit: _Trial) -> float:
        strength = self.implied(fit.loss)
        return -self._depth(max(fit.loss, self.least_loss) + strength * fit.penalty, strength)

    def _bound(self, weak: _Trial, strong: _Trial) -> tuple[float, float]:
        """The greatest height that a peak between two fits could have, and where to look."""
        low = max(weak.strength, self.implied(weak.loss))
        high = min(strong.strength, self.implied(strong.loss))
        if low > high or strong.strength <= weak.strength * (1 + 1e-9):
            return -math.inf, 0.0
        slope = (strong.objective - weak.objective) / (strong.strength - weak.strength)
        base = weak.objective - slope * weak.strength
        best = min(max(self.implied(base), low), high)
        return -self._depth(base + slope * best, best), math.sqrt(low * high)

    def solve(self) -> Optimum:
        path = solving.path(self.problem, 1e-13)

        def fit_at(strength: float) -> _Trial:
            stage = path.at(strength)
            penalty = float(self.problem.penalty.value(stage.beta[0]))
            return _Trial(
                strength, max(float(stage.training[0]), self.least_loss), penalty, stage.beta[0]
            )

        most = float(path.origin.stage.training[0])
        ends = self.implied(most) * 1.001, self.implied(self.least_loss) / 1.001
        fits = [fit_at(strength) for strength in ends][::-1]
        for _ in range(MOST_FITS):
            best = max(fits, key=self._height)
            bound, where = max(self._bound(*pair) for pair in pairwise(fits))
            if bound <= self._height(best) + 1e-7 + 1e-13 * abs(bound):
                return self._settled(best)
            fits = sorted([*fits, fit_at(where)], key=lambda fit: fit.strength)
        raise uncertified("the joint maximum over the weights and the noise scale did not settle")

    def _settled(self, fit: _Trial) -> Optimum:
        """Solve lambda = implied lambda on all the rows, by the secant method."""
        strength, start = self.implied(fit.loss), fit.beta
        before: tuple[float, float] | None = None
        for _ in range(50):
            optimum = solving.solve(replace(self.problem, start=start, warm=True), strength)
            miss = self.implied(optimum.solution.deviance) - strength
            if abs(miss) <= (1e-10 if before is None else 1e-9) * strength:
                return optimum
            rate = 1.0
            if before is not None and miss != before[1]:
                rate = min(max((strength - before[0]) / (before[1] - miss), 0.5), 100)
            before, strength = (strength, miss), max(strength + rate * miss, strength / 2)
        raise uncertified("the joint maximum over the weights and the noise scale did not settle")
