"""Laplace noise is absolute error: -log p(y) = |y - eta| / b + log(2 b)."""

import math
from typing import Any

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods.figures import Derivation
from mlecli.likelihoods.location import LocationScale
from mlecli.likelihoods.support import Response


class Laplace(LocationScale):
    name = "laplace"
    loss_name = "absolute_error"
    solver = "quantile"
    scale_name = "b"
    derivation = Derivation(
        density="exp(-|y - eta| / b) / (2 b)",
        log_likelihood="-n log(2 b) - sum |y - eta| / b",
        constant="-n log(2 b)",
        loss="sum |y - eta|",
        factor="b",
    )

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        error = eta - response.y
        return np.abs(error[..., 0, :]), np.sign(error)

    def working_curvature(self, eta: Floats, response: Response) -> Floats:
        return np.ones((1, *eta.shape))

    @property
    def log_normaliser(self) -> float:
        return -math.log(2 * self.scale)

    def law(self, eta: Floats, response: Response) -> Any:
        from scipy import stats

        return stats.laplace(eta[0], self.scale)

    def noise_interval(self, level: float) -> tuple[float, float]:
        below = self.scale * math.log1p(-level)
        return below, -below

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        if l2:
            return f"SVR(kernel='linear', epsilon=0, C={1 / (2 * l2):.10g})"
        return f"QuantileRegressor(quantile=0.5, alpha={l1 / (2 * n):.10g})"
