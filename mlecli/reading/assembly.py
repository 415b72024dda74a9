"""One pass over the files: their batches become the table's chunks, and their cells are counted.

A copy can read some of the rows elsewhere. `absorb` then takes in what it has found.
"""

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
from operator import add
from typing import Any, TypeAlias

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.reading.batch import Batch, Cells, File, Part, Request, csv_record
from mlecli.reading.cells.levels import Levels
from mlecli.reading.cells.quantities import Quantities, tally_of
from mlecli.reading.cells.tally import WHOLE, ZERO, Form, Tally
from mlecli.reading.names import column_names, positions
from mlecli.reading.places import Places
from mlecli.reading.plan import Plan
from mlecli.reading.read_options import ReadOptions
from mlecli.reading.table import Chunk, Kind, Spelling

Reader: TypeAlias = Quantities | Levels | None
"""`None` for a column that is passed over."""
Records: TypeAlias = Callable[[], list[str]]


@dataclass
class Assembly:
    names: Sequence[str]
    spellings: Sequence[Spelling]
    readers: Sequence[Reader]
    options: ReadOptions
    plans: dict[int, Plan]
    """By the number of the file. One that has none yet gets it from its first cells."""
    places: Places
    tallies: dict[int, list[Tally]] = field(default_factory=dict)
    """By the number of the file: the cells of each column of numbers or dates."""

    @cached_property
    def slots(self) -> list[int]:
        numbers, codes = count(), count()
        return [next(codes if isinstance(reader, Levels) else numbers) for reader in self.readers]

    def chunks(self, file: File, part: Part) -> Iterator[tuple[Chunk, Records]]:
        """Column `j` of the table is column `order[j]` of the file."""
        order = positions(self.names, column_names(part.header))
        if file.number not in self.plans:
            evidence, mark = sampled(part, order, self.options), self.options.decimal
            self.plans[file.number] = Plan.of(part.sep, evidence, self.spellings, mark)
        plan, column_at = self.plans[file.number], {at: j for j, at in enumerate(order)}
        pairs = zip(self.readers, plan.evidence, strict=True)
        tallies = self.tallies[file.number] = [Tally() if read else seen for read, seen in pairs]
        ignored = {at for at, j in column_at.items() if self.readers[j] is None}
        forms = {at: plan.bare_form(j, part.declared.get(at)) for at, j in column_at.items()}
        bare = {at: form for at, form in forms.items() if form and at not in ignored}
        valued = [reader for reader in self.readers if not isinstance(reader, Levels)]
        slots = {at: self.slots[column_at[at]] for at in bare}
        whole = {at for at, form in bare.items() if form == WHOLE}
        converted = np.zeros((2, len(valued)), np.int64)
        self.places.open(file, part)
        for offered in part.batches(Request(len(valued), slots, plan.decimal, whole, ignored)):
            start, batch = self.places.rows, self.places.add(offered)
            if len(batch.lines):
                chunk = self._blank(start, batch)
                filled = [slot for at, slot in slots.items() if at not in batch.cells]
                converted[:, filled] += _zeros_and_others(chunk.numbers, filled, valued)
                for at in batch.cells.keys() - ignored:
                    if not self._fill(chunk, column_at[at], batch.cells[at], plan, tallies):
                        ignored.add(at)
                yield chunk, partial(_in_order, batch, order)
        for at, form in bare.items():
            zeros, others = converted[:, slots[at]].tolist()
            tallies[column_at[at]].rows += Counter({form: others, ZERO: zeros})

    def _blank(self, start: int, batch: Batch) -> Chunk:
        """A chunk with only the numbers that the source has converted itself."""
        numbers = batch.numbers
        if codes := self.options.missing.numbers:
            numbers[np.isin(numbers, codes)] = np.nan
        labels = len(self.names) - len(numbers), len(batch.lines)
        return Chunk(start, numbers, np.full(labels, -1, np.int32))

    def _fill(self, chunk: Chunk, j: int, cells: Cells, plan: Plan, tallies: list[Tally]) -> bool:
        """Put in column `j`. Whether its later cells are still wanted."""
        reader, slot, spelling = self.readers[j], self.slots[j], plan.spellings[j]
        if isinstance(reader, Levels):
            chunk.codes[slot] = reader.encode(cells, chunk.start, spelling)
            return not reader.given_up
        if reader:
            chunk.numbers[slot] = reader.convert(cells, chunk.start, spelling, tallies[j])
        return True

    def absorb(self, other: "Assembly", locate: Callable[[int], str]) -> dict[int, Ints]:
        """Let the rows of `other`, all of one file, follow. By slot, what its codes become."""
        ((file, plan),), start, recoding = other.plans.items(), self.places.rows, {}
        self.plans[file], tallies = plan, other.tallies[file]
        earlier = self.tallies.get(file)
        self.tallies[file] = list(map(add, earlier, tallies)) if earlier else tallies
        self.places.absorb(other.places, locate)
        theirs: Sequence[Any] = other.readers
        for j, reader in enumerate(self.readers):
            if isinstance(reader, Levels):
                recoding[self.slots[j]] = reader.absorb(theirs[j], start, plan.spellings[j])
            elif reader:
                reader.absorb(theirs[j], start)
        return recoding


def sampled(part: Part, order: Sequence[int], options: ReadOptions) -> list[Tally]:
    """The first cells of each column of the table. Column `j` is column `order[j]` of the file."""
    tallies = [tally_of(Counter(part.sample[at]), options.missing) for at in order]
    for at, tally in zip(order, tallies, strict=True):
        if part.declared.get(at) in (Kind.NUMBER, Kind.DATE):
            tally.rows[Form(part.declared[at])] += 1
    return tallies


def _in_order(batch: Batch, order: Sequence[int]) -> list[str]:
    if order == sorted(order):
        return batch.records()
    return [csv_record(cells[at] for at in order) for cells in csv.reader(batch.records())]


def _zeros_and_others(numbers: Floats, slots: list[int], readers: Sequence[Any]) -> Ints:
    """Count the values that the source has converted itself. The readers are told of the gaps."""
    gaps, zeros = _row_counts(np.isnan(numbers))[slots], _row_counts(numbers == 0)[slots]
    for at in np.flatnonzero(gaps).tolist():
        readers[slots[at]].gaps += int(gaps[at])
    return np.array([zeros, numbers.shape[1] - gaps - zeros])


def _row_counts(marked: Mask) -> Ints:
    """`marked.sum(axis=1)`, which is slow, by counting eight at a time."""
    counts: Ints = np.bitwise_count(np.packbits(marked, axis=1)).sum(axis=1, dtype=np.int64)
    return counts
