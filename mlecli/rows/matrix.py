"""The design matrix of some rows. Columns of many levels stay integer codes, never indicators."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mlecli.arrays import Floats, Ints

TIE = 1e-9
"""A margin this small, beside the terms that make it, is 0."""


@dataclass(frozen=True)
class Matrix:
    width: int
    dense: Floats
    """(columns, rows): each column is contiguous."""
    at: Ints
    """Which of the `width` columns each dense one is."""
    codes: Ints
    """(factors, rows): each row's level."""
    levels: tuple[Ints, ...] = ()
    """For each factor, the column that each level switches on; `width` if it has none."""

    @classmethod
    def of(cls, dense: Floats) -> "Matrix":
        width, rows = dense.shape
        return cls(width, dense, np.arange(width), np.empty((0, rows), dtype=np.intp))

    @classmethod
    def joined(cls, parts: Sequence["Matrix"]) -> "Matrix":
        dense = np.concatenate([part.dense for part in parts], axis=1)
        return replace(parts[0], dense=dense, codes=np.hstack([part.codes for part in parts]))

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    def take(self, rows: slice | Ints) -> "Matrix":
        dense = self.dense[:, rows] if isinstance(rows, slice) else self.dense.take(rows, axis=1)
        return Matrix(self.width, dense, self.at, self.codes[:, rows], self.levels)

    def select(self, columns: Ints) -> "Matrix":
        """These columns alone, numbered in the order given."""
        position = np.full(self.width + 1, len(columns))
        position[columns] = np.arange(len(columns))
        return self._renumbered(position, len(columns))

    def substituted(self, columns: Ints, values: Floats) -> "Matrix":
        """The same matrix with new `values` in `columns`."""
        position = np.arange(self.width + 1)
        position[columns] = self.width
        rest = self._renumbered(position, self.width)
        return replace(rest, dense=np.vstack([rest.dense, values]), at=np.r_[rest.at, columns])

    def _renumbered(self, position: Ints, width: int) -> "Matrix":
        at = position[self.at]
        kept = np.flatnonzero(at < width)
        dense = self.dense if len(kept) == len(at) else self.dense[kept]
        levels = [position[columns] for columns in self.levels]
        used = [index for index, columns in enumerate(levels) if columns.min() < width]
        return Matrix(width, dense, at[kept], self.codes[used], tuple(levels[i] for i in used))

    def to_array(self) -> Floats:
        """Every column written out, as (width, rows)."""
        if self._is_array:
            return self.dense
        array = np.zeros((self.width + 1, len(self)))
        array[self.at] = self.dense
        for codes, columns in zip(self.codes, self.levels, strict=True):
            array[columns[codes], np.arange(len(self))] = 1
        return array[:-1]

    @property
    def _is_array(self) -> bool:
        return len(self.at) == self.width and bool((self.at[1:] > self.at[:-1]).all())

    def squared(self) -> "Matrix":
        return replace(self, dense=np.square(self.dense))

    def times(self, coefficients: Floats) -> Floats:
        """X b, for each b in (..., width), as (..., rows)."""
        flat = coefficients.reshape(-1, self.width)
        product = flat.take(self.at, axis=1) @ self.dense
        if self.levels:
            padded = np.hstack([flat, np.zeros((len(flat), 1))])
            for codes, columns in zip(self.codes, self.levels, strict=True):
                product += padded.take(columns, axis=1).take(codes, axis=1)
        return product.reshape(*coefficients.shape[:-1], len(self))

    def transposed_times(self, values: Floats) -> Floats:
        """X' v, for each v in (..., rows), as (..., width)."""
        flat = values.reshape(-1, len(self))
        product = np.zeros((len(flat), self.width + 1))
        product[:, self.at] = (self.dense @ flat.T).T
        for codes, columns in zip(self.codes, self.levels, strict=True):
            product[:, columns] = group_sums(codes, flat, len(columns))
        return product[:, :-1].reshape(*values.shape[:-1], self.width)

    def grouped_times(self, groups: Ints, coefficients: Floats) -> Floats:
        """X b as (outputs, rows), with each row's b its group's in (groups, outputs, width)."""
        product = np.einsum("rkj,jr->kr", coefficients[..., self.at][groups], self.dense)
        for codes, columns in zip(self.codes, self.levels, strict=True):
            place = columns[codes]
            product += coefficients[groups, :, place % self.width].T * (place < self.width)
        return np.asarray(product)

    def grouped_sums(self, groups: Ints, count: int, values: Floats) -> Floats:
        """X' v within each group, for each v in (outputs, rows), as (groups, outputs, width)."""
        sums = np.zeros((count, len(values), self.width + 1))
        for output, value in enumerate(values):
            sums[:, output, self.at] = group_sums(groups, self.dense * value, count).T
            for codes, columns in zip(self.codes, self.levels, strict=True):
                np.add.at(sums[:, output], (groups, columns[codes]), value)
        return sums[..., :-1]

    def quadratic(self, symmetric: Floats) -> Floats:
        """x' S x, for each row x."""
        pulled = symmetric[np.ix_(self.at, self.at)] @ self.dense
        places = [columns[codes] for codes, columns in zip(self.codes, self.levels, strict=True)]
        factors = [(place % self.width, place < self.width) for place in places]
        for place, used in factors:
            pulled += symmetric[self.at].take(place, axis=1) * (2 * used)
        among_levels = sum(
            symmetric[one, other] * (used & too) for one, used in factors for other, too in factors
        )
        return np.asarray(np.einsum("jr,jr->r", pulled, self.dense) + among_levels)

    def grams(self, weights: Floats) -> Floats:
        """X' diag(w) X, for each w in (sets, rows), as (sets, width, width)."""
        among_dense = _dense_grams(self.dense, weights)
        if self._is_array:
            return among_dense
        grams = np.zeros((len(weights), self.width + 1, self.width + 1))
        grams[:, self.at[:, None], self.at] = among_dense
        factors = list(zip(self.codes, self.levels, strict=True))
        for codes, columns in factors:
            grams[:, columns, columns] = group_sums(codes, weights, len(columns))
            # One set at a time: with many classes, all the weighted columns would take gigabytes.
            sums = [group_sums(codes, self.dense * weight, len(columns)) for weight in weights]
            _mirror(grams, self.at, columns, np.array(sums))
        for (codes, columns), (other, across) in combinations(factors, 2):
            cells = group_sums(codes * len(across) + other, weights, len(columns) * len(across))
            _mirror(grams, columns, across, cells)
        return grams[:, :-1, :-1]


def group_sums(codes: Ints, values: Floats, groups: int) -> Floats:
    """Sum each row of `values` within groups, giving (len(values), groups)."""
    sums = [np.bincount(codes, row, groups) for row in values]
    return np.array(sums, dtype=np.float64).reshape(-1, groups)


def as_slice(places: Ints) -> slice | Ints:
    """Neighbours can be read or written where they lie, which is several times faster."""
    if len(places) and (np.diff(places) == 1).all():
        return slice(int(places[0]), int(places[-1]) + 1)
    return places


def _mirror(grams: Floats, rows: Ints, columns: Ints, values: Floats) -> None:
    """Write `values` on both sides of the diagonals. The last place of a gram stands for none."""
    kept_rows, kept_columns = (np.flatnonzero(at < grams.shape[1] - 1) for at in (rows, columns))
    values = values.reshape(len(grams), len(rows), len(columns))
    values = values[:, as_slice(kept_rows)][..., as_slice(kept_columns)]
    down, across = as_slice(rows[kept_rows]), as_slice(columns[kept_columns])
    if not isinstance(down, slice) and not isinstance(across, slice):
        down = down[:, None]
        grams[:, down, across] = grams[:, across, down] = values
    else:
        grams[:, down, across], grams[:, across, down] = values, values.swapaxes(1, 2)


def _dense_grams(dense: Floats, weights: Floats) -> Floats:
    width = len(dense)
    grams = np.empty((len(weights), width, width))
    # For many sets of weights, one product with all of them beats a product for each.
    if len(weights) >= np.clip(0.35 * width, 3, 80):
        for columns in np.array_split(np.arange(width), width * width // 800 + 1):
            ends = np.cumsum(columns + 1)
            products = np.empty((int(columns.sum()) + len(columns), dense.shape[1]))
            for column, end in zip(columns, ends, strict=True):
                np.multiply(
                    dense[: column + 1], dense[column], out=products[end - column - 1 : end]
                )
            sums = weights @ products.T
            for column, end in zip(columns, ends, strict=True):
                part = sums[:, end - column - 1 : end]
                grams[:, column, : column + 1] = grams[:, : column + 1, column] = part
        return grams
    for gram, weight in zip(grams, weights, strict=True):
        low, high = weight.min(initial=np.inf), weight.max(initial=-np.inf)
        # A matrix times its own transpose takes half the work of any other product.
        if low == high:
            np.matmul(dense, dense.T, out=gram)
            gram *= high
        elif low >= 0 or high <= 0:
            rooted = dense * np.sqrt(np.abs(weight))
            np.matmul(rooted, rooted.T, out=gram)
            gram *= 1 if low >= 0 else -1
        else:
            np.matmul(dense * weight, dense.T, out=gram)
    return grams


def drift(x: Matrix, direction: Floats) -> tuple[Floats, Floats]:
    """What `direction` adds to eta, and for each row how much of that could be rounding."""
    largest = np.abs(direction).max(axis=-2)
    terms = np.sqrt(x.squared().times(np.square(largest)))
    return x.times(direction), TIE * (terms + largest.max(axis=-1, keepdims=True))
