"""Negative-binomial noise: poisson counts whose rates vary, so the variance is mu + mu^2 / theta.

With alpha = 1 / theta and d the error of Stirling's formula, the loss above its least is

    y log(y / mu) - (y + theta) log((y + theta) / (mu + theta))
    + log(1 + alpha y) / 2 + d(theta) - d(y + theta)

which keeps its digits at any count and any theta. The fitted shape is t, with alpha = t^2, so the
poisson limit lies at t = 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods.assumptions import Assumption, ExponentialSize
from mlecli.likelihoods.counts import of_counts, stirling_remainder
from mlecli.likelihoods.figures import Derivation, Parameter, Precision, SpreadScores
from mlecli.likelihoods.log_linear import LARGEST_LOG_MEAN, LogLinear
from mlecli.likelihoods.special import (
    CLEAR_OF_LIMIT,
    NEAR_LIMIT,
    log1p_remainder,
    log_ratio,
    stirling_error,
)
from mlecli.likelihoods.support import COUNTS, Response

LEAST_ALPHA = 1e-60
"""It stands for 0, and leaves theta finite."""
POISSON_ALPHA = 1e-13
"""Below this, SciPy's 1 - p has no digits left, and no count can tell the two laws apart."""


@dataclass(frozen=True, eq=False)
class NegativeBinomial(LogLinear):
    shape: float | None = None

    name = "negative-binomial"
    loss_name = "negative_binomial_loss"
    support = COUNTS
    convex = False
    may_separate = True
    may_saturate = True
    special_case = "poisson"
    derivation = Derivation(
        density="C(y + theta - 1, y) q^y (1 - q)^theta, with q = mu / (mu + theta), mu = exp(eta)",
        log_likelihood="sum log p(y)",
        constant="0",
        loss="-sum log p(y)",
    )

    @property
    def shape_count(self) -> int:
        return int(self.shape is None)

    @property
    def _alpha(self) -> Floats:
        """(..., 1)."""
        if self.shape is not None:
            return np.array([max(1 / self.shape, LEAST_ALPHA)])
        return np.clip(np.square(self.shapes), LEAST_ALPHA, 1 / LEAST_ALPHA)

    def shape_priors(self, unit: float) -> tuple[Assumption, ...]:
        return (ExponentialSize("1/sqrt(theta)"),)[: self.shape_count]

    def first_shapes(self, mean: Floats, spread: float) -> Floats:
        """Half the excess of the target's variance: the features will explain some."""
        alpha = np.clip((spread**2 / mean - 1) / mean / 2, CLEAR_OF_LIMIT**2, 4)
        return np.sqrt(alpha)[: self.shape_count]

    def boundaries(self) -> Iterator[Floats]:
        if self.shape_count:
            yield np.zeros(1)

    def off_boundary(self) -> Floats:
        return np.where(np.abs(self.shapes) < NEAR_LIMIT, CLEAR_OF_LIMIT, self.shapes)

    @property
    def at_special_case(self) -> bool:
        return self.shape_count > 0 and not self.shapes.any()

    def remarks(self) -> Iterator[str]:
        if self.at_special_case:
            yield (
                "theta runs to infinity: the counts spread no more than poisson noise allows, "
                "so the fit is that limit, --noise poisson"
            )

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        deviance, by_eta, by_alpha = self._terms(eta[..., 0, :], response.y)
        slopes = [by_eta, 2 * self.shapes * by_alpha] if self.shape_count else [by_eta]
        return deviance, np.stack(slopes, axis=-2)

    def _terms(self, eta: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        """The deviance, and its slopes in eta and in alpha."""
        alpha, held = self._alpha, np.clip(eta, -LARGEST_LOG_MEAN, LARGEST_LOG_MEAN)
        mu = np.exp(held)
        residual, smaller = y - mu, np.minimum(y, mu)
        pull = residual / (1 + alpha * mu)
        widened = log_ratio(alpha * residual, 1 + alpha * smaller)
        own, by_alpha = of_counts(partial(_of_the_count, alpha), y)
        deviance = y * log_ratio(residual, smaller + alpha * mu * y + (y == 0))
        deviance += own - widened / alpha + y * np.maximum(held - eta, 0)
        by_alpha = by_alpha + np.square(pull) * log1p_remainder(alpha * pull, widened)
        return deviance, -pull, by_alpha

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        alpha, y, t = self._alpha, response.y, self.shapes
        mu = np.exp(np.clip(eta[..., 0, :], -LARGEST_LOG_MEAN, LARGEST_LOG_MEAN))
        inflation = 1 + alpha * mu
        entries = [mu / inflation * (1 + alpha * y) / inflation]
        if pairs[0].any():
            pull, by_alpha = (y - mu) / inflation, self._terms(eta[..., 0, :], y)[2]
            bend = of_counts(partial(_bend_of_the_count, alpha), y)
            entries.append(2 * t * pull * mu / inflation)
            entries.append(4 * (bend - np.square(pull) / (1 + alpha * y)) - 6 * by_alpha)
        return np.stack([entries[place] for place in pairs[0] + pairs[1]], axis=-2)

    @property
    def works_with_hessian(self) -> bool:
        return False

    def working_curvature(self, eta: Floats, response: Response) -> Floats:
        """The expected one, so that a large count has no more leverage than a small one."""
        return 1 / self.relative_variance(np.minimum(eta, LARGEST_LOG_MEAN))[None]

    def least_loss(self, response: Response) -> Floats:
        return stirling_remainder(response.y)

    def best_log_likelihood(self, response: Response) -> Floats:
        return -self.least_loss(response)

    def size(self, mean: Floats, spread: float) -> float:
        return min(float(mean[0]), spread + 1)

    def relative_variance(self, eta: Floats) -> Floats:
        return np.exp(np.minimum(-eta, 3 * LARGEST_LOG_MEAN)) + self._alpha

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores | None:
        alpha, inverse = self._alpha, 1 / (self.variance(eta, response)[0] + 1e-100)
        squares = np.square(response.y - self.mean(eta)[0]) * inverse / left
        higher = inverse * (10 + inverse + 30 * alpha) + alpha * (40 + 120 * alpha)
        return SpreadScores.of_squares(squares, inverse + 6 * alpha, higher)

    def law(self, eta: Floats, response: Response) -> Any:
        from scipy import stats

        alpha, mu = float(self._alpha[0]), self.mean(eta[0])
        if alpha < POISSON_ALPHA:
            return stats.poisson(mu)
        return stats.nbinom(1 / alpha, 1 / (1 + alpha * mu))

    def parameters(self, intercept: float, precision: Precision) -> Iterator[Parameter]:
        if self.shape is not None:
            yield Parameter("theta", self.shape)
            return
        t, reach = abs(self.shapes[0]), precision.reach(0, 1)
        with np.errstate(divide="ignore"):
            figures = np.maximum([t, t + reach, t - reach], 0) ** -2
        yield Parameter("theta", *figures)


def _of_the_count(alpha: Floats, y: Floats) -> Floats:
    """The part of the deviance that does not depend on the mean, and its slope in alpha."""
    theta = 1 / alpha
    value = np.log1p(alpha * y) / 2 + stirling_error(theta) - stirling_error(y + theta)
    change = stirling_error(theta, 1) - stirling_error(y + theta, 1)
    return np.array([value, y / (2 * (1 + alpha * y)) - theta**2 * change])


def _bend_of_the_count(alpha: Floats, y: Floats) -> Floats:
    """For that slope g, the sum 2 g + alpha g'."""
    theta, share = 1 / alpha, y / (1 + alpha * y)
    change = stirling_error(theta, 2) - stirling_error(y + theta, 2)
    return share - alpha * np.square(share) / 2 + theta**3 * change
