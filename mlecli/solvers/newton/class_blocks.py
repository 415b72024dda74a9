"""Stand-ins for the Hessian of K classes, from K weighted Gram matrices where it needs K^2 / 2.

A row's curvature is a sum over the pairs of classes, of p_k p_l (e_k - e_l)(e_k - e_l)'.

- The Hessian's own diagonal blocks are a guide to L-BFGS that suits rare classes.
- The pairs that hold one class r are a floor: the Hessian is never less. Measured from r they have
  no cross terms, so their inverse is cheap, and it bounds the decrement and every variance.

The loss cannot see what all classes share. Only a ridge curves that, and it is solved apart.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.likelihoods import Likelihood
from mlecli.rows.block import Block
from mlecli.rows.passes import Rows
from mlecli.solvers.linalg import invert
from mlecli.solvers.posterior import Posterior
from mlecli.solvers.problem import Penalty, Problem

FEWEST_CLASSES = 5
LEAST_PRICE = 10
"""The evaluations that the real Hessian must cost for a stand-in to pay."""
FLOOR_PRICE = 8
"""The evaluations that a floor may cost. Leaving rows out only lowers it."""


@dataclass(frozen=True)
class Classes:
    """The coefficients of many classes, of which all but the first fit the same columns."""

    problem: Problem
    columns: Ints
    held: Mask
    """Of those, the ones in which classes are measured from the first."""

    @classmethod
    def of(cls, posterior: Posterior, free: Mask) -> "Classes | None":
        """None where no stand-in for the Hessian would serve, or repay its making."""
        problem, pattern = posterior.problem, posterior.problem.shaped(free)
        if len(pattern) < FEWEST_CLASSES or (pattern[1:] != pattern[1]).any():
            return None
        costly = posterior.hessian_price(int(free.sum())) > LEAST_PRICE
        if not costly or problem.penalty.mix is not None:
            return None
        columns = np.flatnonzero(pattern[1])
        return cls(problem, columns, ~pattern[0, columns])

    @property
    def count(self) -> int:
        return self.problem.likelihood.outputs

    @property
    def blocks_price(self) -> float:
        """Of a Gram matrix for each class, in evaluations."""
        return 1 + Posterior(self.problem).hessian_price(len(self.columns)) * 2 / (self.count + 1)

    def ridge(self, penalty: Penalty) -> Floats:
        """What it adds to the curvature in each column."""
        return np.asarray(2 * self.problem.shaped(penalty.l2)[1, self.columns])

    def slopes(self, gradients: Floats) -> Floats:
        """As (fits, classes, columns), as if the first class were free like the others."""
        slopes = self.problem.shaped(gradients)[..., self.columns]
        slopes[:, 0] -= slopes.sum(axis=1) * self.held
        return slopes

    def steps(self, moves: Floats) -> Floats:
        """The free coefficients' changes that do what `moves` (fits, classes, columns) do."""
        steps = np.zeros((len(moves), len(self.problem.free)))
        self.problem.shaped(steps)[..., self.columns] = moves - moves[:, :1] * self.held
        return steps

    def grams(self, rows: Rows, beta: Floats, pairs: tuple[Ints, Ints]) -> Floats:
        """The Hessian's block for each of these pairs of classes."""
        problem = self.problem
        work = partial(_grams, problem.likelihood, problem.shaped(beta), self.columns, pairs)
        return np.asarray(rows.sum(work, 4 * self.count, self.count * len(self.columns) ** 2)[0])


class ClassBlocks:
    """The inverse of a matrix that has a block for each class, and nothing between them."""

    def __init__(self, classes: Classes, grams: Floats, extra: Floats, ridge: Floats) -> None:
        """`extra` goes on each block's diagonal. `ridge` curves what the classes share."""
        self.classes, self.ridge = classes, ridge
        extras = np.broadcast_to(extra, grams.shape[:2])
        self.inverses = [invert(*pair) for pair in zip(grams, extras, strict=True)]

    def times(self, vectors: Floats) -> Floats:
        slopes = self.classes.slopes(vectors)
        shared = slopes.mean(axis=1, keepdims=True)
        slopes -= shared
        moves = np.zeros_like(slopes)
        for place, inverse in zip(self._places, self.inverses, strict=True):
            moves[:, place] = inverse.times(slopes[:, place])
        moves -= moves.mean(axis=1, keepdims=True)
        moves += np.divide(shared, self.ridge, out=np.zeros_like(shared), where=self.ridge > 0)
        return self.classes.steps(moves)

    @property
    def _places(self) -> Ints:
        """The class of each block."""
        return np.arange(self.classes.count)


class Floor(ClassBlocks):
    """Of a matrix that the objective's Hessian at `beta` exceeds in every direction."""

    def __init__(self, classes: Classes, beta: Floats, penalty: Penalty) -> None:
        problem, shape = classes.problem, classes.problem.rows.shape
        self.classes, self.beta, rows = classes, beta, problem.rows
        size = max(int(shape.rows * FLOOR_PRICE / classes.blocks_price), 3 * len(classes.columns))
        if size < shape.rows // 2 and not shape.factors:  # A sample would miss the rare levels.
            rows = problem.basis.of(problem.original_rows.sample(size))
        self.commonest = commonest_class(problem.likelihood, rows)
        pairs = self._places, np.full(classes.count - 1, self.commonest)
        ridge = classes.ridge(penalty)
        # Weights that sum to 0 have at least 1 / K of the squares of their differences from one.
        super().__init__(classes, -classes.grams(rows, beta, pairs), ridge / classes.count, ridge)

    @property
    def _places(self) -> Ints:
        return np.delete(np.arange(self.classes.count), self.commonest)

    @property
    def inflation(self) -> float:
        """Infinite if it is singular."""
        sound = all(each.convex and each.diagonal.min() > 0 for each in self.inverses)
        return max(each.inflation for each in self.inverses) if sound else np.inf

    @property
    def loosest(self) -> float:
        """No weight without a prior has a greater variance, whichever class it is measured from."""
        flat = self.ridge == 0
        return 2 * max(float(each.variances[flat].max(initial=0)) for each in self.inverses)


def _grams(
    likelihood: Likelihood, beta: Floats, columns: Ints, pairs: tuple[Ints, Ints], block: Block
) -> tuple[Floats]:
    curvature = likelihood.curvature(block.eta(beta), block.response, pairs)
    x = block.x if len(columns) == block.x.width else block.x.select(columns)
    return (x.grams(curvature * block.weight),)


def commonest_class(likelihood: Likelihood, rows: Rows) -> int:
    return int(rows.sum(partial(_shares, likelihood), likelihood.outputs)[0].argmax())


def _shares(likelihood: Likelihood, block: Block) -> tuple[Floats]:
    return (likelihood.observed(block.response) @ block.weight,)
