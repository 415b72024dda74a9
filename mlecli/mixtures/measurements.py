"""The rows and columns of a mixture, read and checked as those of any fit are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Ints
from mlecli.design import checks, gaps, roles
from mlecli.design.encoder import Gaps
from mlecli.design.used_rows import UsedRows
from mlecli.design.values import Values
from mlecli.design.weights import settle_weights
from mlecli.errors import BadInput, NoEstimate, listing
from mlecli.mixtures import redundancy, verdicts
from mlecli.mixtures.outliers import find_outliers
from mlecli.options import ColumnOptions
from mlecli.reading import Chunk, Table
from mlecli.rows.block import Block
from mlecli.rows.matrix import Matrix
from mlecli.rows.partitions import chunks_of
from mlecli.rows.passes import Builder, Dimensions, Rows

MOST_COLUMNS = 100
"""A full covariance of so many has 5,050 entries for each component."""


@dataclass(frozen=True)
class Measurements:
    used: UsedRows
    rows: Rows
    """In the columns' own units."""
    profile: redundancy.ColumnProfile
    notes: tuple[str, ...]


def measurements_in(table: Table, options: ColumnOptions, every_row: bool) -> Measurements:
    """Outliers are set aside, unless `every_row` is wanted."""
    assigned = roles.assign_numbers(table, options)
    names = assigned.recipe.predictors
    if not names:
        raise BadInput(*_nothing_left(assigned.left_out))
    if len(names) > MOST_COLUMNS:
        raise BadInput(
            f"A mixture takes at most {MOST_COLUMNS} columns, and there are {len(names):,}.",
            "Name fewer with --features, or fit their leading principal components.",
        )
    measured = _with_roles(table, assigned, options, every_row)
    reasons = {names[j]: why for j, why in redundancy.redundant(measured.profile).items()}
    if not reasons:
        return measured
    if len(reasons) == len(names):
        raise NoEstimate(*_nothing_left(reasons))
    # Without those columns their gaps cost no rows, so the rows are counted again.
    features = tuple(each for each in assigned.recipe.features if each.name not in reasons)
    dates = tuple(name for name in assigned.recipe.dates if name not in reasons)
    recipe = replace(assigned.recipe, features=features, dates=dates)
    fewer = roles.Roles(recipe, {**assigned.left_out, **reasons})
    return _with_roles(table, fewer, options, every_row)


def _nothing_left(reasons: Mapping[str, str]) -> tuple[str, str]:
    why = listing(f"{name} ({reason})" for name, reason in reasons.items())
    passed_over = f", after leaving out {why}" if why else ""
    return (
        f"No column of numbers is left for a mixture{passed_over}.",
        "Name columns of measurements with --features.",
    )


def _with_roles(
    table: Table, assigned: roles.Roles, options: ColumnOptions, every_row: bool
) -> Measurements:
    used = UsedRows(table, assigned.recipe)
    checks.check_columns(used, None)
    dropped = gaps.account_for_rows(used, options)
    used = UsedRows(table, settle_weights(used, options.weights_are))
    rows, names = rows_of(used), used.recipe.predictors
    if rows.shape.rows <= len(names):
        raise verdicts.too_few_rows(1, len(names), rows.shape.rows)
    profile = redundancy.profile_of(rows)
    checks.check_sizes(used, names, profile.size)
    read = [note for name in used.recipe.columns for note in used.columns[name].notes]
    notes = (*table.notes, *read, *assigned.notes, *dropped)
    if every_row or (outliers := find_outliers(rows, profile)) is None:
        return Measurements(used, rows, profile, notes)
    notes += (outliers.note(table.locate(outliers.first)),)
    return Measurements(used, outliers.rest, redundancy.profile_of(outliers.rest), notes)


def rows_of(used: UsedRows) -> Rows:
    count, weight = np.sum([(0, 0), *used.map(partial(_size, used.values))], axis=0).tolist()
    slots = [used.columns[name].slot for name in used.recipe.predictors]
    shape = Dimensions(int(count), weight, len(slots), len(slots), 0, used.table.budget)
    encode = partial(_block, used.gaps, used.values, slots)
    return Rows(chunks_of(used.table), shape, Builder(encode))


def _size(values: Values, chunk: Chunk, index: Ints) -> tuple[int, float]:
    return len(index), float(values.weights(chunk).sum())


def _block(unused: Gaps, values: Values, slots: list[int], chunk: Chunk, share: float) -> Block:
    chunk, index = unused.without(chunk, share)
    x = Matrix.of(chunk.numbers[slots])
    return Block(x, np.zeros(len(index)), values.weights(chunk), index)
