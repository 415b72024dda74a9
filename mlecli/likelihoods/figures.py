"""The plain values in which a likelihood answers questions about itself."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlecli.arrays import Floats


@dataclass(frozen=True)
class Derivation:
    """The steps from a density to its loss, in words for `--explain`."""

    density: str
    log_likelihood: str
    constant: str
    """The part of the log-likelihood that does not depend on the weights."""
    loss: str
    factor: str = "1"
    """c, in: loss = c * (constant - log-likelihood)."""


class Parameter(NamedTuple):
    """The ends of its interval are NaN if it has none. A value or an upper end may be infinite."""

    name: str
    value: float
    low: float = np.nan
    high: float = np.nan
    label: str | None = None


@dataclass(frozen=True)
class Precision:
    """How well a fit knows its intercepts and shapes, for intervals at `level`."""

    level: float
    moves: Floats | None = None
    """(any, outputs + shapes): independent changes that together make their error, each times the
    level's critical value."""
    spare: float | None = None
    """The observations left to tell the noise scale, if they are independent and count alike."""
    n: float = np.nan

    def reach(self, *gradient: float) -> float:
        """Half the interval of a function of the intercepts and shapes, by the delta method."""
        return np.nan if self.moves is None else float(np.linalg.norm(self.moves @ gradient))


@dataclass(frozen=True)
class SpreadScores:
    """For each row, a measure of its residual's size, with cumulants if the model is right."""

    score: Floats
    variance: Floats
    third_cumulant: Floats
    ratio: Floats
    """The squared residual over its variance."""
    pooled: bool = False
    """Whether the scores are merely alike from row to row, so that the rows' own moments serve."""

    @classmethod
    def of_squares(
        cls, squares: Floats, kurtosis: Floats, higher: Floats | None = None
    ) -> "SpreadScores":
        """From squared Pearson residuals and the target's excess kurtosis.

        `higher` is 10 times its squared skewness, plus its sixth standardised cumulant: by default,
        that of poisson counts. Small counts, whose squares are wild, weigh less.
        """
        kurtosis = np.clip(kurtosis, 0, 1e50)
        higher = kurtosis * (10 + kurtosis) if higher is None else np.minimum(higher, 1e150)
        weight = 1 / (2 + kurtosis)
        return cls(
            (squares - 1) * weight, weight, (8 + 12 * kurtosis + higher) * weight**3, squares
        )

    @classmethod
    def of_residuals(cls, residuals: Floats) -> "SpreadScores":
        """The root of a residual's size is nearly symmetric, and one outlier cannot rule it."""
        ones = np.ones(len(residuals))
        return cls(np.sqrt(np.abs(residuals)), ones, ones, ones, pooled=True)
