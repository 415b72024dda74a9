"""ROC and calibration curves: what was observed, in rows grouped by what was predicted.

One pass takes a few predictions from each chunk as edges, and another sums the rows between them.
So every point of a curve is exact, however few of the possible points there are.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.quantiles import thinned
from mlecli.model.applying import Applier
from mlecli.model.predictive import Predictive
from mlecli.reading import Chunk, Table
from mlecli.rows.matrix import group_sums
from mlecli.rows.partitions import chunks_of

MOST_POINTS = 600


@dataclass(frozen=True)
class Calibration:
    """One prediction's means in groups of like values, for each row or trial."""

    size: Floats
    predicted: Floats
    observed: Floats
    error: Floats
    """The standard error of `observed`, if the model is right."""


@dataclass(frozen=True)
class Ranking:
    """Sums over cells of rows, in rising order of one prediction."""

    size: Floats
    predicted: Floats
    observed: Floats
    variance: Floats

    def roc(self) -> tuple[Floats, Floats] | None:
        """The shares of negatives and of positives above each threshold, if there are both."""
        sums = np.cumulative_sum(
            [(self.size - self.observed)[::-1], self.observed[::-1]], axis=1, include_initial=True
        )
        return tuple(sums / sums[:, -1:]) if (sums[:, -1] > 0).all() else None

    def calibration(self) -> Calibration:
        middles = (np.cumsum(self.size) - self.size / 2) / self.size.sum()
        count = group_count(self.size.sum())
        sums = group_sums(
            (middles * count).astype(np.intp), np.array([*vars(self).values()]), count
        )
        size, predicted, observed, variance = sums[:, sums[0] > 0]
        return Calibration(size, predicted / size, observed / size, np.sqrt(variance) / size)


def group_count(observations: float) -> int:
    return int(np.clip(np.sqrt(observations) / 2, 3, 10))


def rankings(applier: Applier, table: Table) -> tuple[Ranking, ...]:
    """One for each label; or one alone, for a number or for the later of two labels."""
    chunks = chunks_of(table)
    found = zip(*chunks.map(partial(_edges, applier)), strict=True)
    edges = [thinned(np.sort(np.concatenate(parts)), MOST_POINTS) for parts in found]
    sums = np.sum(list(chunks.map(partial(_sums, applier, edges))), axis=0)
    return tuple(Ranking(*cells[:, cells[0] > 0]) for cells in sums)


def _rows(applier: Applier, chunk: Chunk) -> tuple[Floats, Floats, Floats, Floats]:
    """The predictions and the outcomes as (any, rows), then each row's weight and trials."""
    model, applied, encoder = applier.model, applier(chunk), applier.encoder
    weight, trials = encoder.values.weights(chunk), encoder.trials(chunk)
    trials = np.ones(len(chunk)) if trials is None else trials
    rows = applied.usable & (weight > 0) & (trials > 0)
    shift, classes = model.predictor.target_shift, len(model.recipe.classes)
    if model.draws is None:
        predicted = model.likelihood.expected(applied.eta[:, rows] + shift)
    else:
        predicted = Predictive(model).figures(applied)[0][:, rows]
    y = encoder.target(chunk)[rows]
    observed = y == np.arange(classes)[:, None] if classes else (y + shift)[None] / trials[rows]
    first = int(classes == 2)
    return predicted[first:], observed[first:], weight[rows], trials[rows]


def _edges(applier: Applier, chunk: Chunk) -> list[Floats]:
    return [thinned(np.sort(each), MOST_POINTS) for each in _rows(applier, chunk)[0]]


def _sums(applier: Applier, edges: list[Floats], chunk: Chunk) -> Floats:
    """A chance implies its variance. For a number, the residuals' own squares stand in."""
    *both, weight, trials = _rows(applier, chunk)
    chances, sums = not applier.model.likelihood.support.plain_numbers, []
    for own, predicted, observed in zip(edges, *both, strict=True):
        variance = predicted * (1 - predicted) if chances else np.square(observed - predicted)
        values = np.array([np.ones(len(weight)), predicted, observed, variance]) * weight * trials
        sums.append(group_sums(np.searchsorted(own[:-1], predicted), values, len(own)))
    return np.array(sums)
