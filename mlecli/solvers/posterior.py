"""The negative log-posterior over weights and shapes, times c: loss + lambda * penalty.

It serves the optimiser, the standard errors and the evidence, for several fits at once. Each fold's
loss is divided by its share of the rows, so that all folds take the same lambda.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.likelihoods import Likelihood
from mlecli.rows.block import Block
from mlecli.solvers import many_levels
from mlecli.solvers.arrow import Arrow
from mlecli.solvers.hessian_layout import HessianLayout
from mlecli.solvers.linalg import Inverse, invert
from mlecli.solvers.problem import Penalty, Problem

LARGEST_GRAMS = 30_000_000
"""The floats that the folds' Gram matrices may take together."""


@dataclass(frozen=True)
class Evaluation:
    loss: Floats
    gradient: Floats
    held_out: Floats
    hessian: Floats | None = None


class Posterior:
    """Every evaluation is a pass over the rows."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.likelihood = problem.likelihood
        self.rows = problem.rows
        self.shares = problem.shares

    def evaluate(self, beta: Floats, support: Ints | None = None) -> Evaluation:
        """With a `support`, the same pass gives the Hessian there, at the mean of the fits."""
        shaped, used, layout = self.problem.shaped(beta), None, None
        if self.rows.shape.dense > 200 and np.count_nonzero(beta) < beta.size // 8:
            used = np.flatnonzero(shaped.any(axis=(0, 1)))
        depth, result = 3 * len(beta) * self.likelihood.outputs, 16 * beta.size
        if support is not None and len(support):
            layout = HessianLayout.of(support, self.problem)
            depth, result = depth + 2 * layout.sets, max(result, layout.cells)
        work = partial(_evaluate, self.problem.at(beta), shaped, used, layout)
        loss, gradient, held_out, *sums = self.rows.sum(work, depth, result)
        gradient = gradient / self.shares[:, None]
        hessian = layout.assembled(*sums)[0] if layout else None
        return Evaluation(loss / self.shares, gradient, held_out, hessian)

    def hessian(self, beta: Floats, support: Ints) -> Floats:
        """On all the rows, at one set of coefficients."""
        return np.asarray(self._hessians(beta[None], support, None)[0])

    def inverse(self, beta: Floats, strength: float, support: Ints) -> Inverse:
        """Of the whole objective's Hessian."""
        penalty = self.problem.penalty.times(strength)
        return inverted(self.compact_hessian(beta, support), penalty, support)

    def sets_levels_apart(self, support: Ints) -> bool:
        """Whether the Hessian there is best kept as an arrow."""
        likelihood, plain = self.likelihood, self.problem.penalty.mix is None
        simple = likelihood.outputs == 1 and not likelihood.shape_count and likelihood.convex
        return simple and plain and many_levels.are_many(self.rows, len(support))

    def compact_hessian(self, beta: Floats, support: Ints) -> Floats | Arrow:
        if not self.sets_levels_apart(support):
            return self.hessian(beta, support)
        pairs, shaped = HessianLayout.of(support, self.problem).pairs, self.problem.shaped(beta)
        curvature = partial(_curvature, self.likelihood, shaped[None], pairs, None)
        return many_levels.summed_arrow(self.rows, support, curvature)

    def fold_hessians(self, beta: Floats, supports: Ints) -> Floats:
        """Each fold's own, in its own row of `supports`."""
        if (supports == supports[0]).all():
            hessians = self._hessians(beta, supports[0], slice(None))
        else:
            folds = (slice(fold, fold + 1) for fold in range(len(beta)))
            hessians = np.vstack([self._hessians(beta[f], supports[f][0], f) for f in folds])
        return hessians / self.shares[:, None, None]

    def _hessians(self, beta: Floats, support: Ints, folds: slice | None) -> Floats:
        if not len(support):
            return np.zeros((len(beta), 0, 0))
        layout = HessianLayout.of(support, self.problem)
        shaped = self.problem.shaped(beta)
        curvature = partial(_curvature, self.problem.at(beta), shaped, layout.pairs, folds)
        return layout.summed(self.rows, curvature, len(beta))

    def hessian_price(self, size: int) -> float:
        """About how many evaluations a Hessian in `size` coefficients costs, with its inverse."""
        shape, outputs = self.rows.shape, self.likelihood.outputs
        dense, factors = min(shape.dense, size), shape.factors
        evaluation = len(self.shares) * outputs * (15 + 0.2 * shape.dense + 4 * factors)
        gram = 5 + 0.5 * dense + 0.03 * dense**2 + factors * (2 * dense + factors)
        building = 0.3 * shape.dense
        inverse = size**2 * (50 + size / 50)
        hessian = shape.rows * (building + gram * outputs * (outputs + 1) / 2) + inverse
        overhead = 2e5  # Every figure here is in nanoseconds, roughly.
        return (overhead + hessian) / (overhead + shape.rows * (building + evaluation))


class QuadraticPosterior(Posterior):
    """A quadratic loss: one pass gives a Gram matrix for each fold, and no more are needed."""

    @staticmethod
    def suits(problem: Problem) -> bool:
        shape, folds = problem.rows.shape, len(problem.shares)
        row_cells = shape.rows * (shape.dense + 20 * shape.factors + 20)
        small = folds * shape.width**2 <= min(LARGEST_GRAMS, 4 * row_cells + 100_000)
        return problem.likelihood.quadratic and small

    @cached_property
    def _expansions(self) -> tuple[Floats, Floats, Floats]:
        """Value, gradient and Hessian at the start: held out of each fold, then of all rows."""
        count = len(self.shares) + 1
        layout = HessianLayout.of(np.arange(self.problem.width), self.problem)
        expand = partial(_expand, self.likelihood, layout, self.problem.start, count)
        return self.rows.sum(expand, 0, 2 * count * self.problem.width**2 + 200_000)

    def evaluate(self, beta: Floats, support: Ints | None = None) -> Evaluation:
        values, gradients, hessians = self._expansions
        move = beta - self.problem.start
        held_bend = np.matmul(hessians[:-1], move[..., None])[..., 0]
        held_out = values[:-1] + np.vecdot(move, gradients[:-1] + held_bend / 2)
        bend, gradient = move @ hessians[-1] - held_bend, gradients[-1] - gradients[:-1]
        loss = values[-1] - values[:-1] + np.vecdot(move, gradient + bend / 2)
        gradient = (gradient + bend) / self.shares[:, None]
        return Evaluation(np.maximum(loss, 0) / self.shares, gradient, np.maximum(held_out, 0))

    def hessian(self, beta: Floats, support: Ints) -> Floats:
        return self._expansions[2][-1][np.ix_(support, support)]  # type: ignore[no-any-return]

    def fold_hessians(self, beta: Floats, supports: Ints) -> Floats:
        hessians = self._expansions[2]
        rows, columns = supports[:, :, None], supports[:, None, :]
        held = hessians[np.arange(len(beta))[:, None, None], rows, columns]
        return np.asarray((hessians[-1][rows, columns] - held) / self.shares[:, None, None])

    def sets_levels_apart(self, support: Ints) -> bool:
        return False

    def hessian_price(self, size: int) -> float:
        return 1 + size / 100


def inverted(
    hessian: Floats | Arrow, penalty: Penalty, support: Ints, damping: float = 0.0
) -> Inverse:
    """The inverse of the objective's Hessian, from the loss's, with `damping` on its diagonal."""
    if isinstance(hessian, Arrow):
        return many_levels.invert_arrow(hessian, 2 * penalty.l2[support] + damping)
    matrix, extra = penalty.added_to(hessian, support)
    return invert(matrix, extra + damping)


def _eta(block: Block, beta: Floats, used: Ints | None) -> Floats:
    if used is None or not len(used):
        return block.eta(beta)
    return block.select(used).eta(beta[..., used])


def _evaluate(
    likelihood: Likelihood,
    beta: Floats,
    used: Ints | None,
    layout: HessianLayout | None,
    block: Block,
) -> tuple[Floats, ...]:
    """The loss, its gradient, the held-out loss, and any sums for the `layout`."""
    eta, weight = _eta(block, beta, used), block.training
    deviance, slope = likelihood.deviance_and_slope(eta, block.response)
    slope *= weight[:, None]
    loss, held_out = np.vecdot(deviance, weight), np.zeros(len(beta))
    if block.held is not None:
        held_out = np.vecdot(deviance, block.weight - weight)
    by_output, by_shape = np.split(slope, [likelihood.outputs], axis=1)
    gradient = np.c_[block.x.transposed_times(by_output).reshape(len(beta), -1), by_shape.sum(2)]
    if layout is None:
        return loss, gradient, held_out
    middle = likelihood.with_shapes(np.atleast_2d(likelihood.shapes).mean(axis=0, keepdims=True))
    curvature = middle.curvature(eta.mean(axis=0, keepdims=True), block.response, layout.pairs)
    curvature *= block.weight
    return loss, gradient, held_out, *layout.sums(block, curvature)


def _curvature(
    likelihood: Likelihood,
    beta: Floats,
    pairs: tuple[Ints, Ints],
    folds: slice | None,
    block: Block,
) -> Floats:
    if likelihood.quadratic:
        eta: Floats = np.zeros((len(beta), 1, len(block)))
    else:
        used = np.flatnonzero(beta.any(axis=(0, 1))) if block.x.width > 200 else None
        eta = _eta(block, beta, used)
    curvature = likelihood.curvature(eta, block.response, pairs)
    curvature *= block.weight if folds is None else block.training[folds, None]
    return curvature


def _expand(
    likelihood: Likelihood, layout: HessianLayout, start: Floats, count: int, block: Block
) -> tuple[Floats, Floats, Floats]:
    width = block.x.width
    values, gradients = np.zeros(count), np.zeros((count, width))
    hessians = np.zeros((count, width, width))
    held: Floats | Mask = np.zeros((count - 1, len(block))) if block.held is None else block.held
    never_held = block.weight - held.sum(axis=0)
    for part, weight in enumerate([*held, never_held * (never_held > block.weight / 2)]):
        if len(rows := np.flatnonzero(weight)):
            some = replace(block, weight=weight.astype(np.float64), held=None)
            some = some if len(rows) == len(block) else some.take(rows)
            value, gradient, _, gram, *_ = _evaluate(
                likelihood, start[None, None], None, layout, some
            )
            values[part], gradients[part], hessians[part] = value[0], gradient[0], gram[0]
    for sums in (values, gradients, hessians):
        sums[-1] = sums.sum(axis=0)
    return values, gradients, hessians
