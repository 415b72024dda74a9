"""The cone of directions z with A z >= 0: those along which no row's loss ever rises.

A is sparse, since a row has one level and a margin concerns two classes. So the cone mostly falls
apart into small ones that share no coordinate, and one linear programme serves them all at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.solvers.linalg import uncertified

Sparse = Any
"""A `scipy.sparse.csr_array`. Only a fit that may be separated imports it."""

CLEARLY = 1e-7
"""A margin that is not rounding. Rows and directions both have a largest entry of 1."""
NEGLIGIBLE = 1e-10
"""Beside a largest entry of 1, this is rounding."""


def stacked(parts: list[Any]) -> Sparse:
    """The distinct directions among the rows of these matrices."""
    from scipy.sparse import csr_array, vstack

    rows = vstack([csr_array(part) for part in parts], format="csr")
    rows.eliminate_zeros()
    rows = _scaled(rows[np.diff(rows.indptr) > 0])
    return rows[np.sort(np.unique(_keys(rows), return_index=True)[1])]


def _scaled(rows: Sparse) -> Sparse:
    """To a largest entry of 1. No row may be empty."""
    rows = rows.sorted_indices()
    if rows.nnz:
        largest = np.maximum.reduceat(np.abs(rows.data), rows.indptr[:-1])
        rows.data /= np.repeat(largest, np.diff(rows.indptr))
    return rows


def _keys(rows: Sparse) -> Any:
    """Two random mixtures of each row, which agree just for rows that agree to twelve places."""
    rounded, probes = rows.copy(), np.random.default_rng(0).uniform(1, 2, (2, rows.shape[1]))
    rounded.data = rounded.data.round(12)
    return rounded @ probes[0] + 1j * (rounded @ probes[1])


def _parts(rows: Sparse) -> Ints:
    """For each coordinate, a number that it shares with all those that some row links it to."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    firsts = np.repeat(rows.indices[rows.indptr[:-1]], np.diff(rows.indptr))
    links = csr_array((np.ones(rows.nnz), (firsts, rows.indices)), (rows.shape[1],) * 2)
    return np.asarray(connected_components(links, directed=False)[1], dtype=np.intp)


def null_space(rows: Sparse) -> Iterator[tuple[Ints, Floats]]:
    """In parts: some of the coordinates that the rows use, and an orthonormal basis among those."""
    parts = _parts(rows)
    of_rows = parts[rows.indices[rows.indptr[:-1]]]
    for part in np.unique(of_rows):
        columns = np.flatnonzero(parts == part)
        triangle = np.linalg.qr(rows[of_rows == part][:, columns].toarray(), mode="r")
        _, lengths, directions = np.linalg.svd(triangle)
        yield columns, directions[int((lengths > 1e-8 * lengths[0]).sum()) :]


def _furthest_within(rows: Sparse, aim: Floats) -> Floats:
    """By the dual programme, min |aim + A'y| over y >= 0, whose basis is as small as `aim`."""
    from scipy.optimize import linprog
    from scipy.sparse import eye_array, hstack

    columns = hstack([-rows.T, eye_array(len(aim)), -eye_array(len(aim))])
    cost = np.r_[np.zeros(rows.shape[0]), np.ones(2 * len(aim))]
    for tolerance in (1e-10, 1e-9, 1e-8):  # Rows that nearly cancel can defeat the first.
        tight = {"dual_feasibility_tolerance": tolerance, "presolve": False}
        found = linprog(cost, A_eq=columns, b_eq=aim, options=tight)  # type: ignore[call-overload]
        if not found.status:
            return np.asarray(found.eqlin.marginals)
    raise uncertified("the test for separation failed")


@dataclass
class Cone:
    rows: Sparse
    working: Mask = field(init=False)
    """The rows that the linear programmes have needed so far."""

    def __post_init__(self) -> None:
        count, width = self.rows.shape
        self.working = np.diff(self.rows.indptr) == 1
        self.working[:: count // (200 + 4 * width) + 1] = True

    def furthest(self, aim: Floats) -> Floats:
        """The direction in the cone, within the unit cube, that goes furthest along `aim`."""
        aim = aim / (np.abs(aim).max() or 1.0)
        while True:
            direction = _furthest_within(self.rows[self.working], aim)
            margins = np.where(self.working, 0.0, self.rows @ direction)
            if margins.min(initial=0.0) > -NEGLIGIBLE:
                return direction
            worst = np.argsort(margins)[: 50 + len(aim)]
            self.working[worst[margins[worst] < 0]] = True

    def interior(self, guess: Floats) -> tuple[Floats, Mask]:
        """A direction that opens every margin that can be opened, and which those are."""
        guess = guess / (np.abs(guess).max() or 1.0)
        margins = self.rows @ guess
        if (opened := margins > CLEARLY).all():
            return guess, opened
        self.working[np.argsort(margins)[: 4 * len(guess)]] = True
        direction, opened = np.zeros_like(guess), np.zeros_like(opened)
        while not opened.all():
            further = self.furthest(~opened @ self.rows)
            newly = (self.rows @ further > CLEARLY) & ~opened
            if not newly.any():
                break
            direction, opened = direction + further, opened | newly
        return direction, opened

    def signs(self, functions: Sparse, inside: Floats) -> list[int | None]:
        """For each linear function, its sign if that is the same all over the cone's interior.

        It keeps its sign just where its piece in each part of the cone does.
        """
        from scipy.sparse import csr_array

        functions, parts = _scaled(functions).tocoo(), _parts(self.rows)
        sides = np.sign(functions @ inside).reshape(-1)
        labels = functions.row.astype(np.intp) * len(parts) + parts[functions.col]
        labels, piece = np.unique(labels, return_inverse=True)
        values = functions.data * np.where(sides < 0, -1, 1)[functions.row]
        pieces = csr_array((values, (piece, functions.col)), (len(labels), len(parts)))
        owners, their_parts = np.divmod(labels, len(parts))

        units = _scaled(pieces)
        keys, (holds, fails) = _keys(units), self._at_a_glance(pieces)
        holds |= np.isin(keys, _keys(self.rows))
        sides[owners[fails]] = 0
        while len(pending := np.flatnonzero(~holds & (sides[owners] != 0))):
            tried = pending[np.unique(their_parts[pending], return_index=True)[1]]
            fails = pieces @ self.furthest(-units[tried].sum(axis=0)) < -CLEARLY
            holds |= np.isin(keys, keys[tried]) & ~fails
            sides[owners[fails]] = 0
        return [int(side) or None for side in sides]

    def _at_a_glance(self, functions: Sparse) -> tuple[Mask, Mask]:
        """Those that are plainly never negative in the cone, and those that plainly can be."""
        rows, starts = self.rows, functions.indptr[:-1]
        values, columns = functions.data, functions.indices
        agrees = values * self._fixed_signs()[columns] > 0
        holds = np.logical_and.reduceat(agrees, starts)
        may_rise, may_fall = (
            ~np.isin(columns, rows.indices[way * rows.data < 0]) for way in (1, -1)
        )
        sinks = (may_rise & (values < -CLEARLY)) | (may_fall & (values > CLEARLY))
        return holds, np.logical_or.reduceat(sinks, starts)

    def _fixed_signs(self) -> Floats:
        """Of the coordinates that have a row to themselves; 0 for the others."""
        rows, signs = self.rows, np.zeros(self.rows.shape[1])
        lone = rows.indptr[:-1][np.diff(rows.indptr) == 1]
        signs[rows.indices[lone]] = rows.data[lone]
        return signs

    def corners(self, inside: Floats, count: int) -> Floats:
        """A sample of them, found by moving each coordinate in turn as far as it may go."""
        random, signs = np.random.default_rng(0), self._fixed_signs()
        rows = self.rows[np.diff(self.rows.indptr) > 1]
        linked = np.union1d(rows.indices, np.flatnonzero(signs == 0))
        points = signs * random.integers(2, size=(count, len(inside)))
        points[:, linked] = inside[linked] / np.abs(inside).max()
        by_column = self.rows.tocsc()
        for point in points:
            margins = self.rows @ point
            ways = random.choice([-1.0, 1.0], len(linked))
            for j, way in zip(random.permutation(linked), ways, strict=True):
                entries = slice(*by_column.indptr[j : j + 2])
                touched, slopes = by_column.indices[entries], way * by_column.data[entries]
                closing = slopes < -NEGLIGIBLE
                step = (margins[touched[closing]] / -slopes[closing]).min(
                    initial=1 - way * point[j]
                )
                point[j] += way * step
                margins[touched] += slopes * step
        points = points[np.abs(points).max(axis=1) > np.sqrt(NEGLIGIBLE)]
        points = (points / np.abs(points).max(axis=1, keepdims=True)).round(12) + 0.0
        distinct = {point.tobytes(): place for place, point in enumerate(points)}
        return np.asarray(points[list(distinct.values())])
