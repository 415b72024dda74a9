"""Choose lambda by the loss on held-out rows, along a geometric path from strong to weak."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.optimum import solving
from mlecli.optimum.solving import Optimum
from mlecli.rows.folds import deal
from mlecli.solvers.problem import Origin, Path, Problem

PATH_LENGTH = 100
LONGEST_PATH = 180
MATERIAL = 1e-3
"""The share of the held-out loss that the last ten values must gain for the path to go on."""


@dataclass(frozen=True)
class Curve:
    strengths: Floats
    held_out: Floats
    """(strengths, folds): the loss above its least, summed over each fold's held-out rows."""
    training: Floats
    held: Floats
    """The weight that each fold holds out."""
    constants: Floats
    """The part of those rows' log-likelihood that no parameter changes."""
    starts: list[Floats]
    """For each strength, one fold's coefficients."""

    @property
    def means(self) -> Floats:
        return np.asarray(self.held_out.sum(axis=1) / (self.held.sum() or 1.0))

    @property
    def errors(self) -> Floats:
        return fold_error(self.held_out, self.held)

    def choice(self, one_error: bool) -> int:
        """The lowest held-out loss, or the strongest lambda within a standard error of it."""
        best = int(np.argmin(self.means))
        allowed = self.means[best] + (self.errors[best] if one_error else 0.0)
        return int(np.argmax(self.means <= allowed + 1e-12 * abs(allowed)))

    def choice_without(self, fold: int) -> int:
        """The lowest held-out loss of the other folds."""
        return int(np.argmin(np.delete(self.held_out, fold, axis=1).sum(axis=1)))

    def end(self, place: int) -> int:
        """1 at the strong end of the path, -1 at the weak end, and otherwise 0."""
        return 1 if place == 0 else -1 if place == len(self.strengths) - 1 else 0


def fold_error(sums: Floats, held: Floats) -> Floats:
    """The standard error of a mean over rows, from its sums in each fold (the last axis)."""
    sums, held = sums[..., held > 0], held[held > 0]
    if len(held) < 2:
        return np.zeros(sums.shape[:-1])
    deviations = sums / held - sums.sum(axis=-1, keepdims=True) / held.sum()
    return np.asarray(np.sqrt(np.square(deviations) @ held / held.sum() / (len(held) - 1)))


def strength_range(problem: Problem, origin: Origin) -> tuple[float, float]:
    """From a lambda that leaves every weight at or near 0, to one that barely holds any back."""
    penalty, shape = problem.penalty, problem.rows.shape
    penalised = problem.free & ~penalty.flat
    wide = problem.rotation is not None or shape.width > shape.rows
    if penalty.sparse:
        units = penalty.l1[penalised]
        top = float((np.abs(origin.gradient[:, penalised]) / units).max()) * (1 + 1e-9) or 1.0
        return top, top * (1e-2 if wide else 1e-4) * min(1, 10 * units.min() / units.max())
    stiffness = origin.curvature / (2 * penalty.l2 / problem.variances)[penalised]
    top = 100 * float(stiffness.sum() / np.sqrt(len(stiffness)))
    return top, float(stiffness.min()) * (1e-3 if wide else 1e-5)


def cross_validate(problem: Problem, folds: int, seed: int, whole_rows: bool) -> Curve:
    problem = _folded(problem, folds, seed, whole_rows)
    return along(solving.path(problem), problem)


def along(path: Path, problem: Problem) -> Curve:
    """`problem` has the folds that the path fits."""
    assert problem.folds is not None
    held = problem.folds.held
    rows, count = problem.rows.shape.rows, int(problem.free.sum())
    costly = rows * count > 50_000
    may_probe = costly and rows > 10 * count
    top, bottom = strength_range(problem, path.origin)
    strengths, stages = [], []
    for strength in _strengths(top, bottom):
        stage = path.at(strength)
        strengths.append(strength)
        stages.append(replace(stage, beta=stage.beta[0].copy()))
        progress.advance("cross-validation", len(stages), max(PATH_LENGTH, len(stages)))
        held_out = np.array([stage.held_out for stage in stages])
        if len(stages) >= PATH_LENGTH:
            if not _still_improving(held_out.sum(axis=1)):
                break
        elif _turned_up(held_out, held, 0.02 if costly else 0.25):
            break
        elif may_probe and _long_rising(held_out.sum(axis=1)):
            # With many rows the rise is steady but slight. Columns that only help together
            # could still undo it, which one look at the far end of the path would show.
            if path.at(bottom).held_out.sum() > held_out.sum(axis=1).min():
                break
            may_probe = False
    training, starts = np.array([s.training for s in stages]), [s.beta for s in stages]
    return Curve(np.array(strengths), held_out, training, held, problem.folds.constants, starts)


def without_prior(
    optimum: Optimum, problem: Problem, folds: int, seed: int, whole_rows: bool
) -> Curve:
    """The held-out loss of the maximum-likelihood fit `optimum`, as a path of one point."""
    if optimum.problem.basis is problem.basis and optimum.separation is None:
        problem = replace(problem, start=optimum.solution.beta, warm=True)
    problem = _folded(problem, folds, seed, whole_rows)
    assert problem.folds is not None
    # Near its limit a shape creeps, and moves the held-out loss by far less than that loss's error.
    stage = solving.path(problem, 1e-10 if problem.likelihood.convex else 1e-6).origin.stage
    held, constants = problem.folds.held, problem.folds.constants
    return Curve(np.zeros(1), stage.held_out[None], stage.training[None], held, constants, [])


def _folded(problem: Problem, folds: int, seed: int, whole_rows: bool) -> Problem:
    return replace(
        problem, folds=deal(problem.original_rows, problem.likelihood, folds, seed, whole_rows)
    )


def _strengths(top: float, bottom: float) -> Iterator[float]:
    for step in range(LONGEST_PATH):
        yield float(top * (bottom / top) ** (step / (PATH_LENGTH - 1)))


def _still_improving(totals: Floats) -> bool:
    at_the_end = np.argmin(totals) >= len(totals) - 3
    return bool(at_the_end and totals[-11] - totals[-1] > MATERIAL * abs(totals[-1]))


def _long_rising(totals: Floats) -> bool:
    return bool(len(totals) - np.argmin(totals) > 10 and (np.diff(totals[-7:]) > 0).all())


def _turned_up(held_out: Floats, held: Floats, rise: float) -> bool:
    """Whether the loss has long been rising, by `rise` of itself and by two standard errors."""
    totals = held_out.sum(axis=1)
    best = int(np.argmin(totals))
    if len(totals) - best <= 6 or totals[-1] <= max(
        totals[best] + rise * abs(totals[best]), totals[-2]
    ):
        return False
    error = fold_error(held_out[-1] - held_out[best], held) * held.sum()
    return bool(totals[-1] - totals[best] > 2 * error)
