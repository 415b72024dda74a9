"""The certified optimum of a problem at one lambda, by whichever solver its likelihood names."""

from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods import Likelihood
from mlecli.optimum import robust_starts
from mlecli.optimum.separation import cuts, proof
from mlecli.optimum.separation.proof import Separation
from mlecli.solvers.linalg import MOST_GROWTH, dependencies, uncertified
from mlecli.solvers.newton.convergence import LOOSE_VARIANCE, MOST_INFLATION
from mlecli.solvers.posterior import Posterior
from mlecli.solvers.problem import Path, Problem, Solution
from mlecli.solvers.solver import solver_of

AS_GOOD = 1e-12
"""Of the objective: shapes at a boundary are taken if they are no worse than this."""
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
    def likelihood(self) -> Likelihood:
        """With its fitted shapes."""
        return self.problem.at(self.solution.beta)

    @property
    def penalty(self) -> float:
        return float(self.problem.penalty.value(self.solution.beta))


def path(problem: Problem, tolerance: float = 1e-6) -> Path:
    if not problem.warm:
        problem = replace(problem, start=robust_starts.origin(problem))
    return solver_of(problem.likelihood).path(problem, tolerance)


def solve(problem: Problem, strength: float = 0.0) -> Optimum:
    """The highest of the peaks that its starts lead to."""
    starts = robust_starts.starts(problem, strength)
    optima = (
        _climb(replace(problem, start=s, warm=problem.warm or s is not problem.start), strength)
        for s in starts
    )
    return min(optima, key=lambda each: each.solution.deviance + strength * each.penalty)


def again(optimum: Optimum, start: Floats) -> Optimum:
    """The same problem from another start, in the limit of any separation that was found."""
    found = _climb(replace(optimum.problem, start=start, warm=True), optimum.strength)
    iterations = optimum.solution.iterations + found.solution.iterations
    solution = replace(found.solution, iterations=iterations)
    return replace(found, solution=solution, separation=optimum.separation or found.separation)


def _climb(problem: Problem, strength: float) -> Optimum:
    likelihood, solver = problem.likelihood, solver_of(problem.likelihood)
    flat = problem.shaped(problem.free & problem.penalty.flat)
    alone = not flat[:, 1:].any() and problem.start.any()  # An intercept cannot separate.
    watch = likelihood.may_separate and bool(flat.any()) and not alone
    if solver.has_hessian and not likelihood.quadratic and problem.width > 1:
        problem = problem.cached()
    found, iterations, searched, free = None, 0, watch, problem.free
    for _ in range(MOST_ROUNDS):
        solution = solver.solve(problem, strength, watch)
        if refusal := problem.collapse(solution.beta):
            raise refusal
        iterations += solution.iterations
        problem = replace(problem, start=solution.beta, warm=True)
        if solution.runaway:
            proof.refuse_runaway(problem, solution.beta)
        if solution.widening:
            cuts.refuse_diverging(problem)
            problem = replace(problem, cuts_hold=True)
            continue
        if watch and not (solution.certified and _firm(problem, solution)):
            watch = False
            if cuts.are_loose(problem, solution.beta):
                cuts.refuse_diverging(problem)
            if limit := proof.find(problem, solution.beta):
                problem, found = limit
                continue
        ill = solution.inverse is not None and solution.inverse.inflation > MOST_INFLATION
        if ill and (better := _rebased(problem, strength)):
            problem = better
        elif solution.certified:
            solution = _at_boundary(problem, replace(solution, iterations=iterations))
            return Optimum(problem, strength, solution, found)
        elif solution.flat and searched:
            # What still moves is separated after all, or held only by outcomes of no weight.
            limit = proof.find(replace(problem, free=free), solution.beta)
            if limit is None or (found and len(limit[1].unseen) <= len(found.unseen)):
                solution = replace(solution, iterations=iterations, certified=True)
                return Optimum(problem, strength, solution, found)
            problem, found = limit
    raise uncertified(f"the optimality conditions are still off by {solution.optimality:.1e}")


def _at_boundary(problem: Problem, solution: Solution) -> Solution:
    """A shape that has all but reached its limit is put exactly there."""
    for shapes in problem.at(solution.beta).boundaries():
        beta = np.r_[solution.beta[: problem.weight_count], shapes]
        deviance = float(Posterior(problem).evaluate(beta[None]).loss[0])
        if deviance <= solution.deviance + AS_GOOD * (abs(deviance) + problem.rows.shape.weight):
            return replace(solution, beta=beta, deviance=deviance)
    return solution


def _firm(problem: Problem, solution: Solution) -> bool:
    """Whether the data hold every unpenalised coefficient in place, leaving no room for doubt."""
    if solution.bounded:
        return True
    flat = problem.free & problem.penalty.flat & problem.is_weight
    inverse, chosen = solution.inverse, flat[problem.free]
    if inverse is None:
        inverse = Posterior(problem).inverse(solution.beta, 0.0, np.flatnonzero(flat))
        chosen = flat[flat]
    loose = inverse.variances[chosen].max() > LOOSE_VARIANCE
    return bool(not loose and inverse.diagonal.min() > 0 and inverse.inflation < MOST_INFLATION)


def _rebased(problem: Problem, strength: float) -> Problem | None:
    """The same problem in a basis that suits its curvature at the start, if there is a better."""
    free, flat = problem.shaped(problem.free), problem.shaped(problem.penalty.flat)[-1]
    outputs, width = free.shape
    first = problem.likelihood.reference_outputs
    columns = np.flatnonzero(free[first:].all(axis=0))
    penalty, posterior = problem.penalty.times(strength), Posterior(problem)
    gram = np.zeros((len(columns), len(columns)))
    for output in range(first, outputs) if len(columns) else ():
        support = output * width + columns
        hessian, extra = penalty.added_to(posterior.hessian(problem.start, support), support)
        gram += hessian
        gram[np.diag_indices_from(gram)] += extra
    # Unpenalised columns go first, so that they are only ever mixed with one another.
    order = np.argsort(~flat[columns], kind="stable")
    columns = columns[order]
    suspects, combinations, _ = dependencies(gram[np.ix_(order, order)], MOST_GROWTH)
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
        mix, weights = np.eye(len(problem.free)), slice(problem.weight_count)
        mix[weights, weights] = np.kron(np.eye(outputs), basis.original(np.eye(width)))
        penalty = replace(penalty, mix=mix)
    start = np.r_[start.ravel(), problem.start[problem.weight_count :]]
    return replace(problem, basis=basis, penalty=penalty, start=start)
