"""Noise that is added to the prediction and has a scale of its own: y = eta + scale * noise."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods.figures import Parameter, Precision, SpreadScores
from mlecli.likelihoods.likelihood import Likelihood
from mlecli.likelihoods.links import Identity, Link
from mlecli.likelihoods.support import NUMBERS, Response


class LocationScale(Likelihood):
    support = NUMBERS
    usual_link: ClassVar[Link] = Identity()
    power: ClassVar[int] = 1
    """The loss is in this power of the target's unit."""

    @property
    @abstractmethod
    def log_normaliser(self) -> float:
        """The logarithm of the noise density at 0."""

    @abstractmethod
    def noise_interval(self, level: float) -> tuple[float, float]:
        """Between which the noise falls with probability `level`."""

    @property
    def factor(self) -> float:
        return self.power * self.scale**self.power

    def with_factor(self, factor: float) -> Self:
        return replace(self, scale=(factor / self.power) ** (1 / self.power))

    def at_spread(self, spread: Floats) -> tuple[Floats, Floats]:
        return self.power * spread**self.power, self.log_normaliser + np.log(self.scale / spread)

    def likeliest_scale(self, deviance: float, n: float) -> float:
        return math.pow(deviance / n, 1 / self.power)

    def scaled_to(self, deviance: float, n: float) -> Self:
        if not self.estimates_scale:
            return self
        return replace(self, scale=self.likeliest_scale(deviance, n))

    def log_likelihood(self, deviance: float, n: float) -> float:
        if self.scale == 0:
            return np.inf if deviance == 0 else -np.inf
        return n * self.log_normaliser - deviance / self.factor

    def negligible_loss(self, n: float, lightest: float) -> float:
        return 1e-300

    def size(self, mean: Floats, spread: float) -> float:
        return float(mean[0] ** 2 + spread**2)

    def unit(self, spread: float) -> float:
        return spread

    def fits_exactly(self, deviance: float, n: float, rounding: float) -> bool:
        return self.likeliest_scale(deviance, n) <= rounding

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores | None:
        return SpreadScores.of_residuals((self.on_eta_scale(response.y) - eta[0]) / np.sqrt(left))

    def residual_reach(self, level: float) -> float | None:
        return max(map(abs, self.noise_interval(level)))

    def prediction_interval(
        self, eta: Floats, moves: Floats, level: float, widening: float
    ) -> tuple[Floats, Floats]:
        reach, (below, above) = self.reach(moves), self.noise_interval(level)
        middle, half = eta + (below + above) / 2, np.hypot(reach, widening * (above - below) / 2)
        return self.link_function.mean(middle - half), self.link_function.mean(middle + half)

    def scale_interval(self, n: float, spare: float, level: float) -> tuple[float, float]:
        """Twice the loss over c is chi-squared: exactly so for gaussian noise."""
        from scipy.special import chdtri

        tails = [(1 - level) / 2, (1 + level) / 2]
        freedom = spare + n * (2 / self.power - 1)
        low, high = self.scale * (2 * n / self.power / chdtri(freedom, tails)) ** (1 / self.power)
        return low, high

    def parameters(self, intercept: float, precision: Precision) -> Iterator[Parameter]:
        assert self.scale_name is not None
        if precision.spare and self.estimates_scale:
            ends = self.scale_interval(precision.n, precision.spare, precision.level)
            yield Parameter(self.scale_name, self.scale, *ends)
        else:
            yield Parameter(self.scale_name, self.scale)

    def distribution(self, eta: Floats, precision: Precision) -> Iterator[Parameter]:
        centre, reach = float(eta[0, 0]), precision.reach(1)
        yield Parameter("mu", centre, centre - reach, centre + reach)
