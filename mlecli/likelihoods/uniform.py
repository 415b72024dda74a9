"""Uniform noise is maximum error: p(y) = 1 / (2 h) within h of eta, so the least h is best."""

import math

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods.base import Additive, Derivation, Response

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

    def half_interval(self, scale: float, level: float) -> float:
        return scale * level

    def distribution(self, eta: Floats, scale: float) -> dict[str, float | dict[str, float]]:
        return {"low": float(eta[0] - scale), "high": float(eta[0] + scale)}
