"""Poisson noise is the Poisson loss: -log p(y) = exp(eta) - y eta + log y!."""

from typing import Any

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods.counts import stirling_remainder
from mlecli.likelihoods.figures import Derivation, SpreadScores
from mlecli.likelihoods.log_linear import LogLinear
from mlecli.likelihoods.support import COUNTS, Response

LARGEST_LOG_RATE = 300.0
"""Far above any count, and low enough that a sum of squared rates stays finite."""


class Poisson(LogLinear):
    name = "poisson"
    loss_name = "poisson_loss"
    support = COUNTS
    mean_name = "rate"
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
        return (slope - y * (eta - np.log(y + (y == 0))))[..., 0, :], slope

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        return self.variance(eta, response)

    def least_loss(self, response: Response) -> Floats:
        return np.asarray(response.y * (1 - np.log(response.y + (response.y == 0))))

    def best_log_likelihood(self, response: Response) -> Floats:
        return -stirling_remainder(response.y)

    def relative_variance(self, eta: Floats) -> Floats:
        return np.exp(-eta)

    def variance(self, eta: Floats, response: Response) -> Floats:
        return np.exp(np.minimum(eta, LARGEST_LOG_RATE))

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores | None:
        rate = self.variance(eta, response)[0] + 1e-100
        return SpreadScores.of_squares(np.square(response.y - rate) / (rate * left), 1 / rate)

    def law(self, eta: Floats, response: Response) -> Any:
        from scipy import stats

        return stats.poisson(self.mean(eta[0]))

    def alternative(self, lowest: float) -> str | None:
        return "negative-binomial"

    def prediction_interval(
        self, eta: Floats, moves: Floats, level: float, widening: float
    ) -> tuple[Floats, Floats]:
        return self.mean_interval(eta, moves)

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        return None if l1 else f"PoissonRegressor(alpha={2 * l2 / n:.10g})"

    def glmnet(
        self, l1: float, l2: float, n: float, spread: float | None
    ) -> tuple[str, float, float] | None:
        return "'poisson'", l1 / n, 2 * l2 / n
