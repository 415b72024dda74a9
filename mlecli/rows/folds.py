"""Deal rows to cross-validation folds, the same way however they are cut into blocks.

Within each stratum the rows are dealt like cards: a round gives one to each fold, starting from a
fold that the seed picks. A row with a count of 3 is three cards; one with a sampling weight is one.
Rows that have clusters are dealt by cluster instead.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods import Likelihood
from mlecli.rows.block import Block, scrambled
from mlecli.rows.cluster_folds import ClusterDealer
from mlecli.rows.passes import Rows


@dataclass(frozen=True)
class Dealer:
    likelihood: Likelihood
    folds: int
    seed: int
    whole_rows: bool
    starts: Ints
    """The index of each block's first row."""
    dealt: Ints
    """(blocks + 1, strata): the cards dealt before each block."""

    def __call__(self, block: Block) -> Block:
        strata, cards = self.likelihood.strata(block.response), _cards(block, self.whole_rows)
        order = np.argsort(strata, kind="stable")
        in_block = np.bincount(strata, cards, self.dealt.shape[1]).astype(np.int64)
        before = self.dealt[np.searchsorted(self.starts, block.index[0])]
        last = np.empty_like(cards)
        last[order] = np.cumsum(cards[order])
        last += (before + in_block - np.cumsum(in_block))[strata]
        shared = self.dealt[-1][strata] > 1  # A class of one row stays in every training fold.
        if (block.weight == 1).all():
            fold = (last - 1 + self._first_fold(last - 1, strata)) % self.folds
            return replace(block, held=(fold == np.arange(self.folds)[:, None]) & shared)
        held = self._received(last, strata) - self._received(last - cards, strata)
        return replace(block, held=held / cards * (block.weight * shared))

    def _first_fold(self, card: Ints, strata: Ints) -> Ints:
        """Where the round of each card starts. Short last rounds take turns, to even the folds."""
        totals = self.dealt[-1]
        round_ = card // self.folds
        random = scrambled(round_ * len(totals) + strata, self.seed + 1)
        in_turn = (np.cumsum(totals) - totals)[strata]
        return np.where(round_ == (totals // self.folds)[strata], in_turn, random)

    def _received(self, cards: Ints, strata: Ints) -> Ints:
        """(folds, rows): how many of a stratum's first `cards` each fold gets."""
        turn = (np.arange(self.folds)[:, None] - self._first_fold(cards, strata)) % self.folds
        return np.asarray(cards // self.folds + (turn < cards % self.folds))


@dataclass(frozen=True)
class Folds:
    rows: Rows
    held: Floats
    """The weight that each fold holds out."""
    constants: Floats
    """The part of those rows' log-likelihood that no parameter changes."""

    @property
    def shares(self) -> Floats:
        """The part of all the weight that each fold is fitted to."""
        return 1 - self.held / self.rows.shape.weight


def deal(
    rows: Rows, likelihood: Likelihood, folds: int, seed: int, whole_rows: bool = False
) -> Folds:
    """With `whole_rows`, as sampling weights need, no row is shared between folds."""
    dealer: Dealer | ClusterDealer
    counted = rows.map(partial(_count_cards, likelihood, whole_rows))
    starts, counts, clustered = zip(*counted, strict=True)
    if any(clustered):
        dealer = ClusterDealer.of(rows, likelihood, folds, seed)
    else:
        dealt = np.cumsum([np.zeros_like(counts[0]), *counts], axis=0)
        folds = max(min(folds, int(dealt[-1][dealt[-1] > 1].sum())), 1)
        dealer = Dealer(likelihood, folds, seed, whole_rows, np.array(starts), dealt)
    folded = rows.then(dealer).cached()
    return Folds(folded, *folded.sum(partial(_held_totals, likelihood)))


def _cards(block: Block, whole_rows: bool) -> Ints:
    if whole_rows:
        return np.ones(len(block), dtype=np.int64)
    return np.clip(np.rint(block.weight), 1, 2**40).astype(np.int64)


def _count_cards(likelihood: Likelihood, whole_rows: bool, block: Block) -> tuple[int, Ints, bool]:
    strata = likelihood.strata(block.response)
    counts = np.bincount(strata, _cards(block, whole_rows), max(len(likelihood.classes), 3))
    return int(block.index[0]), counts.astype(np.int64), block.cluster is not None


def _held_totals(likelihood: Likelihood, block: Block) -> tuple[Floats, Floats]:
    assert block.held is not None
    constants = np.einsum("fr,r->f", block.held, likelihood.best_log_likelihood(block.response))
    return block.held.sum(axis=1, dtype=np.float64), constants
