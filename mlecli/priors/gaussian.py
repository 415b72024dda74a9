"""A Gaussian prior is ridge: -log p(w) = w^2 / (2 scale^2) + log(scale sqrt(2 pi))."""

import math

import numpy as np

from mlecli.arrays import Floats
from mlecli.priors.base import Prior


class GaussianPrior(Prior):
    name = "gaussian"
    penalty_name = "L2"
    nickname = "ridge"
    density = "exp(-w^2 / (2 scale^2)) / (scale sqrt(2 pi))"
    constant = "-k log(scale sqrt(2 pi))"
    penalty = "sum w^2"
    divisor = "(2 scale^2)"

    def weights(self, unit: Floats) -> tuple[Floats, Floats]:
        return np.zeros_like(unit), unit * unit

    def strength(self, scale: float, factor: float) -> float:
        return factor / (2 * scale * scale)

    def scale(self, strength: float, factor: float) -> float:
        return math.sqrt(factor / (2 * strength))

    def log_normaliser(self, scale: float) -> float:
        return -math.log(scale * math.sqrt(2 * math.pi))
