"""Solve Z'WZ u = b for absorbed effects, which need no determinant and may be millions.

With Z'WZ = [A B; B' D], the diagonal A of the largest grouping is eliminated exactly. What is left,
S = D - B' A^-1 B, is singular, and is solved by conjugate gradients without being formed. Its
diagonal is a good preconditioner while many rows link the levels. Where few do, as in a panel with
few movers, the second grouping's block is the Laplacian of a stringy graph, and gets multigrid.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from mlecli.arrays import Floats
from mlecli.groups.algebra.indicators import CrossTable, Indicators, shared_out
from mlecli.solvers.linalg import uncertified

DIAGONAL_STEPS, MULTIGRID_STEPS = 150, 20_000
UNLINKED = 1e-12
"""A level with this share of its curvature left in S is determined by the largest grouping."""
LEAST_CURVATURE = 1e-200


@dataclass
class Linkage:
    """Which levels meet in the rows."""

    z: Indicators
    tables: dict[tuple[int, int], CrossTable]
    """For each pair of groupings."""
    stringy: bool = False
    """Whether the diagonal has been found too weak a preconditioner."""

    @classmethod
    def of(cls, z: Indicators) -> "Linkage":
        pairs = combinations(enumerate(z.members), 2)
        return cls(
            z,
            {(i, j): CrossTable(a.codes, b.codes, (a.count, b.count)) for (i, a), (j, b) in pairs},
        )


class Projection:
    def __init__(self, linkage: Linkage, curvature: Floats) -> None:
        self.linkage, members = linkage, linkage.z.members
        self.totals = [member.totals(curvature) + LEAST_CURVATURE for member in members]
        if min(totals.min() for totals in self.totals) <= 0:
            raise np.linalg.LinAlgError
        self._multigrid: Any = None
        if len(members) == 1:
            return
        cells: dict[tuple[int, int], Any]
        cells = {pair: table.summed(curvature) for pair, table in linkage.tables.items()}
        others = range(1, len(members))
        meeting = [cells[0, j] for j in others]
        self.meeting = sparse.hstack(meeting, "csr") if len(meeting) > 1 else meeting[0]
        """B."""
        self.met = self.meeting.T
        cells |= {(j, i): table.T for (i, j), table in cells.items() if i}
        cells |= {(j, j): sparse.diags_array(self.totals[j]) for j in others}
        self.among = sparse.block_array(
            [[cells[i, j] for j in others] for i in others], format="csr"
        )
        """D."""
        whole = self.among.diagonal()
        left = whole - self.meeting.power(2).T @ (1 / self.totals[0])
        if (left < -np.sqrt(UNLINKED) * whole).any():
            raise np.linalg.LinAlgError
        self.unit = (
            np.where(left > UNLINKED * whole, np.maximum(left, LEAST_CURVATURE), np.inf) ** -0.5
        )
        """What scales S to a diagonal of 1."""

    def solve(self, sums: Floats, enough: Floats) -> Floats:
        """For each b in (any, effects), until the scaled residual's square is `enough`."""
        if len(self.totals) == 1 or not len(sums):
            return np.asarray(sums / self.totals[0])
        pairs = zip(sums, enough, strict=True)
        return np.array(list(shared_out(lambda pair: self._solve(*pair), pairs, self.meeting.nnz)))

    def variances(self) -> Floats:
        """As if each level's effect were the only one to be fitted."""
        pairs = zip(self.linkage.z.members, self.totals, strict=True)
        return np.asarray(sum((1 / totals).take(member.codes) for member, totals in pairs))

    def _solve(self, sums: Floats, enough: float) -> Floats:
        own, others = np.split(sums, [len(self.totals[0])])
        left = self.unit * (others - self.met @ (own / self.totals[0]))
        shape, reach = (len(left),) * 2, max(np.sqrt(enough), LEAST_CURVATURE)
        system = LinearOperator(shape, self._times, dtype=np.float64)
        solution, failed = np.zeros_like(left), 1
        if not self.linkage.stringy:
            solution, failed = cg(system, left, rtol=0, atol=reach, maxiter=DIAGONAL_STEPS)
        if failed:
            self.linkage.stringy = True
            guess = LinearOperator(shape, self._guess, dtype=np.float64)
            solution, failed = cg(
                system, left, solution, rtol=0, atol=reach, maxiter=MULTIGRID_STEPS, M=guess
            )
        if failed:
            raise uncertified("too few rows link the absorbed levels")
        others = self.unit * solution
        return np.asarray(np.r_[(own - self.meeting @ others) / self.totals[0], others])

    def _times(self, scaled: Floats) -> Floats:
        effects = self.unit * scaled
        carried = self.met @ (self.meeting @ effects / self.totals[0])
        return np.asarray(self.unit * (self.among @ effects - carried))

    def _guess(self, residual: Floats) -> Floats:
        count = len(self.totals[1])
        unit = self.unit[:count]
        if self._multigrid is None:
            self._multigrid = _multigrid(self.meeting[:, :count], *self.totals[:2])
        root = np.divide(1, unit, out=np.zeros(count), where=unit > 0)
        return np.asarray(
            np.r_[root * (self._multigrid @ (root * residual[:count])), residual[count:]]
        )


def _multigrid(meeting: sparse.csr_array, own: Floats, totals: Floats) -> Any:
    import pyamg

    through = meeting.T @ (sparse.diags_array(1 / own) @ meeting)
    laplacian = (sparse.diags_array(totals * (1 + UNLINKED)) - through).tocsr()
    laplacian.indices, laplacian.indptr = (
        laplacian.indices.astype(np.int32),
        laplacian.indptr.astype(np.int32),
    )
    # Smoothing the aggregates would fill the coarse levels in, wherever the graph is well linked.
    return pyamg.smoothed_aggregation_solver(laplacian, smooth=None).aspreconditioner("W")
