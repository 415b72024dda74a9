"""The exact factorisation of H = Z'WZ + I, which random effects need for its determinant.

With H = [A B; B' D], G = A^-1 B and S = D - B'G, the inverse is

    [A^-1 + G S^-1 G'   -G S^-1]
    [    -S^-1 G'         S^-1 ]

and only those of its entries are computed that belong to two effects of one row.
"""

from contextlib import nullcontext
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import coo_array

from mlecli.arrays import Floats
from mlecli.groups.algebra.indicators import Indicators
from mlecli.groups.algebra.tiling import Tiling
from mlecli.machine import all_blas_threads
from mlecli.rows.matrix import group_sums
from mlecli.solvers.linalg import HUGE


class Elimination:
    """Of a single grouping, whose H is all A. Raises `LinAlgError` unless H is positive."""

    def __init__(self, z: Indicators, curvature: Floats) -> None:
        self.z, self.first = z, z.members[0]
        self.own = self.first.grams(curvature) + np.eye(len(self.first.z))
        """A^-1, as (levels, terms, terms)."""
        self.log_determinant = _invert_in_place(self.own)

    def solve(self, sums: Floats, enough: Floats | None = None) -> Floats:
        """H^-1 b, for each b in (any, effects). It is exact, so any error is `enough`."""
        by_level = sums.reshape(len(sums), len(self.first.z), self.first.count)
        return np.asarray(np.einsum("lab,kbl->kal", self.own, by_level)).reshape(sums.shape)

    @property
    def covariances(self) -> list[Floats]:
        """For each grouping, its levels' blocks of H^-1, as (levels, terms, terms)."""
        return [self.own]

    @cached_property
    def pulls(self) -> list[Floats]:
        """H^-1 z for each row z, at that row's own effects: (terms, rows) for each grouping."""
        return self._pulls()

    def _pulls(self) -> list[Floats]:
        blocks = self.covariances[0].T.take(self.first.codes, axis=2)
        return [(blocks * self.first.z).sum(axis=1)]

    def variances(self) -> Floats:
        """z' H^-1 z for each row: the doubt about its eta that is due to its effects."""
        pairs = zip(self.z.members, self.pulls, strict=True)
        return np.asarray(sum((member.z * pull).sum(axis=0) for member, pull in pairs))


class CrossedElimination(Elimination):
    def __init__(self, z: Indicators, curvature: Floats, tiling: Tiling) -> None:
        super().__init__(z, curvature)
        self.tiling, self.others = tiling, [row for member in z.members[1:] for row in member.z]
        weighted = [curvature * row for row in self.others]
        meeting = np.zeros((len(self.first.z), len(tiling.level)))
        for slots, row in zip(tiling.slot_of_row, weighted, strict=True):
            meeting += group_sums(slots, self.first.z * row, len(tiling.level))
        self.carried = (self.own.T.take(tiling.level, axis=2) * meeting).sum(axis=1)
        """G, as (terms, slots)."""

        self.rest = np.zeros(tiling.cells)
        """S^-1."""
        self.rest[tiling.place(np.arange(tiling.size), np.arange(tiling.size))] = 1
        for one, row in zip(tiling.effect_of_row, weighted, strict=True):
            for other, across in zip(tiling.effect_of_row, self.others, strict=True):
                np.add.at(self.rest, tiling.place(one, other), row * across)
        for tiles in tiling.tiles:
            products = _outer_sums(tiles.stacked(meeting), tiles.stacked(self.carried))
            np.subtract.at(self.rest, tiling.places(tiles).ravel(), products.ravel())
        for cells, effects in tiling.blocks:
            self.log_determinant += _invert_in_place(self.rest[cells].reshape(*effects.shape, -1))

    @cached_property
    def _carrying(self) -> coo_array:
        """G."""
        terms, tiling = len(self.carried), self.tiling
        down = (self.first.count * np.arange(terms)[:, None] + tiling.level).ravel()
        entries = self.carried.ravel(), (down, np.tile(tiling.effect, terms))
        return coo_array(entries, shape=(self.first.size, tiling.size))

    def solve(self, sums: Floats, enough: Floats | None = None) -> Floats:
        if not len(sums):
            return sums
        own, others = np.split(sums, [self.first.size], axis=1)
        left = others.T - (self._carrying.T @ own.T).reshape(others.T.shape)
        for cells, effects in self.tiling.blocks:
            left[effects] = self.rest[cells].reshape(*effects.shape, -1) @ left[effects]
        carried = (self._carrying @ left).reshape(own.T.shape)
        return np.hstack([super().solve(own) - carried.T, left.T])

    @cached_property
    def _between(self) -> Floats:
        """-G S^-1, as (terms, slots)."""
        between = np.empty_like(self.carried)
        for tiles in self.tiling.tiles:
            product = tiles.stacked(self.carried) @ self.rest.take(self.tiling.places(tiles))
            view = tiles.of(between).swapaxes(0, 1)
            np.negative(product.reshape(view.shape), out=view)
        return np.asarray(between)

    @cached_property
    def covariances(self) -> list[Floats]:
        level, count = self.tiling.level, self.first.count
        through_others = [group_sums(level, row * self.carried, count) for row in self._between]
        blocks = [self.own - np.array(through_others).T]
        for effects in self.z.split(np.arange(-self.first.size, self.tiling.size))[1:]:  # type: ignore[arg-type]
            places = self.tiling.place(effects.T[:, :, None], effects.T[:, None, :])  # type: ignore[arg-type]
            blocks.append(self.rest[places])
        return blocks

    def _pulls(self) -> list[Floats]:
        (first,), tiling, others = super()._pulls(), self.tiling, []
        terms = zip(tiling.slot_of_row, tiling.effect_of_row, self.others, strict=True)
        for slots, one, row in terms:
            between = self._between.take(slots, axis=1)
            first += between * row
            pull = (between * self.first.z).sum(axis=0)
            for other, across in zip(tiling.effect_of_row, self.others, strict=True):
                pull += self.rest.take(tiling.place(one, other)) * across
            others.append(pull)
        ends = np.cumsum([len(member.z) for member in self.z.members[1:]])
        return [first, *np.split(np.array(others), ends[:-1])]


def eliminate(tiling: Tiling | None, z: Indicators, curvature: Floats) -> Elimination:
    if tiling is None:
        return Elimination(z, curvature)
    return CrossedElimination(z, curvature, tiling)


def _outer_sums(left: Floats, right: Floats) -> Floats:
    """L'R for each pair. NumPy's `matmul` is slow where each is a single row."""
    return np.asarray(left.mT * right if left.shape[1] == 1 else left.mT @ right)


def _invert_in_place(blocks: Floats) -> float:
    """Returns the sum of their log-determinants."""
    count, size = blocks.shape[:2]
    if size == 1:
        if not blocks.min() > 0:
            raise np.linalg.LinAlgError
        return -float(np.log(np.reciprocal(blocks, out=blocks)).sum())
    if count > size:
        roots = np.linalg.cholesky(blocks).diagonal(axis1=1, axis2=2)
        blocks[:] = np.linalg.inv(blocks)
        return 2 * float(np.log(roots).sum())
    total = 0.0
    with all_blas_threads() if size > HUGE else nullcontext():
        for block in blocks:
            upper, failed = lapack.dpotrf(block.T, overwrite_a=True)
            if failed:
                raise np.linalg.LinAlgError
            total += 2 * float(np.log(upper.diagonal()).sum())
            upper = lapack.dpotri(upper, overwrite_c=True)[0]
            block[:] = upper + upper.T
            np.einsum("ii->i", block)[:] /= 2
    return total
