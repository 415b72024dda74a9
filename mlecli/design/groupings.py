"""Groupings and clusters, from how they are declared to the levels that the rows used have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.checks import refuse_undefined
from mlecli.design.coding import code_features
from mlecli.design.level_codes import LevelCoder, cells_of, distinct, in_label_order, labels_of
from mlecli.design.recipe import Bar, Grouping, Recipe
from mlecli.design.tabulation import Tabulation
from mlecli.design.used_rows import UsedRows
from mlecli.errors import BadInput, listing
from mlecli.reading import Chunk, Column

MOST_TERMS = 20
"""The effects that one level may have. Their covariance has about half the square of this."""


def merged(groupings: Sequence[Grouping]) -> tuple[Grouping, ...]:
    """One grouping for each set of columns, however many times it is named."""
    by_columns: dict[frozenset[str], Grouping] = {}
    for grouping in groupings:
        first = by_columns.setdefault(frozenset(grouping.columns), grouping)
        bars = tuple(dict.fromkeys([*first.bars, *grouping.bars]))
        by_columns[frozenset(grouping.columns)] = replace(first, bars=bars)
    kinds = {grouping.absorbed for grouping in groupings}
    if len(kinds) > 1:
        raise BadInput(
            "--absorb cannot be combined with random effects.",
            "Name the absorbed columns as features instead, and in --categorical.",
        )
    return tuple(by_columns.values())


def check_declared(recipe: Recipe) -> None:
    for grouping in recipe.groups:
        if both := set(grouping.columns) & set(recipe.target.columns()):
            raise BadInput(
                f"{min(both)!r} is the target, so it cannot also make groups.",
                "Name another target with --target.",
            )
        if grouping.absorbed and not recipe.intercept:
            raise BadInput(
                "Absorbed effects always take the intercept's place, so it cannot be left out.",
                "Leave out --no-intercept, or the formula's 0.",
            )


def coded(used: UsedRows, tabulation: Tabulation, first: Mapping[str, str]) -> tuple[Grouping, ...]:
    """Each grouping with its levels, and the text columns among its slopes with theirs."""
    groupings = []
    for grouping in used.recipe.groups:
        bars = tuple(_coded_bar(used, tabulation, first, bar) for bar in grouping.bars)
        groupings.append(with_levels(used, replace(grouping, bars=bars)))
        _check_terms(groupings[-1])
    return tuple(groupings)


def _coded_bar(used: UsedRows, tabulation: Tabulation, first: Mapping[str, str], bar: Bar) -> Bar:
    for feature in bar.features:
        for number in feature.numbers:
            refuse_undefined(used, number)
    alone = Recipe(used.recipe.target, bar.features, bar.intercept)
    own = {name: level for name, level in first.items() if name in alone.factors}
    return replace(bar, features=code_features(alone, tabulation, own, ()))


def _check_terms(grouping: Grouping) -> None:
    count = sum(bar.intercept + sum(f.width for f in bar.features) for bar in grouping.bars)
    if not 0 < count <= MOST_TERMS:
        raise BadInput(
            f"Each level of {grouping.name} would have {count:,} effects; "
            f"it can have from 1 to {MOST_TERMS}.",
            "For a text column of many levels, write (1 | group/column).",
        )
    if twice := {term for term in grouping.terms if grouping.terms.count(term) > 1}:
        raise BadInput(
            f"The levels of {grouping.name} are given {listing(sorted(twice))} more than once.",
            "Name each once: (1 + x || g) is short for (1 | g) + (0 + x | g).",
        )


def with_levels(used: UsedRows, grouping: Grouping) -> Grouping:
    columns = [used.columns[name] for name in grouping.columns]
    bare = [replace(column, levels=()) for column in columns]
    cells = distinct(np.hstack(list(used.map(partial(_distinct_cells, bare)))))
    labels = map(labels_of, columns, in_label_order(columns, cells))
    return replace(grouping, labels=tuple(labels))


def _distinct_cells(columns: Sequence[Column], chunk: Chunk, index: Ints) -> Floats:
    return distinct(cells_of(columns, chunk))


@dataclass(frozen=True)
class Clustering:
    """With two cluster columns, a row's code is that of its pair of labels."""

    coder: LevelCoder

    @classmethod
    def of(cls, used: UsedRows, groupings: Sequence[Grouping]) -> "Clustering | None":
        if not (names := used.recipe.clusters):
            return None
        known = (grouping for grouping in groupings if grouping.columns == names)
        grouping = next(known, None) or with_levels(used, Grouping(names))
        return cls(LevelCoder(grouping, used.columns))

    @property
    def ways(self) -> list[Ints]:
        """For each cluster column, the cluster that each code belongs to."""
        return [reader.of_levels for reader in self.coder.readers]

    @property
    def counts(self) -> list[int]:
        return [reader.count for reader in self.coder.readers]
