"""The parts of a fitted model. All are plain data, so a model is saved and opened as it stands."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.encoder import Scaling
from mlecli.likelihoods.figures import Parameter
from mlecli.reading import Spelling

LARGEST_SAVED_COVARIANCE = 300
"""Coefficients. The matrix grows with their square, and a saved model should stay small."""
Vector = tuple[float, ...]


def finite(value: float | None) -> float | None:
    """A figure that is infinite or undefined is reported as missing."""
    return float(value) + 0.0 if value is not None and np.isfinite(value) else None


def by_name(parameters: list[Parameter]) -> dict[str, Any]:
    """The values as the JSON report has them: by name, and within that by any label."""
    document: dict[str, Any] = {}
    for parameter in parameters:
        if parameter.label is None:
            document[parameter.name] = finite(parameter.value)
        else:
            document.setdefault(parameter.name, {})[parameter.label] = finite(parameter.value)
    return document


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
    p_positive: float | None = None
    """The share of a posterior's draws that are above 0."""


@dataclass(frozen=True)
class HeldOutCurve:
    """The mean held-out loss along the path of lambdas, and its standard error."""

    folds: int
    seed: int
    strengths: Vector
    means: Vector
    errors: Vector


@dataclass(frozen=True)
class PriorFit:
    name: str
    strength: float
    scale: float | None
    penalty: float
    standardized: bool
    chosen_by: str
    weights: int
    """How many coefficients it applies to."""
    unpenalized: tuple[str, ...] = ()
    tuning: HeldOutCurve | None = None
    log_evidence: float | None = None
    scale_given: bool = False
    """Whether the user set the scale, and lambda followed."""
    settings: dict[str, float] = field(default_factory=dict)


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
class Test:
    term: str
    df: int
    statistic: float | None
    distribution: str
    """chi2 or F."""
    p_value: float | None
    method: str = "likelihood ratio"
    df_error: float | None = None
    """The second degrees of freedom of an F test."""
    reason: str | None = None
    """Why there is no statistic, if there is none."""


@dataclass(frozen=True)
class Training:
    """Directions are for the shifted and scaled columns, as the coefficients are."""

    na: tuple[str, ...] | None
    """The spellings of a missing value, if they were not the usual ones."""
    spellings: dict[str, Spelling]
    ranges: dict[str, tuple[float, float]]
    """The least and the greatest value of each column of numbers that a prediction needs."""
    aliases: tuple[Vector, ...]
    """Combinations of the terms that were 0 in every row."""
    rivals: tuple[Vector, ...]
    """Under separation, other directions in which the coefficients could as well have diverged."""
    across_levels: Vector = ()
    """A combination of the terms that was 0 in every row, once absorbed levels added their part."""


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

    shift: Vector
    scale: Vector
    target_shift: float
    offset_shift: float
    coefficients: tuple[Vector, ...]
    """One row for each output."""
    noise_scale: float
    baseline: Vector
    """The intercept-only fit."""
    baseline_scale: float
    direction: tuple[Vector, ...] | None = None
    """Under separation, the coefficients are infinitely far along this."""
    covariance_root: tuple[Vector, ...] | None = None
    shapes: Vector = ()
    baseline_shapes: Vector = ()
    shape_root: tuple[Vector, ...] = ()
    """The rows of `covariance_root`, continued for the shapes."""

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


def as_vectors(array: Floats) -> tuple[Vector, ...]:
    return tuple(map(tuple, array.reshape(len(array), math.prod(array.shape[1:])).tolist()))
