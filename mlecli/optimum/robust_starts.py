"""Starts for a likelihood in which outliers can make several peaks.

Lines through a few rows are each refitted to the rows nearest them, again and again, as in
Rousseeuw's least trimmed squares. The closest, and least squares, are then climbed on a sample.
"""

from dataclasses import replace
from functools import partial
from typing import NoReturn

import numpy as np

from mlecli.arrays import Floats
from mlecli.rows.block import Block
from mlecli.solvers.linalg import solver
from mlecli.solvers.newton.path import NewtonPath
from mlecli.solvers.problem import Problem

SAMPLE_ROWS = 1_500
MOST_LINES, BUDGET = 600, 3e7
"""The budget bounds the lines, times the rows, times the squared columns."""
REFITS = 8
LINES_CLIMBED = 5
ON_THE_LINE = 1e-11
"""Of the size of a fitted value: a residual below this is rounding."""
DAMPING = 1e-10


def starts(problem: Problem, strength: float) -> list[Floats]:
    """Near each peak that could be the highest. Raises the likelihood's refusal if it has none."""
    if (share := problem.likelihood.exact_share) is None:
        return [problem.start]
    whole, count = problem.rows.shape, _count(problem, share)
    sample = problem.original_rows.sample(min(max(SAMPLE_ROWS, 20 * count), whole.rows))
    small, part = replace(problem, original_rows=sample), sample.shape.weight / whole.weight

    peaks = []
    for start in [problem.start, *_candidates(problem, small.rows.gathered(), share)]:
        stage = NewtonPath(replace(small, start=start), 1e-9).at(strength * part)
        beta = stage.beta[0]
        peaks.append((stage.training[0] + strength * part * problem.penalty.value(beta), beta))
    peaks.sort(key=lambda peak: peak[0])
    # What a sample cannot rank is left for all the rows to decide.
    doubt = 3 * sample.shape.weight * np.sqrt(1 / sample.shape.rows - 1 / whole.rows)
    kept = peaks[:1]
    for depth, beta in peaks:
        if kept[-1][0] + 1e-5 * sample.shape.weight < depth < kept[0][0] + doubt:
            kept.append((depth, beta))
    return [beta for _, beta in kept]


def origin(problem: Problem) -> Floats:
    """The start of a path, at which every penalised weight is 0."""
    if (share := problem.likelihood.exact_share) is None:
        return problem.start
    _count(problem, share)
    flat = problem.free & problem.penalty.flat
    if not (flat & problem.is_weight).any():
        return problem.start
    return starts(replace(problem, free=flat, folds=None), 0.0)[0]


def _count(problem: Problem, share: float) -> int:
    """Of the weights, unless they can pass through `share` of any rows."""
    shape, count = problem.rows.shape, int((problem.free & problem.is_weight).sum())
    if count >= share * shape.weight:
        _refuse(problem)
    return count


def _refuse(problem: Problem) -> NoReturn:
    refusal = problem.likelihood.unbounded()
    assert refusal is not None
    raise refusal


def _candidates(problem: Problem, block: Block, share: float) -> list[Floats]:
    """Least squares, and the distinct lines that pass closest to `share` of the rows."""
    likelihood, n = problem.likelihood, problem.rows.shape.weight
    least_squares, lines, reaches = _trimmed(problem, block, share)
    residuals = _residuals(block, least_squares[None])[0]
    spread = float(np.sqrt(np.average(np.square(residuals), weights=block.weight)))
    found = [np.r_[least_squares, likelihood.first_shapes(np.zeros(1), spread)]]
    fitted: list[Floats] = []
    for line, reach in zip(lines[order := np.argsort(reaches)], reaches[order], strict=True):
        if reach <= (rounding := ON_THE_LINE * (np.abs(line).sum() + np.median(np.abs(block.y)))):
            if problem.rows.sum(partial(_on_the_line, line, rounding))[0] >= share * n:
                _refuse(problem)
            reach = spread / 100 + rounding
        values = block.x.times(line)
        if all(np.abs(values - other).mean() > reach / 2 for other in fitted):
            fitted.append(values)
            found.append(np.r_[line, likelihood.robust_shapes(float(reach))])
        if len(fitted) == LINES_CLIMBED:
            break
    return found


def _trimmed(problem: Problem, block: Block, share: float) -> tuple[Floats, Floats, Floats]:
    """The least-squares line; the trimmed ones; and how far each is from `share` of the rows."""
    columns = np.flatnonzero(problem.free[: problem.width])
    x, rows = block.x.select(columns), len(block)

    def refit(lines: Floats, weights: Floats) -> None:
        pull = x.transposed_times(weights * _residuals(block, lines))
        lines[:, columns] += solver(x.grams(weights), DAMPING)(pull)

    least_squares = np.zeros((1, problem.width))
    refit(least_squares, block.weight[None])
    tries = int(min(BUDGET / (rows * (len(columns) ** 2 + 50)), 15 * len(columns) ** 2, MOST_LINES))
    ranks = np.random.default_rng(0).random((tries, rows)).argsort(axis=1)
    lines = np.vstack([least_squares.repeat(tries + 1, axis=0), 0 * least_squares])
    if tries:
        refit(lines[:tries], 1.0 * (ranks < len(columns)))
    for step in range(REFITS + 1):
        sizes = np.abs(_residuals(block, lines))
        reaches = np.quantile(sizes, share, axis=1, weights=block.weight, method="inverted_cdf")
        if step < REFITS:
            refit(lines, block.weight * (sizes <= reaches[:, None]))
    return least_squares[0], lines, reaches


def _residuals(block: Block, lines: Floats) -> Floats:
    return np.asarray(block.y - block.eta(lines[:, None])[:, 0])


def _on_the_line(line: Floats, rounding: float, block: Block) -> tuple[float]:
    return (float(block.weight @ (np.abs(_residuals(block, line[None])[0]) <= rounding)),)
