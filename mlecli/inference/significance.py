"""Tests of a fit against smaller ones: by likelihood ratio, or by Wald's under robust errors."""

from dataclasses import dataclass

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.inference.covariance import Covariance
from mlecli.model.parts import Test
from mlecli.optimum import formulation, solving
from mlecli.optimum.solving import Optimum
from mlecli.solvers.linalg import invert
from mlecli.tails import upper_tail

MOST_INFLATION = 1e12
"""A covariance with a variance inflation factor past this is singular."""


@dataclass(frozen=True)
class Tester:
    design: Design
    optimum: Optimum
    covariance: Covariance
    rank: int

    @property
    def trusts_the_noise(self) -> bool:
        """A likelihood ratio assumes what robust and clustered errors were asked not to."""
        return self.covariance.kind in ("model", "sandwich")

    def all_features(self, baseline_deviance: float, intercepts: int) -> Test:
        if self.trusts_the_noise:
            return self._against("(all features)", baseline_deviance, intercepts)
        return self._wald("(all features)", list(range(1, self.design.recipe.width)))

    def _against(self, term: str, deviance: float, rank: int) -> Test:
        gain, covariance = max(deviance - self.optimum.solution.deviance, 0.0), self.covariance
        # Under laplace noise the estimated density stands in for the model's (Koenker and Bassett).
        factor = (
            covariance.factor**2 if covariance.density is None else 1 / (2 * covariance.density)
        )
        df, method = self.rank - rank, "likelihood ratio"
        if df <= 0:
            return self._none(term, 0, method, "the other columns determine it")
        return self._test(term, df, 2 * gain / factor, method, covariance.freedom)

    def _test(self, term: str, df: int, chi2: float, method: str, freedom: float | None) -> Test:
        tail = upper_tail(chi2, df, freedom)
        if freedom is None:
            return Test(term, df, chi2, "chi2", tail, method)
        return Test(term, df, chi2 / df, "F", tail, method, freedom)

    def _none(self, term: str, df: int, method: str, reason: str) -> Test:
        distribution = "chi2" if self.covariance.freedom is None else "F"
        return Test(term, df, None, distribution, None, method, reason=reason)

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
        problem = formulation.formulate_flat(self.design, kept).problem
        smaller = solving.solve(problem)
        return self._against(
            name, smaller.solution.deviance, int((problem.free & problem.is_weight).sum())
        )

    def _wald(self, name: str, columns: list[int]) -> Test:
        problem, covariance = self.optimum.problem, self.covariance
        root: Floats = np.zeros((len(covariance.root), len(problem.free)))
        root[:, problem.free] = covariance.root * covariance.factor
        root = np.hstack(list(problem.original(root)[..., columns].swapaxes(0, 1)))
        estimated = root.any(axis=0)
        beta, root = self.optimum.beta[:, columns].ravel()[estimated], root[:, estimated]
        df, freedom, clusters = len(beta), covariance.freedom, self.design.clusters
        separation, unsupported = self.optimum.separation, covariance.unsupported
        if separation is not None and separation.moves(columns):
            return self._none(name, df, "Wald", "a coefficient has no finite estimate")
        if clusters and df >= clusters:
            return self._none(
                name, df, "Wald", f"it has {df:,} restrictions and {clusters:,} clusters"
            )
        if unsupported is not None and unsupported[:, columns].any():
            return self._none(name, df, "Wald", "a coefficient has no standard error")
        if not df:
            return self._none(name, df, "Wald", "the other columns determine it")
        if (inverse := invert(root.T @ root)).inflation > MOST_INFLATION:
            return self._none(name, df, "Wald", "the robust covariance is singular")
        statistic = float(beta @ inverse.times(beta))
        if covariance.freedoms is not None and freedom is not None:
            # Hotelling's T squared, with the Wishart law that varies as much as this covariance.
            own = covariance.freedoms[:, columns].ravel()[estimated]
            wishart = df * (df + 1) / ((2 / own).sum() + df * (df - 1) / freedom)
            freedom = float(wishart - df + 1)
            if freedom < 1 - 1e-9:
                units = "clusters" if clusters else "rows"
                return self._none(
                    name, df, "Wald", f"its {df:,} restrictions rest on too few {units}"
                )
            statistic *= freedom / wishart
        return self._test(name, df, statistic, "Wald", freedom)
