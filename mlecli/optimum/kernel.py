"""A ridge with more columns than rows, as one with a column for each row.

The optimal weights lie in the span of the rows, and a ridge does not mind a rotation. So the
penalised columns are replaced with their principal components, found from the n x n kernel.
"""

from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.machine import reserve
from mlecli.rows.matrix import Matrix
from mlecli.rows.passes import Rows
from mlecli.solvers.basis import Basis
from mlecli.solvers.problem import Penalty, Problem

CLEAR = 1e-6
"""An eigenvalue of the kernel keeps ten digits if it is this share of the largest."""


@dataclass(frozen=True)
class Components:
    scores: Floats
    """(components, rows)."""
    directions: Floats
    """(components, columns), orthonormal."""


def components(x: Floats) -> Components:
    values, vectors = np.linalg.eigh(x.T @ x)
    clear = values > CLEAR * values[-1]
    # Centring and repeated rows leave directions that are truly empty. Others need the SVD.
    if np.square(x @ vectors[:, ~clear]).sum() <= 1e-18 * values[-1]:
        lengths, vectors = np.sqrt(values[clear])[:, None], vectors[:, clear].T
        return Components(vectors * lengths, (vectors / lengths) @ x.T)
    directions, lengths, vectors = np.linalg.svd(x, full_matrices=False)
    kept = lengths > 1e-14 * lengths[0]
    return Components((vectors * lengths[:, None])[kept], directions.T[kept])


def rotated(problem: Problem) -> Problem:
    block, width = problem.rows.gathered(), problem.width
    reserve(4 * width * len(block), "A ridge with more columns than rows", "Use --prior laplace.")
    unit = np.sqrt(problem.shaped(problem.penalty.l2)[-1])
    free = problem.shaped(problem.free)
    flat, penalised = np.flatnonzero(free[-1] & (unit == 0)), np.flatnonzero(unit)
    found = components(block.x.select(penalised).to_array() / unit[penalised, None])
    count, outputs = len(found.scores), len(free)
    scale = np.sqrt(np.square(found.scores).mean(axis=1).mean())
    rotation = np.zeros((len(flat) + count, width))
    rotation[np.arange(len(flat)), flat] = 1
    rotation[len(flat) :, penalised] = found.directions / (scale * unit[penalised])
    x = Matrix.of(np.vstack([block.x.select(flat).to_array(), found.scores / scale]))
    l2 = np.tile(np.r_[np.zeros(len(flat)), np.full(count, scale**-2)], outputs)
    shapes = problem.start[problem.weight_count :]
    l2 = np.r_[l2, np.zeros(len(shapes))]
    free = np.c_[free[:, flat], np.ones((outputs, count), dtype=bool)]
    start = np.c_[problem.shaped(problem.start)[:, flat], np.zeros((outputs, count))]
    return replace(
        problem,
        original_rows=Rows.of([replace(block, x=x)], problem.rows.shape.budget),
        penalty=Penalty(np.zeros_like(l2), l2),
        free=np.r_[free.ravel(), np.ones(len(shapes), dtype=bool)],
        start=np.r_[start.ravel(), shapes],
        variances=1.0,
        basis=Basis(),
        rotation=problem.basis.original(rotation),
    )
