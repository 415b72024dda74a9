"""What every prior provides: -log p(w) = rate * penalty(w) - log_normaliser; rate is lambda / c.

It is a frozen value that holds its settings: the fields of a subclass, named as the options are.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from mlecli.errors import BadInput


@dataclass(frozen=True)
class Prior(ABC):
    unit: float = 1.0
    """The natural unit of a weight."""

    name: ClassVar[str]
    penalty_name: ClassVar[str]
    nickname: ClassVar[str]
    density: ClassVar[str]
    """This formula and the next three are for `--explain`."""
    constant: ClassVar[str]
    penalty: ClassVar[str]
    divisor: ClassVar[str]
    """1 / rate."""

    @classmethod
    def of(cls, unit: float, settings: Mapping[str, Any]) -> "Prior":
        for name in settings.keys() - {member.name for member in fields(cls)}:
            option = name.replace("_", "-")
            raise BadInput(f"--{option} does not suit a {cls.name} prior.", "Leave it out.")
        return cls(unit, **settings)

    @property
    def settings(self) -> dict[str, Any]:
        return {member.name: getattr(self, member.name) for member in fields(self)[1:]}

    @property
    @abstractmethod
    def weights(self) -> tuple[float, float]:
        """The penalty is the first times sum |w|, plus the second times sum w^2."""

    @abstractmethod
    def rate(self, scale: float) -> float:
        """From the prior's own scale."""

    @abstractmethod
    def scale(self, rate: float) -> float | None:
        """The inverse of `rate`, if the prior has a single scale."""

    @abstractmethod
    def log_normaliser(self, rate: float) -> float:
        """The logarithm of one weight's density at 0."""
