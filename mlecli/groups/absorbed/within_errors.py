"""Errors beside absorbed effects are those of a fit to the swept columns (Frisch and Waugh).

Only the degrees of freedom differ, and they follow fixest: every level counts, except that
clustered errors do not count the levels of a grouping that is nested in the clusters.
"""

import math
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.groups.absorbed.within import Within
from mlecli.groups.panel import largest_first
from mlecli.inference.covariance import Covariance, doubt_about, robust_covariance
from mlecli.likelihoods import Likelihood
from mlecli.optimum.solving import Optimum
from mlecli.options import Options
from mlecli.rows.block import Block
from mlecli.rows.matrix import Matrix
from mlecli.rows.passes import Rows
from mlecli.solvers.information import Information
from mlecli.solvers.linalg import invert
from mlecli.solvers.problem import Problem

MOST_LEVERAGE = 0.99
FEW_LEVELS = 0.02
"""For each observation."""


class SweptProblem(Problem):
    @property
    def rows(self) -> Rows:
        """They are in the basis already."""
        return self.original_rows


def within_covariance(
    design: Design, optimum: Optimum, likelihood: Likelihood, options: Options, within: Within
) -> Covariance | None:
    stride, n, asked = within.optimum.last, design.totals.n, options.inference.se
    no_model = design.recipe.weights_are == "sampling" or not likelihood.has_density
    under_prior, rank = options.prior.prior is not None, len(within.panel.x) + within.levels
    rank += likelihood.further_intercepts
    charge = within.charge.times(optimum.strength).padded(len(stride.hessian))
    if charge.l1.any() or (under_prior and no_model) or not len(stride.hessian):
        return None
    inverse, swept = invert(stride.hessian + charge.ridge), _swept(optimum, within)
    wanted = bool(design.clusters) or asked == "robust" or (no_model and asked is None)
    # Fitted shapes measure the noise with no allowance for the levels, and robust errors need none.
    wanted |= asked is None and likelihood.shape_count > 0 and within.levels > FEW_LEVELS * n
    doubt = None
    if under_prior or not wanted:
        doubt = doubt_about(
            design, replace(optimum, problem=swept), likelihood, options, inverse.diagonal
        )
    if under_prior:
        return Covariance(
            "posterior", inverse.root, math.sqrt(likelihood.factor), contradiction=doubt
        )
    freedom = likelihood.error_freedom(n - rank)
    if not ((wanted or doubt) and likelihood.scale and len(within.panel.x)):
        factor = likelihood.factor * (n / (n - rank) if likelihood.estimates_scale else 1.0)
        return Covariance("model", inverse.root, math.sqrt(factor), freedom)
    if n <= rank:
        return None

    at, panel = within.optimum.at, within.panel
    slopes = at.slopes / panel.weight
    curvature = at.likelihood.working_curvature(at.eta[None], panel.response)
    for of_shape, leans in zip(slopes[1:], stride.shape_leans, strict=True):
        of_shape -= slopes[0] * panel.z.times(leans)
    if design.clusters:
        rank -= _nested_levels(design, within, by_name=asked == "robust")
    # The corrected errors allow for the columns' leverage. That of the effects is allowed for here.
    if asked is None and design.clusters:
        slopes *= math.sqrt((n - 1) / (n - rank + len(panel.x)))
    elif asked is None:
        left = 1 - _leverage(within, design)
        slopes, curvature = slopes / np.sqrt(left), curvature / left

    def derivatives(block: Block) -> tuple[Floats, Floats]:
        return slopes[:, block.index], curvature[..., block.index]

    information = Information(swept, derivatives, inverse.root)
    robust = robust_covariance(design, information, rank, asked is None, freedom)
    return replace(robust, contradiction=doubt)


def _nested_levels(design: Design, within: Within, by_name: bool) -> int:
    """How many levels, less one a grouping, are nested in the clusters.

    Where every column of clusters is itself absorbed, fixest goes `by_name`: it takes a grouping
    for nested only if it is made from such a column.
    """
    panel, groups, clusters = within.panel, design.recipe.groups, set(design.recipe.clusters)
    assert panel.block.cluster is not None
    if by_name and clusters <= {grouping.name for grouping in groups}:
        nested = [bool(clusters & set(groups[at].columns)) for at in largest_first(groups)]
    else:
        ways = [way[panel.block.cluster] for way in design.cluster_ways]
        nested = [any(map(member.is_constant, ways)) for member in panel.z.members]
    return sum(member.count - 1 for member in compress(panel.z.members, nested))


def _leverage(within: Within, design: Design) -> Floats:
    """Of one observation in each row, as if the groupings were unrelated."""
    at, panel = within.optimum.at, within.panel
    own = at.likelihood.working_curvature(at.eta[None], panel.response)[0, 0]
    curvature, left = own * panel.weight, np.ones(len(own))
    if design.recipe.weights_are == "sampling":
        own = curvature
    for member in panel.z.members:
        left *= 1 - own * (1 / (member.totals(curvature) + 1e-300)).take(member.codes)
    return np.minimum(1 - left, MOST_LEVERAGE)


def _swept(optimum: Optimum, within: Within) -> Problem:
    """Its rows have the fit's own eta at the fit's own weights, and are numbered from 0."""
    at, panel, problem = within.optimum.at, within.panel, optimum.problem
    columns, rows = within.footing.sweep.columns, len(at.eta)
    block = replace(
        panel.block,
        x=Matrix(problem.width, columns, panel.columns, np.empty((0, rows), dtype=np.intp)),
        offset=(at.eta - at.coefficients[: len(columns)] @ columns)[None],
        index=np.arange(rows),
        leverage=_leverage(within, within.design) if panel.block.cluster is None else None,
    )
    if block.cluster is not None:  # Each pass would otherwise sort its rows by cluster.
        block = block.take(np.argsort(block.cluster))
    fields: dict[str, Any] = vars(problem)
    swept = Rows.of([block], problem.rows.shape.budget)
    return replace(SweptProblem(**fields), original_rows=swept)
