"""Some of a table's rows, as a table of their own."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np

from mlecli.arrays import Ints, Mask
from mlecli.reading import Chunk, Kind, Table
from mlecli.rows.partitions import chunks_of

Keep = Callable[[Chunk], Mask]


def filtered(table: Table, keep: Keep) -> Table:
    """As if the input had only the rows that the task `keep` marks, though on their own lines."""
    counted = chunks_of(table).map(partial(_count, keep))
    old_starts, sizes, number_gaps, label_gaps = zip(*counted, strict=True)
    starts = dict(zip(old_starts, accumulate(sizes, initial=0), strict=False))
    numbers, labels, rows = np.sum(number_gaps, axis=0), np.sum(label_gaps, axis=0), sum(sizes)
    columns = [
        replace(c, missing=int((labels if c.kind is Kind.TEXT else numbers)[c.slot]))
        for c in table.columns
    ]

    def locate(row: int) -> str:
        found = chunks_of(table).map(partial(_old_position, keep, starts, row))
        return table.locate(next(position for each in found for position in each))

    return replace(
        table.changed(partial(_kept, keep, starts)),
        columns=columns,
        rows=rows,
        locate=locate,
        passed_over=table.rows_read - rows,
    )


def _count(keep: Keep, chunk: Chunk) -> tuple[int, int, Ints, Ints]:
    kept = keep(chunk)
    numbers, labels = np.isnan(chunk.numbers) & kept, (chunk.codes < 0) & kept
    return chunk.start, int(kept.sum()), numbers.sum(axis=1), labels.sum(axis=1)


def _kept(keep: Keep, starts: Mapping[int, int], chunk: Chunk) -> Chunk:
    kept = keep(chunk)
    numbers, codes = chunk.numbers.compress(kept, axis=1), chunk.codes.compress(kept, axis=1)
    return Chunk(starts[chunk.start], numbers, codes)


def _old_position(keep: Keep, starts: Mapping[int, int], row: int, chunk: Chunk) -> list[int]:
    """Of the kept `row`, if it is in this chunk."""
    at = row - starts[chunk.start]
    if not 0 <= at < len(chunk):
        return []
    return list((chunk.start + np.flatnonzero(keep(chunk))[at : at + 1]).tolist())
