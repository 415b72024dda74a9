"""Degrees of freedom for weights whose variance rests on spreads that few levels tell.

Satterthwaite's are 2 v^2 / var(v) for a variance v, with var(v) by the delta method. Plain maximum
likelihood also underestimates v, by the share that the weights themselves use up. Where there is no
REML to mend that, the degrees of freedom are lowered until the 95% interval makes up for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtridf, stdtrit

from mlecli.arrays import Floats
from mlecli.design.recipe import INTERCEPT, Grouping
from mlecli.groups.panel import PanelData
from mlecli.groups.random.ascent import Curvature
from mlecli.solvers.linalg import invert

AS_NORMAL = 1e8
"""Degrees of freedom."""
MOST_BIAS, FEWEST = 0.75, 1.0
UPPER_END = 0.975


@dataclass(frozen=True)
class Freedom:
    covariance: Floats
    """Of the weights, if the spreads were known."""
    changes: Floats
    """(steps, weights, weights): how it changes with a small step in each other parameter."""
    doubt: Floats
    """The covariance of those parameters, in steps."""
    bias: Floats
    """How far REML would move them, in steps."""
    levels: int | None
    """If that bias is to be made up for: the fewest levels of any grouping."""

    @classmethod
    def of(cls, curvature: Curvature, levels: int | None) -> "Freedom":
        def inverse(matrix: Floats) -> Floats:
            root = invert(matrix).root
            return root.T @ root

        covariance, steps, others = (
            inverse(curvature.information),
            curvature.steps,
            list(curvature.moved),
        )
        changes = np.array([inverse(each) - covariance for each in curvature.moved.values()])
        doubt = inverse(steps @ curvature.hessian @ steps.T)[np.ix_(others, others)]
        bias = doubt @ (changes * curvature.information).sum(axis=(1, 2)) / 2
        return cls(covariance, changes, doubt, bias, levels)

    def of_each(self, contrasts: Floats) -> Floats:
        """For each row of (any, weights)."""
        variances = np.vecdot(contrasts @ self.covariance, contrasts)
        slopes = np.vecdot(contrasts @ self.changes, contrasts) / np.where(
            variances > 0, variances, 1
        )
        freedom = 2 / np.maximum(np.vecdot(slopes.T @ self.doubt, slopes.T), 2 / AS_NORMAL)
        normal = freedom >= AS_NORMAL
        if self.levels is not None:
            # Vague effects make a spread vaguer than its levels' number does. But then the weights
            # grow with it, as their errors do, and the ratio is steady.
            freedom = np.maximum(freedom, self.levels)
            most = min(len(self.covariance) / self.levels, MOST_BIAS)
            left = 1 - np.clip(self.bias @ slopes, 0, most)
            reach = stdtrit(np.maximum(freedom * left, FEWEST), UPPER_END) / np.sqrt(left)
            freedom = np.fmin(stdtridf(UPPER_END, reach), freedom)
        return np.where(normal, np.inf, np.maximum(freedom, FEWEST))

    def of_all(self, contrasts: Floats) -> float:
        """For an F test of them together: its mean is that of their independent parts' squares."""
        unit = np.sqrt(np.vecdot(contrasts @ self.covariance, contrasts))[:, None]
        contrasts = contrasts[unit[:, 0] > 0] / unit[unit[:, 0] > 0]
        parts = np.linalg.eigh(contrasts @ self.covariance @ contrasts.T)[1].T @ contrasts
        if np.isinf(freedom := self.of_each(parts)).all():
            return np.inf
        if freedom.min() <= 2:
            return float(freedom.min())
        return float(2 + len(freedom) / np.sum(1 / (freedom - 2)))


def containment(groupings: Sequence[Grouping], panel: PanelData, terms: Sequence[str]) -> Floats:
    """The most degrees of freedom that each term can have, whatever the spreads turn out to be.

    A spread that few levels put at 0 may well not be. So a column that is constant within their
    levels has what they leave, as in an analysis of variance, and a random slope all but one.
    """
    most = np.full(len(terms), np.inf)
    for grouping, member in zip(groupings, panel.z.members, strict=True):
        if INTERCEPT in grouping.terms:
            between = panel.columns[[member.is_constant(column) for column in panel.x]]
            most[between] = np.minimum(most[between], max(member.count - len(between), FEWEST))
        sloped = np.isin(terms, grouping.terms)
        most[sloped] = np.minimum(most[sloped], member.count - 1)
    return most
