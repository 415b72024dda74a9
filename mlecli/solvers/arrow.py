"""X' diag(w) X, with the levels of the largest text column set apart, for several w at once.

Those levels never meet in a row, so their block is a diagonal D and the matrix is an arrow:

    [C   B]
    [B'  D]

Eliminating D leaves the Schur complement C - B D^-1 B', which is as small as the other columns are
few. Time and memory then grow in proportion to the levels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.rows.matrix import Matrix, group_sums
from mlecli.solvers.linalg import solver

MOST_PRODUCTS = 2_000_000
"""The products of pairs of columns are kept while there are no more than this."""


@dataclass(frozen=True)
class Arrow:
    """Each array has a leading axis for the sets of weights."""

    rest: Ints
    """The columns of C."""
    levels: Ints
    """The columns of D."""
    corner: Floats
    across: Floats
    diagonal: Floats

    def add_to_diagonal(self, extra: Floats) -> None:
        np.einsum("fii->fi", self.corner)[:] += extra[..., self.rest]
        self.diagonal[:] += extra[..., self.levels]

    def eliminated(self) -> tuple[Floats, Floats, Floats]:
        """D^-1, B D^-1 and the Schur complement. A level with no weight gets 0 in D^-1."""
        inverse = 1 / np.where(self.diagonal > 0, self.diagonal, np.inf)
        means = self.across * inverse[:, None]
        return inverse, means, self.corner - means @ self.across.mT

    def solver(self, damping: float) -> Callable[[Floats], Floats]:
        """As `linalg.solver`, for vectors in the order of the matrix's own columns."""
        self.diagonal[self.diagonal <= 0] = 1.0
        inverse, means, complement = self.eliminated()
        inner = solver(complement, damping, np.einsum("fii->fi", self.corner))

        def solve(vectors: Floats) -> Floats:
            own, solution = vectors[:, self.levels], np.empty_like(vectors)
            solution[:, self.rest] = rest = inner(vectors[:, self.rest] - np.matvec(means, own))
            solution[:, self.levels] = inverse * own - np.vecmat(rest, means)
            return solution

        return solve


@dataclass(frozen=True)
class _Factor:
    codes: Ints
    """Each row's place among `columns`; their number, if its level has no column."""
    columns: Ints

    @classmethod
    def of(cls, codes: Ints, columns: Ints, width: int) -> "_Factor":
        used = columns < width
        return cls(np.where(used, np.cumsum(used) - 1, used.sum())[codes], columns[used])

    @cached_property
    def _indicators(self) -> Any:
        from scipy.sparse import csc_array

        rows = len(self.codes)
        entries = np.ones(rows), self.codes, np.arange(rows + 1)
        return csc_array(entries, shape=(len(self.columns) + 1, rows))

    def sums(self, weights: Floats, values: Floats) -> Floats:
        """Of the columns of `values` within each level, as (sets, columns, levels)."""
        sums = []
        for weight in weights:
            self._indicators.data = weight
            sums.append((self._indicators @ values)[:-1].T)
        return np.array(sums)

    def table(self, other: "_Factor", weights: Floats) -> Floats:
        """The weight in each pair of levels, as (sets, own levels, the other's)."""
        down, across = len(self.columns) + 1, len(other.columns) + 1
        cells = group_sums(self.codes * across + other.codes, weights, down * across)
        return cells.reshape(-1, down, across)[:, :-1, :-1]


class Arrows:
    """Makes the arrow of one matrix for weights that change, keeping what they do not change."""

    def __init__(self, x: Matrix) -> None:
        self.dense = x.dense
        factors = (_Factor.of(*each, x.width) for each in zip(x.codes, x.levels, strict=True))
        self.factors = sorted(factors, key=lambda factor: len(factor.columns))
        columns = [x.at, *(factor.columns for factor in self.factors)]
        self.levels = columns[-1] if self.factors else x.at[:0]
        self.rest = np.concatenate(columns)[: x.width - len(self.levels)]
        ends = np.cumsum([len(each) for each in columns])
        self.spans = [slice(*pair) for pair in pairwise(ends)]

    def of(self, weights: Floats) -> Arrow:
        """For each w in (sets, rows)."""
        dense, rest = len(self.dense), len(self.rest)
        top = np.zeros((len(weights), rest, rest + len(self.levels)))
        diagonal = np.zeros((len(weights), top.shape[2]))
        top[:, :dense, :dense] = self._among_dense(weights)
        placed = list(zip(self.factors, self.spans, strict=True))
        for factor, span in placed:
            sums = factor.sums(weights, self._by_row)
            top[:, :dense, span], diagonal[:, span] = sums[:, :-1], sums[:, -1]
        for (factor, down), (other, across) in combinations(placed, 2):
            top[:, down, across] = factor.table(other, weights)
        for _, span in placed[:-1]:
            top[:, span, : span.start] = top[:, : span.start, span].mT
            np.einsum("fii->fi", top[:, span, span])[:] = diagonal[:, span]
        return Arrow(self.rest, self.levels, top[..., :rest], top[..., rest:], diagonal[:, rest:])

    @cached_property
    def _by_row(self) -> Floats:
        """The dense columns and one of ones, with each row contiguous."""
        return np.ascontiguousarray(np.c_[self.dense.T, np.ones(self.dense.shape[1])])

    def _among_dense(self, weights: Floats) -> Floats:
        columns, rows = self.dense.shape
        if len(weights) < 3 or not 0 < columns**2 * rows <= 2 * MOST_PRODUCTS:
            return Matrix.of(self.dense).grams(weights)
        products, place = self._products
        return (weights @ products.T).take(place, axis=1)

    @cached_property
    def _products(self) -> tuple[Floats, Ints]:
        """Of each pair of dense columns, and where each pair is among them."""
        columns = np.arange(len(self.dense))
        starts = np.cumsum(columns)
        products = np.empty((starts[-1] + len(columns), self.dense.shape[1]))
        for column, start in enumerate(starts):
            part = products[start : start + column + 1]
            np.multiply(self.dense[: column + 1], self.dense[column], out=part)
        low, high = np.minimum.outer(columns, columns), np.maximum.outer(columns, columns)
        return products, starts[high] + low


class PseudoInverse:
    """Of the first matrix of an arrow, with curvature below `flattest` of its trace taken as 0."""

    def __init__(self, arrow: Arrow, flattest: float) -> None:
        self.rest, self.levels = arrow.rest, arrow.levels
        self.inverse, self.means, complement = (part[0] for part in arrow.eliminated())
        values, vectors = np.linalg.eigh(complement)
        firm = values > flattest * arrow.corner[0].trace()
        self.root = (vectors[:, firm] / np.sqrt(values[firm])).T
        null = np.empty((len(self.rest) + len(self.levels), np.count_nonzero(~firm)))
        null[self.rest], null[self.levels] = vectors[:, ~firm], -self.means.T @ vectors[:, ~firm]
        self.null = np.linalg.qr(null)[0]
        """Orthonormal columns. With the `empty` levels, they span what the matrix sends to 0."""
        self.empty = np.zeros(len(null), dtype=bool)
        self.empty[self.levels] = self.inverse == 0

    def unseen(self, vectors: Floats) -> Floats:
        """The projection onto the null space."""
        return np.asarray(vectors @ self.null @ self.null.T + vectors * self.empty)

    def times(self, vectors: Floats) -> Floats:
        vectors = vectors - self.unseen(vectors)
        own, solution = vectors[:, self.levels], np.empty_like(vectors)
        rest = (vectors[:, self.rest] - own @ self.means.T) @ self.root.T @ self.root
        solution[:, self.rest] = rest
        solution[:, self.levels] = self.inverse * own - rest @ self.means
        return solution - self.unseen(solution)
