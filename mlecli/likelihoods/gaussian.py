"""Gaussian noise is squared error: -log p = (y - eta)^2 / (2 sigma^2) + log(sigma sqrt(2 pi))."""

import math
from statistics import NormalDist

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods.base import Additive, Derivation, Response, Smooth


class Gaussian(Additive, Smooth):
    name = "gaussian"
    loss_name = "squared_error"
    family = "gaussian"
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

    def excess_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        error = eta - response.y
        return np.square(error[..., 0, :]), 2 * error

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        return np.full(eta.shape, 2.0)

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        if l1:
            return f"Lasso(alpha={l1 / (2 * n):.10g})"
        return f"Ridge(alpha={l2:.10g})" if l2 else "LinearRegression()"

    def glmnet_lambda(self, l1: float, l2: float, n: float, target_spread: float) -> float:
        return (l1 / 2 + l2 * target_spread) / n

    def estimated_scale(self, loss: float, n: float) -> float:
        return math.sqrt(loss / n)

    def factor(self, scale: float) -> float:
        return 2 * scale * scale

    def log_normaliser(self, scale: float) -> float:
        return -math.log(scale * math.sqrt(2 * math.pi))

    def scale_interval(self, scale: float, n: float, level: float) -> tuple[float, float]:
        """The squared error over sigma^2 is chi-squared."""
        from scipy.special import chdtri

        low, high = scale * np.sqrt(n / chdtri(n - 1, [(1 - level) / 2, (1 + level) / 2]))
        return low, high

    def half_interval(self, scale: float, level: float) -> float:
        return -scale * NormalDist().inv_cdf((1 - level) / 2)
