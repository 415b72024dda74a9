"""Files, pipes and data frames, read as people really save them, into a typed table."""

from mlecli.reading.cells.labels import clean_label, find, number_label, sort_labels
from mlecli.reading.read_options import ReadOptions
from mlecli.reading.scan import Scan, read
from mlecli.reading.schema import Kinds
from mlecli.reading.sources.inputs import Source, Supplier
from mlecli.reading.table import Chunk, Column, Kind, OtherUnit, Spelling, Table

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
    "Supplier",
    "Table",
    "clean_label",
    "find",
    "number_label",
    "read",
    "sort_labels",
]
