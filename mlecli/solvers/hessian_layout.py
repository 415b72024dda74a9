"""A Hessian in some of the coefficients: one weighted Gram matrix for each pair of outputs, and a
border for the likelihood's shapes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.rows.block import Block
from mlecli.rows.matrix import as_slice
from mlecli.rows.passes import Rows
from mlecli.solvers.problem import Problem


@dataclass(frozen=True)
class HessianLayout:
    columns: Ints
    pairs: tuple[Ints, Ints]
    """Of outputs; then of each shape with each output; then of shapes."""
    members: Mapping[int, tuple[Ints, Ints]]
    """For each output, its places in the support, and those coefficients' places in `columns`."""
    shapes: int

    @classmethod
    def of(cls, support: Ints, problem: Problem) -> "HessianLayout":
        """`support` is sorted."""
        is_weight = support < problem.weight_count
        shapes = support[~is_weight] - problem.weight_count + problem.likelihood.outputs
        output, column = np.divmod(support[is_weight], problem.width)
        columns, place = np.unique(column, return_inverse=True)
        outputs = np.flatnonzero(np.bincount(output))
        members = {int(k): (np.flatnonzero(output == k), place[output == k]) for k in outputs}
        across = np.repeat(shapes, len(outputs)), np.tile(outputs, len(shapes))
        first, second = np.hstack([_lower_pairs(outputs), across, _lower_pairs(shapes)])
        return cls(columns, (first, second), members, len(shapes))

    @property
    def sets(self) -> int:
        return len(self.pairs[0])

    @property
    def _grams(self) -> int:
        return len(self.members) * (len(self.members) + 1) // 2

    @property
    def cells(self) -> int:
        return self._grams * len(self.columns) ** 2

    def summed(self, rows: Rows, weights: Callable[[Block], Floats], fits: int = 1) -> Floats:
        """The matrices, from a function that gives each block's (fits, pairs, rows) weights."""
        work = partial(self._weighted_sums, weights)
        return self.assembled(*rows.sum(work, 2 * fits * self.sets, fits * self.cells))

    def _weighted_sums(
        self, weights: Callable[[Block], Floats], block: Block
    ) -> tuple[Floats, ...]:
        return self.sums(block, weights(block))

    def sums(self, block: Block, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """For the three kinds of pair, from (fits, pairs, rows) weights."""
        x = block.x if len(self.columns) == block.x.width else block.x.select(self.columns)
        weights, ends = weights.reshape(-1, self.sets, len(block)), self._grams
        outputs, across, shapes = np.split(
            weights, [ends, ends + self.shapes * len(self.members)], 1
        )
        grams = x.grams(outputs.reshape(-1, len(block)))
        return grams, x.transposed_times(across) if across.size else np.zeros(0), shapes.sum(axis=2)

    def assembled(self, grams: Floats, across: Floats, shapes: Floats) -> Floats:
        """(fits, support, support), from the sum of `sums` over blocks."""
        if len(self.members) == 1 and not self.shapes:
            return grams
        fits, size = len(shapes), sum(len(places) for places, _ in self.members.values())
        grams = grams.reshape(fits, self._grams, *grams.shape[1:])
        hessians = np.empty((fits, size + self.shapes, size + self.shapes))
        spans = {
            output: (slice(places[0], places[-1] + 1), as_slice(columns))
            for output, (places, columns) in self.members.items()
        }
        for pair in range(self._grams):
            (tall, down), (wide, along) = (spans[side[pair]] for side in self.pairs)
            part = grams[:, pair][:, down][..., along]
            hessians[:, tall, wide], hessians[:, wide, tall] = part, part.swapaxes(1, 2)
        for place, (wide, along) in enumerate(spans.values() if self.shapes else ()):
            part = across[:, place :: len(spans)][..., along]
            hessians[:, size:, wide], hessians[:, wide, size:] = part, part.swapaxes(1, 2)
        first, second = size + _lower_pairs(np.arange(self.shapes))
        hessians[:, first, second] = hessians[:, second, first] = shapes
        return hessians


def _lower_pairs(items: Ints) -> Ints:
    return np.asarray(items[np.array(np.tril_indices(len(items)))])
