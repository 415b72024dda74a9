"""Maximum error: a linear programme on the worst rows, grown until no other row is worse.

Few rows set that error, so most weights may be free to wander. Among the fits that reach it, the
one of least squared error is then found in the same way, from the rows that it would leave outside.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.rows.block import Block
from mlecli.solvers.linalg import invert, uncertified
from mlecli.solvers.problem import Origin, Problem, Solution, Stage

TOLERANCE = 1e-12
"""Of the duality gap, as a share of the loss."""
LOOSE_TOLERANCE = 1e-8
"""Once the programme has all the worst rows, what is left of the gap is its own rounding."""
SLACK = 1e-11
"""Of the loss. Where ties leave the equal optima no room, rounding must not rule them out."""
MOST_ROUNDS = 200


def minimise(problem: Problem, strength: float, watch: bool = False) -> Solution:
    columns, beta = np.flatnonzero(problem.free), np.zeros_like(problem.start)
    size = np.sqrt(problem.target_size / problem.rows.shape.weight)
    kept: Block | None = None
    tight: Floats = np.zeros((len(columns), 0))
    bound = 0.0
    for rounds in range(MOST_ROUNDS):
        worst, loss = _worst_rows(problem, beta)
        rounding = 1e-14 * size + 1e-15 * np.abs(beta).sum()
        complete = kept is not None and bool(np.isin(worst.index, kept.index).all())
        if loss - bound <= (LOOSE_TOLERANCE if complete else TOLERANCE) * loss + rounding:
            if loss > rounding and kept is not None:
                beta, loss = _least_squares(problem, beta, loss, tight, kept)
            optimality = max(loss - bound, 0.0) / (loss + 1e8 * rounding + 1e-300)
            if optimality > LOOSE_TOLERANCE * 2:
                break
            return Solution(beta, loss, "linear programme", max(rounds, 1), optimality)
        kept = _with(kept, worst)
        # Solving for the correction, in units of the loss, refines the solver's own tolerance.
        x = kept.x.select(columns).to_array()
        change, bound, deciding = _minimax(x, _residual(beta, kept) / loss)
        beta[columns] += loss * change
        bound, tight = bound * loss, x[:, deciding]
    raise uncertified("the largest error did not settle")


def _least_squares(
    problem: Problem, beta: Floats, loss: float, tight: Floats, kept: Block
) -> tuple[Floats, float]:
    """The fit of least squared error among those that are no worse than `beta`, and its loss.

    Every such fit leaves the errors of the `tight` rows, (columns, rows), as they are.
    """
    from scipy.linalg import null_space

    columns = np.flatnonzero(problem.free)
    open_ = null_space(tight.T, rcond=1e-10)
    if not open_.size:
        return beta, loss
    # Along these directions the squared error is the squared distance from `aim`.
    directions = invert(open_.T @ problem.rows.gram(columns) @ open_).root @ open_.T
    aim = directions @ problem.rows.sum(partial(_pull, beta))[0][columns]
    nearest = beta.copy()
    for _ in range(MOST_ROUNDS):
        slopes = directions @ kept.x.select(columns).to_array()
        residual = (_residual(beta, kept) - aim @ slopes) / loss
        limits = np.r_[residual, -residual] - (1 + SLACK)
        move = aim + loss * _least_distance(np.hstack([slopes, -slopes]), limits)
        nearest[columns] = beta[columns] + move @ directions
        worst, largest = _worst_rows(problem, nearest)
        if largest <= loss * (1 + 10 * SLACK) or np.isin(worst.index, kept.index).all():
            return nearest, largest
        kept = _with(kept, worst)
    raise uncertified("the least squared error among the equal optima did not settle")


def _least_distance(sides: Floats, limits: Floats) -> Floats:
    """The shortest z with z @ sides >= limits, by Lawson and Hanson's reduction to NNLS."""
    from scipy.optimize import nnls

    unit = np.abs(sides).max()
    system = np.vstack([sides / unit, limits])
    last = np.eye(len(system))[-1]
    left = system @ nnls(system, last, maxiter=30 * system.shape[1])[0] - last
    return np.asarray(-left[:-1] / (left[-1] * unit))


def _pull(beta: Floats, block: Block) -> tuple[Floats]:
    return (block.x.transposed_times(block.weight * _residual(beta, block)),)


def _worst_rows(problem: Problem, beta: Floats) -> tuple[Block, float]:
    batch = 100 + 4 * int(problem.free.sum())
    worst = _worst(beta, batch, problem.rows.gathered(partial(_worst, beta, batch)))
    return worst, float(np.abs(_residual(beta, worst)).max())


def _with(kept: Block | None, more: Block) -> Block:
    if kept is None:
        return more
    return Block.joined([kept, more.take(np.flatnonzero(~np.isin(more.index, kept.index)))])


class MinimaxPath:
    """Maximum error takes no prior, so its path is one point: each fold's own fit."""

    def __init__(self, problem: Problem, tolerance: float) -> None:
        assert problem.folds is not None
        betas, training, held_out = [], [], []
        for fold in range(len(problem.shares)):
            rows = problem.folds.rows.then(partial(_training_rows, fold))
            found = minimise(replace(problem, original_rows=rows, folds=None), 0.0)
            betas.append(found.beta)
            training.append(found.deviance)
            held_out.append(max(problem.rows.map(partial(_held_out_error, found.beta, fold))))
        stage = Stage(np.array(betas), np.array(training), np.array(held_out))
        self.origin = Origin(stage, np.zeros_like(stage.beta), 0.0)

    def at(self, strength: float) -> Stage:
        return self.origin.stage


def _training_rows(fold: int, block: Block) -> Block:
    return block.take(np.flatnonzero(block.training[fold] > 0))


def _held_out_error(beta: Floats, fold: int, block: Block) -> float:
    assert block.held is not None
    return float(np.abs(_residual(beta, block))[block.held[fold] > 0].max(initial=0.0))


def _minimax(x: Floats, y: Floats) -> tuple[Floats, float, Mask]:
    """The best coefficients for these rows, the dual's bound, and the rows that set the bound."""
    from scipy.optimize import linprog

    width, count = x.shape
    sides = np.c_[np.vstack([x.T, -x.T]), -np.ones(2 * count)]
    limits = np.r_[y, -y]
    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    found = linprog(np.r_[np.zeros(width), 1], sides, limits, bounds=(None, None), options=tight)  # type: ignore[call-overload]
    if found.status:
        raise uncertified("its linear programme failed")
    duals = found.ineqlin.marginals
    return found.x[:-1], float(duals @ limits), (np.abs(duals) > 1e-9).reshape(2, -1).any(axis=0)


def _residual(beta: Floats, block: Block) -> Floats:
    return np.asarray(block.y - block.eta(beta[None])[0])


def _worst(beta: Floats, count: int, block: Block) -> Block:
    """The rows furthest above the fit and furthest below it."""
    residual = _residual(beta, block)
    if len(block) <= 2 * count:
        return block
    low, high = np.partition(residual, [count, -count - 1])[[count, -count - 1]]
    near = np.flatnonzero((residual <= low) | (residual >= high))
    ranked = near[np.argsort(residual[near], kind="stable")]
    return block.take(np.sort(np.r_[ranked[:count], ranked[-count:]]))
