"""Gaussian noise is squared error: -log p = (y - eta)^2 / (2 sigma^2) + log(sigma sqrt(2 pi))."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods.figures import Derivation
from mlecli.likelihoods.location import LocationScale
from mlecli.likelihoods.support import Response


@dataclass(frozen=True, eq=False)
class Gaussian(LocationScale):
    sigma: float | None = None

    name = "gaussian"
    loss_name = "squared_error"
    scale_name = "sigma"
    power = 2
    quadratic = True
    derivation = Derivation(
        density="exp(-(y - eta)^2 / (2 sigma^2)) / (sigma sqrt(2 pi))",
        log_likelihood="-n log(sigma sqrt(2 pi)) - sum (y - eta)^2 / (2 sigma^2)",
        constant="-n log(sigma sqrt(2 pi))",
        loss="sum (y - eta)^2",
        factor="2 sigma^2",
    )

    def __post_init__(self) -> None:
        if self.sigma is not None:
            object.__setattr__(self, "scale", self.sigma)

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        error = eta - self.on_eta_scale(response.y)
        return np.square(error[..., 0, :]), 2 * error

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        return np.full(eta.shape, 2.0)

    @property
    def estimates_scale(self) -> bool:
        return self.sigma is None

    @property
    def log_normaliser(self) -> float:
        return -math.log(self.scale * math.sqrt(2 * math.pi))

    def error_freedom(self, spare: float) -> float | None:
        return spare if self.estimates_scale else None

    def alternative(self, lowest: float) -> str | None:
        return "gamma" if lowest > 0 else "tweedie" if lowest == 0 else "student"

    def law(self, eta: Floats, response: Response) -> Any:
        from scipy import stats

        return stats.norm(eta[0], self.scale)

    def noise_interval(self, level: float) -> tuple[float, float]:
        below = self.scale * NormalDist().inv_cdf((1 - level) / 2)
        return below, -below

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        if l1 and l2:
            total = l1 / 2 + l2
            return f"ElasticNet(alpha={total / n:.10g}, l1_ratio={l1 / 2 / total:.10g})"
        if l1:
            return f"Lasso(alpha={l1 / (2 * n):.10g})"
        return f"Ridge(alpha={l2:.10g})" if l2 else "LinearRegression()"

    def glmnet(
        self, l1: float, l2: float, n: float, spread: float | None
    ) -> tuple[str, float, float] | None:
        """Its gaussian ridge depends on the target's spread."""
        if l2 and spread is None:
            return None
        return "'gaussian'", l1 / (2 * n), l2 * (spread or 0.0) / n
