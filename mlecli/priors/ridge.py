"""A Gaussian prior is ridge: -log p(w) = w^2 / (2 scale^2) + log(scale sqrt(2 pi))."""

import math

from mlecli.priors.prior import Prior


class GaussianPrior(Prior):
    name = "gaussian"
    penalty_name = "L2"
    nickname = "ridge"
    density = "exp(-w^2 / (2 scale^2)) / (scale sqrt(2 pi))"
    constant = "-k log(scale sqrt(2 pi))"
    penalty = "sum w^2"
    divisor = "(2 scale^2)"

    @property
    def weights(self) -> tuple[float, float]:
        return 0.0, 1.0

    def rate(self, scale: float) -> float:
        return 1 / (2 * scale * scale)

    def scale(self, rate: float) -> float | None:
        return 1 / math.sqrt(2 * rate)

    def log_normaliser(self, rate: float) -> float:
        return math.log(rate / math.pi) / 2
