"""What fits with random and with absorbed effects share.

Once the levels' effects are known they are an offset. So the design here has them in its offset,
and whatever an ordinary fit computes from its rows and its weights holds for this one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.design.used_rows import UsedRows
from mlecli.errors import BadInput
from mlecli.fitting.estimates import Estimates
from mlecli.fitting.fitter import Fitter
from mlecli.groups.choosing import Choice
from mlecli.groups.held_out import GroupedPath, Pilot
from mlecli.groups.panel import with_effects
from mlecli.inference.covariance import Covariance
from mlecli.inference.significance import Tester
from mlecli.model.fitted import Fitted
from mlecli.model.level_effects import LevelEffects
from mlecli.model.parts import Test
from mlecli.optimum.formulation import Formulation
from mlecli.optimum.solving import Optimum
from mlecli.options import Options
from mlecli.rows.passes import Rows
from mlecli.solvers.problem import Problem
from mlecli.solvers.solver import solver_of
from mlecli.tuning.strength import Strength

MOST_COLUMNS = 2_000


class WaldTester(Tester):
    """A likelihood ratio would need another fit with groups for each term."""

    @property
    def trusts_the_noise(self) -> bool:
        return False


def check_suited(design: Design) -> None:
    likelihood, recipe = design.likelihood, design.recipe
    kind = "Absorbed" if recipe.absorbs else "Random"
    if likelihood.outputs > 1 or not solver_of(likelihood).has_hessian:
        raise BadInput(
            f"{kind} effects need a smooth likelihood with one output, "
            f"and {likelihood.name} noise is not one.",
            "Name the groups' columns as features, and in --categorical, or use another --noise.",
        )
    if recipe.width > MOST_COLUMNS:
        raise BadInput(
            f"A fit with groups has at most {MOST_COLUMNS:,} other columns, not {recipe.width:,}.",
            "Move a text column of many levels to --groups or --absorb, or use fewer features.",
        )


@dataclass(frozen=True)
class GroupedFitter(Fitter, ABC):
    pilot: Pilot

    @classmethod
    def assembled(
        cls,
        design: Design,
        options: Options,
        setup: Formulation,
        optimum: Optimum,
        choice: Choice,
        pilot: Pilot,
        *more: Any,
    ) -> Self:
        """`design` and the problems still have rows without the effects."""
        panel, likelihood = pilot.problem.panel, pilot.problem.likelihood
        last = int(design.rows.gathered().index[-1])
        effects = panel.by_index(panel.z.times(pilot.effects), last)

        def conditional(rows: Rows) -> Rows:
            shape = replace(rows.shape, rows=len(panel.weight), weight=design.totals.n)
            return replace(with_effects(rows, effects), shape=shape)

        def moved(problem: Problem) -> Problem:
            rows = conditional(problem.original_rows)
            return replace(problem, original_rows=rows, likelihood=likelihood)

        totals = design.totals
        if likelihood.shape_count:
            totals = replace(
                totals, least_loss=float(likelihood.least_loss(panel.response) @ panel.weight)
            )
        design = replace(design, rows=conditional(design.rows), totals=totals)
        optimum = replace(optimum, problem=moved(optimum.problem), strength=choice.strength)
        tuned = Strength(optimum, choice.chosen_by, choice.curve, choice.notes, likelihood)
        return cls(
            design, options, replace(setup, problem=moved(setup.problem)), tuned, pilot, *more
        )

    @abstractmethod
    def _covariance(self) -> Covariance | None: ...

    @abstractmethod
    def _levels(self) -> tuple[LevelEffects, ...]:
        """In the recipe's order."""

    @cached_property
    def estimates(self) -> Estimates:
        return Estimates(self.design, self.setup, self.optimum, self._covariance())

    def _tester(self, covariance: Covariance) -> Tester:
        return WaldTester(self.design, self.optimum, covariance, self._rank)

    def _tests(self) -> tuple[Test | None, tuple[Test, ...]]:
        return super()._tests() if self.design.recipe.features else (None, ())

    def frozen(self, used: UsedRows) -> Fitted:
        return replace(super().frozen(used), groups=self._levels())

    def path(self) -> GroupedPath:
        return GroupedPath(self.pilot, self.setup.problem)

    def held_out(self) -> tuple[Floats, Floats]:
        path = GroupedPath.folded(self.pilot, self.setup.problem, self.options.prior, self.sampling)
        strengths: Floats = np.zeros(len(path.fits))
        if (curve := self.tuned.curve) is not None:
            strengths = curve.strengths[[curve.choice_without(at) for at in range(len(strengths))]]
        return path.log_likelihoods(strengths)
