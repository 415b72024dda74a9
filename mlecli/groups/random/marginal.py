"""Minus the log-likelihood with the effects integrated out, plus any penalty on the weights.

Its coordinates are the weights and shapes, unless they are solved for; then the logarithm of c, if
the noise has a scale to estimate; then the spreads. Its gradient is analytic.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats
from mlecli.groups.algebra.elimination import Elimination, eliminate
from mlecli.groups.algebra.tiling import Tiling
from mlecli.groups.joint_mode import JointProblem, Sweep
from mlecli.groups.panel import Charge, PanelData
from mlecli.groups.random.spreads import Spreads
from mlecli.likelihoods import Likelihood
from mlecli.solvers.linalg import invert

DIFFERENCE = 1e-5
"""The step of a finite difference, as a share of the coordinate's size."""
WEIGHT_SIZE = 10.0
"""In standard errors."""


@dataclass(frozen=True)
class ScaledElimination:
    """Solves with c H, which is the Hessian in the loss's own units."""

    elimination: Elimination
    factor: float

    def solve(self, sums: Floats, enough: Floats) -> Floats:
        return self.elimination.solve(sums) / self.factor

    def variances(self) -> Floats:
        return self.elimination.variances() / self.factor


def given_spreads(
    panel: PanelData, likelihood: Likelihood, roots: list[Floats], tiling: Tiling | None
) -> JointProblem:
    """The problem of the weights, and of effects that have a standard normal prior."""
    z, factor = panel.z.scaled(roots), likelihood.factor

    def solver_for(curvature: Floats) -> ScaledElimination:
        return ScaledElimination(eliminate(tiling, z, curvature / factor), factor)

    return JointProblem(
        replace(panel, z=z), likelihood, solver_for, factor, Charge.none(len(panel.x))
    )


@dataclass(frozen=True)
class Appraisal:
    """The marginal likelihood at one point, and the effects' posterior there."""

    point: Floats
    value: float
    """With no penalty on the point's own coordinates."""
    gradient: Floats
    log_likelihood: float
    """Less the part that no parameter changes."""
    weights: Floats
    likelihood: Likelihood
    deviance: float
    eta: Floats
    roots: list[Floats]
    """Each grouping's effects are its root times those in `effects`."""
    effects: Floats
    elimination: Elimination
    """Its inverse is the covariance of `effects`, given the weights."""
    curvature: Floats
    """Of each row's -log p."""
    used: list[Floats]
    """For each grouping, as a matrix over its terms: how many effects the data determine."""
    swept: Callable[[], Sweep]

    @cached_property
    def sweep(self) -> Sweep:
        return self.swept()

    @cached_property
    def information(self) -> Floats:
        """About the weights, if the spreads were known."""
        return self.sweep.gram(self.curvature, 1.0)


@dataclass(frozen=True)
class MarginalLikelihood(ABC):
    panel: PanelData
    likelihood: Likelihood
    spreads: Spreads
    tiling: Tiling | None
    on_weights: Charge
    """Minus the log-prior."""

    @property
    @abstractmethod
    def leading(self) -> int:
        """How many weights and shapes are coordinates."""

    @property
    @abstractmethod
    def method(self) -> str: ...

    @abstractmethod
    def start(self, weights: Floats) -> Floats: ...

    @abstractmethod
    def at(self, point: Floats, near: Appraisal | None = None) -> Appraisal:
        """Raises `LinAlgError` where the effects have no mode."""

    @abstractmethod
    def improved(self, here: Appraisal) -> Floats:
        """A point that is most likely better, found with no Hessian."""

    def refined(self, here: Appraisal, hessian: Floats) -> "MarginalLikelihood | None":
        """A closer approximation to the integral, if it would move the optimum `here`."""
        return None

    def remarks(self) -> Iterator[str]:
        """Notes on the approximation."""
        yield from ()

    @property
    def first_spread(self) -> int:
        return self.leading + self.likelihood.estimates_scale

    @cached_property
    def charge(self) -> Charge:
        """On a point."""
        size = self.first_spread + self.spreads.count
        return self.on_weights.padded(size) if self.leading else Charge.none(size)

    def likelihood_at(self, point: Floats) -> Likelihood:
        likelihood = self.likelihood.with_shapes(point[len(self.panel.x) : self.leading])
        if likelihood.estimates_scale:
            return likelihood.with_factor(float(np.exp(point[self.leading])))
        return likelihood

    def steps(self, here: Appraisal) -> Floats:
        """Rows of small moves, one for each coordinate. The weights' are uncorrelated."""
        sizes = np.ones(len(here.point))
        sizes[self.first_spread :] = self.spreads.sizes(here.point[self.first_spread :])
        steps = np.diag(sizes)
        if count := min(self.leading, len(self.panel.x)):
            firm = here.information + self.on_weights.ridge + np.diag(self.on_weights.l1**2)
            steps[:count, :count] = WEIGHT_SIZE * invert(firm).root
        return DIFFERENCE * steps

    def folded(self, point: Floats) -> Floats:
        return np.asarray(
            np.r_[point[: self.first_spread], self.spreads.folded(point[self.first_spread :])]
        )

    def boundaries(self, point: Floats) -> Iterator[Callable[[Floats], Floats]]:
        """Each takes a point to one of the boundaries that this one may have reached."""
        first, count = self.first_spread, len(self.panel.x)
        for flattened in self.spreads.boundaries(point[first:]):
            yield lambda at, f=flattened: np.r_[at[:first], f(at[first:])]  # type: ignore[misc]
        for shapes in self.likelihood_at(point).boundaries():
            yield lambda at, s=shapes: np.r_[at[:count], s, at[self.leading :]]  # type: ignore[misc]

    def _determinant_slopes(self, pulls: list[Floats], curvature: Floats) -> list[Floats]:
        """Of log det(H) / 2, in each entry of each grouping's root, at a fixed curvature."""
        pairs = zip(self.panel.z.members, pulls, strict=True)
        return [(member.z * curvature) @ pull.T for member, pull in pairs]

    def _outer(self, left: Floats, right: Floats) -> list[Floats]:
        """For each grouping, the sum over its levels of l r', from (..., effects) each."""
        pairs = zip(self.panel.z.split(left), self.panel.z.split(right), strict=True)
        return [(a @ b.mT).reshape(-1, a.shape[-2], a.shape[-2]).sum(axis=0) for a, b in pairs]
