"""A target of 0 or more, whose mean is exp(eta) and whose variance follows from that mean."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods.figures import Parameter, Precision
from mlecli.likelihoods.likelihood import Likelihood
from mlecli.likelihoods.links import Link, Log
from mlecli.likelihoods.support import Response
from mlecli.tails import critical_value

LARGEST_LOG_MEAN = 100.0
"""Far above any count, and low enough that the fourth power of a mean stays finite."""


class LogLinear(Likelihood):
    usual_link: ClassVar[Link] = Log()
    mean_name: ClassVar[str] = "mu"

    @abstractmethod
    def relative_variance(self, eta: Floats) -> Floats:
        """The variance over the squared mean."""

    def variance(self, eta: Floats, response: Response) -> Floats:
        eta = np.clip(eta, -3 * LARGEST_LOG_MEAN, 3 * LARGEST_LOG_MEAN)
        return self.relative_variance(eta) * np.exp(2 * eta)

    def strata(self, response: Response) -> Ints:
        return np.asarray(response.y == 0, dtype=np.intp)

    def degenerate(self, mean: Floats) -> str | None:
        return f"has no {self.support.noun} above 0" if mean[0] == 0 else None

    def prediction_interval(
        self, eta: Floats, moves: Floats, level: float, widening: float
    ) -> tuple[Floats, Floats]:
        """The quantiles at two means, as far apart as the doubt about eta widens the noise."""
        noise = critical_value(level, None) * np.sqrt(np.log1p(self.relative_variance(eta)))
        doubt = np.hypot(noise, self.reach(moves)) - noise
        low, high = (self.law(eta + way * doubt, Response(eta[0])) for way in (-1, 1))
        return low.ppf((1 - level) / 2)[None], high.ppf((1 + level) / 2)[None]

    def distribution(self, eta: Floats, precision: Precision) -> Iterator[Parameter]:
        return self._means(self.mean_name, eta, precision)
