"""Uniform noise is maximum error: p(y) = 1 / (2 h) within h of eta, so the least h is best."""

import math
from collections.abc import Iterator

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods.base import Additive, Derivation, Parameter, Response

EDGE = 1e-9
"""The rows that set the half-width lie on the edge, and rounding must not push them over it."""


class Uniform(Additive):
    name = "uniform"
    loss_name = "max_error"
    solver = "maximum"
    scale_name = "half_width"
    takes_prior = False
    derivation = Derivation(
        density="1 / (2 h) if |y - eta| <= h, else 0",
        log_likelihood="-n log(2 h), for the least h that holds every row",
        constant="",
        loss="max |y - eta|",
    )

    def excess(self, eta: Floats, response: Response) -> Floats:
        return np.abs(response.y - eta[..., 0, :])

    def total(self, excess: Floats, weight: Floats) -> Floats:
        return np.asarray((excess * (weight > 0)).max(axis=-1, initial=0.0))

    def estimated_scale(self, loss: float, n: float) -> float:
        return loss

    def log_normaliser(self, scale: float) -> float:
        return -math.log(2 * scale)

    def log_likelihood(self, excess: float, n: float, scale: float) -> float:
        return super().log_likelihood(0.0, n, scale) if excess <= scale * (1 + EDGE) else -np.inf

    def scale_interval(self, scale: float, n: float, level: float) -> tuple[float, float]:
        """The rows' range, as a share of the true one, has a beta distribution."""
        from scipy.special import betaincinv

        low, high = scale / betaincinv(n - 1, 2, [(1 + level) / 2, (1 - level) / 2])
        return low, high

    def _location(
        self, eta: Floats, moves: Floats | None, scale: float, n: float | None, level: float
    ) -> Iterator[Parameter]:
        """Each true end lies beyond the rows, by over t ranges with probability (1 + t)^(1 - n)."""
        gap = np.nan if n is None else 2 * scale * math.expm1(math.log1p(-level) / (1 - n))
        low, high = float(eta[0, 0] - scale), float(eta[0, 0] + scale)
        yield "low", low, low - gap, low + 0 * gap
        yield "high", high, high + 0 * gap, high + gap

    def half_interval(self, scale: float, level: float) -> float:
        return scale * level

    def distribution(self, eta: Floats, scale: float) -> dict[str, float | dict[str, float]]:
        return {"low": float(eta[0] - scale), "high": float(eta[0] + scale)}
