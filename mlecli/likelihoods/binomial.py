"""Binomial noise is log loss over m trials: -log p(k) = -k log p - (m-k) log(1-p) - log C(m,k)."""

from typing import Any

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.likelihoods.bernoulli import Trials
from mlecli.likelihoods.counts import stirling_remainder
from mlecli.likelihoods.figures import Derivation, SpreadScores
from mlecli.likelihoods.support import SUCCESSES, Response

SUCCESS, FAILURE = np.array(1.0), np.array(-1.0)


def _counts(response: Response) -> tuple[Floats, Floats]:
    assert response.trials is not None
    return response.y, response.trials - response.y


class Binomial(Trials):
    name = "binomial"
    support = SUCCESSES
    may_saturate = True
    derivation = Derivation(
        density="C(m, y) p^y (1 - p)^(m - y), with p = F(eta)",
        log_likelihood="sum[log C(m, y) + y log p + (m - y) log(1 - p)]",
        constant="sum log C(m, y)",
        loss="-sum[y log p + (m - y) log(1 - p)]",
    )

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        successes, failures = _counts(response)
        if_failed, up = self.link_function.loss_and_slope(eta, FAILURE)
        if_succeeded, down = self.link_function.loss_and_slope(eta, SUCCESS)
        loss = successes * if_succeeded + failures * if_failed
        return loss[..., 0, :] - self.least_loss(response), failures * up + successes * down

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        (successes, failures), link = _counts(response), self.link_function
        return successes * link.curvature(eta, SUCCESS) + failures * link.curvature(eta, FAILURE)

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores | None:
        assert response.trials is not None
        variance = self.variance(eta, response)[0] + 1e-100
        squares = np.square(response.y - response.trials * self.mean(eta)[0]) / (variance * left)
        # A single trial has no spread of its own, so it gets no weight.
        kurtosis = 1 / variance - 6 / np.maximum(response.trials, 1)
        return SpreadScores.of_squares(squares, np.where(response.trials > 1, kurtosis, np.inf))

    def least_loss(self, response: Response) -> Floats:
        successes, failures = _counts(response)
        return successes * np.log1p(failures / np.maximum(successes, 1)) + failures * np.log1p(
            successes / np.maximum(failures, 1)
        )

    def best_log_likelihood(self, response: Response) -> Floats:
        successes, failures = _counts(response)
        both = stirling_remainder(successes + failures)
        return both - stirling_remainder(successes) - stirling_remainder(failures)

    def law(self, eta: Floats, response: Response) -> Any:
        from scipy import stats

        return stats.binom(sum(_counts(response)), self.mean(eta[0]))

    def strata(self, response: Response) -> Ints:
        successes, failures = _counts(response)
        return np.where(failures == 0, 2, successes > 0)

    def degenerate(self, mean: Floats) -> str | None:
        return {0.0: "has no success", 1.0: "has no failure"}.get(float(mean[0]))

    def escapes(self, response: Response) -> Mask:
        return np.asarray(np.minimum(*_counts(response)) == 0)[None]
