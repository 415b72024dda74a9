"""The two ways to read: a whole table, judged by all its rows, or one pass that keeps nothing."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from mlecli.reading.batch import csv_record
from mlecli.reading.read_options import ReadOptions
from mlecli.reading.schema import Kinds, Schema, Unused
from mlecli.reading.sources.inputs import Inputs, Source, Supplier
from mlecli.reading.table import Chunk, Table
from mlecli.reading.totals import subtotals, with_doubts

MOST_PASSES = 4
"""A second pass is rare. A third follows only where the second brought out more decimal marks."""


def read(
    source: Source,
    options: ReadOptions | None = None,
    kinds: Kinds | None = None,
    unused: Unused | None = None,
) -> Table:
    """All the rows of `source`. `Schema` explains `kinds` and `unused`."""
    options = options or ReadOptions()
    supplier = source if isinstance(source, Supplier) else Inputs(source, again=True)
    with closing(supplier), np.errstate(all="ignore"):
        schema = Schema(supplier.open(options), options, kinds, unused)
        table = _table(supplier, schema, ())
        if rows := subtotals(table):
            del table
            supplier.open(options)
            schema.restart(rows)
            table = _table(supplier, schema, rows)
        return with_doubts(table)


def _table(supplier: Supplier, schema: Schema, skipped: Sequence[int]) -> Table:
    handles = supplier.keep(schema.assembly)
    for _ in range(MOST_PASSES - 1):
        if not schema.revise():
            break
        del handles
        supplier.open(schema.options)
        schema.restart(skipped)
        handles = supplier.keep(schema.assembly)
    columns, recoding = schema.finish()
    places = schema.assembly.places
    table = Table(columns, handles, places.rows, places.locate, places.notes, schema.options.budget)
    return table.changed(partial(Chunk.recoded, recoding=recoding)) if recoding else table


class Scan(Schema):
    """The rows of `source`, read as its head suggests. Making it settles the columns.

    With `every_row`, empty rows and totals are rows like any other.
    """

    def __init__(
        self,
        source: Source,
        options: ReadOptions | None = None,
        kinds: Kinds | None = None,
        every_row: bool = False,
    ) -> None:
        options, self._inputs = options or ReadOptions(), Inputs(source, every_row=every_row)
        first = self._inputs.open(options)
        self.header_record = csv_record(first.header)
        super().__init__(first, options, kinds)

    @property
    def rows(self) -> int:
        return self.assembly.places.rows

    @property
    def notes(self) -> tuple[str, ...]:
        return self.assembly.places.notes

    def __iter__(self) -> Iterator[Chunk]:
        return (chunk for chunk, _ in self._inputs.chunks(self.assembly))

    def with_records(self) -> Iterator[tuple[Chunk, list[str]]]:
        """Each chunk with its rows as CSV records, their cells in the order of `names`."""
        return ((chunk, records()) for chunk, records in self._inputs.chunks(self.assembly))
