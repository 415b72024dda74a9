"""What a model keeps of its posterior: draws, and their certificate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.model.parts import Estimate, Vector, finite


@dataclass(frozen=True)
class Draws:
    """Enough draws to predict with. They belong to the predictor's shifted and scaled columns."""

    coefficients: tuple[tuple[Vector, ...], ...]
    shapes: tuple[Vector, ...]
    scales: Vector
    """Of the noise."""
    effects: tuple[tuple[tuple[Vector, ...], ...], ...] = ()
    """For each grouping, each draw's effects less their mean. The last level is any new one."""

    @cached_property
    def effect_moves(self) -> list[Floats]:
        """For each grouping, (draws, terms, levels + 1)."""
        return list(map(np.array, self.effects))

    @cached_property
    def beta(self) -> Floats:
        """(draws, outputs, width)."""
        return np.array(self.coefficients)


@dataclass(frozen=True)
class LeftOut:
    """The log-likelihood of each row under the posterior of the others, summed."""

    log_likelihood: float
    std_error: float
    effective_parameters: float
    pareto_k: float | None
    """The worst row's, of those whose weights are uneven enough to need smoothing."""
    pareto_limit: float
    unreliable_rows: int
    """Those past that limit."""


@dataclass(frozen=True)
class Sampling:
    """How the draws were made, and their certificate: the worst figures of all that is reported."""

    method: str
    chains: int
    draws: int
    divergences: int
    r_hat: float
    ess_bulk: float
    ess_tail: float
    seed: int
    assumed: dict[str, str]
    """The prior on each kind of unknown, in words."""
    modes: tuple[float | None, ...]
    """The MAP of each estimate."""
    spreads: tuple[Estimate, ...] = ()
    """Those that are no parameter of the likelihood, such as the prior's scale."""
    left_out: LeftOut | None = None


def of_levels(effects: Sequence[Floats], groups: Ints | None, z: Floats | None) -> Floats | float:
    """What each grouping's (draws, terms, levels) effects add to (draws, 1, rows) etas."""
    if groups is None or z is None:
        return 0.0
    terms = (
        (own[:, j], codes)
        for own, codes in zip(effects, groups, strict=True)
        for j in range(own.shape[1])
    )
    return sum(own[:, None, codes] * column for (own, codes), column in zip(terms, z, strict=True))


def summarise(term: str, label: str | None, values: Floats, level: float) -> Estimate:
    """The mean, the standard deviation and the equal-tailed interval of one quantity's draws."""
    low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2])
    figures = finite(values.mean()), finite(values.std(ddof=1)), finite(low), finite(high)
    return Estimate(term, label, *figures, p_positive=float((values > 0).mean()))
