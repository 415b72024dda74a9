"""Laplace noise is absolute error: -log p(y) = |y - eta| / b + log(2 b)."""

import math

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods.base import Additive, Derivation, Response


class Laplace(Additive):
    name = "laplace"
    loss_name = "absolute_error"
    solver = "absolute"
    scale_name = "b"
    derivation = Derivation(
        density="exp(-|y - eta| / b) / (2 b)",
        log_likelihood="-n log(2 b) - sum |y - eta| / b",
        constant="-n log(2 b)",
        loss="sum |y - eta|",
        factor="b",
    )

    def excess(self, eta: Floats, response: Response) -> Floats:
        return np.abs(response.y - eta[..., 0, :])

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        if l2:
            return f"SVR(kernel='linear', epsilon=0, C={1 / (2 * l2):.10g})"
        return f"QuantileRegressor(quantile=0.5, alpha={l1 / (2 * n):.10g})"

    def estimated_scale(self, loss: float, n: float) -> float:
        return loss / n

    def factor(self, scale: float) -> float:
        return scale

    def log_normaliser(self, scale: float) -> float:
        return -math.log(2 * scale)

    def scale_interval(self, scale: float, n: float, level: float) -> tuple[float, float]:
        """Twice the absolute error over b is nearly chi-squared."""
        from scipy.special import chdtri

        low, high = 2 * n * scale / chdtri(2 * n - 1, [(1 - level) / 2, (1 + level) / 2])
        return low, high

    def half_interval(self, scale: float, level: float) -> float:
        return -scale * math.log1p(-level)
