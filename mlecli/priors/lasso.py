"""A Laplace prior is the lasso: -log p(w) = |w| / scale + log(2 scale)."""

import math

from mlecli.priors.prior import Prior


class LaplacePrior(Prior):
    name = "laplace"
    penalty_name = "L1"
    nickname = "lasso"
    density = "exp(-|w| / scale) / (2 scale)"
    constant = "-k log(2 scale)"
    penalty = "sum |w|"
    divisor = "scale"

    @property
    def weights(self) -> tuple[float, float]:
        return 1.0, 0.0

    def rate(self, scale: float) -> float:
        return 1 / scale

    def scale(self, rate: float) -> float | None:
        return 1 / rate

    def log_normaliser(self, rate: float) -> float:
        return math.log(rate / 2)
