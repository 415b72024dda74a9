"""Likelihood-ratio tests of a fit against smaller ones."""

import math
from dataclasses import dataclass

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.data.design import Design
from mlecli.estimation import optimum, posing
from mlecli.estimation.optimum import Optimum
from mlecli.estimation.tails import upper_tail
from mlecli.estimation.uncertainty import Covariance
from mlecli.solvers.linalg import invert


@dataclass(frozen=True)
class Test:
    term: str
    df: int
    statistic: float | None
    distribution: str
    """chi2 or F."""
    p_value: float | None
    method: str = "likelihood ratio"


@dataclass(frozen=True)
class Tester:
    design: Design
    found: Optimum
    covariance: Covariance
    rank: int

    @property
    def trusts_the_noise(self) -> bool:
        """A likelihood ratio assumes what robust and clustered errors were asked not to."""
        return self.covariance.kind in ("model", "sandwich")

    def all_features(self, baseline_excess: float, intercepts: int) -> Test:
        if self.trusts_the_noise:
            return self._against("(all features)", baseline_excess, intercepts)
        return self._wald("(all features)", list(range(1, self.design.recipe.width)))

    def _against(self, term: str, excess: float, rank: int) -> Test:
        gain, covariance = max(excess - self.found.solution.excess, 0.0), self.covariance
        # Under laplace noise the estimated density stands in for the model's (Koenker and Bassett).
        factor = (
            covariance.factor**2 if covariance.density is None else 1 / (2 * covariance.density)
        )
        return self._test(term, self.rank - rank, 2 * gain / factor, "likelihood ratio")

    def _test(self, term: str, df: int, statistic: float, method: str) -> Test:
        freedom = self.covariance.freedom
        distribution = "chi2" if freedom is None else "F"
        if df <= 0 or not math.isfinite(statistic):
            return Test(term, max(df, 0), None, distribution, None, method)
        shown = statistic if freedom is None else statistic / df
        return Test(term, df, shown, distribution, upper_tail(statistic, df, freedom), method)

    def each_feature(self) -> tuple[Test, ...]:
        """Drop each feature as a whole, except those that an interaction holds, as R's drop1."""
        recipe = self.design.recipe
        columns: dict[str, list[int]] = {}
        parts: dict[str, set[str]] = {}
        for feature, span in zip(recipe.features, recipe.spans, strict=True):
            columns.setdefault(feature.name, []).extend(span)
            parts.setdefault(feature.name, set()).update(part.name for part in feature.parts)
        products = [names for names in parts.values() if len(names) > 1]
        names = [name for name in columns if not any(parts[name] < other for other in products)]
        tests: list[Test] = []
        for name in names:
            progress.advance("testing terms", len(tests), len(names))
            test = self._without if self.trusts_the_noise else self._wald
            tests.append(test(name, columns[name]))
        return tuple(tests)

    def _without(self, name: str, columns: list[int]) -> Test:
        kept = np.ones(self.design.recipe.width, dtype=bool)
        kept[columns] = False
        if not kept.any():
            return self._wald(name, columns)
        problem = posing.pose_flat(self.design, kept).problem
        smaller = optimum.solve(problem)
        return self._against(name, smaller.solution.excess, int(problem.free.sum()))

    def _wald(self, name: str, columns: list[int]) -> Test:
        problem, covariance = self.found.problem, self.covariance
        root: Floats = np.zeros((len(covariance.root), len(problem.free)))
        root[:, problem.free] = covariance.root * covariance.factor
        root = problem.original(root)[..., columns].reshape(len(root), -1)
        estimated = root.any(axis=0)
        beta, root = self.found.beta[:, columns].ravel()[estimated], root[:, estimated]
        separation = self.found.separation
        diverges = separation is not None and np.abs(separation.span[..., columns]).max() > 1e-9
        statistic = math.inf
        if len(beta) and not diverges and (inverse := invert(root.T @ root)).inflation < 1e12:
            statistic = float(beta @ inverse.times(beta))
        return self._test(name, len(beta), statistic, "Wald")
