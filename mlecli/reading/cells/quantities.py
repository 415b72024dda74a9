"""A column of numbers or dates on its way through a scan: its values, and its first fault."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.errors import BadInput, shell_word
from mlecli.reading.batch import Cells
from mlecli.reading.cells import dates
from mlecli.reading.cells.labels import LONGEST_EXCERPT, clean, excerpt
from mlecli.reading.cells.missing import MissingCodes
from mlecli.reading.cells.numerals import TYPOGRAPHY, number_in, numeral
from mlecli.reading.cells.tally import GAP, Form, Tally, survey
from mlecli.reading.table import Column, Kind, OtherUnit, Spelling


class Quantities:
    def __init__(self, name: str, missing: MissingCodes, locate: Callable[[int], str]) -> None:
        self.name, self.missing, self.locate = name, missing, locate
        self.gaps = 0
        self.fault: BadInput | None = None

    def convert(self, cells: Cells, start: int, spelling: Spelling, tally: Tally) -> Floats:
        """Each row's value, NaN if it is missing or bad. `start` rows come before these."""
        written = list(map(clean, cells.values))
        if spelling.kind is Kind.DATE:
            forms, values = _dates(written, spelling, self.missing)
        else:
            forms, values = _numbers(written, spelling, self.missing)
        counts = np.bincount(cells.codes, minlength=len(written))
        tally.add(written, forms, counts.tolist())
        gaps = np.array([form is GAP for form in forms])
        if spelling.kind is Kind.NUMBER:
            gaps |= np.isin(values, self.missing.numbers)
        foreign = _in_other_unit(forms, spelling) & ~gaps
        bad = ~gaps & ~np.isfinite(values)
        if foreign.any() and not isinstance(self.fault, OtherUnit):
            cell, found = self._first(foreign, cells, start)
            unit = f"in {spelling.unit!r}" if spelling.unit else "without a unit"
            remedy = mend_cell(self.name, cell, self.missing)
            self.fault = OtherUnit(f"{found}, but its numbers are {unit}.", remedy)
        elif bad.any() and self.fault is None:
            self.fault = self._refusal(*self._first(bad, cells, start), spelling)
        self.gaps += int(counts[gaps].sum())
        return np.where(gaps | bad | foreign, np.nan, values)[cells.codes]

    def describe(self, column: Column) -> Column:
        return replace(column, missing=self.gaps, fault=self.fault)

    def _first(self, marked: Mask, cells: Cells, start: int) -> tuple[str, str]:
        """The first of the marked cells, and the words that point to it."""
        row = int(np.argmax(marked[cells.codes]))
        cell = clean(cells.values[cells.codes[row]])
        return cell, has_cell(self.name, cell, self.locate(start + row))

    def _refusal(self, cell: str, found: str, spelling: Spelling) -> BadInput:
        remedy, mark = mend_cell(self.name, cell, self.missing), spelling.decimal
        if spelling.kind is Kind.DATE:
            if not (parts := dates.date_parts(cell)) or not dates.needs_order(parts):
                return BadInput(f"{found}, which is not a date.", remedy)
            if spelling.dates:
                return BadInput(f"{found}, which is no {spelling.dates} date.", remedy)
            return BadInput(
                f"{found}, an ambiguous spelling of a date.",
                "Give --dates day-first or --dates month-first.",
            )
        if numeral(cell) is None:
            return BadInput(f"{found}, which is not a number.", remedy)
        point, comma = number_in(cell, "."), number_in(cell, ",")
        if not math.isfinite(point) and not math.isfinite(comma):
            return BadInput(f"{found}, which is not a finite number.", remedy)
        if mark is None:
            return BadInput(
                f"{found}, which could be {point:g} or {comma:g}.",
                "Give the decimal mark: --decimal . or --decimal ,",
            )
        return BadInput(
            f"{found}, but its decimal mark is {mark!r}.",
            "Correct it, or give the file's mark with --decimal.",
        )


def _numbers(
    cells: Sequence[str], spelling: Spelling, missing: MissingCodes
) -> tuple[list[Form], Floats]:
    written = survey(cells, missing.words)
    plain = "\n".join(cells).translate(TYPOGRAPHY).split("\n")
    values = [
        number.value(cell, spelling.decimal) if number else math.nan
        for cell, (_, number) in zip(plain, written, strict=True)
    ]
    return [form for form, _ in written], np.array(values)


def _in_other_unit(forms: Sequence[Form], spelling: Spelling) -> Mask:
    """A bare number goes with any unit but percent: beside 12%, 0.12 could be on either scale."""
    fitting = {spelling.unit} if spelling.unit == "%" else {spelling.unit, ""}
    foreign = {
        form
        for form in set(forms)
        if form.kind is spelling.kind is Kind.NUMBER and not form.zero and form.unit not in fitting
    }
    return np.array([form in foreign for form in forms]) if foreign else np.zeros(len(forms), bool)


def _dates(
    cells: Sequence[str], spelling: Spelling, missing: MissingCodes
) -> tuple[list[Form], Floats]:
    present = [cell.lower() not in missing.words for cell in cells]
    written, values = list(compress(cells, present)), np.full(len(cells), np.nan)
    if (iso := dates.iso_days(written)) is not None:
        values[present] = iso
        date = Form(Kind.DATE)
        return [date if there else GAP for there in present], values
    values[present] = [dates.days(cell, spelling.dates) for cell in written]
    return forms_of(cells, missing), values


def forms_of(cells: Sequence[str], missing: MissingCodes) -> list[Form]:
    """The forms of cleaned cells, with the order of day and month that each date proves."""
    return [
        form._replace(proves=dates.proved_order(cell)) if form.kind is Kind.DATE else form
        for cell, (form, _) in zip(cells, survey(cells, missing.words), strict=True)
    ]


def tally_of(counts: Mapping[str, int], missing: MissingCodes) -> Tally:
    """The tally of cells that occur so many times each."""
    tally, cells = Tally(), list(map(clean, counts))
    tally.add(cells, forms_of(cells, missing), counts.values())
    return tally


def has_cell(name: str, cell: str, where: str) -> str:
    return f"column {name!r} has {excerpt(cell)} on {where}"


def mend_cell(name: str, cell: str, missing: MissingCodes) -> str:
    """What to do about a cell that is unlike the rest of its column."""
    labels = f"--categorical {shell_word(name)} if the column holds labels."
    if "," in cell or len(cell) > LONGEST_EXCERPT:  # --na takes a list with commas.
        return f"Correct it, or give {labels}"
    return f"Correct it, give {missing.adding(cell)} if it means a missing value, or {labels}"
