"""The directions that could separate: those that leave every unsettled outcome as it is.

A fit that has nearly stopped improving finds some outcomes unlikely. The others are unsettled, and
the suspects are the null space of their Gram matrix. The levels of the largest text column are
counted, not factorised: one with no unsettled row is a direction by itself.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods import Likelihood
from mlecli.rows.block import Block
from mlecli.solvers.hessian_layout import HessianLayout
from mlecli.solvers.levels import summed_arrow
from mlecli.solvers.linalg import MOST_GROWTH, dependencies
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


def find(problem: Problem, beta: Floats) -> tuple[Subspace, Ints]:
    """The subspace, and the coefficient that each of its `span` has to itself, at 1."""
    support = np.flatnonzero(problem.free & problem.penalty.flat & problem.is_weight)
    layout = HessianLayout.of(support, problem)
    weights = partial(_unsettled, problem.at(beta), problem.shaped(beta), layout.pairs)
    if problem.likelihood.outputs == 1:
        own, combinations, levels = _around_levels(problem, support, weights)
    else:
        gram, levels = layout.summed(problem.rows, weights)[0], support[:0]
        own, combinations, _ = dependencies(gram, MOST_GROWTH, in_order=False)
    span = np.zeros((len(own), problem.weight_count))
    span[:, support] = combinations
    return Subspace(problem.shaped(span), support[levels]), support[own]


def _around_levels(
    problem: Problem, support: Ints, weights: partial[Floats]
) -> tuple[Ints, Floats, Ints]:
    arrow = summed_arrow(problem.rows, support, weights)
    _, (means,), (complement,) = arrow.eliminated()
    own, among_rest, _ = dependencies(complement, MOST_GROWTH, False, arrow.corner[0].diagonal())
    settled, among_levels = arrow.diagonal[0] == 0, -among_rest @ means
    if not settled.all():
        # Any value would do. Moving as most levels do keeps a separated reference to its own rows.
        among_levels[:, settled] = np.median(among_levels[:, ~settled], axis=1, keepdims=True)
    combinations = np.zeros((len(own), len(support)))
    combinations[:, arrow.rest], combinations[:, arrow.levels] = among_rest, among_levels
    return arrow.rest[own], combinations, arrow.levels[settled]


def _unsettled(
    likelihood: Likelihood, beta: Floats, pairs: tuple[Ints, Ints], block: Block
) -> Floats:
    return likelihood.unsettled(block.eta(beta), block.response, pairs)
