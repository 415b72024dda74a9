"""Bernoulli noise is log loss: -log p(y) = log(1 + exp(-s eta)), where s is +1 or -1."""

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.likelihoods.base import Derivation, Response, Separable

LARGEST_EXPONENT = 700.0


def softplus_and_sigmoid(value: Floats) -> tuple[Floats, Floats]:
    """log(1 + exp(value)) and its derivative, both with full relative accuracy near 0."""
    odds = np.minimum(value, LARGEST_EXPONENT)
    np.exp(odds, out=odds)
    total = odds + 1
    # log1p takes three times as long as log with what the sum lost to rounding put back.
    lost = total - 1
    np.subtract(odds, lost, out=lost)
    lost /= total
    odds /= total
    softplus = np.log(total, out=total)
    softplus += lost
    return np.maximum(softplus, value, out=softplus), odds


def logistic_regression(l1: float, l2: float) -> str:
    if l1:
        return f"LogisticRegression(C={1 / l1:.10g}, l1_ratio=1, solver='saga')"
    return f"LogisticRegression(C={1 / (2 * l2):.10g})" if l2 else "LogisticRegression(C=np.inf)"


class Logistic(Separable):
    """What a single trial and a count of successes have in common."""

    loss_name = "log_loss"
    ratio = "odds ratio"
    family = "binomial"

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        odds = np.exp(-np.abs(eta))
        variance: Floats = odds / np.square(1 + odds)
        return variance if response.trials is None else variance * response.trials

    def link(self, mean: Floats) -> Floats:
        return np.log(mean) - np.log1p(-mean)

    def mean(self, eta: Floats) -> Floats:
        return softplus_and_sigmoid(eta)[1]

    def distribution(self, eta: Floats, scale: float) -> dict[str, float | dict[str, float]]:
        return {"p": float(self.mean(eta)[0])}

    def margins(self, eta: Floats, response: Response) -> Floats:
        return np.where(response.y > 0, eta, -eta)


class Bernoulli(Logistic):
    name = "bernoulli"
    labelled = True
    class_count = 2
    derivation = Derivation(
        density="p^y (1 - p)^(1 - y), with p = 1 / (1 + exp(-eta))",
        log_likelihood="sum[y log p + (1 - y) log(1 - p)]",
        constant="0",
        loss="-sum[y log p + (1 - y) log(1 - p)]",
    )

    def excess_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        wrong_way = 1 - 2 * response.y
        loss, slope = softplus_and_sigmoid(eta * wrong_way)
        slope *= wrong_way
        return loss[..., 0, :], slope

    def probabilities(self, eta: Floats) -> Floats:
        return self.mean(np.concatenate([-eta, eta]))

    def mean_interval(self, eta: Floats, moves: Floats) -> tuple[Floats, Floats]:
        return super().mean_interval(np.concatenate([-eta, eta]), moves)

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        return logistic_regression(l1, l2)

    def strata(self, response: Response) -> Ints:
        return response.y.astype(np.intp)

    def escapes(self, response: Response) -> Mask:
        return np.ones((1, len(response.y)), dtype=bool)
