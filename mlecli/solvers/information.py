"""What each row tells a fit: its score, and its share of the Hessian.

Robust errors are built from these two alone, so they serve any likelihood.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods import Likelihood
from mlecli.rows.block import Block
from mlecli.solvers.hessian_layout import HessianLayout
from mlecli.solvers.linalg import invert
from mlecli.solvers.problem import Problem, Solution

RowDerivatives = Callable[[Block], tuple[Floats, Floats]]
"""Each row's slope of the loss, (outputs + shapes, rows), and its working curvature, (outputs,
outputs, rows)."""
Doubt = Callable[[Floats], str | None]
"""What the data say against the model's spread, given the diagonal of the working Hessian."""


@dataclass(frozen=True)
class Information:
    problem: Problem
    derivatives: RowDerivatives
    root: Floats
    """Of the inverse Hessian of the objective, in the free coefficients."""
    contradiction: str | None = None
    density: float | None = None
    """Of the noise at 0, where the Hessian is an estimate that rests on it."""

    @cached_property
    def inverse(self) -> Floats:
        return self.root.T @ self.root

    @cached_property
    def layout(self) -> HessianLayout:
        return HessianLayout.of(np.flatnonzero(self.problem.free), self.problem)

    @cached_property
    def weights(self) -> Ints:
        """The free coefficients that are not shapes. They come first."""
        return np.flatnonzero(self.problem.free[: self.problem.weight_count])

    @cached_property
    def working_root(self) -> Floats:
        """Of the inverse of the rows' working curvature in the weights, which gives leverages."""
        if len(self.weights) == self.root.shape[1] and self.problem.likelihood.works_with_hessian:
            return self.root
        layout = HessianLayout.of(self.weights, self.problem)
        work = partial(_curvatures, self.derivatives, layout.pairs)
        return invert(layout.summed(self.problem.rows, work)[0]).root

    @cached_property
    def dispersion(self) -> float:
        """The squared slopes of all the rows, over their curvature."""
        work = partial(_pooled, self.derivatives)
        squares, curvature = self.problem.rows.sum(work, 2 * self.problem.likelihood.outputs**2)
        return squares / curvature

    def shaped(self, vectors: Floats) -> Floats:
        """The weights among (any, free coefficients), as (any, outputs, width)."""
        whole = np.zeros((len(vectors), self.problem.weight_count))
        whole[:, self.weights] = vectors[:, : len(self.weights)]
        return self.problem.shaped(whole)


def from_hessian(problem: Problem, solution: Solution, doubt: Doubt) -> Information | None:
    """None under an L1 penalty, where the objective has no Hessian."""
    if solution.inverse is None:
        return None
    derivatives = partial(_derivatives, problem.at(solution.beta), problem.shaped(solution.beta))
    return Information(
        problem, derivatives, solution.inverse.root, doubt(solution.inverse.diagonal)
    )


def _derivatives(likelihood: Likelihood, beta: Floats, block: Block) -> tuple[Floats, Floats]:
    eta, response = block.eta(beta), block.response
    return likelihood.deviance_and_slope(eta, response)[1], likelihood.working_curvature(
        eta, response
    )


def _curvatures(derivatives: RowDerivatives, pairs: tuple[Ints, Ints], block: Block) -> Floats:
    return np.asarray(derivatives(block)[1][pairs] * block.weight)


def _pooled(derivatives: RowDerivatives, block: Block) -> tuple[float, float]:
    slope, curvature = derivatives(block)
    squares = np.square(slope[: len(curvature)]).sum(axis=0)
    return squares @ block.weight, curvature.trace() @ block.weight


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
