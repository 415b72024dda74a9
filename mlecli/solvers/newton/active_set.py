"""Minimise g'(b - b0) + (b - b0)' H (b - b0) / 2 + sum(l1 |b|), exactly, for several g at once.

With the non-zero coefficients and their signs fixed, the minimum is one linear solve. So: solve;
drop what would change sign; once nothing does, admit the zeros whose slope exceeds their l1.
"""

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.solvers.linalg import solver

DAMPING = 1e-13
TIE = 1e-10
"""A slope this close to its l1 leaves the coefficient at 0."""


def minimise(hessians: Floats, gradient: Floats, start: Floats, l1: Floats) -> Floats:
    """`hessians` has one matrix for each row of the other arrays, or one for all."""
    beta, slope, sign = start.copy(), gradient.copy(), np.sign(start)
    fits, size = beta.shape
    penalised = l1 > 0
    active = (beta != 0) | ~penalised
    solved, pending = np.ones(fits, dtype=bool), np.ones(fits, dtype=bool)
    fall = np.full(fits, np.inf)
    for iteration in range(100 + 10 * size):
        entering = _entering(slope, l1, active) & (solved & pending & (fall > 0))[:, None]
        if iteration:
            pending &= ~solved | entering.any(axis=1)
            if not pending.any():
                break
            fall[solved] = 0.0
        active |= entering
        sign[entering] = -np.sign(slope[entering])
        residual = (slope + l1 * sign) * (active & pending[:, None])
        step = _solve_active(hessians, residual, active, pending)
        crossing = penalised & active & pending[:, None] & (sign * (beta + step) <= 0)
        solved = ~crossing.any(axis=1)
        # Stopping every crossing at 0 is usually a gain, and saves a solve for each.
        move = np.where(crossing, -beta, step)
        bend = _times(hessians, move)
        rising = ~solved & (np.vecdot(move, residual + bend / 2) >= 0)
        if rising.any():
            reach = np.where(crossing, np.abs(beta) / (np.abs(step) + 1e-300), np.inf)
            first = np.minimum(reach.min(axis=1, keepdims=True), 1)
            crossing[rising] = (reach <= first)[rising]
            move[rising] = np.where(crossing, -beta, first * step)[rising]
            bend = _times(hessians, move)
        fall -= np.vecdot(move, residual + bend / 2)
        beta += move
        slope += bend
        active &= ~crossing
    return beta


def _entering(slope: Floats, l1: Floats, active: Mask) -> Mask:
    """The worst violators. Admitting all at once would make the solves large and singular."""
    violation = np.where(active, 0.0, np.abs(slope) / (l1 + 1e-200) - 1)
    entering = violation > TIE
    room = 8 + int(active.sum(axis=1).max()) // 2
    if entering.sum(axis=1).max() > room:
        entering &= violation >= np.partition(violation, -room, axis=1)[:, -room, None]
    return np.asarray(entering)


def _times(hessians: Floats, vectors: Floats) -> Floats:
    if len(hessians) == 1:
        return np.asarray(vectors @ hessians[0])
    return np.matmul(hessians, vectors[..., None])[..., 0]  # type: ignore[no-any-return]


def _solve_active(hessians: Floats, residual: Floats, active: Mask, pending: Mask) -> Floats:
    step = np.zeros_like(residual)
    fits = np.flatnonzero(pending & residual.any(axis=1))
    if len(fits) and residual.shape[1] <= 32:
        # For small systems, blanking the inactive rows and columns is faster than picking.
        kept = active[fits]
        blanked = hessians[fits % len(hessians)] * (kept[:, :, None] & kept[:, None, :])
        step[fits] = -solver(blanked, DAMPING)(residual[fits])
        return step
    for fit in fits:
        chosen = np.flatnonzero(active[fit])
        picked = hessians[fit % len(hessians)].take(chosen, axis=0).take(chosen, axis=1)
        step[fit, chosen] = -solver(picked[None], DAMPING)(residual[fit, chosen][None])[0]
    return step
