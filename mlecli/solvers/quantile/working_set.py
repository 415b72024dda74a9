"""Absolute error under a lasso: solve on some of the columns, until no other wants in."""

from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.solvers.quantile import interior_point
from mlecli.solvers.quantile.interior_point import System
from mlecli.solvers.quantile.polish import polished

FEW_COLUMNS = 60
"""Up to this many are all taken at once."""


@dataclass(frozen=True)
class BandFit:
    beta: Floats
    gradient: Floats
    """Of the loss."""
    iterations: int = 0
    gap: float = 0.0
    """The first fit's duality gap, if it was polished."""


def minimise(
    whole: System, free: Mask, start: BandFit, tolerance: float, warm: bool, polish: bool
) -> BandFit:
    beta, gradient, l1, iterations = start.beta, start.gradient, whole.l1, 0
    working = free.copy()
    if l1.any() and free.sum() > FEW_COLUMNS:
        working &= (l1 == 0) | beta.any(axis=0) | _wanted(beta, gradient, l1, ~working)
    while True:
        columns = np.flatnonzero(working)
        system = whole.of_columns(columns)
        point = interior_point.minimise(system, beta[:, columns], tolerance, warm)
        iterations += point.iterations
        beta = np.zeros_like(beta)
        beta[:, columns] = interior_point.zeroed(system, point)
        data, lumped, _ = system.parts(point.dual)
        gradient = -whole.x.transposed_times(whole.weight * (data + whole.tilt))
        gradient -= np.vecmat(lumped, whole.lumps[..., :-1])
        if not (wanted := _wanted(beta, gradient, l1, working | ~free)).any():
            break
        working |= wanted
    gap = 0.0
    if polish and len(columns):
        beta[:, columns], gap = polished(system, point)
    return BandFit(beta, gradient, iterations, gap)


def _wanted(beta: Floats, gradient: Floats, l1: Floats, taken: Mask) -> Mask:
    """The other columns whose slope most exceeds their L1 weight, and any that nearly do."""
    urgency = np.where(taken, 0, np.abs(gradient).max(axis=0) / (l1 + 1e-290))
    if urgency.max() <= 1 + 1e-9:
        return np.zeros_like(taken)
    room = min(FEW_COLUMNS + int(beta.any(axis=0).sum()) // 2, len(urgency))
    return np.asarray((urgency > 0.85) & (urgency >= np.sort(urgency)[-room]))
