"""Where each row of a table came from, and the lines that were not ordinary rows."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

import numpy as np

from mlecli.arrays import Ints
from mlecli.reading.batch import Batch, Part


class Places:
    def __init__(self, subtotals: Sequence[int]) -> None:
        """`subtotals` are the rows to leave out, numbered as if none were."""
        self.rows = 0
        self._subtotals, self._offered = subtotals, 0
        self._where = "", ""
        self._starts: list[int] = []
        self._lines: list[tuple[range | Ints, str, str]] = []
        self._notes: list[str] = []
        self._first: dict[str, str] = {}
        self._counts = Counter[str]()

    def open(self, part: Part, file: str | None) -> None:
        """The batches to come are `part`'s. It has a `file` name if it is one of several."""
        self._where = part.unit, f" of {file}" if file else ""
        self._notes += [f"{file}: {note}" if file else note for note in part.notes]

    def add(self, batch: Batch) -> Batch:
        """The rows of `batch` that join the table."""
        offered = range(self._offered, self._offered + len(batch.lines))
        self._offered = offered.stop
        if self._subtotals:
            batch = batch.without(
                np.isin(offered, self._subtotals), "skipped as adding up other rows"
            )
        lines: range | Ints = batch.lines
        if len(lines) and lines[-1] - lines[0] == len(lines) - 1:
            lines = range(lines[0], lines[-1] + 1)
        unit, of_file = self._where
        self._starts.append(self.rows)
        self._lines.append((lines, unit, of_file))
        self.rows += len(lines)
        for what, line in batch.oddities:
            self._first.setdefault(what, f"{unit} {line}{of_file}")
            self._counts[what] += 1
        return batch

    def locate(self, row: int) -> str:
        at = bisect_right(self._starts, row) - 1
        lines, unit, of_file = self._lines[at]
        return f"{unit} {lines[row - self._starts[at]]}{of_file}"

    def notes(self) -> tuple[str, ...]:
        return *self._notes, *(
            f"{self._first[what]}{f' and {count - 1:,} more' if count > 1 else ''} {what}"
            for what, count in self._counts.items()
        )
