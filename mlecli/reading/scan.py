"""A pass over a source, which yields its rows as typed chunks.

The first pass reads each column as its first cells suggest, and tallies them all. Where the whole
tells another story than the head, `revise` prepares a further pass.
"""

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import closing
from dataclasses import replace
from itertools import chain, count
from typing import TypeAlias

from mlecli.arrays import Ints
from mlecli.errors import BadInput
from mlecli.reading.assembly import Assembly, Reader
from mlecli.reading.batch import Batch, Part, csv_record
from mlecli.reading.cells import levels
from mlecli.reading.cells.labels import clean
from mlecli.reading.cells.levels import Levels
from mlecli.reading.cells.missing import MissingCodes
from mlecli.reading.cells.quantities import Quantities, tally_of
from mlecli.reading.cells.spelling import judge, pooled, surprise
from mlecli.reading.cells.tally import Form, Tally
from mlecli.reading.names import NO_NAME, column_names, positions
from mlecli.reading.places import Places
from mlecli.reading.plan import Plan, shared_evidence
from mlecli.reading.read_options import ReadOptions
from mlecli.reading.sources.inputs import Inputs, Source
from mlecli.reading.table import Chunk, Column, Kind, Spelling

Kinds: TypeAlias = Callable[[Sequence[str]], Mapping[str, Kind | Spelling]]
Unused: TypeAlias = Callable[[Mapping[str, Kind]], Set[str]]


class Scan:
    """The rows of `source`. Making it reads the head and settles the columns.

    `kinds` is given the names and returns the kinds to force, or a model's saved spellings. A
    column forced to `Kind.EMPTY` is passed over. `unused` is given the kinds seen, and returns the
    columns that need be read only for what they say of the whole table. With `every_row`, empty
    rows and totals are rows like any other. Only a `revisable` scan can pass over a pipe again.
    """

    def __init__(
        self,
        source: Source,
        options: ReadOptions | None = None,
        kinds: Kinds | None = None,
        unused: Unused | None = None,
        every_row: bool = False,
        revisable: bool = False,
    ) -> None:
        self._options, self._unused = options or ReadOptions(), unused
        self._missing = MissingCodes(self._options.na)
        self._inputs = Inputs(source, self._options, every_row, revisable)
        self._parts = iter(self._inputs)
        self._first = first = next(self._parts)
        self.header_record = csv_record(first.header)
        self.names = column_names(first.header)
        forced = kinds(self.names) if kinds else {}
        stated = {j: kind for j, kind in first.declared.items() if kind is Kind.TEXT}
        self._forced = [forced.get(name) or stated.get(j) for j, name in enumerate(self.names)]
        self._repeating: set[int] = set()
        """The text columns that began like identifiers and are none."""
        self._subtotals: Sequence[int] = ()
        self._readers: list[Reader] = []
        evidence = self._sample(first, range(len(self.names)))
        self._start(evidence, self._judge(evidence))
        self._plans = [self._plan(first.sep, evidence)]

    @property
    def columns(self) -> Sequence[Column]:
        """What is known of the columns so far."""
        return [self._column(j) for j in range(len(self.names))]

    @property
    def rows(self) -> int:
        return self.places.rows

    @property
    def notes(self) -> tuple[str, ...]:
        return self.places.notes()

    def __iter__(self) -> Iterator[Chunk]:
        return (chunk for chunk, _, _ in self._chunks())

    def with_records(self) -> Iterator[tuple[Chunk, list[str]]]:
        """Each chunk with its rows as CSV records, their cells in the order of `names`."""
        for chunk, batch, order in self._chunks():
            records = batch.records()
            if order != sorted(order):
                records = [csv_record(cells[j] for j in order) for cells in csv.reader(records)]
            yield chunk, records

    def revise(self) -> bool:
        """After a pass, judge the columns by all their cells. Whether they must be read again."""
        texts = {j: reader for j, reader in enumerate(self._readers) if isinstance(reader, Levels)}
        for j, reader in texts.items():
            tally = tally_of(reader.commonest(), self._missing)
            for tallies in self._tallies:
                tallies[j] = tally
        self._whole = pooled(self._tallies)
        self._spellings = self._judge(self._whole)
        used, seps = self._plans, [plan.sep for plan in self._plans]
        self._plans = list(map(self._plan, seps, shared_evidence(seps, self._tallies)))
        repeating = {j for j, reader in texts.items() if reader.misjudged}
        self._repeating |= repeating
        return bool(repeating) or not all(map(Plan.agrees, used, self._plans, self._tallies))

    def restart(self, subtotals: Sequence[int] = ()) -> None:
        """Begin another pass. It and any later ones leave out the rows `subtotals`."""
        self._subtotals = subtotals or self._subtotals
        self._start(self._whole, self._spellings)
        self._parts = iter(self._inputs)
        self._first = next(self._parts)

    def finish(self) -> tuple[list[Column], dict[int, Ints]]:
        """All that is known of the columns, and for each slot whose codes change, the new ones."""
        columns, recoding = list(self.columns), {}
        for j, (column, reader) in enumerate(zip(columns, self._readers, strict=True)):
            if isinstance(reader, Levels):
                columns[j], codes = reader.finish(column, self._forced[j])
                if len(columns[j].levels) < len(column.levels):
                    recoding[column.slot] = codes
            elif column.missing == self.rows and not self._forced[j]:
                columns[j] = replace(column, kind=Kind.EMPTY)
            elif column.kind is Kind.NUMBER:
                files = zip(self._tallies, self._plans, strict=True)
                notes = (surprise(tallies[j], plan.spellings[j]) for tallies, plan in files)
                if note := next(filter(None, notes), None):
                    columns[j] = replace(column, notes=(f"in {column.name!r}, {note}",))
        return columns, recoding

    def close(self) -> None:
        self._parts.close()
        self._inputs.close()

    def _plan(self, sep: str, evidence: Sequence[Tally]) -> Plan:
        return Plan.of(sep, evidence, self._spellings, self._options.decimal)

    def _sample(self, part: Part, order: Sequence[int]) -> list[Tally]:
        tallies = [tally_of(Counter(part.sample[at]), self._missing) for at in order]
        for at, tally in zip(order, tallies, strict=True):
            if part.declared.get(at) in (Kind.NUMBER, Kind.DATE):
                tally.rows[Form(part.declared[at])] += 1
        return tallies

    def _judge(self, tallies: Sequence[Tally]) -> list[Spelling]:
        pairs = zip(tallies, self._forced, strict=True)
        return [judge(tally, forced, self._options.dates) for tally, forced in pairs]

    def _start(self, tallies: list[Tally], spellings: list[Spelling]) -> None:
        self._whole, self._spellings, self.places = tallies, spellings, Places(self._subtotals)
        self._tallies: list[list[Tally]] = []
        """For each file and column, the cells of this pass."""
        seen = {
            name: spelling.kind if tally.rows else Kind.EMPTY
            for name, spelling, tally in zip(self.names, spellings, tallies, strict=True)
        }
        unused = self._unused(seen) if self._unused else set()
        self._readers = [self._reader(j, name not in unused) for j, name in enumerate(self.names)]
        numbers, codes = count(), count()
        self._slots = [next(codes if s.kind is Kind.TEXT else numbers) for s in spellings]

    def _reader(self, j: int, used: bool) -> Reader:
        name, kind = self.names[j], self._spellings[j].kind
        if kind is Kind.TEXT:
            most = levels.MOST_LEVELS if self._forced[j] or j in self._repeating else None
            return Levels(
                name, self._missing, self.places.locate, most if used else levels.UNUSED_LEVELS
            )
        if kind is Kind.EMPTY or (kind is Kind.DATE and not used):
            return None
        return Quantities(name, self._missing, self.places.locate)

    def _column(self, j: int) -> Column:
        reader, slot, spelling = self._readers[j], self._slots[j], self._spellings[j]
        marks = {plan.spellings[j].decimal for plan in self._plans} - {None}
        column = Column(
            self.names[j],
            spelling.kind,
            slot,
            unnamed=clean(self._first.header[j]) in NO_NAME or j in self._first.row_labels,
            spelling=replace(spelling, decimal=marks.pop() if len(marks) == 1 else None),
            order=tuple(self._first.orders.get(j, ())),
        )
        return reader.describe(column) if reader else column

    def _chunks(self) -> Iterator[tuple[Chunk, Batch, list[int]]]:
        if self.rows:
            raise RuntimeError("a scan passes over its source only once, unless it is restarted")
        with closing(self._parts):
            for file, part in enumerate(chain([self._first], self._parts)):
                with self._inputs.refusing():
                    theirs = column_names(part.header)
                order = positions(self.names, theirs, self._inputs.name)
                if file == len(self._plans):
                    self._plans.append(self._plan(part.sep, self._sample(part, order)))
                assembly = Assembly(part, order, self._plans[file], self._readers, self._slots)
                self.places.open(part, self._inputs.name if self._inputs.several else None)
                for offered in self._inputs.guarded(part.batches(assembly.request)):
                    start, batch = self.rows, self.places.add(offered)
                    if self.rows > start:
                        chunk = assembly.chunk(batch, start, self._missing.numbers)
                        yield chunk, batch, order
                self._tallies.append(assembly.tallies())
        if not self.rows:
            raise BadInput("the input has column names but no rows.", "Check how it was made.")
