"""Which standard errors a fit gets. Each covariance is kept as a root R, with R'R the matrix.

With no option they are the model's own, until the data contradict its spread. Then, as with
sampling weights or clusters, they are robust, and corrected for leverage and degrees of freedom.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.design.building import Design
from mlecli.errors import BadInput
from mlecli.inference import clusters, sandwich
from mlecli.inference.spread import contradiction
from mlecli.likelihoods import Likelihood
from mlecli.optimum.solving import Optimum
from mlecli.options import Options
from mlecli.solvers.information import Information
from mlecli.solvers.solver import solver_of

BLIND = 1e-6
"""A coefficient that owes this share of its variance to one row or cluster has no robust error."""
VANISHING = 1e-12
"""Nor has one whose robust variance is this share of the model's: it is 0 but for rounding."""


@dataclass(frozen=True)
class Covariance:
    kind: str
    """model, robust, clustered, sandwich or posterior."""
    root: Floats
    """(any, free coefficients), to be multiplied by `factor`."""
    factor: float = 1.0
    freedom: float | None = None
    """Student's degrees of freedom, where the normal distribution does not serve."""
    density: float | None = None
    """Of the noise at 0, if that was estimated."""
    freedoms: Floats | None = None
    """(outputs, width): each coefficient's own, if the errors are corrected for small samples."""
    unsupported: Mask | None = None
    """(outputs, width): the coefficients whose error the data cannot tell."""
    contradiction: str | None = None


def check_request(design: Design, options: Options) -> None:
    """Refuse, before any fitting, a figure that this model cannot give."""
    likelihood, inference = design.likelihood, options.inference
    if inference.exponentiate:
        likelihood.check_ratio()
    if not likelihood.has_density:
        for option, given in {
            "--se model": inference.se == "model",
            "--prior-scale": options.prior.prior_scale is not None,
            "--tune evidence": options.prior.tune == "evidence",
        }.items():
            if given:
                raise BadInput(f"{option} needs a likelihood, not a loss alone.", "Leave it out.")
    asked = {
        "--se robust": inference.se == "robust",
        "--cluster": design.recipe.cluster is not None and not options.prior.cross_validates,
        "--test-terms": inference.test_terms,
    }
    for option in (option for option, wanted in asked.items() if wanted):
        if options.prior.prior is not None:
            raise BadInput(f"{option} is not valid under a prior.", "Leave out one of the two.")
        if solver_of(likelihood).information is None:
            raise BadInput(f"{option} is not valid for {likelihood.name} noise.", "Leave it out.")
    if design.recipe.second_cluster is not None and options.prior.cross_validates:
        raise BadInput("Folds can keep the clusters of one column whole, not two.", "Name one.")
    if design.clusters == 1:
        name = design.recipe.clusters[np.argmin([way.max() for way in design.cluster_ways])]
        raise BadInput(
            f"--cluster needs two or more clusters; {name!r} has one.",
            "Leave it out, or name another column.",
        )


def covariance(
    design: Design, optimum: Optimum, likelihood: Likelihood, options: Options
) -> Covariance | None:
    """`likelihood` has its fitted scale and shapes. None where no figure would be valid."""
    problem, n, asked = optimum.problem, design.totals.n, options.inference.se
    sampling, under_prior = design.recipe.weights_are == "sampling", options.prior.prior is not None
    no_model = sampling or not likelihood.has_density
    rank = int((problem.free & problem.is_weight).sum()) + likelihood.further_intercepts
    rank += len(optimum.separation.unseen) if optimum.separation else 0
    wanted = bool(design.clusters) or asked == "robust" or (no_model and asked is None)

    doubt = partial(doubt_about, design, optimum, likelihood, options)
    inform = solver_of(likelihood).information
    solution = optimum.solution if likelihood.scale else replace(optimum.solution, deviance=0.0)
    if inform is None or (under_prior and no_model):
        return None
    if (information := inform(problem, solution, doubt)) is None:
        return None
    if under_prior:
        root, factor = (
            _with_scale(information, optimum, likelihood, n),
            math.sqrt(likelihood.factor),
        )
        return Covariance("posterior", root, factor, contradiction=information.contradiction)
    freedom = likelihood.error_freedom(n - rank)
    if (wanted or information.contradiction) and likelihood.scale:
        if n <= rank:
            return None
        robust = robust_covariance(design, information, rank, asked is None, freedom)
        return robust if wanted else replace(robust, contradiction=information.contradiction)
    if information.density is not None:
        root = sandwich.plain(information, sampling, n, rank).root
        return Covariance("sandwich", root, density=information.density)
    factor = likelihood.factor * (n / freedom if freedom else 1.0)
    return Covariance("model", information.root, math.sqrt(factor), freedom)


def doubt_about(
    design: Design, optimum: Optimum, likelihood: Likelihood, options: Options, diagonal: Floats
) -> str | None:
    """What the data say against the model's spread, unless the user has settled the errors."""
    problem, recipe = optimum.problem, design.recipe
    given = likelihood.scale_name is not None and not likelihood.estimates_scale
    if options.inference.se or given or not likelihood.scale or problem.rotation is not None:
        return None
    stays = options.prior.prior is not None or (recipe.groups and not recipe.absorbs)
    other = likelihood.alternative(design.totals.lowest) if stays else None
    advice = f"; try --noise {other}" if other else ""
    return contradiction(problem, likelihood, optimum.solution.beta, recipe.terms, diagonal, advice)


def _with_scale(
    information: Information, optimum: Optimum, likelihood: Likelihood, n: float
) -> Floats:
    """The root, with a row for the doubt about the noise scale if the likelihood counts that.

    Under a prior the loss has a slope at the optimum, which ties the weights to the scale.
    """
    root, problem, factor = information.root, optimum.problem, likelihood.factor
    if (curvature := likelihood.scale_information(n)) is None:
        return root
    pull = root @ (optimum.strength * problem.penalty.slope(optimum.solution.beta))[problem.free]
    left = curvature / factor - pull @ pull
    return np.vstack([root, pull @ root / math.sqrt(left)]) if left > 0 else root


def robust_covariance(
    design: Design, information: Information, rank: int, corrected: bool, freedom: float | None
) -> Covariance:
    problem, n, count = information.problem, design.totals.n, design.clusters
    sampling = design.recipe.weights_are == "sampling"
    each = np.eye(len(problem.free))[problem.free]
    reported = design.scaling.in_data_units(problem.original(each))
    listed = reported.any(axis=0)
    contrasts = reported[:, listed].T
    if count and corrected:
        robust = clusters.corrected(information, sampling, contrasts, design.cluster_ways)
        freedom = count - 1
    elif count:
        robust = clusters.plain(information, contrasts, design.cluster_ways, n, rank)
        freedom = None if freedom is None else count - 1
    elif corrected:
        robust, freedom = sandwich.corrected(information, sampling, contrasts, n, rank), n - rank
    else:
        robust = sandwich.plain(information, sampling, n, rank, contrasts)

    modelled = np.square(information.root @ contrasts.T).sum(axis=0)
    variances = np.square(robust.root @ contrasts.T).sum(axis=0)
    unsupported = np.zeros_like(listed)
    unsupported[listed] = (robust.blind > BLIND * modelled) | (
        variances <= VANISHING * information.dispersion * modelled
    )
    freedoms = None
    if robust.freedom is not None:
        freedoms = np.full(listed.shape, np.inf)
        freedoms[listed] = robust.freedom
    kind = "clustered" if count else "robust"
    return Covariance(kind, robust.root, 1.0, freedom, None, freedoms, unsupported)
