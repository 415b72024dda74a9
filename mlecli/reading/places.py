"""Where each row of a table came from, and the lines that were not ordinary rows."""

from bisect import bisect_right
from collections import Counter

from mlecli.arrays import Ints
from mlecli.reading.batch import Batch


class Places:
    def __init__(self) -> None:
        self.rows = 0
        self._starts: list[int] = []
        self._lines: list[tuple[range | Ints, str, str]] = []
        self._first: dict[str, str] = {}
        self._counts = Counter[str]()

    def add(self, batch: Batch, unit: str, of_file: str) -> None:
        lines = batch.lines
        if len(lines) and lines[-1] - lines[0] == len(lines) - 1:
            lines = range(lines[0], lines[-1] + 1)
        self._starts.append(self.rows)
        self._lines.append((lines, unit, of_file))
        self.rows += len(lines)
        for oddity in batch.oddities:
            self._first.setdefault(oddity.what, f"{unit} {oddity.line}{of_file}")
            self._counts[oddity.what] += 1

    def locate(self, row: int) -> str:
        at = bisect_right(self._starts, row) - 1
        lines, unit, of_file = self._lines[at]
        return f"{unit} {lines[row - self._starts[at]]}{of_file}"

    def notes(self) -> list[str]:
        return [
            f"{self._first[what]}{f' and {count - 1:,} more' if count > 1 else ''} {what}"
            for what, count in self._counts.items()
        ]
