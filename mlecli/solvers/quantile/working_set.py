"""Absolute error under a lasso: solve on some of the columns, until no other wants in."""

from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.solvers.quantile import interior_point
from mlecli.solvers.quantile.interior_point import System
from mlecli.solvers.quantile.polish import polished

FEW_COLUMNS = 60
"""Up to this many are taken at once."""
FEW_CELLS = 100_000
"""Nor is a system of this size worth the risk of solving twice."""


@dataclass(frozen=True)
class BandFit:
    beta: Floats
    gradient: Floats
    """Of the loss."""
    iterations: int = 0
    gap: float = 0.0
    """The first fit's duality gap, if it was polished."""
    lost: bool = False


def minimise(
    whole: System, free: Mask, start: BandFit, tolerance: float, warm: bool, polish: bool
) -> BandFit:
    beta, gradient, l1, iterations = start.beta, start.gradient, whole.l1, 0
    working = free.copy()
    foreseen = gradient.any() and whole.weight.size * free.sum() > FEW_CELLS
    if l1.any() and (foreseen or free.sum() > FEW_COLUMNS):
        used = (l1 == 0) | beta.any(axis=0)
        working &= used | _wanted(beta, _urgency(gradient, l1, used | ~free))
    while True:
        columns = np.flatnonzero(working)
        system = whole.of_columns(columns)
        point = interior_point.minimise(system, beta[:, columns], tolerance, warm)
        iterations += point.iterations
        if point.lost:
            return replace(start, iterations=iterations, lost=True)
        beta = np.zeros_like(beta)
        beta[:, columns] = interior_point.zeroed(system, point)
        gradient = -whole.x.transposed_times(whole.weight * system.parts(point.dual)[0])
        gradient -= whole.pull
        urgency = _urgency(gradient, l1, working | ~free)
        if urgency.max() <= 1 + 1e-9:
            break
        working |= _wanted(beta, urgency)
    gap = 0.0
    if polish and len(columns):
        beta[:, columns], gap = polished(system, point)
    return BandFit(beta, gradient, iterations, gap)


def _urgency(gradient: Floats, l1: Floats, taken: Mask) -> Floats:
    """Each other column's slope over its L1 weight. Past 1, it lowers the objective."""
    return np.where(taken, 0, np.abs(gradient).max(axis=0) / (l1 + 1e-290))


def _wanted(beta: Floats, urgency: Floats) -> Mask:
    """The most urgent of the columns that want in, or nearly do."""
    room = min(FEW_COLUMNS + int(beta.any(axis=0).sum()) // 2, len(urgency))
    return np.asarray((urgency > 0.85) & (urgency >= np.sort(urgency)[-room]))
