"""The certified optimum of a problem at one lambda, by whichever solver its likelihood names."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.estimation import separation
from mlecli.estimation.separation import Separation
from mlecli.likelihoods import Separable, Smooth
from mlecli.solvers import absolute, maximum, newton
from mlecli.solvers.linalg import dependencies, invert, uncertified
from mlecli.solvers.newton_path import NewtonPath
from mlecli.solvers.problem import Path, Problem, Solution
from mlecli.solvers.smooth_loss import SmoothLoss

MOST_INFLATION = 1e8
"""Past this, the inverse of a Hessian no longer has eight digits."""
MOST_ROUNDS = 8


@dataclass(frozen=True)
class Optimum:
    problem: Problem
    """As it was solved: perhaps in another basis, or in the limit of a separation."""
    strength: float
    solution: Solution
    separation: Separation | None = None

    @property
    def beta(self) -> Floats:
        """(outputs, width), for the design's shifted and scaled columns."""
        return self.problem.original(self.solution.beta)

    @property
    def penalty(self) -> float:
        return float(self.problem.penalty.value(self.solution.beta))


def solve(problem: Problem, strength: float = 0.0) -> Optimum:
    if problem.likelihood.solver == "newton":
        return _smooth(problem, strength)
    solver = {"absolute": absolute.minimise, "maximum": maximum.minimise}
    return Optimum(problem, strength, solver[problem.likelihood.solver](problem, strength))


def path(problem: Problem, tolerance: float = 1e-6) -> Path:
    paths: dict[str, Callable[[Problem, float], Path]] = {
        "newton": NewtonPath,
        "absolute": absolute.AbsolutePath,
        "maximum": maximum.MaximumPath,
    }
    return paths[problem.likelihood.solver](problem, tolerance)


def _smooth(problem: Problem, strength: float) -> Optimum:
    flat = problem.shaped(problem.free & problem.penalty.flat)
    alone = not flat[:, 1:].any() and problem.start.any()  # An intercept cannot separate.
    watch = isinstance(problem.likelihood, Separable) and bool(flat.any()) and not alone
    assert isinstance(problem.likelihood, Smooth)
    if not problem.likelihood.quadratic and problem.width > 1:
        problem = problem.cached()
    found, iterations = None, 0
    for _ in range(MOST_ROUNDS):
        solution = newton.minimise(problem, strength, watch)
        iterations += solution.iterations
        problem = replace(problem, start=solution.beta, warm=True)
        if watch and not (solution.certified and _firm(problem, solution)):
            watch = False
            if limit := separation.find(problem, solution.beta):
                problem, found = limit
                continue
        ill = solution.inverse is not None and solution.inverse.inflation > MOST_INFLATION
        if ill and (better := _rebased(problem, strength)):
            problem = better
        elif solution.certified:
            return Optimum(problem, strength, replace(solution, iterations=iterations), found)
    raise uncertified(f"the optimality conditions are still off by {solution.optimality:.1e}")


def _firm(problem: Problem, solution: Solution) -> bool:
    """Whether the data hold every unpenalised coefficient in place, leaving no room for doubt."""
    flat = problem.free & problem.penalty.flat
    inverse, chosen = solution.inverse, flat[problem.free]
    if inverse is None:
        inverse = invert(SmoothLoss(problem).hessian(solution.beta, np.flatnonzero(flat)))
        chosen = flat[flat]
    loose = inverse.variances[chosen].max() > newton.LOOSE_VARIANCE
    return bool(not loose and inverse.diagonal.min() > 0 and inverse.inflation < MOST_INFLATION)


def _rebased(problem: Problem, strength: float) -> Problem | None:
    """The same problem in a basis that suits its curvature at the start, if there is a better."""
    free, flat = problem.shaped(problem.free), problem.shaped(problem.penalty.flat)[-1]
    outputs, width = free.shape
    columns = np.flatnonzero(free[outputs > 1 :].all(axis=0))
    penalty, loss = problem.penalty.times(strength), SmoothLoss(problem)
    gram = np.zeros((len(columns), len(columns)))
    for output in range(outputs > 1, outputs) if len(columns) else ():
        support = output * width + columns
        hessian, extra = penalty.added_to(loss.hessian(problem.start, support), support)
        gram += hessian
        gram[np.diag_indices_from(gram)] += extra
    # Unpenalised columns go first, so that they are only ever mixed with one another.
    order = np.argsort(~flat[columns], kind="stable")
    columns = columns[order]
    suspects, combinations, _ = dependencies(gram[np.ix_(order, order)], 300)
    if np.count_nonzero(combinations) == len(suspects):
        return None
    widened = np.zeros((len(suspects), width))
    widened[:, columns] = combinations
    start = problem.shaped(problem.start)
    replaced = start[:, columns[suspects]]
    start = start - replaced @ widened
    start[:, columns[suspects]] = replaced
    basis = problem.basis.further(columns[suspects], widened)
    penalty = problem.penalty
    if penalty.l2.any():
        penalty = replace(penalty, mix=np.kron(np.eye(outputs), basis.original(np.eye(width))))
    return replace(problem, basis=basis, penalty=penalty, start=start.ravel())
