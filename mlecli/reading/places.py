"""Where each row of a table came from, and the lines that were not ordinary rows."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter

import numpy as np

from mlecli.arrays import Ints
from mlecli.errors import BadInput
from mlecli.reading.batch import Batch, File, Part


class Places:
    def __init__(self, subtotals: Sequence[int] = (), offered: int = 0) -> None:
        """`subtotals` are the rows to leave out, numbered from `offered` as if none were."""
        self.rows, self.subtotals, self.offered = 0, subtotals, offered
        self.runs: list[tuple[int, Callable[[int], str]]] = []
        """The first of some consecutive rows, and what locates them, counted from that one."""
        self._where = "", ""
        self._notes: list[str] = []
        self._first: dict[str, str] = {}
        self._counts = Counter[str]()

    def open(self, file: File, part: Part) -> None:
        """The batches to come are `part`'s."""
        self._where = part.unit, f" of {file.name}" if file.one_of_several else ""
        self._notes += map(file.about, part.notes)

    def add(self, batch: Batch) -> Batch:
        """The rows of `batch` that join the table."""
        offered = range(self.offered, self.offered + len(batch.lines))
        self.offered = offered.stop
        if self.subtotals:
            adding = np.isin(offered, self.subtotals)
            batch = batch.without(adding, "skipped as adding up other rows")
        lines: range | Ints = batch.lines
        if len(lines) and lines[-1] - lines[0] == len(lines) - 1:
            lines = range(lines[0], lines[-1] + 1)
        self.runs.append((self.rows, partial(_place, *self._where, lines)))
        self.rows += len(lines)
        for what, line in batch.oddities:
            self._first.setdefault(what, _place(*self._where, [line], 0))
            self._counts[what] += 1
        return batch

    def absorb(self, other: "Places", locate: Callable[[int], str]) -> None:
        self.runs.append((self.rows, locate))
        self.rows += other.rows
        self._notes += other._notes
        self._first = other._first | self._first
        self._counts += other._counts

    def check_rows(self) -> None:
        if not self.rows:
            raise BadInput("the input has column names but no rows.", "Check how it was made.")

    def locate(self, row: int) -> str:
        start, locate = self.runs[bisect_right(self.runs, row, key=itemgetter(0)) - 1]
        return locate(row - start)

    @property
    def notes(self) -> tuple[str, ...]:
        return *self._notes, *(
            f"{self._first[what]}{f' and {count - 1:,} more' if count > 1 else ''} {what}"
            for what, count in self._counts.items()
        )


def _place(unit: str, of_file: str, lines: Sequence[int] | Ints, row: int) -> str:
    return f"{unit} {lines[row]}{of_file}"
