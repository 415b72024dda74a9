"""Rows that repeat more than rounding can explain, which BIC would take for evidence of a group.

Where rounding makes a row repeat, its neighbours repeat too. A row that occurs many times among
neighbours that occur once is a copy, or a default value. Many repeats on a grid so fine that chance
would give few are duplicates too, as after a join or a resampling.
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
    copied: Rows
    rest: Rows
    first: int | None
    """The position in the table of a copied row, if there is any."""
    worth: float
    """Kish's number of rows as a share of them all, if many repeat for no reason of rounding.
    Otherwise 1."""


def find_copies(rows: Rows, columns: ColumnProfile) -> Copies:
    sample = rows.sample(LOOKED_AT_ROWS).gathered()
    distinct, first, place = np.unique(sample.x.dense, True, True, axis=1)
    counts, x = np.bincount(place, sample.weight), distinct / columns.spread[:, None]
    n, log_cells = counts.sum(), np.log(columns.spread / columns.steps).sum()
    duplicated = 1 - len(counts) / n >= MANY_REPEATS and log_cells >= np.log(ROOMY_GRID * n)
    worth = float(n / np.square(counts).sum()) if duplicated else 1.0
    copied = []
    for row in np.flatnonzero(counts >= max(FEWEST_COPIES, LEAST_SHARE * counts.sum())):
        nearest = np.square(x - x[:, [row]]).sum(axis=0).argsort()[1 : NEIGHBOURS + 1]
        if len(nearest) == NEIGHBOURS and (counts[nearest] <= 1).all():
            copied.append(row)
    those, others = (partial(_matching, distinct[:, copied], wanted) for wanted in (True, False))
    if not copied:
        return Copies(rows.then(those), rows, None, worth)
    rest = rows.then(others, rows=rows.then(others).sum(_count)[0])
    return Copies(rows.then(those), rest, int(sample.index[first[copied]].min()), worth)


def _matching(copied: Floats, wanted: bool, block: Block) -> Block:
    is_copy = np.zeros(len(block), dtype=bool)
    for row in copied.T:
        is_copy |= (block.x.dense == row[:, None]).all(axis=0)
    return block.take(np.flatnonzero(is_copy == wanted))


def _count(block: Block) -> tuple[int]:
    return (len(block),)
