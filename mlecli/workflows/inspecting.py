"""How each column will be read and used. It is `fit`'s own reading, stopped before the fit."""

from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Floats
from mlecli.design import building, roles
from mlecli.errors import MlecliError
from mlecli.model.parts import finite
from mlecli.options import Options
from mlecli.reading import Chunk, Column, Kind, Source, Table, sort_labels
from mlecli.rows.partitions import chunks_of
from mlecli.workflows.suitability import Suited

MOST_LEVELS_LISTED = 50


@dataclass(frozen=True)
class Described:
    name: str
    kind: str
    role: str
    missing: int
    level_count: int | None = None
    levels: tuple[str, ...] | None = None
    """The first few."""
    low: float | str | None = None
    high: float | str | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Inspected:
    read: int
    used: int | None
    target: str
    noises: tuple[str, ...]
    """The likelihoods that suit the target."""
    default_noise: str | None
    columns: tuple[Described, ...]
    notes: tuple[str, ...]


def inspect(source: Source, options: Options) -> Inspected:
    table = roles.read_table(source, options, every_column=True)
    assigned = roles.assign(table, options.columns)
    recipe = assigned.recipe
    parts = dict.fromkeys(assigned.left_out, "left out") | dict.fromkeys(
        recipe.predictors, "feature"
    )
    parts |= {getattr(recipe, role): role for role in ("weights", "trials", "offset")}
    parts |= dict.fromkeys(recipe.clusters, "cluster")
    parts |= dict.fromkeys(recipe.group_columns, "absorbed" if recipe.absorbs else "group")
    if recipe.exposure and recipe.offset is not None:
        parts[recipe.offset] = "exposure"
    parts |= dict.fromkeys(recipe.target.columns(), "target")
    ranges = _ranges(table)
    columns = tuple(_describe(c, parts.get(c.name, "unused"), ranges) for c in table.columns)
    try:
        surveyed = building.survey(table, options)
    except MlecliError as refusal:
        notes = (*table.notes, f"fit would stop: {' '.join(str(refusal).splitlines())}")
        return Inspected(table.rows_read, None, recipe.target.name, (), None, columns, notes)
    noises, used = tuple(Suited.to(surveyed, options.columns).noises), surveyed.tabulation.rows
    return Inspected(
        table.rows_read,
        used,
        recipe.target.name,
        noises,
        surveyed.default_noise,
        columns,
        surveyed.notes,
    )


def _ends(chunk: Chunk) -> tuple[Floats, Floats]:
    return np.fmin.reduce(chunk.numbers, axis=1), np.fmax.reduce(chunk.numbers, axis=1)


def _ranges(table: Table) -> tuple[Floats, Floats]:
    lows, highs = zip(*chunks_of(table).map(_ends), strict=True)
    return np.fmin.reduce(lows), np.fmax.reduce(highs)


def _describe(column: Column, role: str, ranges: tuple[Floats, Floats]) -> Described:
    facts = column.name, str(column.kind), role, column.missing
    problem = column.fault.problem if column.fault else None
    if column.kind is Kind.TEXT:
        levels = tuple(sort_labels(column.levels)[:MOST_LEVELS_LISTED])
        return Described(*facts, len(column.levels), levels, problem=problem)
    low, high = (None if column.kind is Kind.EMPTY else finite(end[column.slot]) for end in ranges)
    if column.kind is Kind.DATE and low is not None and high is not None:
        first, last = (str(np.datetime64(int(np.floor(days)), "D")) for days in (low, high))
        return Described(*facts, low=first, high=last, problem=problem)
    return Described(*facts, low=low, high=high, problem=problem)
