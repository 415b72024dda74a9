"""Which kind a column of weights is: counts of repeated rows, or sampling weights.

A count of 3 is its row three times. Sampling weights say only how much each row matters beside
the others, so they are divided by their mean, and the number of observations is that of the rows.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Ints
from mlecli.design.checks import refuse_negative_weights
from mlecli.design.recipe import Recipe
from mlecli.design.tabulation import MOST_CLASSES
from mlecli.design.used_rows import UsedRows
from mlecli.design.values import Values
from mlecli.errors import BadInput
from mlecli.reading import Chunk, number_label

MOST_ROWS_WITHOUT_A_ONE = 100
"""A longer table of frequencies nearly always has a row that was seen once."""
ROWS_PER_CLASS = 10
"""With more, it is no chance that all the rows of each class have the same weight."""


@dataclass(frozen=True)
class Weights:
    """What tells the two kinds apart."""

    rows: int = 0
    total: float = 0.0
    least: float = np.inf
    fractional: bool = False
    has_one: bool = False
    by_class: frozenset[tuple[float, float]] | None = frozenset()
    """Each value of the target with its one weight; None if the weights do not follow it."""

    def __add__(self, other: "Weights") -> "Weights":
        by_class = None
        if self.by_class is not None and other.by_class is not None:
            pairs = self.by_class | other.by_class
            by_class = pairs if len(pairs) == len(dict(pairs)) <= MOST_CLASSES else None
        return Weights(
            self.rows + other.rows,
            self.total + other.total,
            min(self.least, other.least),
            self.fractional or other.fractional,
            self.has_one or other.has_one,
            by_class,
        )

    @classmethod
    def of(cls, used: UsedRows) -> "Weights":
        target = next(iter(used.recipe.target.columns()), None)
        return sum(used.map(partial(_summarise, used.values, target)), cls())

    @property
    def apparent_kind(self) -> str | None:
        """None if they could well be either."""
        classes = dict(self.by_class or ())
        class_weights = len(set(classes.values())) > 1 and self.rows > ROWS_PER_CLASS * len(classes)
        if self.fractional or class_weights:
            return "sampling"
        return "counts" if self.has_one or self.rows <= MOST_ROWS_WITHOUT_A_ONE else None


def settle_weights(used: UsedRows, told: str | None) -> Recipe:
    """The recipe, with the kind of its weights and their unit."""
    recipe = used.recipe
    if recipe.weights is None:
        return recipe
    weights = Weights.of(used)
    if weights.least < 0:
        refuse_negative_weights(used)
    kind = told or weights.apparent_kind
    if kind is None:
        raise BadInput(
            f"The weights in {recipe.weights!r} could be counts or sampling weights: they are "
            f"{weights.rows:,} whole numbers, and the least is {number_label(weights.least)}.",
            "Give --weights-are counts if a row of weight 3 was observed three times, or "
            "--weights-are sampling for survey, inverse-probability or class weights.",
        )
    unit = weights.total / weights.rows if kind == "sampling" else 1.0
    return replace(recipe, weights_are=kind, weight_unit=unit)


def _summarise(values: Values, target: str | None, chunk: Chunk, index: Ints) -> Weights:
    weights, by_class = values.weights(chunk), None
    if target is not None:
        labels, first, place = np.unique(
            values.cells(chunk, target), return_index=True, return_inverse=True
        )
        if len(labels) <= MOST_CLASSES and (weights == weights[first][place]).all():
            by_class = frozenset(zip(labels.tolist(), weights[first].tolist(), strict=True))
    return Weights(
        len(weights),
        float(weights.sum()),
        float(weights.min()),
        bool((weights != np.floor(weights)).any()),
        bool((weights == 1).any()),
        by_class,
    )
