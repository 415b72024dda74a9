"""One column on its way through a scan: its cells become values, and its faults are kept."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.errors import BadInput
from mlecli.reading import dates
from mlecli.reading.batch import Cells
from mlecli.reading.labels import clean
from mlecli.reading.levels import Levels, stray_cell
from mlecli.reading.numerals import bare_numbers, numeral
from mlecli.reading.spelling import Judgement, Locale, judge
from mlecli.reading.table import Chunk, Column, Kind, OtherUnit, Spelling


@dataclass
class ColumnReader:
    """A column that starts empty has both slots, and takes the kind of its first value."""

    name: str
    spelling: Judgement
    forced: bool
    unnamed: bool
    used: bool
    """If not, its dates are passed over, and so are its labels once they are many."""
    number_slot: int | None
    code_slot: int | None
    missing: frozenset[str]
    locate: Callable[[int], str]
    gaps: int = 0
    fault: BadInput | None = None
    levels: Levels | None = None
    notes: tuple[str, ...] = ()

    @property
    def kind(self) -> Kind:
        return self.spelling.kind

    @property
    def wanted(self) -> bool:
        skipped = (
            self.forced if self.kind is Kind.EMPTY else self.kind is Kind.DATE and not self.used
        )
        return not skipped and not (self.levels and self.levels.overflowed)

    def spell(self, spelling: Judgement) -> None:
        """Read the cells to come, which may be another file's, in this way."""
        self.spelling = spelling
        self.notes = self.notes or spelling.notes(self.name)
        if spelling.kind is Kind.TEXT and self.levels is None:
            self.levels = Levels(self.name, self.missing, self.locate, self.forced, self.used)

    def takes_plain(self, declared: Kind | None, decimal: str) -> bool:
        """Whether a source may convert this column itself, as its format or `decimal` says."""
        if declared is not None or self.kind is not Kind.NUMBER:
            return declared is self.kind
        return self.spelling.bare and self.spelling.mark in (decimal, None)

    def pass_over(self, chunk: Chunk) -> None:
        if self.number_slot is not None:
            chunk.numbers[self.number_slot] = np.nan

    def take(self, cells: Cells, chunk: Chunk, locale: Locale) -> None:
        """Fill in this column of `chunk`."""
        if self.kind is Kind.EMPTY and (first := next(filter(self._present, cells.values), None)):
            self.spell(locale.complete(judge([first], self.missing)))
        if self.levels is not None:
            chunk.codes[self.code_slot] = self.levels.encode(cells, chunk.start, self.spelling)
        if self.kind in (Kind.NUMBER, Kind.DATE):
            chunk.numbers[self.number_slot] = self._values(cells, chunk.start)[cells.codes]
        else:
            self.pass_over(chunk)
        if self.kind is Kind.EMPTY:
            self.gaps += len(chunk)

    def column(self, rows: int, gaps: Ints, finished: bool) -> Column:
        """The facts after `rows` rows. `gaps` counts, by slot, those that the source filled in."""
        if self.levels is not None and self.code_slot is not None:
            return self.levels.column(self.code_slot, self.gaps, self.unnamed, finished)
        slot = self.number_slot or 0
        missing = self.gaps + int(gaps[slot])
        kind = Kind.EMPTY if finished and missing == rows and not self.forced else self.kind
        spelling = Spelling(kind, self.spelling.mark, self.spelling.unit)
        return Column(
            self.name,
            kind,
            slot,
            missing,
            unnamed=self.unnamed,
            fault=self.fault,
            notes=self.notes,
            spelling=spelling,
        )

    def _present(self, cell: str) -> bool:
        return clean(cell).lower() not in self.missing

    def _values(self, cells: Cells, start: int) -> Floats:
        """The value of each different cell, NaN where it is missing or bad."""
        present = np.ones(len(cells.values), bool)
        values = self._at_once(cells.values) if self.missing.isdisjoint(cells.values) else None
        if values is None:
            cleaned = list(map(clean, cells.values))
            present[:] = [cell.lower() not in self.missing for cell in cleaned]
            written = list(compress(cleaned, present.tolist()))
            quick = self._at_once(written)
            values = np.full(len(cleaned), np.nan)
            values[present] = list(map(self._value, written)) if quick is None else quick
        if self.kind is Kind.NUMBER:
            present &= ~np.isin(values, missing_numbers(self.missing))
        if (bad := present & ~np.isfinite(values)).any() and self.fault is None:
            first = int(np.argmax(bad))
            where = self.locate(start + cells.first_row(first))
            self.fault = self._refusal(clean(cells.values[first]), where)
        if not present.all():
            self.gaps += int(np.count_nonzero(~present[cells.codes]))
        values[bad | ~present] = np.nan
        return values

    def _at_once(self, cells: Sequence[str]) -> Floats | None:
        if self.kind is Kind.DATE:
            return dates.iso_days(cells)
        mark = self.spelling.mark
        if self.spelling.unit == "%" or (mark is None and "." in "".join(cells)):
            return None
        return bare_numbers(cells, mark or ".")

    def _value(self, cell: str) -> float:
        if self.kind is Kind.DATE:
            return dates.days(cell)
        number, unit = numeral(cell), self.spelling.unit
        if number is None:
            return math.nan
        value = number.under(self.spelling.mark)
        # Beside 12%, a bare 0.12 could be on either scale.
        fits = number.unit == unit or (not number.unit and (unit != "%" or value == 0))
        return value if fits else math.nan

    def _refusal(self, cell: str, where: str) -> BadInput:
        found = f"column {self.name!r} has {cell!r} on {where}"
        correct = f"Correct it, or give --na {cell!r} if it means a missing value"
        if self.kind is Kind.DATE:
            if dates.UNCLEAR.fullmatch(cell):
                return BadInput(
                    f"{found}, an ambiguous spelling of a date.",
                    "Write the dates year first, as in 2024-01-31, "
                    "or name the column in --categorical.",
                )
            return BadInput(f"{found}, which is not a date.", f"{correct}.")
        if (number := numeral(cell)) is None:
            return stray_cell(self.name, cell, where, "is not a number")
        if math.isinf(number.point) or math.isinf(number.comma):
            return stray_cell(self.name, cell, where, "is not a finite number")
        if self.spelling.mark is None and number.ambiguous:
            return BadInput(
                f"{found}, which could be {number.point:g} or {number.comma:g}.",
                "Give the decimal mark: --decimal . or --decimal ,",
            )
        if math.isnan(number.under(self.spelling.mark)):
            return BadInput(
                f"{found}, but its decimal mark is {self.spelling.mark!r}.",
                f"{correct}, or give the file's mark with --decimal.",
            )
        unit = f"in {self.spelling.unit!r}" if self.spelling.unit else "without a unit"
        return OtherUnit(f"{found}, but its numbers are read {unit}.", "Convert them to one unit.")


@cache
def missing_numbers(missing: frozenset[str]) -> list[float]:
    """The numbers among the spellings of a missing value: -999 stands for -999.0 too."""
    return [number.under(None) for word in missing if (number := numeral(word)) and not number.unit]
