"""Which kind a column of weights is: counts of repeated rows, or sampling weights.

A count of 3 is its row three times. Sampling weights say only how much each row matters beside
the others, so they are divided by their mean, and the number of observations is that of the rows.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Ints, Mask
from mlecli.data.census import Census, UsedRows
from mlecli.data.recipe import Recipe
from mlecli.errors import BadInput
from mlecli.reading import Chunk, Kind, number_label

MOST_ROWS_WITHOUT_A_ONE = 100
"""A longer table of frequencies nearly always has a row that was seen once."""
ROWS_PER_CLASS = 10
"""With more, it is no chance that all the rows of each class have the same weight."""


@dataclass(frozen=True)
class _Weights:
    """What tells the two kinds apart, in some rows."""

    total: float
    least: float
    fractional: bool
    has_one: bool
    by_class: frozenset[tuple[float, float]]
    """Different pairs of a class and a weight. Cut short once there are more than classes."""


def settle_weights(used: UsedRows, census: Census, told: str | None) -> Recipe:
    """The recipe, with the kind of its weights and their unit."""
    recipe = used.recipe
    if recipe.weights is None:
        return recipe
    parts = list(used.map(partial(_summarise, used, census.classes)))
    least = min(part.least for part in parts)
    if least < 0:
        remedy = "Mend the value, or name it in --na if it stands for a missing one."
        used.refuse(recipe.weights, partial(_negative, used), "a weight cannot be negative", remedy)
    kind = told or _apparent_kind(parts, census)
    if kind is None:
        raise BadInput(
            f"The weights in {recipe.weights!r} could be counts or sampling weights: they are "
            f"whole numbers, but the least of {census.rows:,} is {number_label(least)}, not 1.",
            "Give --weights-are counts if a row of weight 3 was observed three times, or "
            "--weights-are sampling for survey, inverse-probability or class weights.",
        )
    unit = sum(part.total for part in parts) / census.rows if kind == "sampling" else 1.0
    return replace(recipe, weights_are=kind, weight_unit=unit)


def _apparent_kind(parts: list[_Weights], census: Census) -> str | None:
    pairs = {pair for part in parts for pair in part.by_class}
    class_weights = (
        len(pairs) == census.classes
        and len({weight for _, weight in pairs}) > 1
        and census.rows > ROWS_PER_CLASS * census.classes
    )
    if class_weights or any(part.fractional for part in parts):
        return "sampling"
    if census.rows <= MOST_ROWS_WITHOUT_A_ONE or any(part.has_one for part in parts):
        return "counts"
    return None


def _summarise(used: UsedRows, classes: int, chunk: Chunk, index: Ints) -> _Weights:
    weights = used.weights(chunk)
    pairs: list[tuple[float, float]] = []
    if classes:
        target = used.columns.get(used.recipe.target.name)
        if target is not None and target.kind is Kind.TEXT:
            labels = chunk.codes[target.slot].astype(np.float64)
        else:
            labels = used.values(used.recipe.target.expression, chunk)
        values, first, place = np.unique(labels, return_index=True, return_inverse=True)
        pairs += zip(values.tolist(), weights[first].tolist(), strict=True)
        for row in np.flatnonzero(weights != weights[first][place])[:1]:
            pairs.append((float(labels[row]), float(weights[row])))
    return _Weights(
        float(weights.sum()),
        float(weights.min()),
        bool((weights != np.floor(weights)).any()),
        bool((weights == 1).any()),
        frozenset(pairs),
    )


def _negative(used: UsedRows, chunk: Chunk) -> Mask:
    return used.weights(chunk) < 0
