"""Bernoulli noise is log loss: -log p(y), where the later label has the chance F(eta)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.likelihoods.figures import Derivation, Parameter, Precision
from mlecli.likelihoods.likelihood import Likelihood
from mlecli.likelihoods.links import CHANCE_LINKS, ChanceLink
from mlecli.likelihoods.support import TWO_LABELS, Response


def logistic_regression(l1: float, l2: float) -> str:
    if l1:
        total = l1 + 2 * l2
        return f"LogisticRegression(C={1 / total:.10g}, l1_ratio={l1 / total:.10g}, solver='saga')"
    return f"LogisticRegression(C={1 / (2 * l2):.10g})" if l2 else "LogisticRegression(C=np.inf)"


@dataclass(frozen=True, eq=False)
class Linked(Likelihood):
    """Outcomes whose chances come from a distribution function F of the user's choice."""

    link: str | None = None

    may_separate = True

    @property
    def link_function(self) -> ChanceLink:
        return CHANCE_LINKS[self.link or "logit"]

    @property
    def logistic(self) -> bool:
        return self.link_function is CHANCE_LINKS["logit"]

    @property
    def definitions(self) -> str:
        return f"F(x) = {self.link_function.formula}"


class Trials(Linked):
    """What a single trial and a count of successes have in common."""

    loss_name = "log_loss"

    def variance(self, eta: Floats, response: Response) -> Floats:
        variance = self.link_function.chance(eta, 1) * self.link_function.chance(eta, -1)
        return variance if response.trials is None else variance * response.trials

    @property
    def works_with_hessian(self) -> bool:
        return self.logistic

    def working_curvature(self, eta: Floats, response: Response) -> Floats:
        """The expected one, which does not depend on the outcome."""
        if self.logistic:
            return super().working_curvature(eta, response)
        up, down = (self.link_function.loss_and_slope(eta, np.array(way))[1] for way in (-1.0, 1.0))
        return (-up * down * (1 if response.trials is None else response.trials))[None]

    def margins(self, eta: Floats, response: Response) -> Floats:
        return np.where(response.y > 0, eta, -eta)

    def distribution(self, eta: Floats, precision: Precision) -> Iterator[Parameter]:
        return self._means("p", eta, precision)

    def glmnet(
        self, l1: float, l2: float, n: float, spread: float | None
    ) -> tuple[str, float, float] | None:
        family = "'binomial'" if self.logistic else f"binomial('{self.link}')"
        return family, l1 / n, 2 * l2 / n


class Bernoulli(Trials):
    name = "bernoulli"
    support = TWO_LABELS
    derivation = Derivation(
        density="p^y (1 - p)^(1 - y), with p = F(eta)",
        log_likelihood="sum[y log p + (1 - y) log(1 - p)]",
        constant="0",
        loss="-sum[y log p + (1 - y) log(1 - p)]",
    )

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        loss, slope = self.link_function.loss_and_slope(eta, 2 * response.y - 1)
        return loss[..., 0, :], slope

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        return self.link_function.curvature(eta, 2 * response.y - 1)

    def strata(self, response: Response) -> Ints:
        return response.y.astype(np.intp)

    def escapes(self, response: Response) -> Mask:
        return np.ones((1, len(response.y)), dtype=bool)

    def expected(self, eta: Floats) -> Floats:
        return np.concatenate([self.link_function.chance(eta, way) for way in (-1, 1)])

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
        return logistic_regression(l1, l2) if self.logistic else None
