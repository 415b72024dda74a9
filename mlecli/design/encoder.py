"""From a chunk of a table to a block of a fit, by a recipe. Fitting and predicting share it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.design.level_codes import UNSEEN as UNSEEN
from mlecli.design.level_codes import LevelCoder
from mlecli.design.recipe import Feature, Recipe
from mlecli.design.values import Values
from mlecli.reading import Chunk, Column, Kind
from mlecli.rows.block import Block, in_sample
from mlecli.rows.matrix import Matrix, as_slice


@dataclass(frozen=True)
class Scaling:
    """Columns are fitted as (x - shift) / scale. It serves the arithmetic and changes no result."""

    shift: Floats
    scale: Floats
    """Powers of 2, so that dividing by them is exact."""
    target_shift: float = 0.0
    offset_shift: float = 0.0

    def in_data_units(self, beta: Floats) -> Floats:
        """For coefficients (..., width), or for changes to them: `lift` is not added."""
        beta = beta / self.scale
        beta[..., 0] -= beta @ self.shift  # Columns are shifted only beside an intercept.
        return beta

    @property
    def lift(self) -> float:
        """What the intercept gains when the target and the offset are put back."""
        return self.target_shift - self.offset_shift


class Gaps:
    """Finds the rows that lack a value in any of some columns, or that weigh nothing."""

    def __init__(self, columns: Iterable[Column], weights: Column | None = None) -> None:
        holed = [column for column in columns if column.missing]
        self.numbers = [column.slot for column in holed if column.kind is not Kind.TEXT]
        self.codes = [column.slot for column in holed if column.kind is Kind.TEXT]
        self.weights = None if weights is None else weights.slot

    def complete(self, chunk: Chunk) -> Mask:
        kept = ~np.isnan(chunk.numbers[self.numbers]).any(axis=0)
        return np.asarray(kept & (chunk.codes[self.codes] >= 0).all(axis=0))

    def kept(self, chunk: Chunk) -> Mask:
        kept = self.complete(chunk)
        if self.weights is not None:
            kept &= chunk.numbers[self.weights] != 0
        return kept

    def without(self, chunk: Chunk, share: float = 1.0) -> tuple[Chunk, Ints]:
        """The rows used, or a share of them, and their positions in the table."""
        if not (self.numbers or self.codes) and self.weights is None and share == 1:
            return chunk, np.arange(chunk.start, chunk.start + len(chunk))
        kept = self.kept(chunk)
        if share < 1:
            kept &= in_sample(chunk.start + np.arange(len(chunk)), share)
        rows = np.flatnonzero(kept)
        if len(rows) < len(chunk):
            chunk = Chunk(chunk.start, chunk.numbers.take(rows, 1), chunk.codes.take(rows, 1))
        return chunk, chunk.start + rows


class Encoder:
    """A recipe bound to the columns of one table."""

    def __init__(
        self,
        recipe: Recipe,
        columns: Mapping[str, Column],
        scaling: Scaling | None = None,
        clusters: Callable[[Chunk], Ints] | None = None,
    ) -> None:
        self.recipe, self.scaling, self.clusters = recipe, scaling, clusters
        self.values = Values(recipe, columns)
        self.slots = self.values.slots
        self.positions = {
            name: _positions(self.values.labels(factor), factor.levels, recipe.fills.get(name))
            for name, factor in recipe.factors.items()
        }
        self.coders = [LevelCoder(grouping, columns) for grouping in recipe.groups]
        plain: dict[int, int] = {}
        self.products: list[Feature] = []
        self.coded: list[Feature] = []
        self.levels: list[Ints] = []
        at: list[int] = []
        for feature, span in zip(recipe.features, recipe.spans, strict=True):
            if (name := feature.plain_column) is not None and name not in self.values.fills:
                plain[span.start] = self.slots[name]
            elif feature.stays_codes:
                self.coded.append(feature)
                self.levels.append(np.array([*span, recipe.width]))
            else:
                self.products.append(feature)
                at += span
        self.plain = as_slice(np.array(list(plain.values()), dtype=np.intp))
        self.plain_count = len(plain)
        intercept = [0] if recipe.intercept else []
        self.at = np.array([*intercept, *plain, *at], dtype=np.intp)
        target = columns.get(recipe.target.name)
        self.classes: Ints | None = None
        if target is not None and target.kind is Kind.TEXT:
            self.classes = _positions(target.levels, recipe.classes)

    def level_positions(self, chunk: Chunk, name: str) -> Ints:
        """Where each row's label stands among the model's levels, or UNSEEN."""
        return np.asarray(self.positions[name][self.values.codes(self.recipe.factors[name], chunk)])

    def matrix(self, chunk: Chunk) -> Matrix:
        first = int(self.recipe.intercept)
        dense = np.empty((len(self.at), len(chunk)))
        dense[:first] = 1
        end = first + self.plain_count
        shift = np.zeros(len(self.at)) if self.scaling is None else self.scaling.shift[self.at]
        np.subtract(chunk.numbers[self.plain], shift[first:end, None], out=dense[first:end])
        for feature in self.products:
            part = slice(end, end := end + feature.width)
            np.subtract(self._written_out(chunk, feature), shift[part, None], out=dense[part])
        if self.scaling is not None:
            dense *= 1 / self.scaling.scale[self.at, None]
        codes = np.empty((len(self.coded), len(chunk)), dtype=np.intp)
        for row, feature in zip(codes, self.coded, strict=True):
            row[:] = self.cell(chunk, feature)
        return Matrix(self.recipe.width, dense, self.at, codes, tuple(self.levels))

    def _written_out(self, chunk: Chunk, feature: Feature) -> Floats:
        columns: Floats = 1.0 * (self.cell(chunk, feature) == np.arange(feature.width)[:, None])
        for number in feature.numbers:
            columns *= self.values.of(number.expression, chunk)
        return columns

    def groups(self, chunk: Chunk) -> Ints:
        """(groupings, rows): each row's level, or UNSEEN."""
        return np.array([coder(chunk) for coder in self.coders])

    def z(self, chunk: Chunk) -> Floats:
        """(terms, rows): what multiplies a level's effects, for each grouping in turn."""
        columns: list[Floats] = []
        for bar in (bar for grouping in self.recipe.groups for bar in grouping.bars):
            columns.append(np.ones((int(bar.intercept), len(chunk))))
            columns += [self._written_out(chunk, feature) for feature in bar.features]
        return np.vstack(columns)

    def cell(self, chunk: Chunk, feature: Feature) -> Ints:
        """Which of the feature's indicators each row has; its width, if none."""
        cell, none = np.zeros(len(chunk), dtype=np.intp), np.zeros(len(chunk), dtype=bool)
        for factor in feature.factors:
            level = self.level_positions(chunk, factor.name) - factor.reduced
            cell = cell * (len(factor.levels) - factor.reduced) + level
            none |= level < 0
        cell[none] = feature.width
        return cell

    def offset(self, chunk: Chunk) -> Floats | None:
        if (offset := self.recipe.offset_term) is None:
            return None
        shift = 0.0 if self.scaling is None else self.scaling.offset_shift
        return np.asarray([self.values.of(offset.expression, chunk) - shift])

    def target(self, chunk: Chunk) -> Floats:
        """The number or the class's position, which is UNSEEN for a label that is not a class."""
        recipe = self.recipe
        if self.classes is not None:
            codes = chunk.codes[self.slots[recipe.target.name]]
            return np.asarray(self.classes[codes], dtype=np.float64)
        y = self.values.of(recipe.target.expression, chunk)
        if recipe.classes:
            values = np.array(recipe.classes, dtype=np.float64)
            if len(values) == 2:
                return np.asarray(y == values[1], dtype=np.float64)
            order = np.argsort(values)
            return np.asarray(order[np.searchsorted(values[order], y)], dtype=np.float64)
        return y - (0.0 if self.scaling is None else self.scaling.target_shift)

    def trials(self, chunk: Chunk) -> Floats | None:
        return None if self.recipe.trials is None else self.values.cells(chunk, self.recipe.trials)

    def block(self, chunk: Chunk, index: Ints, x: Matrix | None = None) -> Block:
        return Block(
            self.matrix(chunk) if x is None else x,
            self.target(chunk),
            self.values.weights(chunk),
            index,
            self.trials(chunk),
            self.offset(chunk),
            None if self.clusters is None else self.clusters(chunk),
            groups=self.groups(chunk) if self.coders else None,
            z=self.z(chunk) if self.coders and not self.recipe.absorbs else None,
        )


def _positions(
    labels: Sequence[str], known: Sequence[str], fill: float | str | None = None
) -> Ints:
    """By code. The extra last entry serves the code of a missing label, -1."""
    position = {label: place for place, label in enumerate(known)}
    # Among country codes NO is Norway, and elsewhere it is read as the word "no".
    position = {"no": position.get("NO", UNSEEN), "NO": position.get("no", UNSEEN)} | position
    gap = position.get(fill, UNSEEN) if isinstance(fill, str) else UNSEEN
    return np.array([*(position.get(label, UNSEEN) for label in labels), gap])
