"""Student noise is a robust loss. With z = (y - eta) / sigma,

    -log p(y) = (df + 1) / 2 * log(1 + z^2 / df) + log sigma + a function of df

It is squared error near the fit, and grows only as a logarithm far from it. The fitted shapes are
log sigma and t, with 1 / df = sin(t)^2: the gaussian limit is at t = 0, and df = 1 at t = pi / 2.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.errors import BadInput, NoEstimate
from mlecli.likelihoods.assumptions import Assumption, EvenBetween, Exponential
from mlecli.likelihoods.figures import Derivation, Parameter, Precision, SpreadScores
from mlecli.likelihoods.likelihood import Likelihood
from mlecli.likelihoods.links import Identity, Link
from mlecli.likelihoods.special import (
    clear_of_limits,
    folded_angle,
    log1p_remainder,
    stirling_error,
)
from mlecli.likelihoods.support import NUMBERS, Response
from mlecli.tails import critical_value

LARGEST_DF = 1e60
"""It stands for infinity."""
FARTHEST = 1e30
"""A residual, in units of sigma."""
LARGEST_LOG_SIGMA = 300.0
USUAL_T, HEAVY_T = 0.5, 1.2
"""Starts, at about 4.4 and 1.15 degrees of freedom."""


@dataclass(frozen=True, eq=False)
class Student(Likelihood):
    shape: float | None = None

    name = "student"
    loss_name = "robust_loss"
    support = NUMBERS
    usual_link: ClassVar[Link] = Identity()
    convex = False
    special_case = "gaussian"
    derivation = Derivation(
        density="k(df) / sigma * (1 + z^2 / df)^(-(df + 1) / 2), with z = (y - eta) / sigma",
        log_likelihood="n log(k(df) / sigma) - (df + 1) / 2 * sum log(1 + z^2 / df)",
        constant="0",
        loss="-sum log p(y)",
    )

    def __post_init__(self) -> None:
        if self.shape is not None and self.shape < 1:
            raise BadInput(f"--shape is student noise's df: 1 or more, not {self.shape:g}.")

    @property
    def definitions(self) -> str:
        return (
            "k(df) scales it to 1. The loss is like z^2 / 2 near the fit, but far from it grows "
            "only as log z, so an outlier hardly pulls"
        )

    @property
    def shape_count(self) -> int:
        return 2 if self.shape is None else 1

    @property
    def _log_sigma(self) -> Floats:
        return np.clip(self.shapes[..., :1], -LARGEST_LOG_SIGMA, LARGEST_LOG_SIGMA)

    @property
    def _inverse_df(self) -> Floats:
        """(..., 1)."""
        inverse = np.array([1 / self.shape]) if self.shape else np.sin(self.shapes[..., 1:]) ** 2
        return np.asarray(np.maximum(inverse, 1 / LARGEST_DF))

    def shape_priors(self, unit: float) -> tuple[Assumption, ...]:
        return (Exponential("sigma", unit), EvenBetween("1/df", 0, 1))[: self.shape_count]

    def first_shapes(self, mean: Floats, spread: float) -> Floats:
        return np.array([math.log(spread or 1.0), USUAL_T])[: self.shape_count]

    def robust_shapes(self, spread: float) -> Floats:
        return np.array([math.log(spread), HEAVY_T])[: self.shape_count]

    @property
    def exact_share(self) -> float | None:
        df = self.shape or 1.0
        return df / (df + 1)

    def unbounded(self) -> NoEstimate:
        share = f"{self.exact_share:.0%}" if self.shape else "half"
        return NoEstimate(
            f"Student's likelihood has no maximum: the fit can pass through {share} of the rows or "
            "more, and then it grows without bound as sigma goes to 0.",
            "Use --noise laplace, which is robust too, or fix a larger df with --shape.",
        )

    def boundaries(self) -> Iterator[Floats]:
        for t in (0, np.pi / 2) if self.shape is None else ():
            yield np.array([self.shapes[0], t])

    def off_boundary(self) -> Floats:
        shapes = self.shapes.copy()
        shapes[..., 1:] = clear_of_limits(shapes[..., 1:])
        return shapes

    @property
    def at_special_case(self) -> bool:
        return self.shape is None and bool(self.shapes[1] == 0)

    def remarks(self) -> Iterator[str]:
        if self.at_special_case:
            yield (
                "df runs to infinity: the tails are no heavier than gaussian noise's, so the fit "
                "is that limit, --noise gaussian"
            )
        elif self.shape is None and self.shapes[1] == np.pi / 2:
            yield "df is at its least, 1: the tails are as heavy as Cauchy's, or heavier"

    def _standardised(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        """The errors in units of sigma, and 1 / sigma."""
        unit = np.exp(-self._log_sigma)
        return np.clip((eta[..., 0, :] - response.y) * unit, -FARTHEST, FARTHEST), unit

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        (z, unit), a = self._standardised(eta, response), self._inverse_df
        squares = np.square(z)
        weight, logarithm = 1 / (1 + a * squares), np.log1p(a * squares)
        damped, (constant, constant_slope, _) = squares * weight, self._normaliser
        deviance = logarithm * ((1 + a) / (2 * a)) + (self._log_sigma + constant)
        slopes = [z * weight * ((1 + a) * unit), 1 - (1 + a) * damped]
        if self.shape is None:
            by_a = (logarithm / a + (1 + a) * _thinning(a, damped, logarithm)) / 2 + constant_slope
            slopes.append(np.sin(2 * self.shapes[..., 1:]) * by_a)
        return deviance, np.stack(slopes, axis=-2)

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        (z, unit), a = self._standardised(eta, response), self._inverse_df
        squares = np.square(z)
        weight = 1 / (1 + a * squares)
        damped, pull = squares * weight, z * weight * unit
        entries = {
            (0, 0): weight * (2 * weight - 1) * ((1 + a) * np.square(unit)),
            (1, 0): pull * weight * (-2 * (1 + a)),
            (1, 1): damped * weight * (2 * (1 + a)),
        }
        if (pairs[0] == 2).any():
            t, logarithm = self.shapes[..., 1:], np.log1p(a * squares)
            thinning, (_, slope, bend) = _thinning(a, damped, logarithm), self._normaliser
            by_a = (logarithm / a + (1 + a) * thinning) / 2 + slope
            a_times_bend = bend - thinning - (1 + a) / 2 * np.square(damped)
            excess = np.sin(2 * t) * ((1 + a) * damped - 1)
            entries[2, 0], entries[2, 1] = -pull * excess, damped * excess
            entries[2, 2] = 2 * np.cos(2 * t) * by_a + 4 * (1 - a) * a_times_bend
        return np.stack([entries[max(pair), min(pair)] for pair in zip(*pairs, strict=True)], -2)

    @property
    def _normaliser(self) -> Floats:
        a = self._inverse_df
        return _normaliser(tuple(a.flat)).reshape(3, *a.shape)

    def working_curvature(self, eta: Floats, response: Response) -> Floats:
        """The expected one: an outlier's own is negative."""
        a = self._inverse_df
        return np.full((1, *eta.shape), (1 + a) / (1 + 3 * a) * np.exp(-2 * self._log_sigma))

    def negligible_loss(self, n: float, lightest: float) -> float:
        """The target's unit moves the loss by a constant, which may take it through 0."""
        return n

    def size(self, mean: Floats, spread: float) -> float:
        return 1.0

    def unit(self, spread: float) -> float:
        return spread

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores | None:
        """Each is the score of sigma, which no outlier can rule."""
        squares = np.square(self._standardised(eta, response)[0]) / left
        return SpreadScores.of_residuals(np.sqrt(squares / (1 + self._inverse_df * squares)))

    def residual_reach(self, level: float) -> float | None:
        return math.exp(self._log_sigma[0]) * critical_value(level, 1 / self._inverse_df[0])

    def law(self, eta: Floats, response: Response) -> Any:
        from scipy import stats

        return stats.t(1 / self._inverse_df[0], eta[0], math.exp(self._log_sigma[0]))

    def prediction_interval(
        self, eta: Floats, moves: Floats, level: float, widening: float
    ) -> tuple[Floats, Floats]:
        half = np.hypot(self.reach(moves), self.residual_reach(level) or 0.0)
        return eta - half, eta + half

    def parameters(self, intercept: float, precision: Precision) -> Iterator[Parameter]:
        ways, each = np.array([-1, 1]), np.eye(1 + self.shape_count)
        ends = np.exp(self.shapes[0] + ways * precision.reach(*each[1]))
        yield Parameter("sigma", math.exp(self.shapes[0]), *ends)
        if self.shape is not None:
            yield Parameter("df", self.shape)
            return
        t = folded_angle(self.shapes[1])
        angles = np.clip([t, *(t - ways * precision.reach(*each[2]))], 0, np.pi / 2)
        with np.errstate(divide="ignore"):
            figures = np.sin(angles) ** -2
        yield Parameter("df", *figures)

    def distribution(self, eta: Floats, precision: Precision) -> Iterator[Parameter]:
        return self._means("mu", eta, precision)


def _thinning(a: Floats, damped: Floats, logarithm: Floats) -> Floats:
    """The slope in a of log(1 + a z^2) / a, from z^2 / (1 + a z^2) and that logarithm."""
    return np.square(damped) * log1p_remainder(-a * damped, -logarithm)


@lru_cache(maxsize=8)  # Every block of a pass asks for the same.
def _normaliser(inverse_df: tuple[float, ...]) -> Floats:
    """Minus the logarithm of the standard density at 0; its slope in a = 1 / df; and a times its
    second derivative."""
    a = np.array(inverse_df)
    half, logarithm = 1 / (2 * a), np.log1p(a)
    changes = [stirling_error(half, k) - stirling_error(half + 0.5, k) for k in range(3)]
    value = changes[0] + 0.5 - half * logarithm + math.log(2 * math.pi) / 2
    slope = -2 * half**2 * changes[1] - _thinning(a, 1 / (1 + a), logarithm) / 2
    return np.array([value, slope, 2 * half**3 * changes[2] - 2 * slope + 0.5 / (1 + a) ** 2])
