"""Rows with gaps: dropped while they are the fewer, or filled if that is asked for.

A filled number is its column's mean, beside an indicator of the gaps that takes up whatever sets
those rows apart. A filled label is a level of its own.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.encoder import Gaps
from mlecli.design.expressions import MISSING, Expression
from mlecli.design.recipe import Feature, Number, Recipe
from mlecli.design.refusals import leave_out
from mlecli.design.used_rows import UsedRows
from mlecli.design.values import Values
from mlecli.errors import BadInput, counted, listing
from mlecli.options import ColumnOptions
from mlecli.reading import Chunk, Column, Kind
from mlecli.rows.partitions import chunks_of


def account_for_rows(used: UsedRows, options: ColumnOptions) -> tuple[str, ...]:
    """Notes on the rows that are not used. Refuses to lose most of them unasked."""
    table, recipe = used.table, used.recipe
    holed = [column for name in recipe.required if (column := used.columns[name]).missing]
    if not holed and recipe.weights is None:
        return ()
    weights = None if recipe.weights is None else used.columns[recipe.weights]
    no_target = Gaps((used.columns[name] for name in recipe.target.columns()), weights)
    each = [Gaps([column]) for column in holed]
    tally = np.sum(list(chunks_of(table).map(partial(_tally, used.gaps, no_target, each))), axis=0)
    complete, kept, wanted, *costs = tally.tolist()
    cost = Counter({column.name: lost for column, lost in zip(holed, costs, strict=True) if lost})
    holed.sort(key=lambda column: -column.missing)
    gaps = listing(f"{column.name} is missing in {column.missing:,}" for column in holed)
    if not wanted:
        if not recipe.target.columns():
            raise BadInput(f"No row has a weight above 0 in {recipe.weights!r}.")
        weightless = f"Every row that has a target has a weight of 0 in {recipe.weights!r}"
        raise BadInput(f"{weightless if complete else f'No row has a target: {gaps}'}.")
    if not kept or (2 * kept < wanted and options.missing != "drop"):
        raise _too_few(used, options, kept, wanted, cost)
    notes = []
    if complete < table.rows:
        why = f"{holed[0].name} is missing" if len(holed) == 1 else gaps
        notes.append(f"{counted(table.rows - complete, 'row')} dropped: {why}")
    if kept < complete:
        notes.append(f"{counted(complete - kept, 'row')} of weight 0 left out")
    return tuple(notes)


def _tally(gaps: Gaps, no_target: Gaps, each: list[Gaps], chunk: Chunk) -> list[int]:
    """The rows that are complete, that are kept, and that have a target; then each one's cost."""
    wanted = no_target.kept(chunk)
    masks = [gaps.complete(chunk), gaps.kept(chunk), wanted]
    masks += [wanted & ~column.complete(chunk) for column in each]
    return [int(np.count_nonzero(mask)) for mask in masks]


def _too_few(
    used: UsedRows, options: ColumnOptions, kept: int, wanted: int, cost: Counter[str]
) -> BadInput:
    fillable, has_target = set(used.recipe.fillable), bool(used.recipe.target.columns())
    # Rows are lost at most once for each gap, so with this many gaps left, half of them stay.
    gaps_left, costly = cost.total(), []
    for name, lost in cost.most_common():
        if name in fillable and 2 * gaps_left > wanted:
            costly.append(name)
            gaps_left -= lost
    remedies = []
    if 2 * gaps_left <= wanted:
        remedies.append(f"{leave_out(costly, options.formula)}.")
        if has_target:
            remedies.append("Or give --missing fill to keep the rows and mark their gaps.")
    else:
        remedies.append("Fill in the gaps, or do without those columns.")
    if kept:
        remedies.append(f"To fit only the {counted(kept, 'complete row')}, give --missing drop.")
    gaps = listing(f"{name} is missing in {lost:,}" for name, lost in cost.most_common())
    rows = counted(wanted, "row") + (" that have a target" if has_target else "")
    return BadInput(f"Gaps would drop {wanted - kept:,} of the {rows}: {gaps}.", " ".join(remedies))


def learn_fills(used: UsedRows) -> tuple[Recipe, dict[str, int]]:
    """The recipe with what fills each column, and how many gaps the filled columns have."""
    recipe = used.recipe
    if not recipe.fills:
        return recipe, {}
    columns = [used.columns[name] for name in recipe.fills]
    parts = list(used.map(partial(_sums, used.values, list(recipe.fills))))
    gaps, weights, totals = np.sum(parts, axis=0).T
    fills: dict[str, float | str] = {}
    for column, holes, weight, total in zip(columns, gaps, weights, totals, strict=True):
        if column.kind is not Kind.TEXT:
            fills[column.name] = float(total / weight) if weight else 0.0
        elif holes:
            fills[column.name] = _own_level(column)
    filled = {column.name: int(holes) for column, holes in zip(columns, gaps, strict=True) if holes}
    return replace(recipe, fills=fills), filled


def _sums(values: Values, names: list[str], chunk: Chunk, index: Ints) -> Floats:
    """For each column: its gaps, the weight of its other rows, and their weighted sum."""
    weight, sums = values.weights(chunk), np.empty((len(names), 3))
    for row, name in zip(sums, names, strict=True):
        cells = values.cells(chunk, name)
        gap = cells < 0 if name in values.text else np.isnan(cells)
        with np.errstate(all="ignore"):  # Values too large to add are refused later, by name.
            row[:] = gap.sum(), weight @ ~gap, weight @ np.where(gap, 0, cells)
    return sums


def _own_level(column: Column) -> str:
    label = "missing"
    while label in column.levels:
        label = f"({label})"
    return label


def with_indicators(recipe: Recipe, filled: dict[str, int]) -> Recipe:
    """Each filled number gets its indicator, after the last feature that uses it."""
    waiting = {name for name in filled if not isinstance(recipe.fills[name], str)}
    if not waiting:
        return recipe
    backwards = []
    for feature in reversed(recipe.features):
        for name in reversed([name for part in feature.numbers for name in part.columns()]):
            if name in waiting:
                waiting.remove(name)
                gap = Number(f"{name}[missing]", Expression.of(MISSING, Expression(name)))
                backwards.append(Feature(gap.name, (gap,)))
        backwards.append(feature)
    return replace(recipe, features=tuple(reversed(backwards)))


def fill_notes(recipe: Recipe, filled: dict[str, int]) -> list[str]:
    numbers: list[str] = []
    labels: list[str] = []
    for name, gaps in filled.items():
        (labels if isinstance(recipe.fills[name], str) else numbers).append(f"{name} ({gaps:,})")
    ways = {"filled with the mean, and marked": numbers, "given a level of their own": labels}
    return [f"Gaps {way}: {listing(columns)}" for way, columns in ways.items() if columns]
