"""Deal whole clusters to folds, so that no fold is scored on a cluster that it has seen."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods import Likelihood
from mlecli.rows.block import Block, scrambled
from mlecli.rows.passes import Rows

NEVER = -1


@dataclass(frozen=True)
class ClusterDealer:
    folds: int
    fold_of_cluster: Ints

    @classmethod
    def of(cls, rows: Rows, likelihood: Likelihood, folds: int, seed: int) -> "ClusterDealer":
        """The heaviest go first, and a round gives one to each fold, which evens the folds."""
        cells, sums = map(np.hstack, zip(*rows.map(partial(_cells, likelihood)), strict=True))
        weights = np.bincount(cells[0], sums)
        clusters, strata = np.unique(cells, axis=1)
        # A cluster with all the rows of a class stays in every training fold.
        shared = np.setdiff1d(clusters, clusters[np.bincount(strata)[strata] == 1])
        shared = shared[np.argsort(scrambled(shared, seed + 1))]
        folds = max(min(folds, len(shared)), 1)
        order = shared[np.argsort(-weights[shared].astype(np.float32), kind="stable")]
        round_, turn = np.divmod(np.arange(len(order)), folds)
        # Within a round the seed decides, so that it matters where the clusters differ in size.
        turn = turn[np.lexsort((scrambled(order, seed + 2), round_))]
        fold_of_cluster = np.full(len(weights), NEVER)
        fold_of_cluster[order] = turn
        return cls(folds, fold_of_cluster)

    def __call__(self, block: Block) -> Block:
        held = self.fold_of_cluster[block.cluster] == np.arange(self.folds)[:, None]
        return replace(block, held=held if (block.weight == 1).all() else held * block.weight)


def _cells(likelihood: Likelihood, block: Block) -> tuple[Ints, Floats]:
    """The pairs of cluster and stratum that the block has, as (2, any), and the weight of each."""
    assert block.cluster is not None
    strata = likelihood.strata(block.response)
    count = strata.max() + 1
    keys, cell = np.unique(block.cluster * count + strata, return_inverse=True)
    return np.array(np.divmod(keys, count)), np.asarray(np.bincount(cell, block.weight), np.float64)
