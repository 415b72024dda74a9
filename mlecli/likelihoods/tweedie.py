"""Tweedie noise: exact zeros beside amounts, with the variance dispersion * mu^power.

    -log p(y) = (mu^(2-p) / (2-p) - y mu^(1-p) / (1-p)) / dispersion - log a(y, shapes)

The shapes are the logarithm of the dispersion, and t, with the power 1.05 + 0.9 sin(t)^2. Both are
fitted by likelihood, so what is minimised is -log p times a `scale` that is held at the dispersion.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.errors import BadInput, NoEstimate
from mlecli.likelihoods.assumptions import Assumption, EvenBetween, Flat
from mlecli.likelihoods.compound import Compound, log_peak
from mlecli.likelihoods.figures import Derivation, Parameter, Precision, SpreadScores
from mlecli.likelihoods.likelihood import Likelihood
from mlecli.likelihoods.links import Link, LogMean
from mlecli.likelihoods.log_linear import LARGEST_LOG_MEAN, LogLinear
from mlecli.likelihoods.poisson import Poisson
from mlecli.likelihoods.special import clear_of_limits, folded_angle
from mlecli.likelihoods.support import NOT_NEGATIVE, Response

LEAST_POWER, POWER_RANGE = 1.05, 0.9
"""On whole numbers the likelihood is unbounded near a power of 1, so the search stays clear."""
PROFILE_POINTS = 13
LARGEST_LOG_DISPERSION = 250.0
STEEPEST = 230.0
"""An exponent. Its exponential is 1e100."""


@dataclass(frozen=True, eq=False)
class Tweedie(LogLinear):
    shape: float | None = None

    name = "tweedie"
    loss_name = "tweedie_loss"
    support = NOT_NEGATIVE
    usual_link: ClassVar[Link] = LogMean()
    convex = False
    may_separate = True
    derivation = Derivation(
        density="a(y) exp(-(mu^(2-p) / (2-p) - y mu^(1-p) / (1-p)) / dispersion)",
        log_likelihood="sum log a(y) - sum[mu^(2-p) / (2-p) - y mu^(1-p) / (1-p)] / dispersion",
        constant="sum log a(y)",
        loss="sum[mu^(2-p) / (2-p) - y mu^(1-p) / (1-p)]",
        factor="dispersion",
    )

    @classmethod
    def of(cls, classes: tuple[str, ...], settings: Mapping[str, Any]) -> Likelihood:
        tweedie, power = super().of(classes, settings), settings.get("shape", 1.5)
        if not 1 <= power < 2:
            raise BadInput(
                f"--shape is tweedie noise's power: from 1 to below 2, not {power:g}.",
                "A power of 2 is --noise gamma." if power == 2 else "",
            )
        return QuasiPoisson() if power == 1 else tweedie

    @property
    def definitions(self) -> str:
        return "mu = exp(eta), p is the power, and a(y) is a series that does not involve mu"

    @property
    def shape_count(self) -> int:
        return 2 if self.shape is None else 1

    @property
    def _log_dispersion(self) -> Floats:
        return np.clip(self.shapes[..., :1], -LARGEST_LOG_DISPERSION, LARGEST_LOG_DISPERSION)

    @property
    def _power(self) -> Floats:
        """(..., 1)."""
        return _power_at(self.shapes[..., 1:]) if self.shape is None else np.array([self.shape])

    def shape_priors(self, unit: float) -> tuple[Assumption, ...]:
        """The dispersion's unit depends on the power, and only a flat logarithm is free of it."""
        power = EvenBetween("power", LEAST_POWER, LEAST_POWER + POWER_RANGE)
        return (Flat("log dispersion"), power)[: self.shape_count]

    def first_shapes(self, mean: Floats, spread: float) -> Floats:
        if len(self.shapes):
            return self.shapes
        dispersion = (spread or mean[0]) ** 2 / 2 / mean[0] ** (self.shape or _power_at(np.pi / 4))
        return np.array([math.log(dispersion), np.pi / 4])[: self.shape_count]

    def off_boundary(self) -> Floats:
        shapes = self.shapes.copy()
        shapes[..., 1:] = clear_of_limits(shapes[..., 1:])
        return shapes

    def restarts(self) -> Floats:
        at_a_limit = not np.array_equal(self.off_boundary(), self.shapes)
        return np.linspace(0, np.pi / 2, PROFILE_POINTS if at_a_limit else 0)

    def unbounded(self) -> NoEstimate:
        return NoEstimate(
            "The tweedie likelihood has no maximum: the fit passes through every amount, and it "
            "grows without bound as the dispersion goes to 0.",
            "Use fewer features, a larger --lambda, or --shape 1 for quasi-Poisson.",
        )

    def no_peak(self) -> NoEstimate:
        return NoEstimate(
            f"The tweedie likelihood has no peak for a power between {LEAST_POWER} and "
            f"{LEAST_POWER + POWER_RANGE:g}: it is greatest at {self._power[0]:.3g}.",
            "Fix the power with --shape 1.5, or with --shape 1 for quasi-Poisson. Or use --noise "
            "negative-binomial for counts, and --noise gamma where no value is 0.",
        )

    def _parts(self, eta: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        """mu^(2-p), y mu^(1-p), and eta as far as they can follow it."""
        held = np.clip(eta[..., 0, :], -5 * LARGEST_LOG_MEAN, 2 * LARGEST_LOG_MEAN)
        grown = np.exp((2 - self._power) * np.minimum(eta[..., 0, :], held))
        return grown, y * np.exp(np.minimum((1 - self._power) * held, STEEPEST)), held

    def _log_terms(self, log_mean: Floats) -> Floats:
        """Of the number of amounts that are expected at this mean."""
        return (2 - self._power) * log_mean - self._log_dispersion - np.log(2 - self._power)

    def _peaks(self, y: Floats) -> Floats:
        """(3, ..., rows): `log_peak` at each target, and 0 where that is 0."""
        log_terms = self._log_terms(np.log(y[y > 0]))
        peaks = np.zeros((*log_terms.shape[:-1], 3, len(y)))
        shapes = np.broadcast_to((2 - self._power) / (self._power - 1), (*peaks.shape[:-2], 1))
        for fit in np.ndindex(peaks.shape[:-2]):
            peaks[fit][:, y > 0] = log_peak(log_terms[fit], float(shapes[fit][0]))
        return np.moveaxis(peaks, -2, 0)

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        y, up, down = response.y, 2 - self._power, self._power - 1
        (grown, shrunk, held), log_y = self._parts(eta, y), np.log(y + (y == 0))
        own, apart = y**up, held - log_y
        # Each is a difference from its value at mu = y, which keeps a close fit's digits.
        rise = np.where(y > 0, own * np.expm1(up * apart), grown) / up
        fall = own * np.expm1(np.minimum(-down * apart, STEEPEST)) / down
        impossible = (y > 0) * np.abs(eta[..., 0, :] - held)
        precision, (peak, by_terms, by_shape) = np.exp(-self._log_dispersion), self._peaks(y)
        misfit = precision * (rise + fall)
        slopes = [precision * (grown - shrunk), by_terms - misfit]
        if self.shape is None:
            by_power = (rise - grown * apart) / up - (fall + shrunk * apart) / down
            by_power = precision * by_power - misfit * log_y
            by_power += by_terms * (log_y - 1 / up) + by_shape / down**2
            slopes.append(POWER_RANGE * np.sin(2 * self.shapes[..., 1:]) * by_power)
        return self.scale * (misfit - peak + impossible), self.scale * np.stack(slopes, axis=-2)

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        (grown, shrunk, _), p = self._parts(eta, response.y), self._power
        own = self.scale * np.exp(-self._log_dispersion) * ((2 - p) * grown + (p - 1) * shrunk)
        return self._by_differences(own[..., None, :], eta, response, pairs)

    def working_curvature(self, eta: Floats, response: Response) -> Floats:
        """The expected one, so that a large target has no more leverage than a small one."""
        grown = self._parts(eta, response.y)[0]
        return (self.scale * np.exp(-self._log_dispersion) * grown)[None, None]

    def least_loss(self, response: Response) -> Floats:
        """It depends on the shapes, so it is known only once they are."""
        if not len(self.shapes):
            return np.zeros_like(response.y)
        y, p = response.y, self._power
        return np.asarray(y ** (2 - p) / ((2 - p) * (p - 1)) + self.scale * self._peaks(y)[0])

    def negligible_loss(self, n: float, lightest: float) -> float:
        return n * self.scale

    def size(self, mean: Floats, spread: float) -> float:
        return 0.0

    @property
    def factor(self) -> float:
        return self.scale

    def with_factor(self, factor: float) -> Self:
        return replace(self, scale=factor)

    def rescaled(self) -> Self:
        return self.with_factor(math.exp(self._log_dispersion[0]))

    def best_log_likelihood(self, response: Response) -> Floats:
        return np.asarray(-np.log(response.y + (response.y == 0)))

    def log_likelihood(self, deviance: float, n: float) -> float:
        return -deviance / self.scale

    def relative_variance(self, eta: Floats) -> Floats:
        return np.asarray(
            np.exp(np.minimum(self._log_dispersion + (self._power - 2) * eta, STEEPEST))
        )

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores | None:
        ratio, p = self.relative_variance(eta)[0], self._power
        variance = self.variance(eta, response)[0] + 1e-300
        squares = np.square(response.y - self.mean(eta)[0]) / (variance * left)
        kurtosis = p * (2 * p - 1) * ratio
        higher = ratio * (10 * p**2 + kurtosis * (3 * p - 2) * (4 * p - 3))
        return SpreadScores.of_squares(squares, kurtosis, higher)

    def law(self, eta: Floats, response: Response) -> Any:
        power = float(self._power[0])
        return Compound(self.mean(eta[0]), self._log_terms(eta[0]), (2 - power) / (power - 1))

    def parameters(self, intercept: float, precision: Precision) -> Iterator[Parameter]:
        ways, each = np.array([-1, 1]), np.eye(1 + self.shape_count)
        ends = np.exp(self.shapes[0] + ways * precision.reach(*each[1]))
        yield Parameter("dispersion", math.exp(self.shapes[0]), *ends)
        if self.shape is not None:
            yield Parameter("power", self.shape)
            return
        angles = folded_angle(self.shapes[1]) + ways * precision.reach(*each[2])
        yield Parameter("power", self._power[0], *_power_at(np.clip(angles, 0, np.pi / 2)))

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        power, alpha = self._power[0], 2 * l2 / n
        return None if l1 else f"TweedieRegressor(power={power:.10g}, alpha={alpha:.10g})"


def _power_at(t: Floats | float) -> Floats:
    return np.asarray(LEAST_POWER + POWER_RANGE * np.sin(t) ** 2)


@dataclass(frozen=True, eq=False)
class QuasiPoisson(Poisson):
    """The Poisson loss for any target of 0 or more. It assumes nothing but the mean."""

    shape: float = 1.0

    name = "tweedie"
    support = NOT_NEGATIVE
    has_density = False

    def best_log_likelihood(self, response: Response) -> Floats:
        return np.zeros_like(response.y)

    def log_likelihood(self, deviance: float, n: float) -> float:
        return math.nan

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores | None:
        return None

    def parameters(self, intercept: float, precision: Precision) -> Iterator[Parameter]:
        yield Parameter("power", self.shape)
