"""What every prior provides: -log p(w) = penalty(w) * lambda / c - log_normaliser."""

from abc import ABC, abstractmethod
from typing import ClassVar

from mlecli.arrays import Floats


class Prior(ABC):
    name: ClassVar[str]
    penalty_name: ClassVar[str]
    nickname: ClassVar[str]
    density: ClassVar[str]
    """This formula and the next three are for `--explain`."""
    constant: ClassVar[str]
    penalty: ClassVar[str]
    divisor: ClassVar[str]

    @abstractmethod
    def weights(self, unit: Floats) -> tuple[Floats, Floats]:
        """The L1 and L2 weights, at lambda 1, of a prior that applies to `unit * w`."""

    @abstractmethod
    def strength(self, scale: float, factor: float) -> float:
        """Lambda, from the prior's scale and the likelihood's c."""

    @abstractmethod
    def scale(self, strength: float, factor: float) -> float:
        """The inverse of `strength`."""

    @abstractmethod
    def log_normaliser(self, scale: float) -> float:
        """The logarithm of one weight's density at 0."""
