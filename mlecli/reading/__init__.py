"""Files, pipes and data frames, read as people really save them, into a typed table."""

from contextlib import closing

import numpy as np

from mlecli.reading.cells.labels import clean_label, find, number_label, sort_labels
from mlecli.reading.read_options import ReadOptions
from mlecli.reading.scan import Kinds, Scan, Unused
from mlecli.reading.sources.inputs import Source, is_frame
from mlecli.reading.store import StoredChunk, keep, shared
from mlecli.reading.table import Chunk, Column, Handle, Kind, OtherUnit, Spelling, Table
from mlecli.reading.totals import subtotals, with_doubts

__all__ = [
    "Chunk",
    "Column",
    "Handle",
    "Kind",
    "Kinds",
    "OtherUnit",
    "ReadOptions",
    "Scan",
    "Source",
    "Spelling",
    "Table",
    "clean_label",
    "find",
    "number_label",
    "read",
    "shared",
    "sort_labels",
]

MOST_PASSES = 4
"""A second pass is rare. A third follows only where the second brought out more decimal marks."""


def read(
    source: Source,
    options: ReadOptions | None = None,
    kinds: Kinds | None = None,
    unused: Unused | None = None,
) -> Table:
    """All the rows of `source`. `Scan` explains `kinds` and `unused`."""
    options = options or ReadOptions()
    scan = Scan(source, options, kinds, unused, revisable=True)
    budget = None if is_frame(source) else options.budget
    with closing(scan), np.errstate(all="ignore"):
        table = _table(scan, options, budget)
        if rows := subtotals(table):
            del table
            scan.restart(rows)
            table = _table(scan, options, budget)
        return with_doubts(table)


def _table(scan: Scan, options: ReadOptions, budget: int | None) -> Table:
    handles = keep(scan, budget)
    for _ in range(MOST_PASSES - 1):
        if not scan.revise():
            break
        del handles
        scan.restart()
        handles = keep(scan, budget)
    columns, recoding = scan.finish()
    for handle in handles if recoding else ():
        codes = handle.load().codes
        for slot, merged in recoding.items():
            codes[slot] = merged[codes[slot]]
    spilled = isinstance(handles[0], StoredChunk)
    return Table(
        columns, handles, scan.rows, scan.places.locate, scan.notes, options.budget, spilled
    )
