"""How the linear predictor `eta` gives the target's mean."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mlecli.arrays import Floats

LARGEST_EXPONENT = 700.0


@dataclass(frozen=True)
class Link(ABC):
    ratio: ClassVar[str | None] = None
    """What the exponential of a coefficient is called, if it means anything."""
    in_target_units: ClassVar[bool] = False
    of_rates: ClassVar[bool] = False
    """Whether an offset multiplies the mean, as an exposure does."""
    latent_variance: ClassVar[float | None] = None
    """Of the noise that, added to eta and cut at 0, would give the outcome its chance."""

    @abstractmethod
    def eta(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...


class Identity(Link):
    in_target_units = True

    def eta(self, mean: Floats) -> Floats:
        return mean

    def mean(self, eta: Floats) -> Floats:
        return eta


class Log(Link):
    ratio = "rate ratio"
    of_rates = True

    def eta(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)


class LogMean(Log):
    ratio = "mean ratio"


class ChanceLink(Link):
    """A distribution function F. With `way` 1 an outcome has the chance F(x), with -1 the rest."""

    formula: ClassVar[str]

    @abstractmethod
    def loss_and_slope(self, x: Floats, way: Floats) -> tuple[Floats, Floats]:
        """Minus the logarithm of that chance, and its derivative: accurate in both tails."""

    @abstractmethod
    def curvature(self, x: Floats, way: Floats) -> Floats: ...

    def chance(self, x: Floats, way: float) -> Floats:
        return np.exp(-self.loss_and_slope(x, np.array(way))[0])

    def mean(self, eta: Floats) -> Floats:
        return self.chance(eta, 1.0)


class Logit(ChanceLink):
    ratio = "odds ratio"
    formula = "1 / (1 + exp(-x))"
    latent_variance = np.pi**2 / 3

    def eta(self, mean: Floats) -> Floats:
        return np.log(mean) - np.log1p(-mean)

    def chance(self, x: Floats, way: float) -> Floats:
        return softplus_and_sigmoid(way * x)[1]

    def loss_and_slope(self, x: Floats, way: Floats) -> tuple[Floats, Floats]:
        against = -way
        loss, slope = softplus_and_sigmoid(x * against)
        slope *= against
        return loss, slope

    def curvature(self, x: Floats, way: Floats) -> Floats:
        odds = np.exp(-np.abs(x))
        return np.asarray(odds / np.square(1 + odds))


class Probit(ChanceLink):
    formula = "the normal distribution function"
    latent_variance = 1.0
    FARTHEST: ClassVar = 1e60
    """Its square is finite."""

    def eta(self, mean: Floats) -> Floats:
        from scipy.special import ndtri

        return np.asarray(ndtri(mean))

    def loss_and_slope(self, x: Floats, way: Floats) -> tuple[Floats, Floats]:
        from scipy.special import erfcx

        z = np.clip(x * way, -self.FARTHEST, self.FARTHEST)
        exponent, scaled = np.square(z) / 2, erfcx(np.abs(z) / np.sqrt(2)) / 2
        kernel = np.exp(-exponent)
        tail = kernel * scaled
        loss = np.where(z < 0, exponent - np.log(scaled), -np.log1p(-tail))
        hazard = np.where(z < 0, 1 / scaled, kernel / (1 - tail)) / np.sqrt(2 * np.pi)
        return loss, -way * hazard

    def curvature(self, x: Floats, way: Floats) -> Floats:
        slope = self.loss_and_slope(x, way)[1]
        # It lies between 0 and 1, whatever the subtraction has lost far in the tail.
        return np.asarray(np.clip(slope * (slope - x), 0, 1))


class ComplementaryLogLog(ChanceLink):
    ratio = "hazard ratio"
    formula = "1 - exp(-exp(x))"
    latent_variance = np.pi**2 / 6
    FARTHEST: ClassVar = 230.0
    """Its exponential is 1e100."""

    def eta(self, mean: Floats) -> Floats:
        return np.log(-np.log1p(-mean))

    def _hazard(self, x: Floats) -> Floats:
        return np.exp(np.clip(x, -self.FARTHEST, self.FARTHEST))

    def loss_and_slope(self, x: Floats, way: Floats) -> tuple[Floats, Floats]:
        hazard = self._hazard(x)
        against = np.exp(-hazard) / -np.expm1(-hazard)
        loss = np.log1p(against) + np.maximum(-self.FARTHEST - x, 0)
        survival = hazard * (x > -self.FARTHEST)  # The loss of the other outcome, and its slope.
        return np.where(way > 0, loss, survival), np.where(way > 0, -hazard * against, survival)

    def curvature(self, x: Floats, way: Floats) -> Floats:
        slope = self.loss_and_slope(x, way)[1]
        return np.where(way > 0, np.maximum(slope * (1 + slope - self._hazard(x)), 0), slope)


CHANCE_LINKS: dict[str, ChanceLink] = {
    "logit": Logit(),
    "probit": Probit(),
    "cloglog": ComplementaryLogLog(),
}


class Softmax(Link):
    """With an output for each class, on the second axis from the end."""

    ratio = "odds ratio"

    def eta(self, mean: Floats) -> Floats:
        return np.asarray(np.log(mean / mean[0]))

    def mean(self, eta: Floats) -> Floats:
        odds = np.exp(eta - eta.max(axis=-2, keepdims=True))
        odds /= odds.sum(axis=-2, keepdims=True)
        return np.asarray(odds)


def softplus_and_sigmoid(value: Floats) -> tuple[Floats, Floats]:
    """log(1 + exp(value)) and its derivative, both with full relative accuracy near 0."""
    odds = np.minimum(value, LARGEST_EXPONENT)
    np.exp(odds, out=odds)
    total = odds + 1
    # log1p takes three times as long as log with what the sum lost to rounding put back.
    lost = total - 1
    np.subtract(odds, lost, out=lost)
    lost /= total
    odds /= total
    softplus = np.log(total, out=total)
    softplus += lost
    return np.maximum(softplus, value, out=softplus), odds


def chance_interval(p: Floats, relative_moves: Floats) -> tuple[Floats, Floats]:
    """The delta method on the log-odds of `p`, from (any, ...) independent changes to log p."""
    rest = np.maximum(1 - p, 1e-15)
    reach = np.sqrt(np.square(relative_moves).sum(axis=0)) / rest
    odds = np.log(np.maximum(p, 1e-300) / rest)
    return softplus_and_sigmoid(odds - reach)[1], softplus_and_sigmoid(odds + reach)[1]
