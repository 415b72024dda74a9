"""One pass over a source, which yields its rows as typed chunks."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import closing
from dataclasses import replace
from itertools import count
from typing import TypeAlias

import numpy as np

from mlecli.errors import BadInput, listing
from mlecli.reading.batch import Batch, Part, Request, csv_record, reordered
from mlecli.reading.columns import ColumnReader, missing_numbers
from mlecli.reading.inputs import Inputs, Source
from mlecli.reading.labels import clean, missing_spellings
from mlecli.reading.options import EveryRow, ReadOptions
from mlecli.reading.places import Places
from mlecli.reading.spelling import Judgement, Locale, judge
from mlecli.reading.table import Chunk, Column, Kind, Spelling

Kinds: TypeAlias = Callable[[Sequence[str]], Mapping[str, Kind | Spelling]]
Unused: TypeAlias = Callable[[Mapping[str, Kind]], Set[str]]

NO_NAME = ("", "Unnamed: 0")
"""The second is what pandas calls row labels that it has saved and read back."""


class Scan:
    """The rows of `source`, once. Making it reads the head and settles the columns.

    `kinds` is given the names and returns the kinds to force. A column forced to `Kind.EMPTY` is
    passed over, which saves the time and memory that its labels would take. `unused` is given the
    kinds seen, and returns the columns that need be read only for what they say of the whole table.
    With `every_row`, empty rows and totals are rows like any other.
    """

    def __init__(
        self,
        source: Source,
        options: ReadOptions | None = None,
        kinds: Kinds | None = None,
        unused: Unused | None = None,
        every_row: bool = False,
    ) -> None:
        self._options = options or ReadOptions()
        if every_row:
            self._options = EveryRow(**vars(self._options))
        self._missing = missing_spellings(self._options.na)
        self._places = Places()
        self._notes: list[str] = []
        self._finished = False
        self._inputs = Inputs(source, self._options)
        self._parts = iter(self._inputs)
        self._first = part = next(self._parts)
        self.locate = self._places.locate
        self.header_record = csv_record(part.header)
        self.names = column_names(part.header)
        forced = kinds(self.names) if kinds else {}
        self._saved = {name: how for name, how in forced.items() if isinstance(how, Spelling)}
        self._forced = {
            name: how.kind if isinstance(how, Spelling) else how for name, how in forced.items()
        }
        spellings, self._locale = self._judge(part, self.names, self._forced)
        judged = {
            name: found.kind if cells else Kind.EMPTY
            for name, found, cells in zip(self.names, spellings, part.sample, strict=True)
        }
        self._make_readers(part, spellings, unused(judged) if unused else set())

    @property
    def columns(self) -> Sequence[Column]:
        """What is known of the columns so far."""
        return [reader.column(self.rows, self._gaps, self._finished) for reader in self._readers]

    @property
    def rows(self) -> int:
        return self._places.rows

    @property
    def notes(self) -> tuple[str, ...]:
        levels = [reader.levels for reader in self._readers if reader.levels and self._finished]
        totals = [note for column in levels for note in column.totals()]
        return (*self._notes, *self._places.notes(), *totals)

    def __iter__(self) -> Iterator[Chunk]:
        return (chunk for chunk, _, _ in self._chunks())

    def with_records(self) -> Iterator[tuple[Chunk, list[str]]]:
        """Each chunk with its rows as CSV records, their cells in the order of `names`."""
        for chunk, batch, order in self._chunks():
            yield chunk, reordered(batch.records(), order) if order else batch.records()

    def _judge(
        self, part: Part, names: Sequence[str], kinds: Mapping[str, Kind]
    ) -> tuple[list[Judgement], Locale]:
        spellings = [
            judge(cells, self._missing, kinds.get(name) or part.declared.get(j))
            for j, (name, cells) in enumerate(zip(names, part.sample, strict=True))
        ]
        proved = {spelling.mark for spelling in spellings if spelling.mark}
        locale = Locale(part.sep, proved, self._options.decimal)
        for j, name in enumerate(names):
            if saved := self._saved.get(name):
                mark = spellings[j].mark or saved.decimal
                spellings[j] = replace(spellings[j], mark=mark, unit=saved.unit)
        return list(map(locale.complete, spellings)), locale

    def _make_readers(self, part: Part, spellings: Sequence[Judgement], unused: Set[str]) -> None:
        numbers, codes = count(), count()
        self._readers = []
        for j, (name, spelling) in enumerate(zip(self.names, spellings, strict=True)):
            forced = name in self._forced
            undecided = spelling.kind is Kind.EMPTY and not forced
            reader = ColumnReader(
                name,
                spelling,
                forced or part.declared.get(j) is Kind.TEXT,
                clean(part.header[j]) in NO_NAME,
                name not in unused,
                None if spelling.kind is Kind.TEXT else next(numbers),
                next(codes) if spelling.kind is Kind.TEXT or undecided else None,
                self._missing,
                self.locate,
            )
            reader.spell(spelling)
            self._readers.append(reader)
        self._heights = next(numbers), next(codes)
        self._gaps = np.zeros(self._heights[0], np.int64)

    def _chunks(self) -> Iterator[tuple[Chunk, Batch, Sequence[int] | None]]:
        if self.rows:
            raise RuntimeError("a scan passes over its source only once")
        with closing(self._parts):
            yield from self._read(self._first, self._readers, None)
            for part in self._parts:
                readers = self._align(part)
                position = {reader.name: j for j, reader in enumerate(readers)}
                order = [position[name] for name in self.names]
                yield from self._read(part, readers, None if order == sorted(order) else order)
        if not self.rows:
            raise BadInput("the input has column names but no rows.", "Check how it was made.")
        self._finished = True

    def _align(self, part: Part) -> list[ColumnReader]:
        """The readers of a later file's columns, in its order and set to its spellings."""
        with self._inputs.refusing():
            names = column_names(part.header)
        readers = {reader.name: reader for reader in self._readers}
        differences = [
            f"{verb} {listing(map(repr, sorted(odd)))}"
            for verb, odd in (("lacks", readers.keys() - names), ("adds", names - readers.keys()))
            if odd
        ]
        if differences:
            raise BadInput(
                f"{self._inputs.name} has other columns than the first file: "
                f"it {' and '.join(differences)}.",
                "Files read together need the same columns, in any order.",
            )
        kinds = {
            name: r.kind for name, r in readers.items() if r.kind is not Kind.EMPTY or r.forced
        }
        spellings, self._locale = self._judge(part, names, kinds)
        for name, spelling in zip(names, spellings, strict=True):
            readers[name].spell(spelling)
        return [readers[name] for name in names]

    def _request(self, part: Part, readers: Sequence[ColumnReader], ignored: set[int]) -> Request:
        decimal = "." if part.sep == "," else self._locale.usual
        slots = {
            j: reader.number_slot
            for j, reader in enumerate(readers)
            if reader.number_slot is not None and reader.takes_plain(part.declared.get(j), decimal)
        }
        unsure = {j for j in slots if readers[j].spelling.mark is None}
        return Request(self._heights[0], slots, decimal, unsure, self._missing, ignored)

    def _read(
        self, part: Part, readers: Sequence[ColumnReader], order: Sequence[int] | None
    ) -> Iterator[tuple[Chunk, Batch, Sequence[int] | None]]:
        of_file = f" of {self._inputs.name}" if self._inputs.several else ""
        self._notes += [f"{self._inputs.name}: {note}" if of_file else note for note in part.notes]
        ignored = {j for j, reader in enumerate(readers) if not reader.wanted}
        request = self._request(part, readers, ignored)
        for batch in self._inputs.guarded(part.batches(request)):
            codes = np.full((self._heights[1], len(batch.lines)), -1, np.int32)
            chunk = Chunk(self.rows, batch.numbers, codes)
            self._places.add(batch, part.unit, of_file)
            if not len(chunk):
                continue
            self._count_gaps(
                chunk, [slot for j, slot in request.slots.items() if j not in batch.cells]
            )
            for j in sorted(ignored | batch.cells.keys()):
                if readers[j].wanted:
                    readers[j].take(batch.cells[j], chunk, self._locale)
                else:
                    ignored.add(j)
                    readers[j].pass_over(chunk)
            self._inputs.report()
            yield chunk, batch, order

    def _count_gaps(self, chunk: Chunk, slots: list[int]) -> None:
        """Count the missing values in the rows of numbers that the source filled in itself."""
        if not slots:
            return
        if spelt := missing_numbers(self._missing):
            chunk.numbers[np.isin(chunk.numbers, spelt)] = np.nan
        if (gaps := np.isnan(chunk.numbers)).any():
            self._gaps[slots] += np.count_nonzero(gaps, axis=1)[slots]


def column_names(header: Sequence[str]) -> list[str]:
    """The cleaned names. A column without one is called `V` and its position."""
    names = list(map(clean, header))
    taken = Counter(names)
    if not names:
        raise BadInput("the input has no columns.", "Give a table with at least one.")
    if twice := next((name for name in names if name and taken[name] > 1), None):
        positions = listing(str(j) for j, name in enumerate(names, 1) if name == twice)
        raise BadInput(f"columns {positions} have the same name, {twice!r}.", "Rename all but one.")
    return [
        name or next(spare for n in count() if (spare := f"V{j}" + "_" * n) not in taken)
        for j, name in enumerate(names, 1)
    ]
