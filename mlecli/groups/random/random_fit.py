"""A fit with random effects, from its design to what is reported.

The fit without the groups comes first. It finds the aliased columns and any separation, which hold
with the groups too, and gives the weights a start.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.design.recipe import INTERCEPT
from mlecli.design.used_rows import UsedRows
from mlecli.errors import NoEstimate
from mlecli.fitting.fitter import Fitter
from mlecli.groups.algebra.indicators import Membership
from mlecli.groups.algebra.tiling import Tiling
from mlecli.groups.choosing import choose
from mlecli.groups.grouped_fit import GroupedFitter, WaldTester, check_suited
from mlecli.groups.held_out import Pilot
from mlecli.groups.panel import Charge, PanelData, in_memory, largest_first
from mlecli.groups.random import identification, level_figures
from mlecli.groups.random.ascent import Ascent, Peak
from mlecli.groups.random.freedom import Freedom, containment
from mlecli.groups.random.integration import NODES, Integrated
from mlecli.groups.random.marginal import MarginalLikelihood, given_spreads
from mlecli.groups.random.restricted import Restricted
from mlecli.groups.random.spreads import Spreads
from mlecli.inference.covariance import Covariance, doubt_about
from mlecli.inference.significance import Tester
from mlecli.likelihoods import Likelihood
from mlecli.model.fitted import Fitted
from mlecli.model.level_effects import LevelEffects
from mlecli.model.parts import Test, finite
from mlecli.options import Options
from mlecli.solvers.linalg import invert
from mlecli.solvers.problem import Solution

MOST_LEVELS_CHECKED = 0.5
"""For each row. With more, the effects leave too little of the noise to check it against."""


class _Spreading:
    """The engine that `choose` drives."""

    def __init__(self, pooled: Fitter) -> None:
        design, problem, solution = pooled.design, pooled.optimum.problem, pooled.optimum.solution
        order = largest_first(design.recipe.groups)
        self.groupings = [design.recipe.groups[at] for at in order]
        members, self.bases = _members(design, order)
        columns = np.flatnonzero(problem.free & problem.is_weight)
        panel = PanelData.of(problem.rows.gathered(), columns, members)
        names = [grouping.name for grouping in self.groupings]
        tiling = Tiling(panel.z, names) if len(members) > 1 else None
        self.charge, likelihood = Charge.of(problem, columns), pooled.likelihood
        self.start, spreads = solution.beta[columns], Spreads([g.sets for g in self.groupings])
        shared = panel, likelihood, spreads, tiling, self.charge
        self.marginal: MarginalLikelihood
        if likelihood.quadratic:
            integrated = (self.charge.l1 == 0) & pooled.options.columns.reml
            self.marginal = Restricted(*shared, integrated, self.start)
        else:
            single = spreads.count == 1 and self.groupings[0].terms == [INTERCEPT]
            unit = likelihood.unit(design.target_spread)
            self.marginal = Integrated(*shared, unit, NODES[0] if single else 1)
        self._peak: Peak | None = None

    @property
    def peak(self) -> Peak:
        assert self._peak is not None
        return self._peak

    def fit(self, strength: float, likelihood: Likelihood) -> Likelihood:
        on_weights = self.charge.times(strength / likelihood.factor)
        marginal = replace(self.marginal, likelihood=likelihood, on_weights=on_weights)
        if (last := self._peak) is not None:
            ascent = Ascent(marginal, marginal.at(last.at.point, last.at), last.iterations)
        else:
            ascent = Ascent(marginal, marginal.at(marginal.start(self.start)))
            for grouping, used in zip(self.groupings, ascent.here.used, strict=True):
                identification.check_determined(grouping, used)
            ascent.warm_up()
        self._peak = ascent.peak(last.curvature if last else None)
        self.marginal, fitted = self.peak.marginal, self.peak.at.likelihood
        if len(fitted.restarts()):
            raise fitted.no_peak()
        return fitted

    def pilot(self, strength: float) -> Pilot:
        at, marginal = self.peak.at, self.marginal
        problem = given_spreads(marginal.panel, at.likelihood, at.roots, marginal.tiling)
        return Pilot(problem, at.weights, at.effects, strength)

    @property
    def information(self) -> Floats:
        return self.peak.at.information


def _members(design: Design, order: Sequence[int]) -> tuple[list[Membership], list[Floats]]:
    """Each grouping's part of Z, and the basis that its slopes were put in."""
    block, groups = design.rows.gathered(), design.recipe.groups
    assert block.groups is not None and block.z is not None
    slopes = np.split(block.z, np.cumsum([len(grouping.terms) for grouping in groups]))
    members, bases = [], list[Floats]()
    for at in order:
        member = Membership.plain(block.groups[at], groups[at].count)
        basis: Floats = member.z
        if groups[at].terms != [INTERCEPT]:
            basis = identification.whitening(groups[at], slopes[at], block.weight)
            member = replace(member, z=basis @ slopes[at])
        members.append(member)
        bases.append(basis)
    return members, bases


@dataclass(frozen=True)
class RandomFitter(GroupedFitter):
    peak: Peak
    bases: list[Floats]

    @classmethod
    def of(cls, design: Design, options: Options) -> "RandomFitter":
        check_suited(design)
        identification.check_options(design, options)
        design = in_memory(design)
        identification.check_levels(design, design.rows.gathered())
        pooled = Fitter.of(design, options)
        if pooled.exact:
            raise NoEstimate(
                "The features fit every row exactly, which leaves the groups nothing to explain.",
                "Fit without the groups.",
            )
        engine, problem = _Spreading(pooled), pooled.optimum.problem
        setup = replace(pooled.setup, problem=problem)
        choice = choose(
            engine, setup, options.prior, pooled.likelihood, pooled.optimum.strength, False
        )
        peak, beta = engine.peak, pooled.optimum.solution.beta.copy()
        beta[problem.free] = np.r_[peak.at.weights, peak.at.likelihood.shapes]
        solution = Solution(beta, peak.at.deviance, "Newton", peak.iterations, peak.optimality)
        optimum, pilot = replace(pooled.optimum, solution=solution), engine.pilot(choice.strength)
        return cls.assembled(
            pooled.design, options, pooled.setup, optimum, choice, pilot, peak, engine.bases
        )

    @cached_property
    def _contrasts(self) -> Floats:
        """(width, fitted weights): the reported coefficients, from the fitted ones."""
        problem = self.optimum.problem
        each = np.eye(len(problem.free))[self.peak.marginal.panel.columns]
        return np.asarray(self.design.scaling.in_data_units(problem.original(each))[:, 0].T)

    @property
    def log_likelihood(self) -> float:
        """REML's is for a flat prior of density 1 in the data's own units, as lme4's is."""
        at, constant = self.peak.at, self.design.totals.best_log_likelihood
        if self.setup.has_prior or not (self.likelihood.quadratic and self.options.columns.reml):
            return at.log_likelihood + constant
        volume = np.linalg.slogdet(self._contrasts[self.peak.marginal.panel.columns])[1]
        return float(volume - at.value + constant)

    @property
    def _parameter_count(self) -> int:
        return super()._parameter_count + self.peak.marginal.spreads.count

    @property
    def _spare(self) -> float | None:
        return None

    @cached_property
    def _freedom(self) -> Freedom:
        fewest = min(grouping.count for grouping in self.design.recipe.groups)
        return Freedom.of(self.peak.curvature, None if self.likelihood.quadratic else fewest)

    @property
    def _allows_for_few_levels(self) -> bool:
        """Beyond the textbook's errors, which are what --se model asks for."""
        return self.options.inference.se is None

    @property
    def _uses_student(self) -> bool:
        return not self.setup.has_prior and (
            self.likelihood.quadratic or self._allows_for_few_levels
        )

    @cached_property
    def _most_freedom(self) -> Floats:
        """Under squared error they are Satterthwaite's as they stand, except at a correlation of
        1, where his formula takes the correlation for known."""
        recipe, panel = self.design.recipe, self.peak.marginal.panel
        tied = any(
            np.linalg.matrix_rank(root, rtol=1e-12) < np.count_nonzero(root.diagonal())
            for root in self.peak.at.roots
        )
        if not self._allows_for_few_levels or (self.likelihood.quadratic and not tied):
            return np.full(recipe.width, np.inf)
        groupings = [recipe.groups[at] for at in largest_first(recipe.groups)]
        return containment(groupings, panel, recipe.terms)

    def _covariance(self) -> Covariance | None:
        marginal, at, factor = self.peak.marginal, self.peak.at, self.likelihood.factor
        if marginal.on_weights.l1.any():
            return None
        if marginal.leading:
            hessian = self.peak.curvature.hessian + marginal.charge.ridge
            # With the spreads first, their rows of the root are 0 in all that is reported.
            order = np.roll(np.arange(len(hessian)), -marginal.leading)
            root = invert(hessian[np.ix_(order, order)]).root[:, -marginal.leading :]
            root = root[-marginal.leading :]
        else:
            root = invert(at.information + marginal.on_weights.ridge).root
        covariance = Covariance("posterior", root / math.sqrt(factor), math.sqrt(factor))
        if not self.setup.has_prior:
            covariance = replace(covariance, kind="model")
        if self._uses_student:
            freedoms = np.minimum(self._freedom.of_each(self._contrasts), self._most_freedom)[None]
            covariance = replace(covariance, freedoms=freedoms)
        return replace(covariance, contradiction=self._contradiction())

    def _contradiction(self) -> str | None:
        at, panel, problem = self.peak.at, self.peak.marginal.panel, self.optimum.problem
        if panel.z.members[0].count > MOST_LEVELS_CHECKED * self.design.totals.n:
            return None
        each = at.likelihood.working_curvature(at.eta[None], panel.response)[0, 0]
        taken = at.elimination.variances() * each / at.likelihood.factor
        by_index = panel.by_index(taken, int(panel.block.index[-1]))
        rows = problem.original_rows.then(
            lambda block: replace(block, leverage=by_index[block.index])
        )
        diagonal = np.r_[
            np.square(panel.x) @ (each * panel.weight), np.ones(len(at.likelihood.shapes))
        ]
        optimum = replace(self.optimum, problem=replace(problem, original_rows=rows))
        return doubt_about(self.design, optimum, self.likelihood, self.options, diagonal)

    def _tester(self, covariance: Covariance) -> Tester:
        return _FewLevelsTester(self.design, self.optimum, covariance, self._rank, self._freedom_of)

    def _freedom_of(self, columns: list[int]) -> float | None:
        """Of a test of these columns together."""
        if not self._uses_student:
            return None
        joint = self._freedom.of_all(self._contrasts[columns])
        return finite(min(joint, self._most_freedom[columns].min(initial=np.inf)))

    @cached_property
    def _summaries(self) -> tuple[LevelEffects, ...]:
        covariance, root = self.estimates.covariance, None
        if covariance is not None:
            root = covariance.factor * covariance.root[:, : len(self.peak.at.weights)]
        levels = level_figures.level_effects(
            self.peak.marginal.panel, self.peak.at, self.bases, root
        )
        return tuple(levels[at] for at in np.argsort(largest_first(self.design.recipe.groups)))

    def _levels(self) -> tuple[LevelEffects, ...]:
        return self._summaries

    def _notes(self, tests: Sequence[Test | None]) -> Iterator[str]:
        yield from super()._notes(tests)
        yield from self.peak.marginal.remarks()
        for grouping, levels in zip(self.design.recipe.groups, self._summaries, strict=True):
            yield from level_figures.boundary_notes(grouping, levels)
        if self._uses_student and self.likelihood.quadratic and self._is_capped():
            yield (
                "Satterthwaite's degrees of freedom take such a correlation for known, so the "
                "number of levels caps them here. --se model leaves them as they are."
            )

    def _is_capped(self) -> bool:
        return bool((self._most_freedom < self._freedom.of_each(self._contrasts)).any())

    def frozen(self, used: UsedRows) -> Fitted:
        return replace(super().frozen(used), integration=self.peak.marginal.method)


@dataclass(frozen=True)
class _FewLevelsTester(WaldTester):
    freedom_of: Callable[[list[int]], float | None]

    def _wald(self, name: str, columns: list[int]) -> Test:
        covariance = replace(self.covariance, freedom=self.freedom_of(columns), freedoms=None)
        return WaldTester(self.design, self.optimum, covariance, self.rank)._wald(name, columns)
