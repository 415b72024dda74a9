"""Settle the prior's strength, however it was asked for, and fit there."""

from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.data.design import ROUNDING, Design
from mlecli.errors import BadInput, NoEstimate
from mlecli.estimation import optimum, posing
from mlecli.estimation.cross_validation import Curve, cross_validate
from mlecli.estimation.joint import Joint
from mlecli.estimation.optimum import Optimum
from mlecli.inference.evidence import Evidence
from mlecli.likelihoods import Additive, Smooth
from mlecli.options import Options
from mlecli.priors import PRIORS
from mlecli.solvers.problem import Problem


@dataclass(frozen=True)
class Tuned:
    optimum: Optimum
    chosen_by: str = "user"
    curve: Curve | None = None
    notes: tuple[str, ...] = ()
    scale: float | None = None
    """The noise scale, if it was chosen together with lambda."""


def tune(design: Design, problem: Problem, options: Options) -> Tuned:
    settings, sigma, likelihood = options.prior, options.inference.sigma, design.likelihood
    if settings.prior is None or settings.lambda_ is not None:
        return Tuned(optimum.solve(problem, settings.lambda_ or 0.0))
    prior = PRIORS[settings.prior]
    if settings.prior_scale is not None:
        if sigma is None and isinstance(likelihood, Additive):
            least = _least_loss(design)
            joint = Joint(problem.cached(), likelihood, prior, settings.prior_scale, least)
            return Tuned(joint.solve())
        strength = prior.strength(settings.prior_scale, likelihood.factor(sigma or 1.0))
        return Tuned(optimum.solve(problem, strength))
    rule = settings.tune or "cv"
    if rule == "evidence":
        return _by_evidence(design, problem, sigma)
    whole_rows = design.recipe.weights_are == "sampling"
    curve = cross_validate(problem, settings.folds, settings.seed, whole_rows)
    place = curve.choice(one_error=rule == "cv-1se")
    end = 1 if place == 0 else -1 if place == len(curve.strengths) - 1 else 0
    problem = replace(problem, start=curve.starts[place], warm=True)
    return Tuned(optimum.solve(problem, float(curve.strengths[place])), rule, curve, END_NOTES[end])


def _by_evidence(design: Design, problem: Problem, sigma: float | None) -> Tuned:
    if problem.penalty.sparse or not isinstance(design.likelihood, Smooth):
        raise BadInput(
            "--tune evidence needs --prior gaussian and a smooth likelihood.",
            "Use --tune cv for a laplace prior or laplace noise.",
        )
    strength, start, end = Evidence(design, problem.cached(), sigma).best()
    if end < 0 and sigma is None and isinstance(design.likelihood, Additive):
        raise NoEstimate(
            "The evidence rises until the noise scale is 0: the columns can fit every row.",
            "Use --tune cv, or fix the noise scale with --sigma.",
        )
    found = optimum.solve(replace(problem, start=start, warm=True), strength)
    evidence, solution = Evidence(design, found.problem, sigma), found.solution
    scale = evidence.best_scale(strength, solution.beta, solution.excess)
    return Tuned(found, "evidence", None, END_NOTES[end], scale)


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


def is_exact(design: Design, beta: Floats, excess: float) -> bool:
    """Whether the fit passes through every point, up to the rounding of the values."""
    if not isinstance(design.likelihood, Additive):
        return False
    size = design.target_size + float(np.abs(beta[0]) @ (design.size / design.scaling.scale))
    return design.likelihood.estimated_scale(excess, design.totals.n) <= ROUNDING * size


def _least_loss(design: Design) -> float:
    """The loss with no prior, which a joint maximum needs to be above 0."""
    try:
        unweighted = replace(design, totals=replace(design.totals, n=design.rows.shape.rows))
        flat = posing.pose_flat(unweighted, np.ones(design.recipe.width, dtype=bool))
    except NoEstimate:
        pass
    else:
        found = optimum.solve(flat.problem)
        if not is_exact(design, found.beta, found.solution.excess):
            return found.solution.excess
    raise NoEstimate(
        "The data can be fitted exactly, so the posterior grows without bound as the noise scale "
        "goes to 0: --prior-scale has no joint maximum with it.",
        "Give --lambda instead, or fix gaussian noise with --sigma.",
    )
