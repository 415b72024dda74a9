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


class Logit(Link):
    ratio = "odds ratio"

    def eta(self, mean: Floats) -> Floats:
        return np.log(mean) - np.log1p(-mean)

    def mean(self, eta: Floats) -> Floats:
        return softplus_and_sigmoid(eta)[1]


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
