"""A change of columns that makes an ill-conditioned design well-conditioned.

A column that nearly repeats earlier ones is replaced, row by row, with its residual on them. That
is Gram-Schmidt on the rows themselves, so it has QR's accuracy, and every solver gains from it.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.rows.block import Block
from mlecli.rows.passes import Rows


@dataclass(frozen=True)
class Basis:
    columns: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    combinations: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """(len(columns), width): what stands in each replaced column, from the original ones."""

    def __bool__(self) -> bool:
        return bool(len(self.columns))

    def original(self, coefficients: Floats) -> Floats:
        """The coefficients (..., width) of the original columns that give the same fit."""
        if not self:
            return coefficients
        kept = coefficients.copy()
        kept[..., self.columns] = 0
        return kept + coefficients[..., self.columns] @ self.combinations

    def further(self, columns: Ints, combinations: Floats) -> "Basis":
        """Replace `columns` with `combinations` of the present columns."""
        others = ~np.isin(self.columns, columns)
        earlier = self.combinations[others].reshape(-1, combinations.shape[1])
        stacked = np.vstack([earlier, self.original(combinations)])
        return Basis(np.r_[self.columns[others], columns], stacked)

    def of(self, rows: Rows) -> Rows:
        if not self:
            return rows
        dense = min(rows.shape.dense + len(self.columns), rows.shape.width)
        return rows.then(self._substitute, dense=dense)

    def _substitute(self, block: Block) -> Block:
        values = block.x.times(self.combinations)
        return replace(block, x=block.x.substituted(self.columns, values))
