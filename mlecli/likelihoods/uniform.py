"""Uniform noise is maximum error: p(y) = 1 / (2 h) within h of eta, so the least h is best."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods.figures import Derivation, Parameter, Precision
from mlecli.likelihoods.location import LocationScale
from mlecli.likelihoods.support import Response

EDGE = 1e-9
"""The rows that set the half-width lie on the edge, and rounding must not push them over it."""


class Uniform(LocationScale):
    name = "uniform"
    loss_name = "max_error"
    solver = "minimax"
    scale_name = "half_width"
    summed = False
    derivation = Derivation(
        density="1 / (2 h) if |y - eta| <= h, else 0",
        log_likelihood="-n log(2 h), for the least h that holds every row",
        constant="",
        loss="max |y - eta|",
    )

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        error = eta - response.y
        return np.abs(error[..., 0, :]), np.sign(error)

    def total(self, deviance: Floats, weight: Floats) -> Floats:
        return np.asarray((deviance * (weight > 0)).max(axis=-1, initial=0.0))

    def likeliest_scale(self, deviance: float, n: float) -> float:
        return deviance

    @property
    def log_normaliser(self) -> float:
        return -math.log(2 * self.scale)

    def log_likelihood(self, deviance: float, n: float) -> float:
        return super().log_likelihood(0.0, n) if deviance <= self.scale * (1 + EDGE) else -np.inf

    def law(self, eta: Floats, response: Response) -> Any:
        from scipy import stats

        return stats.uniform(eta[0] - self.scale * (1 + EDGE), 2 * self.scale * (1 + EDGE))

    def noise_interval(self, level: float) -> tuple[float, float]:
        return -self.scale * level, self.scale * level

    def scale_interval(self, n: float, spare: float, level: float) -> tuple[float, float]:
        """The residuals' range, as a share of the true one, has about a beta distribution."""
        from scipy.special import betaincinv

        tails = [(1 + level) / 2, (1 - level) / 2]
        low, high = self.scale / betaincinv(spare, n - spare + 1, tails)
        return low, high

    def distribution(self, eta: Floats, precision: Precision) -> Iterator[Parameter]:
        """Each true end lies beyond the rows, by over t ranges with probability (1 + t)^(1 - n)."""
        low, high = float(eta[0, 0] - self.scale), float(eta[0, 0] + self.scale)
        if not precision.spare:
            yield from (Parameter("low", low), Parameter("high", high))
            return
        gap = 2 * self.scale * math.expm1(-math.log1p(-precision.level) / precision.spare)
        yield Parameter("low", low, low - gap, low)
        yield Parameter("high", high, high, high + gap)
