"""Laplace noise is absolute error: -log p(y) = |y - eta| / b + log(2 b).

For a quantile q the loss is |r| + (2 q - 1) r, with r = y - eta: twice the pinball loss.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods.figures import Derivation
from mlecli.likelihoods.likelihood import Likelihood
from mlecli.likelihoods.location import LocationScale
from mlecli.likelihoods.support import Response

MEDIAN = 0.5


@dataclass(frozen=True, eq=False)
class Laplace(LocationScale):
    quantile: float | None = None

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

    @classmethod
    def of(cls, classes: tuple[str, ...], settings: Mapping[str, Any]) -> Likelihood:
        laplace = super().of(classes, settings)
        return laplace if settings.get("quantile", MEDIAN) == MEDIAN else Pinball(**settings)

    @property
    def _below(self) -> float:
        return self.quantile or MEDIAN

    @property
    def tilt(self) -> float:
        return 2 * self._below - 1

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        error = eta - response.y
        slope = np.sign(error) - self.tilt
        return (error * slope)[..., 0, :], slope

    def working_curvature(self, eta: Floats, response: Response) -> Floats:
        return np.ones((1, *eta.shape))

    @property
    def curvature_rate(self) -> float:
        """The loss bends only at its corner, by twice the density there."""
        return (1 - self.tilt**2) / self.scale**2

    @property
    def log_normaliser(self) -> float:
        return math.log((1 - self.tilt**2) / (2 * self.scale))

    def law(self, eta: Floats, response: Response) -> Any:
        from scipy import stats

        odds, width = self._below / (1 - self._below), self.scale / math.sqrt(1 - self.tilt**2)
        return stats.laplace_asymmetric(math.sqrt(odds), eta[0], width)

    def noise_interval(self, level: float) -> tuple[float, float]:
        return self._noise_quantile((1 - level) / 2), self._noise_quantile((1 + level) / 2)

    def _noise_quantile(self, share: float) -> float:
        if share < self._below:
            return self.scale / (1 - self.tilt) * math.log(share / self._below)
        return self.scale / (1 + self.tilt) * math.log((1 - self._below) / (1 - share))

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        if not l2:
            return f"QuantileRegressor(quantile={self._below:.10g}, alpha={l1 / (2 * n):.10g})"
        return (
            None if l1 or self.tilt else f"SVR(kernel='linear', epsilon=0, C={1 / (2 * l2):.10g})"
        )


class Pinball(Laplace):
    """The asymmetric Laplace."""

    loss_name = "pinball_loss"
    derivation = Derivation(
        density="2 q (1 - q) / b * exp(-2 pinball / b)",
        log_likelihood="n log(2 q (1 - q) / b) - sum 2 pinball / b",
        constant="n log(2 q (1 - q) / b)",
        loss="sum 2 pinball",
        factor="b",
    )

    @property
    def definitions(self) -> str:
        return f"q = {self._below:g}; pinball = q (y - eta) above the fit, (1 - q) (eta - y) below"
