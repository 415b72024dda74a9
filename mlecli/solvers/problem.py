"""What a solver is given, and what it returns.

Coefficients are flat here: the weights of each output, then the likelihood's shapes, with a leading
axis for the fits that advance together. They belong to shifted and scaled columns, in the problem's
`basis`.
"""

from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from mlecli.arrays import Floats, Ints, Mask
from mlecli.errors import NoEstimate
from mlecli.likelihoods import Likelihood
from mlecli.rows.folds import Folds
from mlecli.rows.passes import Rows
from mlecli.solvers.basis import Basis
from mlecli.solvers.linalg import Inverse

Scalar = TypeVar("Scalar", bound=np.generic)

VANISHING_RIDGE = 1e-10
"""For each unit of curvature. It settles a coefficient that one fold's rows leave undetermined."""
COLLAPSE = 20.0
"""A fall in the logarithm of the noise's size that only an exact fit would bring."""


@dataclass(frozen=True)
class Penalty:
    """sum(l1 |b|) + sum(l2 (b @ mix)^2), where `mix` undoes a change of basis."""

    l1: Floats
    l2: Floats
    mix: Floats | None = None

    @property
    def sparse(self) -> bool:
        return bool(self.l1.any())

    @property
    def flat(self) -> Mask:
        return np.asarray((self.l1 == 0) & (self.l2 == 0))

    def times(self, strength: float, ridge: Floats | float = 0.0) -> "Penalty":
        return Penalty(strength * self.l1, strength * self.l2 + ridge, self.mix)

    def value(self, beta: Floats) -> Floats:
        original = beta if self.mix is None else beta @ self.mix
        return np.asarray(np.abs(beta) @ self.l1 + np.square(original) @ self.l2)

    def slope(self, beta: Floats) -> Floats:
        """The gradient of the smooth part."""
        if self.mix is None:
            return 2 * self.l2 * beta
        return (2 * self.l2 * (beta @ self.mix)) @ self.mix.T

    def added_to(self, hessian: Floats, support: Ints) -> tuple[Floats, Floats | float]:
        """The objective's Hessian, from the loss's: a matrix, and what to add to its diagonal."""
        if self.mix is None:
            return hessian, 2 * self.l2[support]
        return hessian + (2 * self.l2 * self.mix[support]) @ self.mix[support].T, 0.0


@dataclass(frozen=True)
class Problem:
    """Minimise loss + lambda * penalty over the `free` coefficients."""

    original_rows: Rows
    likelihood: Likelihood
    penalty: Penalty
    """At lambda 1."""
    free: Mask
    start: Floats
    target_size: float
    """The weighted sum of the squared targets, or of the counts: what sets the loss's rounding."""
    lightest: float = 1.0
    """The least weight of a row, if below 1."""
    variances: Floats | float = 1.0
    """Of each coefficient's column. Scaling by powers of 2 leaves them only near 1."""
    basis: Basis = field(default_factory=Basis)
    rotation: Floats | None = None
    """(width, the design's width), if these columns are combinations of the design's."""
    folds: Folds | None = None
    warm: bool = False
    """Whether `start` is already near the optimum."""
    brief: bool = False
    """Whether the solution may come without its `inverse`, if that is dear."""
    cuts_hold: bool = False
    """Whether it is proved that no gap between ordered classes can diverge."""

    @property
    def rows(self) -> Rows:
        return self.basis.of(self.folds.rows if self.folds else self.original_rows)

    @property
    def shares(self) -> Floats:
        return self.folds.shares if self.folds else np.ones(1)

    @property
    def width(self) -> int:
        return self.original_rows.shape.width

    @property
    def weight_count(self) -> int:
        return self.likelihood.outputs * self.width

    @property
    def is_weight(self) -> Mask:
        return np.arange(len(self.free)) < self.weight_count

    def shaped(self, beta: NDArray[Scalar]) -> NDArray[Scalar]:
        """The weights among (..., coefficients), as (..., outputs, width)."""
        weights = beta[..., : self.weight_count]
        return weights.reshape(*beta.shape[:-1], self.likelihood.outputs, self.width)

    def at(self, beta: Floats) -> Likelihood:
        """The likelihood, with the shapes among (..., coefficients)."""
        return self.likelihood.with_shapes(beta[..., self.weight_count :])

    def off_boundary(self, beta: Floats) -> Floats:
        """`beta`, with its shapes moved off any boundary that a descent could not leave."""
        moved = beta.copy()
        moved[..., self.weight_count :] = self.at(beta).off_boundary()
        return moved

    def collapse(self, beta: Floats) -> NoEstimate | None:
        """The refusal that is due if any of these fits is on its way to leaving no noise."""
        first = slice(self.weight_count, self.weight_count + 1)
        shrunk = (beta[..., first] < self.start[first] - COLLAPSE).any()
        return self.likelihood.unbounded() if shrunk else None

    def original(self, beta: Floats) -> Floats:
        """As (..., outputs, width), for the design's columns."""
        beta = self.basis.original(self.shaped(beta))
        return beta if self.rotation is None else beta @ self.rotation

    def cached(self) -> "Problem":
        return replace(self, original_rows=self.original_rows.cached())


@dataclass(frozen=True)
class Solution:
    beta: Floats
    deviance: float
    """The loss above the least it can be."""
    method: str
    iterations: int
    optimality: float
    certified: bool = True
    inverse: Inverse | None = None
    """Of the objective's Hessian in the free coefficients, where the objective is smooth."""
    bounded: bool = False
    """Whether a bound on that inverse stood in for it, and showed every weight held in place."""
    flat: bool = False
    """Whether the objective is at its least, but flat to rounding along some coefficients."""
    runaway: bool = False
    """Whether it was given up, since the weights of many classes grew past all meaning."""
    widening: bool = False
    """Whether it stopped early, because a gap between ordered classes would not stop growing."""


@dataclass(frozen=True)
class Stage:
    """Every fold's fit at one lambda."""

    beta: Floats
    training: Floats
    held_out: Floats


@dataclass(frozen=True)
class Origin:
    """The fit with every penalised weight at 0, from which a path sets out."""

    stage: Stage
    gradient: Floats
    """Of each fold's loss, divided by its share of the rows."""
    curvature: float
    """Of the loss, in the coefficient of a column of variance 1."""


class Path(Protocol):
    """Fits at one lambda after another, each starting from the last."""

    @property
    def origin(self) -> Origin: ...

    def at(self, strength: float) -> Stage: ...
