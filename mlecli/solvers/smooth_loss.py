"""A smooth loss and its derivatives in the coefficients, for several folds at once.

Each fold's loss is divided by its share of the rows, so that all folds take the same lambda.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.data.rows import Block
from mlecli.likelihoods import Smooth
from mlecli.solvers.problem import Problem

LARGEST_GRAMS = 30_000_000
"""The floats that the folds' Gram matrices may take together."""


@dataclass(frozen=True)
class Evaluation:
    loss: Floats
    gradient: Floats
    held_out: Floats


class SmoothLoss:
    """Every evaluation is a pass over the rows."""

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.likelihood, Smooth)
        self.problem = problem
        self.likelihood = problem.likelihood
        self.rows = problem.rows
        self.shares = problem.shares

    def evaluate(self, beta: Floats) -> Evaluation:
        shaped = self.problem.shaped(beta)
        used = None
        if self.rows.shape.dense > 200 and np.count_nonzero(beta) < beta.size // 8:
            used = np.flatnonzero(shaped.any(axis=(0, 1)))
        depth = 3 * len(beta) * self.likelihood.outputs
        loss, gradient, held_out = self.rows.sum(
            partial(_evaluate, self.likelihood, shaped, used), depth, 16 * beta.size
        )
        gradient = gradient.reshape(beta.shape) / self.shares[:, None]
        return Evaluation(loss / self.shares, gradient, held_out)

    def hessian(self, beta: Floats, support: Ints) -> Floats:
        """On all the rows, at one set of coefficients."""
        return np.asarray(self._hessians(beta[None], support, None)[0])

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
        layout = HessianLayout.of(support, self.problem.width)
        shaped = self.problem.shaped(beta)
        sets = len(beta) * len(layout.pairs[0])
        (grams,) = self.rows.sum(
            partial(_curvature_grams, self.likelihood, shaped, layout, folds),
            2 * sets,
            sets * len(layout.columns) ** 2,
        )
        return layout.assembled(grams)

    def hessian_price(self, size: int) -> float:
        """About how many evaluations a Hessian in `size` coefficients costs, with its inverse."""
        shape, outputs = self.rows.shape, self.likelihood.outputs
        dense, factors = min(shape.dense, size), shape.factors
        evaluation = len(self.shares) * outputs * (15 + 0.2 * shape.dense + 4 * factors)
        gram = 5 + 0.5 * dense + 0.03 * dense**2 + factors * (2 * dense + factors)
        building = 0.7 * shape.dense if self.rows.steps else 0
        hessian = shape.rows * (building + gram * outputs * (outputs + 1) / 2) + size**3 / 50
        overhead = 2e5  # Every figure here is in nanoseconds, roughly.
        return (overhead + hessian) / (overhead + shape.rows * (building + evaluation))


class GramLoss(SmoothLoss):
    """A quadratic loss: one pass gives a Gram matrix for each fold, and no more are needed."""

    @staticmethod
    def suits(problem: Problem) -> bool:
        quadratic = isinstance(problem.likelihood, Smooth) and problem.likelihood.quadratic
        shape, folds = problem.rows.shape, len(problem.shares)
        row_cells = shape.rows * (shape.dense + 20 * shape.factors + 20)
        return quadratic and folds * shape.width**2 <= min(LARGEST_GRAMS, 4 * row_cells + 100_000)

    @cached_property
    def _expansions(self) -> tuple[Floats, Floats, Floats]:
        """Value, gradient and Hessian at the start: held out of each fold, then of all rows."""
        count = len(self.shares) + 1
        expand = partial(_expand, self.likelihood, self.problem.start, count)
        return self.rows.sum(expand, 0, 2 * count * self.problem.width**2 + 200_000)

    def evaluate(self, beta: Floats) -> Evaluation:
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

    def hessian_price(self, size: int) -> float:
        return 1 + size / 100


@dataclass(frozen=True)
class HessianLayout:
    """A Hessian is one weighted Gram matrix for each pair of outputs."""

    columns: Ints
    pairs: tuple[Ints, Ints]
    members: Mapping[int, tuple[Ints, Ints]]
    """For each output, its places in the support, and those coefficients' places in `columns`."""

    @classmethod
    def of(cls, support: Ints, width: int) -> "HessianLayout":
        output, column = np.divmod(support, width)
        columns, place = np.unique(column, return_inverse=True)
        outputs = np.flatnonzero(np.bincount(output))
        first, second = np.nonzero(outputs[:, None] >= outputs)
        members = {int(k): (np.flatnonzero(output == k), place[output == k]) for k in outputs}
        return cls(columns, (outputs[first], outputs[second]), members)

    def grams(self, block: Block, weights: Floats) -> Floats:
        """From (fits, pairs, rows) weights."""
        x = block.x if len(self.columns) == block.x.width else block.x.select(self.columns)
        return x.grams(weights.reshape(-1, len(block)))

    def assembled(self, grams: Floats) -> Floats:
        """(fits, support, support), from the sum of `grams` over blocks. Supports are sorted."""
        if len(self.members) == 1:
            return grams
        grams = grams.reshape(-1, len(self.pairs[0]), *grams.shape[1:])
        size = sum(len(places) for places, _ in self.members.values())
        hessians = np.empty((len(grams), size, size))
        for pair, outputs in enumerate(zip(*self.pairs, strict=True)):
            (rows, down), (columns, across) = (self.members[output] for output in outputs)
            part = grams[:, pair, down[:, None], across]
            tall, wide = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
            hessians[:, tall, wide], hessians[:, wide, tall] = part, part.swapaxes(1, 2)
        return hessians


def _eta(block: Block, beta: Floats, used: Ints | None) -> Floats:
    if used is None or not len(used):
        return block.eta(beta)
    return block.select(used).eta(beta[..., used])


def _evaluate(
    likelihood: Smooth, beta: Floats, used: Ints | None, block: Block
) -> tuple[Floats, Floats, Floats]:
    excess, slope = likelihood.excess_and_slope(_eta(block, beta, used), block.response)
    weight = block.training
    slope *= weight[:, None]
    held_out = np.vecdot(excess, block.weight - weight)
    return np.vecdot(excess, weight), block.x.transposed_times(slope), held_out


def _curvature_grams(
    likelihood: Smooth, beta: Floats, layout: HessianLayout, folds: slice | None, block: Block
) -> tuple[Floats]:
    if likelihood.quadratic:
        eta = np.zeros((len(beta), 1, len(block)))
    else:
        used = np.flatnonzero(beta.any(axis=(0, 1))) if block.x.width > 200 else None
        eta = _eta(block, beta, used)
    curvature = likelihood.curvature(eta, block.response, layout.pairs)
    curvature *= block.weight if folds is None else block.training[folds, None]
    return (layout.grams(block, curvature),)


def _expand(
    likelihood: Smooth, start: Floats, count: int, block: Block
) -> tuple[Floats, Floats, Floats]:
    width = block.x.width
    values, gradients = np.zeros(count), np.zeros((count, width))
    hessians = np.zeros((count, width, width))
    layout = HessianLayout.of(np.arange(width), width)
    held = np.zeros((count - 1, len(block))) if block.held is None else block.held
    never_held = block.weight - held.sum(axis=0)
    for part, weight in enumerate([*held, never_held * (never_held > block.weight / 2)]):
        if len(rows := np.flatnonzero(weight)):
            some = replace(block, weight=weight.astype(np.float64), held=None)
            some = some if len(rows) == len(block) else some.take(rows)
            value, gradient, _ = _evaluate(likelihood, start[None, None], None, some)
            values[part], gradients[part] = value[0], gradient[0, 0]
            hessians[part] = _curvature_grams(likelihood, start[None], layout, None, some)[0][0]
    for sums in (values, gradients, hessians):
        sums[-1] = sums.sum(axis=0)
    return values, gradients, hessians
