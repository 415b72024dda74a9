"""Symmetric positive matrices, always scaled to a unit diagonal before they are factorised."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from mlecli.arrays import Floats, Ints
from mlecli.errors import NoEstimate
from mlecli.machine import all_blas_threads

LARGE = 256
"""From this size, it pays to look for a diagonal block."""
HUGE = 2_500
"""From this size, a factorisation gets every core."""
FLATTEST = 1e-10
"""Of the largest eigenvalue: the least that is left in a matrix that is made convex."""
MOST_GROWTH = 300.0
"""Squared, and times the machine's precision, it bounds the error that a Gram matrix adds."""
DAMPINGS = (0.0, 1e-14, 1e-12, 1e-10, 1e-8, 1e-4)
"""Added to the diagonal, in turn, where rounding has left a matrix singular."""


def uncertified(why: str) -> NoEstimate:
    return NoEstimate(
        f"The optimiser could not certify an optimum: {why}.",
        "Drop columns that nearly repeat others, or use --prior gaussian or a larger --lambda.",
    )


@dataclass(frozen=True)
class Inverse:
    """The inverse of a matrix H, as `root.T @ root`."""

    full_rows: Floats
    """Those of the root, but for the rows of the `block`."""
    diagonal: Floats
    """Of H."""
    log_determinant: float
    """Of H."""
    convex: bool = True
    """If not, this is the inverse of `made_convex(H)`, which still gives a step downhill."""
    block: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    """Columns of H that never meet. Their rows of the root have nothing off the diagonal."""

    @cached_property
    def root(self) -> Floats:
        if not len(self.block):
            return self.full_rows
        root = np.zeros((len(self.diagonal), len(self.diagonal)))
        root[self.block, self.block] = np.sqrt(self.block_variances)
        root[np.setdiff1d(np.arange(len(root)), self.block)] = self.full_rows
        return root

    @property
    def block_variances(self) -> Floats:
        """What the block's own rows add to its variances."""
        return 1 / _positive(self.diagonal[self.block])

    def times(self, vectors: Floats) -> Floats:
        product = (vectors @ self.full_rows.T) @ self.full_rows
        if len(self.block):
            product[..., self.block] += vectors[..., self.block] * self.block_variances
        return product

    @property
    def variances(self) -> Floats:
        variances: Floats = np.einsum("ij,ij->j", self.full_rows, self.full_rows)
        variances[self.block] += self.block_variances
        return variances

    @property
    def inflation(self) -> float:
        """The largest variance inflation factor: about the condition number."""
        return float((self.variances * self.diagonal).max(initial=1.0))


def invert(matrix: Floats, extra: Floats | float = 0.0) -> Inverse:
    """Invert `matrix` with `extra` added to its diagonal."""
    diagonal = matrix.diagonal() + extra
    block = _diagonal_block(matrix) if len(matrix) > LARGE else np.empty(0, dtype=np.intp)
    if len(block) > len(matrix) // 4 and diagonal[block].min() > 0:
        rest = np.setdiff1d(np.arange(len(matrix)), block)
        corner, across = matrix[np.ix_(rest, rest)], matrix[np.ix_(rest, block)]
        return invert_around(rest, block, corner, across, diagonal)
    return invert_in_order(matrix, diagonal)


def invert_in_order(matrix: Floats, diagonal: Floats, scale: Floats | None = None) -> Inverse:
    """Row j of the root is column j less its regression on earlier ones, scaled to length 1."""
    scale = diagonal if scale is None else scale
    unit = np.sqrt(np.where(scale > 0, scale, 1.0))
    for damping in DAMPINGS:
        if (root := _inverse_cholesky(_scaled(matrix, diagonal, unit, damping))) is not None:
            root /= unit
            return Inverse(root, diagonal, -2 * float(np.log(root.diagonal()).sum()))
    if not np.isfinite(whole := _scaled(matrix, diagonal, 1.0, 0.0)).all():
        raise uncertified("its curvature is not finite")
    whole = made_convex(whole)
    return replace(invert_in_order(whole, whole.diagonal()), convex=False)


def _scaled(matrix: Floats, diagonal: Floats, unit: Floats | float, damping: float) -> Floats:
    scaled = matrix / unit
    scaled /= np.reshape(unit, (-1, 1))
    np.fill_diagonal(scaled, diagonal / np.square(unit) + damping)
    return scaled


def is_convex(matrix: Floats) -> bool:
    """Up to rounding."""
    diagonal = matrix.diagonal()
    unit = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    return diagonal.min() >= 0 and not lapack.dpotrf(_scaled(matrix, diagonal, unit, FLATTEST))[1]


def made_convex(matrices: Floats) -> Floats:
    """The same matrices with their negative curvatures turned over."""
    unit = np.sqrt(np.abs(np.einsum("...ii->...i", matrices)) + 1e-200)
    units = unit[..., None] * unit[..., None, :]
    values, vectors = np.linalg.eigh(matrices / units)
    values = np.maximum(np.abs(values), FLATTEST * np.abs(values).max(axis=-1, keepdims=True))
    return np.asarray((vectors * values[..., None, :]) @ vectors.mT * units)


def _inverse_cholesky(matrix: Floats) -> Floats | None:
    if not matrix.size:
        return matrix
    with all_blas_threads() if len(matrix) > HUGE else nullcontext():
        upper, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        root = None if failed else lapack.dtrtri(upper, overwrite_c=True)[0].T
    return root if root is not None and np.isfinite(root.diagonal()).all() else None


def _diagonal_block(matrix: Floats) -> Ints:
    """The longest run of columns that never meet, as the levels of one text column do not."""
    edges = np.r_[0, np.flatnonzero(matrix.diagonal(1)) + 1, len(matrix)]
    longest = np.argmax(np.diff(edges))
    run = slice(edges[longest], edges[longest + 1])
    apart = np.count_nonzero(matrix[run, run]) == np.count_nonzero(matrix.diagonal()[run])
    return np.arange(len(matrix))[run if apart else slice(0)]


def invert_around(
    rest: Ints, block: Ints, corner: Floats, across: Floats, diagonal: Floats
) -> Inverse:
    """Eliminate a diagonal block first, which leaves a far smaller matrix to factorise.

    `corner` is among the `rest`, and `across` between them and the block. `diagonal` is of all.
    """
    unit = np.sqrt(_positive(diagonal[block]))
    across = across / unit
    explained = across @ across.T
    left = diagonal[rest] - explained.diagonal()
    inner = invert_in_order(corner - explained, left, diagonal[rest])
    rows = np.empty((len(rest), len(diagonal)))
    rows[:, rest], rows[:, block] = inner.root, -(inner.root @ across) / unit
    log_determinant = inner.log_determinant + 2 * float(np.log(unit).sum())
    return Inverse(rows, diagonal, log_determinant, inner.convex, block)


def _positive(diagonal: Floats) -> Floats:
    """A column with no curvature gets the first damping, as a factorisation would give it."""
    return np.where(diagonal > 0, diagonal, DAMPINGS[1])


def square_root(matrix: Floats) -> Floats:
    """R with R'R the matrix, which may be singular. R has as many rows as the matrix has rank."""
    diagonal = matrix.diagonal()
    block = _diagonal_block(matrix) if len(matrix) > LARGE else np.empty(0, dtype=np.intp)
    rest, block = np.setdiff1d(np.arange(len(matrix)), block), block[diagonal[block] > 0]
    across = matrix[np.ix_(block, rest)] / np.sqrt(diagonal[block])[:, None]
    unit = np.sqrt(np.where(diagonal[rest] > 0, diagonal[rest], 1.0))
    left = (matrix[np.ix_(rest, rest)] - across.T @ across) / unit / unit[:, None]
    upper, order, rank = left, rest, 0
    if left.diagonal().max(initial=0) > (rounding := len(matrix) * np.finfo(float).epsneg):
        upper, order, rank, _ = lapack.dpstrf(left, tol=rounding)
    root = np.zeros((len(block) + rank, len(matrix)))
    root[np.arange(len(block)), block] = np.sqrt(diagonal[block])
    root[:, rest] = np.vstack([across, np.triu(upper[:rank])[:, np.argsort(order)] * unit])
    return root


def times_square(vectors: Floats, root: Floats) -> Floats:
    """vectors @ R'R. The rows of R that have one entry, as a diagonal block's do, only scale."""
    lone = np.count_nonzero(root, axis=1) == 1
    product = (vectors @ root[~lone].T) @ root[~lone]
    product += vectors * np.einsum("i,ij,ij->j", lone, root, root)
    return np.asarray(product)


def solver(
    matrices: Floats, damping: float, scale: Floats | None = None
) -> Callable[[Floats], Floats]:
    """What solves one system for each of its vectors. `matrices` is overwritten.

    Damping keeps a singular system solvable. Along a direction with no curvature the answer is
    then huge if there is a slope, and negligible if there is none. It is a share of the diagonal,
    or of `scale`: for a Schur complement, the diagonal before the elimination.
    """
    if not matrices.size:
        return np.copy
    diagonal = np.einsum("fii->fi", matrices)
    scale = diagonal.copy() if scale is None else scale
    diagonal[scale <= 0] = 1.0
    unit = np.sqrt(np.where(scale > 0, scale, 1.0))
    matrices *= 1 / unit[:, :, None]
    matrices *= 1 / unit[:, None, :]
    diagonal += damping
    roots = [_cholesky(matrix) for matrix in matrices]

    def solve(vectors: Floats) -> Floats:
        pairs = zip(roots, vectors / unit, strict=True)
        return np.asarray(np.array([lapack.dpotrs(*pair)[0] for pair in pairs]) / unit)

    return solve


def _cholesky(matrix: Floats) -> Floats:
    for extra in DAMPINGS:
        if extra:
            np.einsum("ii->i", matrix)[:] += extra
        upper, failed = lapack.dpotrf(matrix.T, clean=False)
        if not failed:
            return np.asarray(upper)
    raise uncertified("its curvature is not finite")


def dependencies(
    gram: Floats, most_growth: float, in_order: bool = True, scale: Floats | None = None
) -> tuple[Ints, Floats, Floats]:
    """Find the columns that a Gram matrix cannot tell from combinations of earlier ones.

    A column is suspect if its residual on earlier columns needs coefficients above `most_growth`
    to reach length 1. Returns the suspects; for each, the combination that is its residual on the
    sound columns (the earlier ones, if `in_order`); and the length of every column's residual.
    If other columns have been eliminated from `gram`, `scale` is its diagonal before that.
    """
    scale = gram.diagonal() if scale is None else scale
    lengths = np.sqrt(np.maximum(scale, 0))
    root = invert_in_order(gram, gram.diagonal() + 1e-13 * scale, scale).root
    residuals = 1 / root.diagonal()
    root *= lengths
    sound = (np.einsum("ij,ij->i", root, root) <= most_growth**2) & (lengths > 0)
    del root
    suspects, kept = np.flatnonzero(~sound), np.flatnonzero(sound)
    combinations = np.zeros((len(suspects), len(gram)))
    combinations[np.arange(len(suspects)), suspects] = 1
    if len(suspects) and len(kept):
        root = invert_in_order(gram[np.ix_(kept, kept)], gram.diagonal()[kept]).root
        shares = gram[np.ix_(suspects, kept)] @ root.T
        if in_order:
            shares *= kept < suspects[:, None]
        combinations[:, kept] = -shares @ root
    return suspects, combinations, residuals
