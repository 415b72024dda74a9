"""How sure the estimates are. Each kind of covariance is kept as a root R, with R'R the matrix."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.data.design import Design
from mlecli.data.matrix import group_sums
from mlecli.data.rows import Block
from mlecli.errors import BadInput
from mlecli.estimation.density import kernel_hessian
from mlecli.estimation.optimum import Optimum
from mlecli.likelihoods import Additive, Likelihood, Smooth
from mlecli.machine import reserve
from mlecli.options import Options
from mlecli.solvers.hessian_layout import HessianLayout
from mlecli.solvers.linalg import invert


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
        raise BadInput(f"--cluster needs two or more clusters; {design.recipe.cluster!r} has one.")


def covariance(design: Design, found: Optimum, options: Options, scale: float) -> Covariance | None:
    """`scale` is the noise scale as reported. None where no figure would be valid."""
    likelihood, n = design.likelihood, design.totals.n
    inverse, count = found.solution.inverse, int(found.problem.free.sum())
    if options.prior.prior is not None:
        if inverse is None:
            return None
        return Covariance("posterior", inverse.root, math.sqrt(likelihood.factor(scale)))
    count += len(found.separation.span) if found.separation else 0
    if likelihood.solver == "absolute" and scale > 0:
        hessian, density = kernel_hessian(found, scale)
        root, factor = _sandwich(design, found, invert(hessian).root, count)
        return Covariance(
            "clustered" if design.clusters else "sandwich", root, factor, None, density
        )
    if inverse is None:
        return None
    estimated = isinstance(likelihood, Additive) and options.inference.sigma is None
    freedom = n - count if estimated else None
    if design.clusters or options.inference.se == "robust":
        if n <= count:
            return None
        root, factor = _sandwich(design, found, inverse.root, count)
        if design.clusters:
            return Covariance("clustered", root, factor, freedom and design.clusters - 1)
        return Covariance("robust", root, factor, freedom)
    factor = likelihood.factor(scale) * (n / freedom if freedom else 1.0)
    return Covariance("model", inverse.root, math.sqrt(factor), freedom)


def _sandwich(design: Design, found: Optimum, bread: Floats, count: int) -> tuple[Floats, float]:
    """HC1: the spread of the rows' or the clusters' scores, between two inverse Hessians."""
    problem, n, clusters = found.problem, design.totals.n, design.clusters
    support = np.flatnonzero(problem.free)
    slopes = partial(_slopes, problem.likelihood, problem.shaped(found.solution.beta))
    if clusters:
        scores = _cluster_scores(found, slopes)[:, support]
        meat, correction = scores.T @ scores, clusters / (clusters - 1) * (n - 1) / (n - count)
    else:
        layout = HessianLayout.of(support, problem.width)
        meat = layout.summed(problem.rows, partial(_slope_products, slopes, layout.pairs))[0]
        correction = n / (n - count)
    values, vectors = np.linalg.eigh(bread @ meat @ bread.T)
    values[values < 1e-14 * values[-1]] = 0
    return (vectors * np.sqrt(values)).T @ bread, math.sqrt(correction)


def _slopes(likelihood: Likelihood, beta: Floats, block: Block) -> Floats:
    eta = block.eta(beta)
    if isinstance(likelihood, Smooth):
        return likelihood.excess_and_slope(eta, block.response)[1]
    # A row on the fit could as well be on either side, and must not take its side from rounding.
    return np.where(eta - block.y > 1e-12 * np.abs(beta).max(), 1.0, -1.0)


def _slope_products(
    slopes: Callable[[Block], Floats], pairs: tuple[Ints, Ints], block: Block
) -> Floats:
    slope = slopes(block)
    return np.asarray(slope[pairs[0]] * slope[pairs[1]] * block.weight)


def _cluster_scores(found: Optimum, slopes: Callable[[Block], Floats]) -> Floats:
    problem = found.problem
    scores = np.zeros((0, len(problem.free)))
    for clusters, sums in problem.rows.map(partial(_block_scores, slopes)):
        if (needed := int(clusters[-1]) + 1) > len(scores):
            reserve(4 * needed * scores.shape[1], "Clustered errors", "Use fewer, larger clusters.")
            scores = np.pad(scores, ((0, max(needed, 2 * len(scores)) - len(scores)), (0, 0)))
        scores[clusters] += sums
    return scores


def _block_scores(slopes: Callable[[Block], Floats], block: Block) -> tuple[Ints, Floats]:
    assert block.cluster is not None
    clusters, member = np.unique(block.cluster, return_inverse=True)
    x, count = block.x, len(clusters)
    slope = slopes(block) * block.weight
    reserve(count * len(slope) * x.width * 6, "Clustered errors", "Use fewer, larger clusters.")
    sums = np.zeros((count, len(slope), x.width + 1))
    for output, values in enumerate(slope):
        sums[:, output, x.at] = group_sums(member, x.dense * values, count).T
        for codes, columns in zip(x.codes, x.levels, strict=True):
            np.add.at(sums[:, output], (member, columns[codes]), values)
    return clusters, sums[..., :-1].reshape(count, -1)
