"""The solvers, by the names that likelihoods give. Nothing else asks which one a fit has."""

from collections.abc import Callable
from dataclasses import dataclass

from mlecli.likelihoods import Likelihood
from mlecli.solvers import minimax
from mlecli.solvers.information import Doubt, Information, from_hessian
from mlecli.solvers.newton import iteration
from mlecli.solvers.newton.path import NewtonPath
from mlecli.solvers.problem import Path, Problem, Solution
from mlecli.solvers.quantile import banding, density


@dataclass(frozen=True)
class Solver:
    solve: Callable[[Problem, float, bool], Solution]
    """At one lambda. The flag asks it to stop on signs of separation."""
    path: Callable[[Problem, float], Path]
    """To a tolerance."""
    information: Callable[[Problem, Solution, Doubt], Information | None] | None = None
    """What standard errors are made from, if the loss has any."""
    has_hessian: bool = False


_SOLVERS = {
    "newton": Solver(iteration.minimise, NewtonPath, from_hessian, has_hessian=True),
    "quantile": Solver(banding.minimise, banding.QuantilePath, density.information),
    "minimax": Solver(minimax.minimise, minimax.MinimaxPath),
}


def solver_of(likelihood: Likelihood) -> Solver:
    return _SOLVERS[likelihood.solver]
