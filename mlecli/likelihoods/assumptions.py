"""The priors that a sampler assumes for a likelihood's noise scale and shapes.

Each is on a coordinate with no bounds. Its energy, -log density, includes the Jacobian.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods.links import softplus_and_sigmoid

CLEAR = 0.05
"""A fit may lie at a limit, where the coordinate is infinite. The start is this far inside."""


@dataclass(frozen=True)
class Assumption(ABC):
    name: str

    proper: ClassVar[bool] = True
    """Whether it integrates to 1."""

    @property
    @abstractmethod
    def words(self) -> str: ...

    @abstractmethod
    def energy(self, coordinate: Floats) -> tuple[Floats, Floats]:
        """With its slope."""

    def shape(self, coordinate: Floats) -> tuple[Floats, Floats]:
        """What the likelihood holds among its `shapes`, with its slope."""
        return coordinate, np.ones_like(coordinate)

    def start(self, shape: float) -> float:
        """The coordinate from which to set out, given the fitted shape."""
        return shape


@dataclass(frozen=True)
class Exponential(Assumption):
    """On the exponential of the coordinate."""

    mean: float = 1.0

    @property
    def words(self) -> str:
        return f"exponential, of mean {self.mean:.4g}"

    def energy(self, coordinate: Floats) -> tuple[Floats, Floats]:
        relative = np.exp(coordinate) / self.mean
        return relative - coordinate + math.log(self.mean), relative - 1


class ExponentialSize(Exponential):
    """On the size of a shape in which the loss is even."""

    def shape(self, coordinate: Floats) -> tuple[Floats, Floats]:
        size = np.exp(coordinate)
        return size, size

    def start(self, shape: float) -> float:
        return math.log(max(abs(shape), CLEAR * self.mean))


@dataclass(frozen=True)
class EvenBetween(Assumption):
    """On a quantity that goes from `low` to `high` as the squared sine of its shape does to 1."""

    low: float
    high: float

    @property
    def words(self) -> str:
        return f"uniform from {self.low:g} to {self.high:g}"

    def energy(self, coordinate: Floats) -> tuple[Floats, Floats]:
        softplus, share = softplus_and_sigmoid(coordinate)
        return 2 * softplus - coordinate, 2 * share - 1

    def shape(self, coordinate: Floats) -> tuple[Floats, Floats]:
        return np.arctan(np.exp(coordinate / 2)), 1 / (4 * np.cosh(coordinate / 2))

    def start(self, shape: float) -> float:
        share = min(max(math.sin(shape) ** 2, CLEAR), 1 - CLEAR)
        return math.log(share / (1 - share))


@dataclass(frozen=True)
class Flat(Assumption):
    """On the coordinate, or on its exponential."""

    of_exponential: bool = False

    proper = False

    @property
    def words(self) -> str:
        return "flat"

    def energy(self, coordinate: Floats) -> tuple[Floats, Floats]:
        slope = np.full(coordinate.shape, -float(self.of_exponential))
        return slope * coordinate, slope
