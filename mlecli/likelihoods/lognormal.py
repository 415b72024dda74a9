"""Lognormal noise is squared error in log y. The log-likelihood and the mean are those of y."""

from typing import Any, ClassVar

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods.figures import Derivation
from mlecli.likelihoods.gaussian import Gaussian
from mlecli.likelihoods.links import Link, LogMean
from mlecli.likelihoods.support import POSITIVE, Response


class Lognormal(Gaussian):
    name = "lognormal"
    loss_name = "squared_log_error"
    support = POSITIVE
    usual_link: ClassVar[Link] = LogMean()
    derivation = Derivation(
        density="exp(-(log y - eta)^2 / (2 sigma^2)) / (y sigma sqrt(2 pi))",
        log_likelihood="-sum log(y sigma sqrt(2 pi)) - sum (log y - eta)^2 / (2 sigma^2)",
        constant="-sum log(y sigma sqrt(2 pi))",
        loss="sum (log y - eta)^2",
        factor="2 sigma^2",
    )

    def on_eta_scale(self, y: Floats) -> Floats:
        return np.log(y)

    def observed(self, response: Response) -> Floats:
        return np.log(response.y)[None]

    def first_intercepts(self, mean: Floats) -> Floats:
        return mean

    def best_log_likelihood(self, response: Response) -> Floats:
        return -np.log(response.y)

    def mean(self, eta: Floats) -> Floats:
        return self.link_function.mean(eta + self.scale**2 / 2)

    def alternative(self, lowest: float) -> str | None:
        return None

    def law(self, eta: Floats, response: Response) -> Any:
        from scipy import stats

        return stats.lognorm(self.scale, scale=np.exp(eta[0]))

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        return None

    def glmnet(
        self, l1: float, l2: float, n: float, spread: float | None
    ) -> tuple[str, float, float] | None:
        return None
