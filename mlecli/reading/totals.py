"""Rows that add up those above them, which their numbers give away."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.errors import BadInput
from mlecli.reading.cells.labels import TOTAL
from mlecli.reading.cells.levels import FEW_LEVELS
from mlecli.reading.table import Chunk, Column, Kind, Table

ROUNDING = 1e-4
"""How far, relative to its size, a printed total may be from the sum of printed numbers."""
SMALL_COUNTS = 6
FEWEST_ADDED = 3
FEWEST_ABOVE_LAST = 5
FEWEST_IN_ONE_COLUMN = 11
"""One column can match by chance more easily than two."""
ROWS_SEARCHED = 2000
CELLS_SEARCHED = 100_000


def subtotals(table: Table) -> list[int]:
    """The rows with a word such as `Total` that add up those since the last, or all before.

    Unless half of those with such a word do, beyond accident, it is only a label. An accident is
    a small whole number, or a repeat of the row before.
    """
    labelled = {column.slot: codes for column, codes in _labelled(table)}
    slots = _number_slots(table)
    if not labelled or not slots:
        return []
    rows, marked, proved = [], 0, 0
    carried = previous = np.zeros((len(slots), 1))
    for at, totals, running, before, sums in table.map(partial(_marked_rows, labelled, slots)):
        above = np.hstack([previous, carried + running])
        adding = _equal(totals, np.diff(above)) | _equal(totals, above[:, 1:])
        accident = (totals == before) | _is_small_count(totals)
        rows += at[adding.any(axis=0)].tolist()
        marked, proved = marked + len(at), proved + (adding & ~accident).any(axis=0).sum()
        carried, previous = carried + sums, above[:, -1:]
    return rows if 2 * proved >= marked else []


def _marked_rows(
    labelled: Mapping[int, Sequence[int]], slots: list[int], chunk: Chunk
) -> tuple[Ints, Floats, Floats, Floats, Floats]:
    """The rows with such a word, and their numbers; the sums of the other rows down to each; the
    numbers of the row before each; and the sums of all the other rows.
    """
    marked = np.any([np.isin(chunk.codes[slot], labelled[slot]) for slot in labelled], axis=0)
    at, numbers = np.flatnonzero(marked), chunk.numbers[slots]
    sums = np.nancumsum(np.where(marked, 0, numbers), axis=1)
    return chunk.start + at, numbers[:, at], sums[:, at], numbers[:, at - 1], sums[:, [-1]]


def with_doubts(table: Table) -> Table:
    """The table, with a note on a label such as `Total` and a fault for totals without one."""
    notes = [
        f"{column.name!r} has the label {label!r}; if its rows add up others, remove them"
        for column, codes in _labelled(table)
        for label in sorted(filter(TOTAL.fullmatch, (column.levels[code] for code in codes)))[:1]
    ]
    columns, slots = table.columns, _number_slots(table)
    if slots and (found := _unlabelled_total(table, slots)):
        row, summed = found
        fault = BadInput(
            f"{table.locate(row)} holds the totals of the rows above it.",
            "Remove such rows, or write 'Total' in a cell of each to have them skipped.",
        )
        spoilt = set(np.array(slots)[summed].tolist())
        columns = [
            replace(c, fault=c.fault or fault) if c.kind is Kind.NUMBER and c.slot in spoilt else c
            for c in columns
        ]
    return replace(table, columns=columns, notes=(*table.notes, *notes))


def _number_slots(table: Table) -> list[int]:
    return [column.slot for column in table.columns if column.kind is Kind.NUMBER]


def _labelled(table: Table) -> list[tuple[Column, Sequence[int]]]:
    """The columns that have labels such as `Total` or `North total`, with their codes."""
    return [
        (column, codes)
        for column in table.columns
        if len(column.levels) <= FEW_LEVELS
        if (codes := [code for code, label in enumerate(column.levels) if TOTAL.search(label)])
    ]


def _unlabelled_total(table: Table, slots: list[int]) -> tuple[int, Mask] | None:
    rows = min(ROWS_SEARCHED, CELLS_SEARCHED // len(slots)) + 1
    firsts, lasts = zip(*table.map(partial(_ends, slots, rows, table.rows - rows)), strict=True)
    return _first_subtotal(np.hstack(firsts)) or _last_total(table, slots, np.hstack(lasts))


def _ends(slots: list[int], before: int, since: int, chunk: Chunk) -> tuple[Floats, Floats]:
    first, last = (max(row - chunk.start, 0) for row in (before, since))
    return chunk.numbers[slots, :first], chunk.numbers[slots, last:]


def _first_subtotal(numbers: Floats) -> tuple[int, Mask] | None:
    """The first of two rows near the top that each add up the block above, and in which columns."""
    row, summed = _block_end(numbers)
    again = summed & _block_end(numbers[:, row + 1 :])[1]
    return (row, summed) if row and again.sum() >= _needed(len(numbers), row) else None


def _block_end(numbers: Floats) -> tuple[int, Mask]:
    """The first row that adds up all those before it, and in which columns; or 0 and none."""
    above, largest = np.nancumsum(numbers, axis=1), np.fmax.accumulate(abs(numbers), axis=1)
    summed = _equal(numbers[:, 1:], above[:, :-1]) & (abs(numbers[:, 1:]) > largest[:, :-1])
    summed &= ~_is_small_count(numbers[:, 1:])
    for row in np.flatnonzero(summed.any(axis=0)).tolist():
        if row + 1 >= FEWEST_ADDED and summed[:, row].sum() >= _needed(len(numbers), row + 1):
            return row + 1, summed[:, row]
    return 0, np.zeros(len(numbers), bool)


def _last_total(table: Table, slots: list[int], end: Floats) -> tuple[int, Mask] | None:
    """The last row, if it adds up all the others, and in which columns."""
    row, last = table.rows - 1, end[:, -1]
    needed = _needed(len(slots), row)
    if row < FEWEST_ABOVE_LAST or _dwarfs(last, end[:, :-1]).sum() < needed:
        return None
    dwarfed, sums = zip(*table.map(partial(_above_last, slots, row, last)), strict=True)
    summed = np.all(dwarfed, axis=0) & _equal(last, np.sum(sums, axis=0))
    return (row, summed) if summed.sum() >= needed else None


def _above_last(slots: list[int], row: int, last: Floats, chunk: Chunk) -> tuple[Mask, Floats]:
    above = chunk.numbers[slots, : row - chunk.start]
    return _dwarfs(last, above), np.nansum(above, axis=1)


def _needed(columns: int, rows: int) -> int:
    """How many columns must match the sums of that many rows, for it to be no accident."""
    return 1 if columns == 1 and rows >= FEWEST_IN_ONE_COLUMN else 2


def _is_small_count(totals: Floats) -> Mask:
    return np.isin(abs(totals), range(SMALL_COUNTS))


def _equal(totals: Floats, sums: Floats) -> Mask:
    return np.asarray(np.isclose(totals, sums, rtol=ROUNDING, atol=0) & (totals != 0))


def _dwarfs(last: Floats, above: Floats) -> Mask:
    dwarfs: Mask = abs(last) / 2 > np.fmax.reduce(abs(above), axis=1, initial=0)
    return dwarfs
