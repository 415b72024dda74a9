"""The parts of a fitted model. All are plain data, so a model is saved and opened as it stands."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from mlecli.arrays import Floats
from mlecli.data.encoder import Scaling

Row = tuple[float, ...]


def finite(value: float | None) -> float | None:
    """A figure that is infinite or undefined is reported as missing."""
    return float(value) + 0.0 if value is not None and np.isfinite(value) else None


@dataclass(frozen=True)
class Estimate:
    term: str
    label: str | None
    """The class that it belongs to, where each class has its own coefficients."""
    estimate: float | None
    std_error: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    status: Literal["ok", "aliased", "diverges"] = "ok"
    direction: int | None = None
    df: float | None = None
    """Student's degrees of freedom, where each coefficient has its own."""


@dataclass(frozen=True)
class Tuning:
    """The mean held-out loss along the path of lambdas, and its standard error."""

    folds: int
    seed: int
    strengths: Row
    means: Row
    errors: Row


@dataclass(frozen=True)
class PriorFit:
    name: str
    strength: float
    scale: float
    penalty: float
    standardized: bool
    chosen_by: str
    weights: int
    """How many coefficients it applies to."""
    unpenalized: tuple[str, ...] = ()
    tuning: Tuning | None = None
    log_evidence: float | None = None
    scale_given: bool = False
    """Whether the user set the scale, and lambda followed."""


@dataclass(frozen=True)
class Uncertainty:
    kind: str
    level: float
    freedom: float | None
    clusters: int
    corrected: bool = False
    """Whether robust errors allow for leverage and degrees of freedom."""
    contradiction: str | None = None
    """What the data say against the likelihood's spread."""


@dataclass(frozen=True)
class Certificate:
    name: str
    iterations: int
    optimality: float


@dataclass(frozen=True)
class Counts:
    read: int
    used: int
    n: float
    """The sum of the weights."""
    trials: float
    """The same, with each row counted once for each of its trials."""


@dataclass(frozen=True)
class Predictor:
    """The fit as it was computed, on shifted and scaled columns, which keeps its accuracy."""

    shift: Row
    scale: Row
    target_shift: float
    offset_shift: float
    coefficients: tuple[Row, ...]
    """One row for each output."""
    noise_scale: float
    baseline: Row
    """The intercept-only fit."""
    baseline_scale: float
    direction: tuple[Row, ...] | None = None
    """Under separation, the coefficients are infinitely far along this."""
    covariance_root: tuple[Row, ...] | None = None

    @cached_property
    def scaling(self) -> Scaling:
        shift, scale = np.array(self.shift), np.array(self.scale)
        return Scaling(shift, scale, self.target_shift, self.offset_shift)

    @cached_property
    def beta(self) -> Floats:
        return np.array(self.coefficients)

    @cached_property
    def root(self) -> Floats:
        """(any, outputs, width)."""
        return np.array(self.covariance_root).reshape(-1, *self.beta.shape)


def as_rows(array: Floats) -> tuple[Row, ...]:
    return tuple(map(tuple, array.reshape(len(array), math.prod(array.shape[1:])).tolist()))
