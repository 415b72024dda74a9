"""What every noise model provides. A likelihood sees the target and `eta`, never the features.

`eta` has the shape (..., outputs, rows). Leading axes are separate fits, such as folds.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from mlecli.arrays import Floats, Ints, Mask

Parameter = tuple[str, float, float, float]
"""A name, a value and the ends of its interval, which are NaN if there is none."""
INFINITELY_FAR = 1e100
"""Stands for an infinite `eta`: its exponential is exactly 0, and 0 times it is still 0."""


@dataclass(frozen=True)
class Response:
    y: Floats
    """A number, a count, or the position of a label among the classes."""
    trials: Floats | None = None


@dataclass(frozen=True)
class SpreadScores:
    """For each row, a measure of its residual's size, with cumulants if the model is right.

    Where the noise has a scale of its own, the cumulants are 1: the rows' own take their place.
    """

    score: Floats
    variance: Floats
    third_cumulant: Floats
    ratio: Floats
    """The squared residual over its variance."""

    @classmethod
    def of_counts(cls, squares: Floats, kurtosis: Floats) -> "SpreadScores":
        """From squared Pearson residuals and the counts' excess kurtosis.

        The cumulants are those of poisson counts with that kurtosis. Small counts, whose squares
        are wild, weigh less.
        """
        kurtosis = np.clip(kurtosis, 0, 1e50)
        weight = 1 / (2 + kurtosis)
        third = (8 + kurtosis * (22 + kurtosis)) * weight**3
        return cls((squares - 1) * weight, weight, third, squares)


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


@dataclass(frozen=True)
class Likelihood(ABC):
    classes: tuple[str, ...] = ()

    name: ClassVar[str]
    loss_name: ClassVar[str]
    derivation: ClassVar[Derivation]
    expects: ClassVar[str] = "a number"
    solver: ClassVar[Literal["newton", "absolute", "maximum"]]
    labelled: ClassVar[bool] = False
    class_count: ClassVar[int | None] = None
    """How many labels the target must have, if that is fixed."""
    has_trials: ClassVar[bool] = False
    takes_prior: ClassVar[bool] = True
    may_saturate: ClassVar[bool] = False
    """Whether one coefficient for each row still leaves an estimate."""
    ratio: ClassVar[str | None] = None
    """What the exponential of a coefficient is called."""
    family: ClassVar[str | None] = None
    """glmnet's name for it."""
    has_testable_spread: ClassVar[bool] = False
    """Whether data could contradict it. A label's spread follows from its probability."""
    fixes_spread: ClassVar[bool] = True
    """Whether the mean alone sets the spread."""

    @property
    def outputs(self) -> int:
        return 1

    @abstractmethod
    def excess(self, eta: Floats, response: Response) -> Floats:
        """Each row's loss above the least it can be. Large counts would drown it otherwise."""

    @abstractmethod
    def link(self, mean: Floats) -> Floats:
        """The `eta` at which the target has this mean."""

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """The inverse of `link`."""

    @abstractmethod
    def distribution(self, eta: Floats, scale: float) -> dict[str, float | dict[str, float]]:
        """The distribution's usual parameters, for a fit with no features."""

    def least_loss(self, response: Response) -> Floats:
        return np.zeros_like(response.y)

    def best_log_likelihood(self, response: Response) -> Floats:
        """Each row's log-likelihood where its excess is 0, apart from any noise scale."""
        return np.zeros_like(response.y)

    def total(self, excess: Floats, weight: Floats) -> Floats:
        """Combine the rows' losses. Applied to totals with weights of 1, it combines those."""
        return np.asarray(np.vecdot(excess, weight))

    def observed(self, response: Response) -> Floats:
        """The target as (outputs, rows), in the units of `mean` times any trials."""
        return response.y[None]

    def invalid(self, response: Response) -> Mask:
        """The rows whose target is not what this likelihood `expects`."""
        return np.zeros(len(response.y), dtype=bool)

    def strata(self, response: Response) -> Ints:
        """Groups of rows, numbered from 0, of which every training fold needs some."""
        return np.zeros(len(response.y), dtype=np.intp)

    def degenerate(self, mean: Floats) -> str | None:
        """Why a target with this mean has no estimate, if it has none."""
        return None

    def working_weights(self, eta: Floats, response: Response) -> Floats:
        """Each row's weight in the Hessian of the loss, for a single output."""
        return np.ones(len(response.y))

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores:
        """`left` is the share of each row's variance that the fit leaves in its residual."""
        raise NotImplementedError

    def probabilities(self, eta: Floats) -> Floats:
        """Each label's probability as (classes, rows). Empty if the target has no labels."""
        return eta[:0]

    def likeliest(self, eta: Floats) -> Ints:
        """Each row's likeliest class, where the target has labels."""
        return np.asarray(eta.argmax(axis=0) if len(eta) > 1 else eta[0] > 0, dtype=np.intp)

    def mean_interval(self, eta: Floats, moves: Floats) -> tuple[Floats, Floats]:
        """Ends for the mean, or for each label's probability.

        `moves` are (any, outputs, rows) independent changes to eta that together make its error.
        """
        reach = np.sqrt(np.square(moves).sum(axis=0))
        return self.mean(eta - reach), self.mean(eta + reach)

    def described(
        self, eta: Floats, moves: Floats | None, scale: float, n: float | None, level: float
    ) -> Iterator[Parameter]:
        """The parameters of a fit with no features, whose `eta` is (outputs, 1).

        `moves` are as for `mean_interval`. With no `n`, the noise scale gets no interval.
        """
        names = [f"p[{label}]" for label in self.classes] or list(self.distribution(eta[0], scale))
        values = self.probabilities(eta) if self.classes else self.mean(eta)
        unknown = np.full(values.shape, np.nan)
        low, high = (unknown, unknown) if moves is None else self.mean_interval(eta, moves)
        return zip(
            names, values[:, 0].tolist(), low[:, 0].tolist(), high[:, 0].tolist(), strict=True
        )

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        """The estimator that minimises loss + l1 sum|w| + l2 sum w^2, if there is one."""
        return None

    def glmnet_lambda(self, l1: float, l2: float, n: float, target_spread: float) -> float:
        return (l1 + 2 * l2) / n

    def estimated_scale(self, loss: float, n: float) -> float:
        return 1.0

    def factor(self, scale: float) -> float:
        """c, which turns negative log-likelihood into loss."""
        return 1.0

    def log_likelihood(self, excess: float, n: float, scale: float) -> float:
        """The log-likelihood, less the sum of `best_log_likelihood`."""
        return -excess


class Smooth(Likelihood):
    """A likelihood with two derivatives in `eta`."""

    solver = "newton"
    quadratic: ClassVar[bool] = False

    @abstractmethod
    def excess_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        """`excess` and its derivative, which share their costly steps."""

    @abstractmethod
    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        """Second derivatives, as (..., pairs, rows), for the given pairs of outputs."""

    def excess(self, eta: Floats, response: Response) -> Floats:
        return self.excess_and_slope(eta, response)[0]

    def working_weights(self, eta: Floats, response: Response) -> Floats:
        only = np.zeros(1, dtype=np.intp)
        return np.asarray(self.curvature(eta, response, (only, only))[0])


class Separable(Smooth):
    """A likelihood under which a row's loss can fall for ever, so that an estimate may diverge.

    Each row has one margin an output, linear in `eta`. Where `escapes` holds, the loss falls
    towards its least as that margin grows; elsewhere it has its minimum at a finite margin.
    """

    @abstractmethod
    def margins(self, eta: Floats, response: Response) -> Floats: ...

    @abstractmethod
    def escapes(self, response: Response) -> Mask: ...

    def limit(self, drift: Floats, rounding: Floats) -> Floats:
        """What is added to `eta` by going infinitely far in a direction that adds `drift`."""
        return np.where(np.abs(drift) > rounding, np.sign(drift) * INFINITELY_FAR, 0.0)


class Additive(Likelihood):
    """`y = eta + noise`, where the noise has a scale of its own."""

    scale_name: ClassVar[str]
    power: ClassVar[int] = 1
    """`factor` is proportional to this power of the scale."""
    has_testable_spread = True
    fixes_spread = False

    @abstractmethod
    def scale_interval(self, scale: float, n: float, level: float) -> tuple[float, float]:
        """For the scale of a fit with no features."""

    @abstractmethod
    def log_normaliser(self, scale: float) -> float:
        """The logarithm of the noise density at 0."""

    @abstractmethod
    def half_interval(self, scale: float, level: float) -> float:
        """The distance from 0 within which the noise falls with probability `level`."""

    def described(
        self, eta: Floats, moves: Floats | None, scale: float, n: float | None, level: float
    ) -> Iterator[Parameter]:
        yield from self._location(eta, moves, scale, n, level)
        low, high = (np.nan, np.nan) if n is None else self.scale_interval(scale, n, level)
        yield self.scale_name, scale, low, high

    def _location(
        self, eta: Floats, moves: Floats | None, scale: float, n: float | None, level: float
    ) -> Iterator[Parameter]:
        return super().described(eta, moves, scale, n, level)

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores:
        # The square root of a residual's size is nearly symmetric, and one outlier cannot rule it.
        size, ones = np.sqrt(np.abs(response.y - eta[0]) / np.sqrt(left)), np.ones(len(left))
        return SpreadScores(size, ones, ones, ones)

    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, eta: Floats) -> Floats:
        return eta

    def distribution(self, eta: Floats, scale: float) -> dict[str, float | dict[str, float]]:
        return {"mu": float(eta[0])}

    def log_likelihood(self, excess: float, n: float, scale: float) -> float:
        if scale == 0:
            return np.inf if excess == 0 else -np.inf
        return n * self.log_normaliser(scale) - excess / self.factor(scale)
