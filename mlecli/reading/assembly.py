"""One file's batches, assembled into the table's chunks."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.reading.batch import Batch, Part, Request
from mlecli.reading.cells.levels import Levels
from mlecli.reading.cells.quantities import Quantities
from mlecli.reading.cells.tally import WHOLE, ZERO, Form, Tally
from mlecli.reading.plan import Plan
from mlecli.reading.table import Chunk, Kind

Reader: TypeAlias = Quantities | Levels | None
"""`None` for a column that is passed over."""


class Assembly:
    def __init__(
        self,
        part: Part,
        order: Sequence[int],
        plan: Plan,
        readers: Sequence[Reader],
        slots: Sequence[int],
    ) -> None:
        """Column `j` of the table is column `order[j]` of the file."""
        self._plan, self._readers, self._slots = plan, readers, slots
        self._column_at = {at: j for j, at in enumerate(order)}
        self._tallies = [
            Tally() if reader else plan.evidence[j] for j, reader in enumerate(readers)
        ]
        self._bare = {
            j: form
            for j, at in enumerate(order)
            if isinstance(readers[j], Quantities)
            and (form := self._bare_form(j, part.declared.get(at)))
        }
        self._values = [reader for reader in readers if not isinstance(reader, Levels)]
        self._converted = np.zeros((2, len(self._values)), np.int64)
        """By slot, the numbers other than 0, and the zeros, that the source has converted."""
        self._ignored = {at for at, reader in zip(order, readers, strict=True) if reader is None}
        self.request = Request(
            len(self._values),
            {order[j]: slots[j] for j in self._bare},
            plan.decimal,
            {order[j] for j, form in self._bare.items() if form == WHOLE},
            self._ignored,
        )

    def chunk(self, batch: Batch, start: int, missing: Sequence[float]) -> Chunk:
        """`start` rows come before these, and the numbers `missing` stand for gaps."""
        numbers = batch.numbers
        codes = np.full((len(self._readers) - len(numbers), len(batch.lines)), -1, np.int32)
        numbers[[reader is None for reader in self._values]] = np.nan
        if missing:
            numbers[np.isin(numbers, missing)] = np.nan
        self._count(numbers, [s for at, s in self.request.slots.items() if at not in batch.cells])
        for at, cells in batch.cells.items():
            j = self._column_at[at]
            reader, slot, spelling = self._readers[j], self._slots[j], self._plan.spellings[j]
            if isinstance(reader, Quantities):
                numbers[slot] = reader.convert(cells, start, spelling, self._tallies[j])
            elif reader and at not in self._ignored:
                codes[slot] = reader.encode(cells, start, spelling)
                if reader.given_up:
                    self._ignored.add(at)
        return Chunk(start, numbers, codes)

    def tallies(self) -> list[Tally]:
        """The cells of each column of numbers or dates, once the file has been read."""
        for j, form in self._bare.items():
            others, zeros = self._converted[:, self._slots[j]].tolist()
            self._tallies[j].rows += Counter({form: others, ZERO: zeros})
        return self._tallies

    def _bare_form(self, j: int, declared: Kind | None) -> Form | None:
        if declared is None:
            return self._plan.bare_form(j)
        spelling = self._plan.spellings[j]
        return Form(declared) if declared is spelling.kind and spelling.unit != "%" else None

    def _count(self, numbers: Floats, slots: list[int]) -> None:
        gaps, zeros = _row_counts(np.isnan(numbers))[slots], _row_counts(numbers == 0)[slots]
        self._converted[:, slots] += [numbers.shape[1] - gaps - zeros, zeros]
        for at in np.flatnonzero(gaps).tolist():
            if reader := self._values[slots[at]]:
                reader.gaps += int(gaps[at])


def _row_counts(marked: Mask) -> Ints:
    """`marked.sum(axis=1)`, which is slow, by counting eight at a time."""
    counts: Ints = np.bitwise_count(np.packbits(marked, axis=1)).sum(axis=1, dtype=np.int64)
    return counts
