"""Settle the prior's strength, however it was asked for, and fit there."""

from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import ROUNDING, Design
from mlecli.errors import BadInput, NoEstimate
from mlecli.likelihoods import Likelihood
from mlecli.optimum import formulation, solving
from mlecli.optimum.formulation import Formulation
from mlecli.optimum.solving import Optimum
from mlecli.options import Options
from mlecli.solvers.problem import Problem
from mlecli.solvers.solver import solver_of
from mlecli.tuning.cross_validation import Curve, cross_validate
from mlecli.tuning.evidence import Evidence
from mlecli.tuning.joint import Joint


@dataclass(frozen=True)
class Strength:
    optimum: Optimum
    chosen_by: str = "user"
    curve: Curve | None = None
    notes: tuple[str, ...] = ()
    likelihood: Likelihood | None = None
    """With its noise scale, if that was chosen together with lambda."""


def tune(design: Design, setup: Formulation, options: Options) -> Strength:
    settings, problem, prior, likelihood = (
        options.prior,
        setup.problem,
        setup.prior,
        design.likelihood,
    )
    if prior is None or settings.lambda_ is not None:
        return Strength(solving.solve(problem, settings.lambda_ or 0.0))
    if settings.prior_scale is not None:
        if likelihood.estimates_scale:
            least = _least_loss(design)
            joint = Joint(problem.cached(), likelihood, prior, settings.prior_scale, least)
            return Strength(joint.solve())
        return Strength(
            solving.solve(problem, likelihood.factor * prior.rate(settings.prior_scale))
        )
    rule = settings.tune or "cv"
    if rule == "evidence":
        return _by_evidence(design, problem)
    whole_rows = design.recipe.weights_are == "sampling"
    curve = cross_validate(problem, settings.folds, settings.seed, whole_rows)
    place = curve.choice(one_error=rule == "cv-1se")
    end = curve.end(place)
    problem = replace(problem, start=curve.starts[place], warm=True)
    return Strength(
        solving.solve(problem, float(curve.strengths[place])), rule, curve, END_NOTES[end]
    )


def _by_evidence(design: Design, problem: Problem) -> Strength:
    if problem.penalty.sparse or not solver_of(design.likelihood).has_hessian:
        raise BadInput(
            "--tune evidence needs --prior gaussian and a smooth likelihood.",
            "Use --tune cv for a laplace prior or laplace noise.",
        )
    strength, start, end = Evidence(design, problem.cached()).best()
    if end < 0 and design.likelihood.estimates_scale:
        raise NoEstimate(
            "The evidence rises until the noise scale is 0: the columns can fit every row.",
            "Use --tune cv, or fix the noise scale with --sigma.",
        )
    optimum = solving.solve(replace(problem, start=start, warm=True), strength)
    evidence, solution = Evidence(design, optimum.problem), optimum.solution
    likelihood = evidence.best_scaled(strength, solution.beta, solution.deviance)
    return Strength(optimum, "evidence", None, END_NOTES[end], likelihood)


END_NOTES = {
    0: (),
    1: (
        "lambda is at the strong end of its path: the features predict no better than no features",
    ),
    -1: (
        "lambda is at the weak end of its path: the weakest prior tried did best, as when rows "
        "far outnumber features, or when the features can fit every row",
    ),
}


def is_exact(design: Design, beta: Floats, deviance: float) -> bool:
    """Whether the fit passes through every point, up to the rounding of the values."""
    size = design.target_size + float(np.abs(beta[0]) @ (design.size / design.scaling.scale))
    return design.likelihood.fits_exactly(deviance, design.totals.n, ROUNDING * size)


def _least_loss(design: Design) -> float:
    """The loss with no prior, which a joint maximum needs to be above 0."""
    try:
        unweighted = replace(design, totals=replace(design.totals, n=design.rows.shape.rows))
        flat = formulation.formulate_flat(unweighted, np.ones(design.recipe.width, dtype=bool))
    except NoEstimate:
        pass
    else:
        found = solving.solve(flat.problem)
        if not is_exact(design, found.beta, found.solution.deviance):
            return found.solution.deviance
    raise NoEstimate(
        "The data can be fitted exactly, so the posterior grows without bound as the noise scale "
        "goes to 0: --prior-scale has no joint maximum with it.",
        "Give --lambda instead, or fix gaussian noise with --sigma.",
    )
