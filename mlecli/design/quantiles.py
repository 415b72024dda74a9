"""Exact quantiles of the rows, as R's default (type 7), in three passes and little memory.

A few values of each chunk cut the line into cells. The cells are weighed, and then only those that
hold a wanted rank are gathered. Weights that are counts repeat a row; others play no part.
"""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.expressions import Expression
from mlecli.design.used_rows import UsedRows
from mlecli.design.values import Values
from mlecli.reading import Chunk

EDGES_A_CHUNK, MOST_EDGES = 256, 4096


@dataclass(frozen=True)
class _Weighed:
    values: Values
    expression: Expression
    counted: bool
    within: tuple[float, float]

    def __call__(self, chunk: Chunk) -> tuple[Floats, Floats]:
        x = self.values.of(self.expression, chunk)
        weight = self.values.weights(chunk) if self.counted else np.ones(len(x))
        inside = (x >= self.within[0]) & (x <= self.within[1])
        return x[inside], weight[inside]


def quantiles(
    used: UsedRows,
    expression: Expression,
    shares: Floats,
    within: tuple[float, float] = (-np.inf, np.inf),
) -> Floats:
    """Of the values that lie `within` two ends; NaN if none does."""
    weighed = _Weighed(used.values, expression, used.recipe.weights_are == "counts", within)
    edges = np.unique(np.concatenate(list(used.map(partial(_edges, weighed)))))
    if not len(edges):
        return np.full(len(shares), np.nan)
    edges = thinned(edges, MOST_EDGES)
    cells = reduce(np.add, used.map(partial(_cell_weights, weighed, edges)))
    position = shares * max(cells.sum() - 1, 0)
    # The value of rank r, from 0, is the first at which the running weight passes r.
    ranks = np.array([np.floor(position), np.ceil(position)])
    wanted = np.unique(_first_past(np.cumsum(cells), ranks))
    x, weight = np.hstack(list(used.map(partial(_gathered, weighed, edges, wanted))))
    x, weight = _merged(x, weight)
    cells[wanted] = 0
    running = np.cumsum(weight) + np.cumsum(cells)[np.searchsorted(edges, x)]
    low, high = x[_first_past(running, ranks)]
    result = low + (position - ranks[0]) * (high - low)
    result[shares == 0], result[shares == 1] = edges[0], edges[-1]
    return np.asarray(result)


def _first_past(running: Floats, ranks: Floats) -> Ints:
    return np.asarray(np.searchsorted(running[:-1], ranks, side="right"))


def thinned(ordered: Floats, most: int) -> Floats:
    """Evenly spaced in rank, with the first and the last."""
    return ordered[np.linspace(0, len(ordered) - 1, min(most, len(ordered))).astype(np.intp)]


def _merged(x: Floats, weight: Floats) -> Floats:
    distinct, place = np.unique(x, return_inverse=True)
    return np.array([distinct, np.bincount(place, weight, len(distinct))])


def _edges(weighed: _Weighed, chunk: Chunk, index: Ints) -> Floats:
    return thinned(np.sort(weighed(chunk)[0]), EDGES_A_CHUNK)


def _cell_weights(weighed: _Weighed, edges: Floats, chunk: Chunk, index: Ints) -> Floats:
    x, weight = weighed(chunk)
    return np.bincount(np.searchsorted(edges, x), weight, len(edges)).astype(np.float64)


def _gathered(weighed: _Weighed, edges: Floats, wanted: Ints, chunk: Chunk, index: Ints) -> Floats:
    x, weight = weighed(chunk)
    rows = np.isin(np.searchsorted(edges, x), wanted)
    return _merged(x[rows], weight[rows])
