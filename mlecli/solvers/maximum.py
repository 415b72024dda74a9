"""Maximum error: a linear programme on the worst rows, grown until no other row is worse."""

from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.data.rows import Block
from mlecli.solvers.linalg import uncertified
from mlecli.solvers.problem import Origin, Problem, Solution, Stage

TOLERANCE = 1e-12
"""Of the duality gap, as a share of the loss."""
LOOSE_TOLERANCE = 1e-8
"""Once the programme has all the worst rows, what is left of the gap is its own rounding."""
MOST_ROUNDS = 200


def minimise(problem: Problem, strength: float) -> Solution:
    columns, beta = np.flatnonzero(problem.free), np.zeros_like(problem.start)
    size = np.sqrt(problem.target_size / problem.rows.shape.weight)
    batch = 100 + 4 * len(columns)
    kept: Block | None = None
    bound = 0.0
    for rounds in range(MOST_ROUNDS):
        worst = _worst(beta, batch, problem.rows.gathered(partial(_worst, beta, batch)))
        loss = float(np.abs(_residual(beta, worst)).max())
        gap, rounding = max(loss - bound, 0.0), 1e-14 * size + 1e-15 * np.abs(beta).sum()
        complete = kept is not None and bool(np.isin(worst.index, kept.index).all())
        if gap <= (LOOSE_TOLERANCE if complete else TOLERANCE) * loss + rounding:
            optimality = gap / (loss + 1e8 * rounding + 1e-300)
            return Solution(beta, loss, "linear programme", max(rounds, 1), optimality)
        if kept is not None:
            worst = Block.joined(
                [kept, worst.take(np.flatnonzero(~np.isin(worst.index, kept.index)))]
            )
        kept = worst
        # Solving for the correction, in units of the loss, refines the solver's own tolerance.
        change, bound = _minimax(kept.x.select(columns).to_array(), _residual(beta, kept) / loss)
        beta[columns] += loss * change
        bound *= loss
    raise uncertified("the largest error did not settle")


class MaximumPath:
    """Maximum error takes no prior, so its path is one point: each fold's own fit."""

    def __init__(self, problem: Problem, tolerance: float) -> None:
        assert problem.folds is not None
        betas, training, held_out = [], [], []
        for fold in range(len(problem.shares)):
            rows = problem.folds.rows.then(partial(_training_rows, fold))
            found = minimise(replace(problem, original_rows=rows, folds=None), 0.0)
            betas.append(found.beta)
            training.append(found.excess)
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


def _minimax(x: Floats, y: Floats) -> tuple[Floats, float]:
    """The best coefficients for these rows, and the dual's lower bound on their largest error."""
    from scipy.optimize import linprog

    width, count = x.shape
    sides = np.c_[np.vstack([x.T, -x.T]), -np.ones(2 * count)]
    limits = np.r_[y, -y]
    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    found = linprog(np.r_[np.zeros(width), 1], sides, limits, bounds=(None, None), options=tight)  # type: ignore[call-overload]
    if found.status:
        raise uncertified("its linear programme failed")
    return found.x[:-1], float(found.ineqlin.marginals @ limits)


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
