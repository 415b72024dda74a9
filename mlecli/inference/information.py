"""What each row tells a fit: its score, and its share of the Hessian.

Robust errors are built from these two alone, so they serve any likelihood.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.data.rows import Block
from mlecli.likelihoods import Smooth
from mlecli.solvers.problem import Problem

RowDerivatives = Callable[[Block], tuple[Floats, Floats]]
"""Each row's slope of the loss in eta, (outputs, rows), and curvature, (outputs, outputs, rows)."""


@dataclass(frozen=True)
class Information:
    problem: Problem
    derivatives: RowDerivatives
    root: Floats
    """Of the inverse Hessian of the loss, in the free coefficients."""
    sampling: bool
    """Whether a row is one unit that has a weight, and not as many units as its weight."""

    @cached_property
    def inverse(self) -> Floats:
        return self.root.T @ self.root

    @cached_property
    def support(self) -> Ints:
        return np.flatnonzero(self.problem.free)

    @cached_property
    def dispersion(self) -> float:
        """The squared slopes of all the rows, over their curvature."""
        work = partial(_pooled, self.derivatives)
        squares, curvature = self.problem.rows.sum(work, 2 * self.problem.likelihood.outputs**2)
        return squares / curvature

    def shaped(self, vectors: Floats) -> Floats:
        """(any, free coefficients) as (any, outputs, width)."""
        whole = np.zeros((len(vectors), len(self.problem.free)))
        whole[:, self.support] = vectors
        return self.problem.shaped(whole)


def _pooled(derivatives: RowDerivatives, block: Block) -> tuple[float, float]:
    slope, curvature = derivatives(block)
    return np.square(slope).sum(axis=0) @ block.weight, curvature.trace() @ block.weight


def smooth_derivatives(likelihood: Smooth, beta: Floats) -> RowDerivatives:
    return partial(_smooth_derivatives, likelihood, beta)


def _smooth_derivatives(likelihood: Smooth, beta: Floats, block: Block) -> tuple[Floats, Floats]:
    eta, outputs = block.eta(beta), likelihood.outputs
    first, second = np.indices((outputs, outputs)).reshape(2, -1)
    curvature = likelihood.curvature(eta, block.response, (first, second))
    slope = likelihood.excess_and_slope(eta, block.response)[1]
    return slope, curvature.reshape(outputs, outputs, -1)


def quadratic_forms(block: Block, directions: Floats, curvature: Floats) -> Floats:
    """(directions, rows): each row's curvature along each of (directions, outputs, width)."""
    change = block.x.times(directions)
    if len(curvature) == 1:
        np.square(change, out=change)
        change *= curvature
        return change[:, 0]
    return np.asarray(np.einsum("dkr,klr,dlr->dr", change, curvature, change, optimize=True))


def leverages(block: Block, root: Floats, curvature: Floats) -> Floats:
    """Of one unit of weight. With many classes, the mean over the contrasts between them."""
    return np.asarray(
        quadratic_forms(block, root, curvature).sum(axis=0) / max(len(curvature) - 1, 1)
    )
