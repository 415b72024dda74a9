"""A Hessian in some of the coefficients is one weighted Gram matrix for each pair of outputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.data.matrix import as_slice
from mlecli.data.rows import Block, Rows


@dataclass(frozen=True)
class HessianLayout:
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

    @property
    def sets(self) -> int:
        return len(self.pairs[0])

    @property
    def cells(self) -> int:
        return self.sets * len(self.columns) ** 2

    def summed(self, rows: Rows, weights: Callable[[Block], Floats], fits: int = 1) -> Floats:
        """The matrices, from a function that gives each block's (fits, pairs, rows) weights."""
        work = partial(self._weighted_grams, weights)
        return self.assembled(*rows.sum(work, 2 * fits * self.sets, fits * self.cells))

    def _weighted_grams(self, weights: Callable[[Block], Floats], block: Block) -> tuple[Floats]:
        return (self.grams(block, weights(block)),)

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
        spans = {
            output: (slice(places[0], places[-1] + 1), as_slice(columns))
            for output, (places, columns) in self.members.items()
        }
        for pair, outputs in enumerate(zip(*self.pairs, strict=True)):
            (tall, down), (wide, across) = (spans[output] for output in outputs)
            part = grams[:, pair][:, down][..., across]
            hessians[:, tall, wide], hessians[:, wide, tall] = part, part.swapaxes(1, 2)
        return hessians
