"""What a model keeps of its posterior: draws, their certificate, or a one-parameter update."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats
from mlecli.model.parts import Estimate, Vector, finite


@dataclass(frozen=True)
class Draws:
    """Enough draws to predict with. They belong to the predictor's shifted and scaled columns."""

    coefficients: tuple[tuple[Vector, ...], ...]
    shapes: tuple[Vector, ...]
    scales: Vector
    """Of the noise."""

    @cached_property
    def beta(self) -> Floats:
        """(draws, outputs, width)."""
        return np.array(self.coefficients)


def summarise(term: str, label: str | None, values: Floats, level: float) -> Estimate:
    """The mean, the standard deviation and the equal-tailed interval of one quantity's draws."""
    low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2])
    figures = finite(values.mean()), finite(values.std(ddof=1)), finite(low), finite(high)
    return Estimate(term, label, *figures, p_positive=float((values > 0).mean()))
