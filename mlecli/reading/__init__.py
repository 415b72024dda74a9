"""Files, pipes and data frames, read as people really save them, into a typed table."""

from dataclasses import replace

from mlecli.reading.inputs import Source, is_frame
from mlecli.reading.labels import clean_label, find, number_label, sort_labels
from mlecli.reading.options import ReadOptions
from mlecli.reading.scan import Kinds, Scan, Unused
from mlecli.reading.store import DiskChunks, keep
from mlecli.reading.table import Chunk, Column, Kind, OtherUnit, Spelling, Table
from mlecli.reading.totals import checked_columns

__all__ = [
    "Chunk",
    "Column",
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
    "sort_labels",
]


def read(
    source: Source,
    options: ReadOptions | None = None,
    kinds: Kinds | None = None,
    unused: Unused | None = None,
) -> Table:
    """All the rows of `source`. `Scan` explains `kinds` and `unused`."""
    options = options or ReadOptions()
    scan = Scan(source, options, kinds, unused)
    chunks = keep(scan, None if is_frame(source) else options.budget)
    spilled = isinstance(chunks, DiskChunks)
    table = Table(scan.columns, chunks, scan.rows, scan.locate, scan.notes, options.budget, spilled)
    return replace(table, columns=checked_columns(table))
