"""Which standard errors a fit gets. Each covariance is kept as a root R, with R'R the matrix.

With no option they are the model's own, until the data contradict its spread. Then, as with
sampling weights or clusters, they are robust, and corrected for leverage and degrees of freedom.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.data.design import Design
from mlecli.errors import BadInput
from mlecli.estimation.optimum import Optimum
from mlecli.inference import clusters, density, sandwich
from mlecli.inference.information import Information, smooth_derivatives
from mlecli.inference.spread import Contradiction, contradiction
from mlecli.likelihoods import Additive, Smooth
from mlecli.options import Options
from mlecli.solvers.linalg import invert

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
    contradiction: Contradiction | None = None


def check_request(design: Design, options: Options) -> None:
    """Refuse, before any fitting, a figure that this model cannot give."""
    likelihood, inference = design.likelihood, options.inference
    if inference.sigma is not None and getattr(likelihood, "scale_name", "") != "sigma":
        raise BadInput(f"--sigma is for gaussian noise, not {likelihood.name}.", "Leave it out.")
    if inference.exponentiate and likelihood.ratio is None:
        raise BadInput(
            f"--exponentiate gives odds or rate ratios, and {likelihood.name} noise has neither.",
            "Leave it out.",
        )
    asked = {
        "--se robust": inference.se == "robust",
        "--cluster": design.recipe.cluster is not None,
        "--test-terms": inference.test_terms,
    }
    for option in (option for option, wanted in asked.items() if wanted):
        if options.prior.prior is not None:
            raise BadInput(f"{option} is not valid under a prior.", "Leave out one of the two.")
        if likelihood.solver == "maximum":
            raise BadInput(f"{option} is not valid for {likelihood.name} noise.", "Leave it out.")
    if design.clusters == 1:
        raise BadInput(
            f"--cluster needs two or more clusters; {design.recipe.cluster!r} has one.",
            "Leave it out, or name another column.",
        )


def covariance(design: Design, found: Optimum, options: Options, scale: float) -> Covariance | None:
    """`scale` is the noise scale as reported. None where no figure would be valid."""
    likelihood, problem, n = design.likelihood, found.problem, design.totals.n
    inverse, beta, asked = found.solution.inverse, found.solution.beta, options.inference.se
    sampling = design.recipe.weights_are == "sampling"
    rank = int(problem.free.sum()) + (len(found.separation.span) if found.separation else 0)
    doubting = asked is None and options.inference.sigma is None and scale > 0

    def doubt(diagonal: Floats) -> Contradiction | None:
        if not doubting or problem.rotation is not None:
            return None
        return contradiction(problem, beta, diagonal, design.recipe.terms)

    if options.prior.prior is not None:
        if inverse is None or sampling:
            return None
        factor = math.sqrt(likelihood.factor(scale))
        return Covariance("posterior", inverse.root, factor, contradiction=doubt(inverse.diagonal))

    if likelihood.solver == "absolute" and scale > 0:
        against = doubt(problem.rows.gram(np.flatnonzero(problem.free)).diagonal())
        kernel, hessian = density.estimate(problem, beta, scale, varying=against is not None)
        information = Information(problem, kernel.derivatives, invert(hessian).root, sampling)
        if design.clusters or (asked is None and (sampling or against)):
            return replace(
                _robust(design, information, rank, asked is None, None),
                contradiction=None if design.clusters or sampling else against,
            )
        root = sandwich.plain(information, n, rank).root
        return Covariance("robust" if sampling else "sandwich", root, density=kernel.typical)

    if inverse is None:
        return None
    assert isinstance(likelihood, Smooth)
    estimated = isinstance(likelihood, Additive) and options.inference.sigma is None
    freedom = n - rank if estimated else None
    wanted = bool(design.clusters) or asked == "robust" or (sampling and asked is None)
    against = None if wanted else doubt(inverse.diagonal)
    if (wanted or against) and scale > 0:
        if n <= rank:
            return None
        derivatives = smooth_derivatives(likelihood, problem.shaped(beta))
        information = Information(problem, derivatives, inverse.root, sampling)
        robust = _robust(design, information, rank, asked is None, freedom)
        return replace(robust, contradiction=against)
    factor = likelihood.factor(scale) * (n / freedom if freedom else 1.0)
    return Covariance("model", inverse.root, math.sqrt(factor), freedom)


def _robust(
    design: Design, information: Information, rank: int, corrected: bool, freedom: float | None
) -> Covariance:
    problem, n, count = information.problem, design.totals.n, design.clusters
    each = information.shaped(np.eye(len(information.support))).reshape(-1, len(problem.free))
    reported = design.scaling.in_data_units(problem.original(each))
    listed = reported.any(axis=0)
    contrasts = reported[:, listed].T
    if count and corrected:
        found, freedom = clusters.corrected(information, contrasts, count), count - 1
    elif count:
        found = clusters.plain(information, contrasts, count, n, rank)
        freedom = None if freedom is None else count - 1
    elif corrected:
        found, freedom = sandwich.corrected(information, contrasts, n, rank), n - rank
    else:
        found = sandwich.plain(information, n, rank, contrasts)

    modelled = np.square(information.root @ contrasts.T).sum(axis=0)
    robust = np.square(found.root @ contrasts.T).sum(axis=0)
    unsupported = np.zeros_like(listed)
    unsupported[listed] = (found.blind > BLIND * modelled) | (
        robust <= VANISHING * information.dispersion * modelled
    )
    freedoms = None
    if found.freedom is not None:
        freedoms = np.full(listed.shape, np.inf)
        freedoms[listed] = found.freedom
    kind = "clustered" if count else "robust"
    return Covariance(kind, found.root, 1.0, freedom, None, freedoms, unsupported)
