"""The directions that could separate: those that leave every unsettled outcome as it is.

A fit that has nearly stopped improving finds some outcomes unlikely. The others are unsettled, and
the suspects are the null space of their Gram matrix. The levels of the largest text column are
counted, not factorised: one with no unsettled row is a direction by itself.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.likelihoods import Likelihood
from mlecli.rows.block import Block
from mlecli.solvers.hessian_layout import HessianLayout
from mlecli.solvers.linalg import MOST_GROWTH, dependencies
from mlecli.solvers.many_levels import Weights, summed_arrow
from mlecli.solvers.newton.class_blocks import commonest_class
from mlecli.solvers.problem import Problem


@dataclass(frozen=True)
class Subspace:
    """A point in it has a coordinate for each of `span`, and then one for each of `levels`."""

    span: Floats
    """(directions, outputs, width)."""
    levels: Ints
    """Columns of levels that are directions by themselves. There is then a single output."""

    def __len__(self) -> int:
        return len(self.span) + len(self.levels)

    def at(self, points: Floats) -> Floats:
        """The weights (..., outputs, width) at these points."""
        weights = np.tensordot(points[..., : len(self.span)], self.span, 1)
        weights[..., 0, self.levels] += points[..., len(self.span) :]
        return weights


def find(problem: Problem, beta: Floats) -> tuple[Subspace, Floats]:
    """The subspace, and the point in it to which `beta` has run."""
    flat = problem.shaped(problem.free & problem.penalty.flat)
    search = _around_levels if problem.likelihood.outputs == 1 else _among_classes
    return search(problem, beta, flat)


def _around_levels(problem: Problem, beta: Floats, flat: Mask) -> tuple[Subspace, Floats]:
    support = np.flatnonzero(flat)
    arrow = summed_arrow(problem.rows, support, _weights(problem, beta, support))
    _, (means,), (complement,) = arrow.eliminated()
    own, among_rest, _ = dependencies(complement, MOST_GROWTH, False, arrow.corner[0].diagonal())
    settled, among_levels = arrow.diagonal[0] == 0, -among_rest @ means
    if not settled.all():
        # Any value would do. Moving as most levels do keeps a separated reference to its own rows.
        among_levels[:, settled] = np.median(among_levels[:, ~settled], axis=1, keepdims=True)
    rest, levels = support[arrow.rest], support[arrow.levels]
    span = np.zeros((len(own), problem.width))
    span[:, rest], span[:, levels] = among_rest, among_levels
    along = beta[rest[own]]
    point = np.r_[along, beta[levels[settled]] - along @ among_levels[:, settled]]
    return Subspace(span[:, None], levels[settled]), point


def _among_classes(problem: Problem, beta: Floats, flat: Mask) -> tuple[Subspace, Floats]:
    """Measured from the commonest class, most directions move a single one, and do not interact."""
    commonest, shared = commonest_class(problem.likelihood, problem.rows), flat[1:].all(axis=0)
    flat[0] |= shared
    flat[commonest] &= ~shared
    support = np.flatnonzero(flat)
    layout = HessianLayout.of(support, problem)
    gram = layout.summed(problem.rows, _weights(problem, beta, support))[0]
    own, combinations, _ = dependencies(gram, MOST_GROWTH, in_order=False)
    span, weights = np.zeros((len(own), *flat.shape)), problem.shaped(beta)
    span[:, flat] = combinations
    span -= span[:, :1] * shared
    return Subspace(span, support[:0]), (weights - weights[commonest] * shared)[flat][own]


def _weights(problem: Problem, beta: Floats, support: Ints) -> Weights:
    pairs = HessianLayout.of(support, problem).pairs
    return partial(_unsettled, problem.at(beta), problem.shaped(beta), pairs)


def _unsettled(
    likelihood: Likelihood, beta: Floats, pairs: tuple[Ints, Ints], block: Block
) -> Floats:
    return likelihood.unsettled(block.eta(beta), block.response, pairs)
