"""A weighted Gram matrix over all the rows, in the form of an arrow, and its inverse."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.rows.block import Block
from mlecli.rows.passes import Rows
from mlecli.solvers.arrow import Arrow, Arrows
from mlecli.solvers.linalg import LARGE, Inverse, invert_around

Weights = Callable[[Block], Floats]


def are_many(rows: Rows, columns: int) -> bool:
    """Whether a whole matrix in this many columns would cost more than the pass that fills it."""
    shape = rows.shape
    return columns > max(LARGE, 2 * shape.dense) and columns**2 > 4 * shape.rows * shape.row_cells


def summed_arrow(rows: Rows, columns: Ints, weights: Weights) -> Arrow:
    """Of these columns, numbered in the order given. `weights` gives a block's one set."""
    result = len(columns) * (rows.shape.dense + 1)
    blocks, rest, levels, corner, across, diagonal = rows.sum(
        partial(_sums, columns, weights), 4, result
    )
    # Every block has the same two lists of columns.
    return Arrow(rest // blocks, levels // blocks, corner, across, diagonal)


def _sums(
    columns: Ints, weights: Weights, block: Block
) -> tuple[int, Ints, Ints, Floats, Floats, Floats]:
    arrow = Arrows(block.x.select(columns)).of(weights(block).reshape(1, -1))
    return 1, arrow.rest.copy(), arrow.levels.copy(), arrow.corner, arrow.across, arrow.diagonal


def invert_arrow(arrow: Arrow, extra: Floats | float = 0.0) -> Inverse:
    """As `linalg.invert`."""
    diagonal = np.zeros(len(arrow.rest) + len(arrow.levels))
    diagonal[arrow.rest], diagonal[arrow.levels] = arrow.corner[0].diagonal(), arrow.diagonal[0]
    corner, across = arrow.corner[0], arrow.across[0]
    return invert_around(arrow.rest, arrow.levels, corner, across, diagonal + extra)
