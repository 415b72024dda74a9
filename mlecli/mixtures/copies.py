"""Rows that repeat more than rounding can explain, which BIC would take for evidence of a group.

Where rounding makes a row repeat, its neighbours repeat too. A row that occurs many times among
neighbours that occur once is a copy, or a default value.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.mixtures.redundancy import ColumnProfile
from mlecli.rows.block import Block
from mlecli.rows.passes import Rows

LOOKED_AT_ROWS = 5_000
FEWEST_COPIES, LEAST_SHARE = 5, 0.005
NEIGHBOURS = 8
MANY_REPEATS = 0.2
"""Of the rows."""
ROOMY_GRID = 10
"""Rounded rows seldom repeat by chance if their grid has this many cells to a row."""


@dataclass(frozen=True)
class Copies:
    rest: Rows
    """Without the copied rows."""
    mass: float
    """Of the rest."""
    first: int | None
    """The position in the table of a copied row, if there is any."""
    repeats: float
    """The share of the rows that repeat another, if that is many and not due to rounding."""


def find_copies(rows: Rows, columns: ColumnProfile) -> Copies:
    sample = rows.sample(LOOKED_AT_ROWS).gathered()
    distinct, first, place = np.unique(sample.x.dense, True, True, axis=1)
    counts, x = np.bincount(place, sample.weight), distinct / columns.spread[:, None]
    repeats = 1 - len(counts) / len(sample)
    log_cells = np.log(columns.spread / columns.steps).sum()
    if repeats < MANY_REPEATS or log_cells < np.log(ROOMY_GRID * len(sample)):
        repeats = 0.0
    copied = []
    for row in np.flatnonzero(counts >= max(FEWEST_COPIES, LEAST_SHARE * counts.sum())):
        nearest = np.square(x - x[:, [row]]).sum(axis=0).argsort()[1 : NEIGHBOURS + 1]
        if len(nearest) == NEIGHBOURS and (counts[nearest] <= 1).all():
            copied.append(row)
    if not copied:
        return Copies(rows, columns.mass, None, repeats)
    without = partial(_without, distinct[:, copied])
    count, mass = rows.then(without).sum(_size)
    return Copies(rows.then(without, rows=count), mass, int(sample.index[first[copied]].min()), 0.0)


def _without(copied: Floats, block: Block) -> Block:
    is_copy = [(block.x.dense == row[:, None]).all(axis=0) for row in copied.T]
    return block.take(np.flatnonzero(~np.any(is_copy, axis=0)))


def _size(block: Block) -> tuple[int, float]:
    return len(block), float(block.weight.sum())
