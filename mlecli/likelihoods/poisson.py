"""Poisson noise is the Poisson loss: -log p(y) = exp(eta) - y eta + log y!."""

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.likelihoods.base import Derivation, Response, Separable, SpreadScores
from mlecli.likelihoods.counts import not_a_count, stirling_remainder

LARGEST_LOG_RATE = 300.0
"""Far above any count, and low enough that a sum of squared rates stays finite."""


class Poisson(Separable):
    name = "poisson"
    loss_name = "poisson_loss"
    family = "poisson"
    expects = "a count (a whole number, 0 or more)"
    ratio = "rate ratio"
    may_saturate = True
    has_testable_spread = True
    derivation = Derivation(
        density="rate^y exp(-rate) / y!, with rate = exp(eta)",
        log_likelihood="sum[y eta - exp(eta) - log y!]",
        constant="-sum log y!",
        loss="sum[exp(eta) - y eta]",
    )

    def excess_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        y = response.y
        eta = np.minimum(eta, LARGEST_LOG_RATE)
        slope = np.exp(eta) - y
        return (slope - y * (eta - np.log(np.maximum(y, 1))))[..., 0, :], slope

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        return np.exp(np.minimum(eta, LARGEST_LOG_RATE))

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores:
        rate = self.working_weights(eta, response) + 1e-100
        return SpreadScores.of_counts(np.square(response.y - rate) / (rate * left), 1 / rate)

    def least_loss(self, response: Response) -> Floats:
        return np.asarray(response.y * (1 - np.log(np.maximum(response.y, 1))))

    def best_log_likelihood(self, response: Response) -> Floats:
        return -stirling_remainder(response.y)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def distribution(self, eta: Floats, scale: float) -> dict[str, float | dict[str, float]]:
        return {"rate": float(np.exp(eta[0]))}

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        return None if l1 else f"PoissonRegressor(alpha={2 * l2 / n:.10g})"

    def invalid(self, response: Response) -> Mask:
        return not_a_count(response.y)

    def strata(self, response: Response) -> Ints:
        return (response.y > 0).astype(np.intp)

    def degenerate(self, mean: Floats) -> str | None:
        return "has no count above 0" if mean[0] == 0 else None

    def margins(self, eta: Floats, response: Response) -> Floats:
        return -eta

    def escapes(self, response: Response) -> Mask:
        return np.asarray(response.y == 0)[None]
