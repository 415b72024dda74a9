"""A last row that adds up the others but has no label to say so. Only its numbers give it away."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.errors import BadInput
from mlecli.reading.table import Column, Kind, Table

FEWEST_ROWS = 6
FEWEST_ROWS_ALONE = 12
"""One column can match by chance more easily than two."""


def checked_columns(table: Table) -> Sequence[Column]:
    """The table's columns, with a fault in those that such a row has summed."""
    slots = [column.slot for column in table.columns if column.kind is Kind.NUMBER]
    if table.rows < FEWEST_ROWS or not slots:
        return table.columns
    end = table.chunks[-1].numbers
    last, needed = end[slots, -1], min(len(slots), 2)
    if _dwarfs(last, end[slots, -1000:-1]).sum() < needed:
        return table.columns
    summed, sums = np.ones(len(slots), bool), np.zeros(len(slots))
    for chunk in table.chunks:
        above = chunk.numbers[slots, : table.rows - 1 - chunk.start]
        summed &= _dwarfs(last, above)
        with np.errstate(all="ignore"):
            sums += np.nansum(above, axis=1)
    summed &= np.isclose(last, sums, rtol=1e-4, atol=0)
    if summed.sum() < needed or (needed == 1 and table.rows < FEWEST_ROWS_ALONE):
        return table.columns
    fault = BadInput(
        f"{table.locate(table.rows - 1)} holds the totals of the rows above it.",
        "Remove it, or write 'Total' in one of its cells to have it skipped.",
    )
    spoilt = set(np.array(slots)[summed].tolist())
    return [
        replace(c, fault=c.fault or fault) if c.kind is Kind.NUMBER and c.slot in spoilt else c
        for c in table.columns
    ]


def _dwarfs(last: Floats, above: Floats) -> Mask:
    dwarfs: Mask = abs(last) / 2 > np.fmax.reduce(abs(above), axis=1, initial=0)
    return dwarfs
