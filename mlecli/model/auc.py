"""The area under the ROC curve: the chance that a row of the later label outranks one of the other.

A tie counts as a half, and a row as its weight.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.machine import in_order

EXACT_AUC_ROWS = 2_000_000
"""Beyond this the log-odds are rounded, so that memory stays bounded."""
STEPS, LARGEST_LOG_ODDS = 4096, 100
"""Rounded log-odds are whole numbers of 1/`STEPS`."""
ROUNDED_AT_ONCE = 500_000


@dataclass
class Ranks:
    """The log-odds and the weights of one label's rows. They can be added, as sums are."""

    rounded: bool
    parts: list[Floats]
    """Each is (2, rows)."""

    @classmethod
    def of(cls, log_odds: Floats, weights: Floats, rounded: bool) -> "Ranks":
        if rounded:
            log_odds = np.rint(np.clip(log_odds, -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS) * STEPS)
        return cls(rounded, [np.array([log_odds, weights])])

    def __iadd__(self, other: "Ranks") -> "Ranks":
        self.parts += other.parts
        if self.rounded and sum(part.shape[1] for part in self.parts[1:]) > ROUNDED_AT_ONCE:
            steps, weights = np.hstack(self.parts)
            sums = np.bincount((steps - steps.min()).astype(np.intp), weights)
            filled = np.flatnonzero(sums)
            self.parts = [np.array([filled + steps.min(), sums[filled]])]
        return self

    def ordered(self) -> Floats:
        rows = np.hstack(self.parts)
        return rows.take(np.argsort(rows[0]), axis=1)


def area_under_curve(negative: Ranks, positive: Ranks) -> float | None:
    (lows, low_weights), (highs, high_weights) = in_order(Ranks.ordered, [negative, positive])
    running = np.cumulative_sum(low_weights, include_initial=True)
    below, not_above = in_order(partial(np.searchsorted, lows, highs), ("left", "right"))
    pairs = running[-1] * high_weights.sum()
    return (
        float(high_weights @ (running[below] + running[not_above]) / 2 / pairs) if pairs else None
    )
