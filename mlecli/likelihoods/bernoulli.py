"""Bernoulli noise is log loss: -log p(y) = log(1 + exp(-s eta)), where s is +1 or -1."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.likelihoods.figures import Derivation, Parameter, Precision
from mlecli.likelihoods.likelihood import Likelihood
from mlecli.likelihoods.links import Link, Logit, softplus_and_sigmoid
from mlecli.likelihoods.support import TWO_LABELS, Response


def logistic_regression(l1: float, l2: float) -> str:
    if l1:
        return f"LogisticRegression(C={1 / l1:.10g}, l1_ratio=1, solver='saga')"
    return f"LogisticRegression(C={1 / (2 * l2):.10g})" if l2 else "LogisticRegression(C=np.inf)"


class Trials(Likelihood):
    """What a single trial and a count of successes have in common."""

    loss_name = "log_loss"
    usual_link: ClassVar[Link] = Logit()
    may_separate = True

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        return self.variance(eta, response)

    def variance(self, eta: Floats, response: Response) -> Floats:
        odds = np.exp(-np.abs(eta))
        variance: Floats = odds / np.square(1 + odds)
        return variance if response.trials is None else variance * response.trials

    def margins(self, eta: Floats, response: Response) -> Floats:
        return np.where(response.y > 0, eta, -eta)

    def distribution(self, eta: Floats, precision: Precision) -> Iterator[Parameter]:
        return self._means("p", eta, precision)

    def glmnet(
        self, l1: float, l2: float, n: float, spread: float | None
    ) -> tuple[str, float, float] | None:
        return "'binomial'", l1 / n, 2 * l2 / n


class Bernoulli(Trials):
    name = "bernoulli"
    support = TWO_LABELS
    derivation = Derivation(
        density="p^y (1 - p)^(1 - y), with p = 1 / (1 + exp(-eta))",
        log_likelihood="sum[y log p + (1 - y) log(1 - p)]",
        constant="0",
        loss="-sum[y log p + (1 - y) log(1 - p)]",
    )

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        wrong_way = 1 - 2 * response.y
        loss, slope = softplus_and_sigmoid(eta * wrong_way)
        slope *= wrong_way
        return loss[..., 0, :], slope

    def strata(self, response: Response) -> Ints:
        return response.y.astype(np.intp)

    def escapes(self, response: Response) -> Mask:
        return np.ones((1, len(response.y)), dtype=bool)

    def expected(self, eta: Floats) -> Floats:
        return self.mean(np.concatenate([-eta, eta]))

    def likeliest(self, eta: Floats) -> Ints:
        return np.asarray(eta[0] > self.link_function.eta(np.array(0.5)), dtype=np.intp)

    def mean_interval(self, eta: Floats, moves: Floats) -> tuple[Floats, Floats]:
        reach = self.reach(moves)
        low, high = self.expected(eta - reach), self.expected(eta + reach)
        return np.minimum(low, high), np.maximum(low, high)

    def in_json(self, parameters: list[Parameter]) -> list[Parameter]:
        """`p` is the modelled label's alone."""
        return [each._replace(label=None) for each in parameters[1:]]

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        return logistic_regression(l1, l2)
