"""Poisson noise is the Poisson loss: -log p(y) = exp(eta) - y eta + log y!."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods.counts import stirling_remainder
from mlecli.likelihoods.figures import Derivation, Parameter, Precision, SpreadScores
from mlecli.likelihoods.likelihood import Likelihood
from mlecli.likelihoods.links import Link, Log
from mlecli.likelihoods.support import COUNTS, Response

LARGEST_LOG_RATE = 300.0
"""Far above any count, and low enough that a sum of squared rates stays finite."""


class Poisson(Likelihood):
    name = "poisson"
    loss_name = "poisson_loss"
    support = COUNTS
    usual_link: ClassVar[Link] = Log()
    may_separate = True
    may_saturate = True
    derivation = Derivation(
        density="rate^y exp(-rate) / y!, with rate = exp(eta)",
        log_likelihood="sum[y eta - exp(eta) - log y!]",
        constant="-sum log y!",
        loss="sum[exp(eta) - y eta]",
    )

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        y = response.y
        eta = np.minimum(eta, LARGEST_LOG_RATE)
        slope = np.exp(eta) - y
        return (slope - y * (eta - np.log(np.maximum(y, 1))))[..., 0, :], slope

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        return self.variance(eta, response)

    def least_loss(self, response: Response) -> Floats:
        return np.asarray(response.y * (1 - np.log(np.maximum(response.y, 1))))

    def best_log_likelihood(self, response: Response) -> Floats:
        return -stirling_remainder(response.y)

    def strata(self, response: Response) -> Ints:
        return (response.y > 0).astype(np.intp)

    def degenerate(self, mean: Floats) -> str | None:
        return "has no count above 0" if mean[0] == 0 else None

    def variance(self, eta: Floats, response: Response) -> Floats:
        return np.exp(np.minimum(eta, LARGEST_LOG_RATE))

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores | None:
        rate = self.variance(eta, response)[0] + 1e-100
        return SpreadScores.of_squares(np.square(response.y - rate) / (rate * left), 1 / rate)

    def law(self, eta: Floats, response: Response) -> Any:
        from scipy import stats

        return stats.poisson(self.mean(eta[0]))

    def distribution(self, eta: Floats, precision: Precision) -> Iterator[Parameter]:
        return self._means("rate", eta, precision)

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        return None if l1 else f"PoissonRegressor(alpha={2 * l2 / n:.10g})"

    def glmnet(
        self, l1: float, l2: float, n: float, spread: float | None
    ) -> tuple[str, float, float] | None:
        return "'poisson'", l1 / n, 2 * l2 / n
