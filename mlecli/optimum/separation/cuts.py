"""Separation between ordered classes, in which the gaps between their cuts diverge too.

It has no limit that the other figures could be reported at, so it is only proved, and refused.
"""

from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods import Likelihood
from mlecli.machine import reserve
from mlecli.optimum.separation.cone import CLEARLY, Cone, Sparse, stacked
from mlecli.rows.block import Block
from mlecli.solvers.posterior import Posterior
from mlecli.solvers.problem import Problem


class SeparatedCuts(Exception):
    def __init__(self, direction: Floats) -> None:
        self.direction = direction


def are_loose(problem: Problem, beta: Floats) -> bool:
    """Whether a fit that has nearly stopped improving leaves room for doubt."""
    likelihood, support = problem.at(beta), np.flatnonzero(problem.free & problem.penalty.flat)
    if problem.cuts_hold or not (shapes := likelihood.shape_count):
        return False
    return likelihood.may_diverge(Posterior(problem).inverse(beta, 0, support).variances[-shapes:])


def refuse_diverging(problem: Problem) -> None:
    likelihood, shapes = problem.at(problem.start), problem.likelihood.shape_count
    support = np.flatnonzero(problem.free & problem.penalty.flat)
    job = "Proving which rows are separated"
    reserve(12 * problem.rows.shape.rows * len(support), job, "Use --prior gaussian.")
    margins = problem.rows.map(partial(_margins, likelihood, support[:-shapes]))
    direction = np.zeros(len(problem.free))
    direction[support] = Cone(stacked([*margins])).furthest(1.0 * ~problem.is_weight[support])
    if direction[-shapes:].max() > CLEARLY:
        raise SeparatedCuts(problem.original(direction))


def _margins(likelihood: Likelihood, columns: Ints, block: Block) -> Sparse:
    """Each as a linear function of the weights and the gaps."""
    x = block.x.select(columns).to_array()
    sides = likelihood.joint_margins(block.response)
    return stacked([np.vstack([side[0] * x, side[1:]]).T for side in sides])
