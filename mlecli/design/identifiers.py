"""Columns of numbers that name the rows and measure nothing."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.reading import Chunk, Column, Kind, Table
from mlecli.rows.partitions import chunks_of

IDENTIFIER = re.compile(r"(.*_)?id(_?\d+)?|id_.*|row_?(id|names?|number|num)")
PERHAPS_IDENTIFIER = re.compile(r".*id|index|idx|row|obs")
"""`userid` is one and `paid` is not, so these must also count the rows, one by one."""
FEWEST_ROWS_COUNTED = 10
WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")


def numbered_identifiers(table: Table, columns: Sequence[Column]) -> set[str]:
    """Those of `columns` that are named as an identifier and hold whole numbers."""
    words = {c.name: WORD_BREAK.sub("_", c.name).lower() for c in columns if c.kind is Kind.NUMBER}
    sure = {name for name in words if IDENTIFIER.fullmatch(words[name])}
    unsure = {name for name in words if PERHAPS_IDENTIFIER.fullmatch(words[name])}
    suspects = [column for column in columns if column.name in sure or column.name in unsure]
    if not suspects:
        return set()
    slots = [column.slot for column in suspects]
    wholes, lows, highs = zip(*chunks_of(table).map(partial(_look, slots)), strict=True)
    whole = np.all(wholes, axis=0)
    counting = (np.min(lows, axis=0) == np.max(highs, axis=0)) & (table.rows >= FEWEST_ROWS_COUNTED)
    return {
        column.name
        for place, column in enumerate(suspects)
        if whole[place] and (column.name in sure or counting[place])
    }


def _look(slots: list[int], chunk: Chunk) -> tuple[Mask, Floats, Floats]:
    """Whether each column is whole, and its least and greatest lead over the row's position."""
    numbers = chunk.numbers[slots]
    lead = numbers - (chunk.start + np.arange(len(chunk)))
    whole = np.asarray(~(numbers > np.floor(numbers)).any(axis=1))
    return whole, lead.min(axis=1), lead.max(axis=1)
