"""A Laplace prior is the lasso: -log p(w) = |w| / scale + log(2 scale)."""

import math

import numpy as np

from mlecli.arrays import Floats
from mlecli.priors.base import Prior


class LaplacePrior(Prior):
    name = "laplace"
    penalty_name = "L1"
    nickname = "lasso"
    density = "exp(-|w| / scale) / (2 scale)"
    constant = "-k log(2 scale)"
    penalty = "sum |w|"
    divisor = "scale"

    def weights(self, unit: Floats) -> tuple[Floats, Floats]:
        return unit, np.zeros_like(unit)

    def strength(self, scale: float, factor: float) -> float:
        return factor / scale

    def scale(self, strength: float, factor: float) -> float:
        return factor / strength

    def log_normaliser(self, scale: float) -> float:
        return -math.log(2 * scale)
