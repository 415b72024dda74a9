"""The clusters of the rows used, numbered from 0, whatever kind of column names them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.used_rows import UsedRows
from mlecli.design.values import Values
from mlecli.reading import Chunk, Kind


@dataclass(frozen=True)
class LabelledClusters:
    slot: int
    count: int
    by_code: Ints

    def __call__(self, chunk: Chunk) -> Ints:
        return np.asarray(self.by_code[chunk.codes[self.slot]])


@dataclass(frozen=True)
class NumberedClusters:
    slot: int
    count: int
    values: Floats
    """In order."""

    def __call__(self, chunk: Chunk) -> Ints:
        return np.asarray(np.searchsorted(self.values, chunk.numbers[self.slot]))


def find_clusters(used: UsedRows) -> LabelledClusters | NumberedClusters | None:
    if used.recipe.cluster is None:
        return None
    column = used.columns[used.recipe.cluster]
    values = np.unique(np.concatenate(list(used.map(partial(_distinct, used.values, column.name)))))
    if column.kind is not Kind.TEXT:
        return NumberedClusters(column.slot, len(values), values)
    by_code = np.searchsorted(values, np.arange(len(column.levels)))
    return LabelledClusters(column.slot, len(values), by_code)


def _distinct(values: Values, name: str, chunk: Chunk, index: Ints) -> Floats:
    return np.unique(values.cells(chunk, name))
