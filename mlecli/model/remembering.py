"""What every kind of model keeps of its columns, so that new rows are read and judged alike."""

from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.used_rows import UsedRows
from mlecli.model.parts import Training
from mlecli.reading import Chunk, Kind


def remember_columns(used: UsedRows, na: tuple[str, ...] | None) -> Training:
    spellings = {name: used.columns[name].spelling for name in used.recipe.columns}
    return Training(na, spellings, _ranges(used), aliases=(), rivals=())


def _ranges(used: UsedRows) -> dict[str, tuple[float, float]]:
    columns = [used.columns[name] for name in used.recipe.predictors]
    slots = {column.name: column.slot for column in columns if column.kind is not Kind.TEXT}
    ends = np.array(list(used.map(partial(_ends, list(slots.values())))))
    lows, highs = np.fmin.reduce(ends[:, 0]).tolist(), np.fmax.reduce(ends[:, 1]).tolist()
    ranges = zip(slots, lows, highs, strict=True)
    return {name: (low, high) for name, low, high in ranges if low <= high}


def _ends(slots: list[int], chunk: Chunk, index: Ints) -> tuple[Floats, Floats]:
    return np.fmin.reduce(chunk.numbers, 1)[slots], np.fmax.reduce(chunk.numbers, 1)[slots]
