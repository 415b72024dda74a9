"""Gamma noise has a spread in proportion to its mean. With shape a and mean mu = exp(eta),

    -log p(y) = a (y / mu + log mu) + log Gamma(a) - a log a - (a - 1) log y

The shape only multiplies the loss, so it is kept as the `scale` 1 / a.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods.assumptions import Exponential
from mlecli.likelihoods.figures import Derivation, Parameter, Precision, SpreadScores
from mlecli.likelihoods.links import Link, LogMean
from mlecli.likelihoods.log_linear import LogLinear
from mlecli.likelihoods.special import stirling_error
from mlecli.likelihoods.support import POSITIVE, Response
from mlecli.tails import critical_value

LARGEST_LOG_RATIO = 230.0
"""Of a target to its mean. Its exponential is 1e100."""
SCALE_STEPS = 8
"""Newton's method, on an equation that is nearly linear in the scale, has every digit by then."""
LEAST_LOSS = 1e-40
"""For each row. Below it the fit is exact."""


@dataclass(frozen=True, eq=False)
class Gamma(LogLinear):
    shape: float | None = None

    name = "gamma"
    loss_name = "gamma_loss"
    support = POSITIVE
    usual_link: ClassVar[Link] = LogMean()
    scale_name = "shape"
    derivation = Derivation(
        density="(shape y / mu)^shape exp(-shape y / mu) / (y Gamma(shape)), with mu = exp(eta)",
        log_likelihood="constant - shape * sum[y / mu + log mu]",
        constant="sum[shape log(shape y) - log y - log Gamma(shape)]",
        loss="sum[y / mu + log mu]",
        factor="1 / shape",
    )

    def __post_init__(self) -> None:
        if self.shape is not None:
            object.__setattr__(self, "scale", 1 / self.shape)

    def _log_ratio(self, eta: Floats, response: Response) -> Floats:
        return np.minimum(np.log(response.y) - eta, LARGEST_LOG_RATIO)

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        log_ratio = self._log_ratio(eta, response)
        excess = np.expm1(log_ratio)
        return (excess - log_ratio)[..., 0, :], -excess

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        return np.exp(self._log_ratio(eta, response))

    @property
    def works_with_hessian(self) -> bool:
        return False

    def working_curvature(self, eta: Floats, response: Response) -> Floats:
        """The expected one, so that a large target has no more leverage than a small one."""
        return np.ones((1, *eta.shape))

    def least_loss(self, response: Response) -> Floats:
        return 1 + np.log(response.y)

    def negligible_loss(self, n: float, lightest: float) -> float:
        return 1e-300

    @property
    def factor(self) -> float:
        return self.scale

    @property
    def estimates_scale(self) -> bool:
        return self.shape is None

    def with_factor(self, factor: float) -> Self:
        return replace(self, scale=factor)

    def scaled_to(self, deviance: float, n: float) -> Self:
        """Solve log a - digamma(a) = deviance / n."""
        if not self.estimates_scale:
            return self
        if deviance <= LEAST_LOSS * n:
            return replace(self, scale=0.0)
        scale = 2 * deviance / n
        for _ in range(SCALE_STEPS):
            miss = scale / 2 - float(stirling_error(1 / scale, 1)) - deviance / n
            scale -= miss / (1 / 2 + float(stirling_error(1 / scale, 2)) / scale**2)
        return replace(self, scale=scale)

    def scale_information(self, n: float) -> float | None:
        if not self.estimates_scale or not self.scale:
            return None
        return n * (self.scale**2 / 2 + float(stirling_error(1 / self.scale, 2)))

    def best_log_likelihood(self, response: Response) -> Floats:
        return -np.log(response.y)

    def log_likelihood(self, deviance: float, n: float) -> float:
        if self.scale == 0:
            return np.inf if deviance == 0 else -np.inf
        return n * float(self.at_spread(np.array(self.spread))[1]) - deviance / self.scale

    def spread_prior(self, unit: float) -> Exponential | None:
        return Exponential("1/sqrt(shape)") if self.estimates_scale else None

    @property
    def spread(self) -> float:
        return math.sqrt(self.scale)

    def at_spread(self, spread: Floats) -> tuple[Floats, Floats]:
        scale = np.square(spread)
        return scale, -np.log(2 * math.pi * scale) / 2 - stirling_error(1 / scale)

    def on_eta_scale(self, y: Floats) -> Floats:
        return np.log(y)

    def size(self, mean: Floats, spread: float) -> float:
        return 1 + math.log(mean[0]) ** 2

    def fits_exactly(self, deviance: float, n: float, rounding: float) -> bool:
        return 2 * deviance <= n * rounding**2

    def relative_variance(self, eta: Floats) -> Floats:
        return np.full(eta.shape, self.scale)

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores | None:
        return SpreadScores.of_residuals(
            np.expm1(self._log_ratio(eta, response))[0] / np.sqrt(left)
        )

    def law(self, eta: Floats, response: Response) -> Any:
        from scipy import stats

        return stats.gamma(1 / self.scale, scale=self.scale * self.mean(eta[0]))

    def parameters(self, intercept: float, precision: Precision) -> Iterator[Parameter]:
        shape = self.shape or (1 / self.scale if self.scale else np.inf)
        if precision.spare and (information := self.scale_information(precision.spare)):
            ratio = np.exp(critical_value(precision.level, None) / (shape * math.sqrt(information)))
            # Each fitted weight takes up a row's worth of the spread, as in least squares.
            middle = shape * precision.spare / precision.n
            yield Parameter("shape", shape, middle / ratio, max(middle * ratio, shape))
        else:
            yield Parameter("shape", shape)

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        return None if l1 else f"GammaRegressor(alpha={2 * l2 / n:.10g})"

    def glmnet(
        self, l1: float, l2: float, n: float, spread: float | None
    ) -> tuple[str, float, float] | None:
        return "Gamma('log')", l1 / n, 2 * l2 / n
