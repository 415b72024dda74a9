"""A fit with absorbed effects, from its design to what is reported.

Each grouping's effects have a mean of 0 over the rows, and an unlisted intercept takes the rest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.building import Design
from mlecli.design.moments import measure
from mlecli.design.used_rows import UsedRows
from mlecli.errors import NoEstimate, counted, listing
from mlecli.fitting.fitter import Fitter
from mlecli.groups.absorbed import within_notes
from mlecli.groups.absorbed.pruning import Pruning
from mlecli.groups.absorbed.within import Runaway, Within
from mlecli.groups.absorbed.within_errors import within_covariance
from mlecli.groups.algebra.indicators import Membership
from mlecli.groups.choosing import Choice, choose
from mlecli.groups.grouped_fit import GroupedFitter, check_suited
from mlecli.groups.panel import as_rows, escape_ways, in_memory, largest_first, unsettled
from mlecli.inference.covariance import Covariance, check_request
from mlecli.likelihoods.figures import Parameter
from mlecli.likelihoods.likelihood import INFINITELY_FAR
from mlecli.model.fitted import Fitted
from mlecli.model.level_effects import LevelEffects
from mlecli.model.parts import Estimate, Test
from mlecli.optimum import formulation
from mlecli.optimum.formulation import Formulation
from mlecli.optimum.solving import Optimum
from mlecli.options import Options
from mlecli.rows.block import Block
from mlecli.solvers.problem import Solution

MOST_RESTARTS = 20
DIVERGING = 1e-3
"""What a weight still moves by in one step, when the loss has stopped falling."""


@dataclass(frozen=True)
class AbsorbedFitter(GroupedFitter):
    within: Within
    pruning: Pruning
    kept_levels: list[Ints]
    """For each grouping, largest first, the levels that the fitted rows have."""
    diverging: dict[int, int]
    """The columns whose weights run to infinity, and which way."""

    @classmethod
    def of(cls, design: Design, options: Options) -> "AbsorbedFitter":
        check_suited(design)
        check_request(design, options)
        design = in_memory(design)
        if options.prior.prior is None:
            setup, strength = formulation.formulate(design, options), 0.0
            likelihood = setup.problem.at(setup.problem.start)
        else:  # The fit without the groups gives lambda a first guess.
            pooled = Fitter.of(design, options)
            setup, strength, likelihood = pooled.setup, pooled.optimum.strength, pooled.likelihood
            setup = replace(setup, problem=replace(setup.problem, likelihood=likelihood))
        block, pruning = setup.problem.rows.gathered(), _pruning(design)
        sampling, diverging = design.recipe.weights_are == "sampling", dict[int, int]()
        for _ in range(MOST_RESTARTS):
            kept, members, levels = _kept(block, pruning, sampling)
            within = Within(design, setup.problem, kept, members)
            try:
                choice = choose(within, setup, options.prior, likelihood, strength, sampling)
            except Runaway as runaway:
                if not (rows := runaway.rows & (pruning.ways[pruning.kept] != 0)).any():
                    break
                pruning.separate(rows)
                direction = setup.problem.basis.original(runaway.direction)
                moving = np.flatnonzero(np.abs(direction) > DIVERGING)
                diverging |= {int(at): int(np.sign(direction[at])) for at in moving if at}
            else:
                return cls._of_optimum(
                    design, options, setup, choice, within, pruning, levels, diverging
                )
        raise unsettled("the levels' effects keep running to infinity")

    @classmethod
    def _of_optimum(
        cls,
        design: Design,
        options: Options,
        setup: Formulation,
        choice: Choice,
        within: Within,
        pruning: Pruning,
        levels: list[Ints],
        diverging: dict[int, int],
    ) -> "AbsorbedFitter":
        mode, panel, problem = within.optimum, within.panel, setup.problem
        free = ~problem.is_weight
        free[panel.columns] = True
        beta, pilot = np.zeros(len(free)), within.pilot(choice.strength)
        beta[free], effects = mode.at.coefficients, pilot.effects.copy()
        for member, own in zip(panel.z.members, panel.z.split(effects), strict=True):
            mean = float(member.totals(panel.weight) @ own[0] / panel.weight.sum())
            own -= mean
            beta[0] += mean
        # The folds have no intercept to fit, so theirs is part of the offset.
        joint = replace(pilot.problem, panel=replace(panel, offset=panel.offset + beta[0]))
        pilot = replace(pilot, problem=joint, effects=effects)
        solution = Solution(beta, mode.at.deviance, "Newton", within.iterations, mode.optimality)
        problem = replace(problem, free=free, start=beta)
        design = _narrowed(design, within, pruning)
        if design.clusters == 1:
            check_request(design, options)
        fitter = cls.assembled(
            design,
            options,
            setup,
            Optimum(problem, 0.0, solution),
            choice,
            pilot,
            within,
            pruning,
            levels,
            diverging,
        )
        if fitter.exact:
            exact = within.likelihood.scaled_to(0.0, design.totals.n)
            return replace(fitter, tuned=replace(fitter.tuned, likelihood=exact))
        return fitter

    @property
    def _rank(self) -> int:
        return len(self.within.panel.x) + self.within.levels

    @property
    def _parameter_count(self) -> int:
        return self._rank + self.likelihood.shape_count + self.likelihood.estimates_scale

    def _covariance(self) -> Covariance | None:
        return within_covariance(
            self.design, self.optimum, self.likelihood, self.options, self.within
        )

    def _parameters(self) -> tuple[list[Parameter], list[Parameter]]:
        """Cuts are measured from the effects' mean, which has no error."""
        usual, own = super()._parameters()
        return usual, [p._replace(low=np.nan, high=np.nan) if p.label else p for p in own]

    def _metrics(self) -> dict[str, float | None]:
        metrics, within = super()._metrics(), self.within
        if self.likelihood.quadratic and len(within.panel.x) and within.within > 0:
            metrics["within_r2"] = 1 - 2 * self.deviance / within.within
        return metrics

    def _tests(self) -> tuple[Test | None, tuple[Test, ...]]:
        return super()._tests() if len(self.within.panel.x) else (None, ())

    @cached_property
    def _lost(self) -> dict[int, Estimate]:
        """The columns that have no estimate of their own."""
        terms, flat = self.design.recipe.terms, self.setup.problem.penalty.flat
        columns = self.within.relations.columns.tolist()
        if self.optimum.problem.rotation is not None:
            return {}
        lost = {at: Estimate(terms[at], None, None, status="aliased") for at in columns if flat[at]}
        for at, way in self.diverging.items():
            lost[at] = Estimate(terms[at], None, None, status="diverges", direction=way)
        return lost

    @cached_property
    def _sets(self) -> list[tuple[Ints, Ints]]:
        """For the largest grouping and each other: the sets of their levels that rows connect."""
        tables = self.within.linkage.tables
        return [tables[0, other].components() for other in range(1, len(self.kept_levels))]

    @cached_property
    def _relation(self) -> tuple[Floats, Floats] | None:
        """Weights and effects that add 0 to every fitted row: a random mixture of all such."""
        relations, z, random = self.within.relations, self.within.panel.z, np.random.default_rng(0)
        shares = random.uniform(0.5, 1, len(relations.columns))
        shares *= self.setup.problem.penalty.flat[relations.columns]
        weights, effects = shares @ relations.weights, -shares @ relations.effects
        first, *others = z.split(effects)
        for (down, across), other in zip(self._sets, others, strict=True):
            if sets := int(across.max()):
                shifts = random.permutation(sets + 1) * np.sqrt(2)
                first += shifts[down]
                other -= shifts[across]
        if not (effects.any() or weights.any()):
            return None
        padded = np.pad(weights, (0, self.likelihood.shape_count))
        return self.optimum.problem.original(padded)[0], effects

    def _levels(self) -> tuple[LevelEffects, ...]:
        z, pruning, summaries = self.within.panel.z, self.pruning, []
        for at, (levels, member) in enumerate(zip(self.kept_levels, z.members, strict=True)):
            effects = pruning.limits[at] * INFINITELY_FAR
            rows, relation = np.zeros((2, len(effects)))
            effects[levels], rows[levels] = (
                z.split(self.pilot.effects)[at][0],
                member.totals(self.within.panel.weight),
            )
            if self._relation is not None:
                relation[levels] = z.split(self._relation[1])[at][0]
            kept = () if self._relation is None else tuple(relation.tolist())
            summaries.append(
                LevelEffects((tuple(effects.tolist()),), tuple(rows.tolist()), relation=kept)
            )
        return tuple(summaries[at] for at in np.argsort(largest_first(self.design.recipe.groups)))

    def _notes(self, tests: Sequence[Test | None]) -> Iterator[str]:
        yield from super()._notes(tests)
        yield from self.pruning.notes()
        groupings, terms = self.pruning.groupings, self.design.recipe.terms
        if self.optimum.problem.rotation is None:
            flat = self.setup.problem.penalty.flat
            yield from within_notes.of_lost_columns(
                self.within, groupings, terms, flat, self.diverging
            )
        for (_, sets), other in zip(self._sets, groupings[1:], strict=True):
            if count := int(sets.max()):
                yield (
                    f"{listing([groupings[0].name, other.name])} fall into "
                    f"{counted(count + 1, 'set')} that no row connects. The weights are not "
                    "affected, but effects can be compared only within a set."
                )
        yield from within_notes.of_few_rows(self.within, groupings)

    def frozen(self, used: UsedRows) -> Fitted:
        fitted = super().frozen(used)
        assert fitted.training is not None
        estimates = (self._lost.get(at, each) for at, each in enumerate(fitted.estimates, start=1))
        relation = () if self._relation is None else tuple(self._relation[0].tolist())
        training = replace(fitted.training, across_levels=relation)
        return replace(fitted, estimates=tuple(estimates), training=training)


def _pruning(design: Design) -> Pruning:
    block, groups = design.rows.gathered(), design.recipe.groups
    assert block.groups is not None
    order = largest_first(groups)
    members = [Membership.plain(block.groups[at], groups[at].count) for at in order]
    units = np.ones(len(block)) if design.recipe.weights_are == "sampling" else block.weight
    ways = escape_ways(design.likelihood, block.response)
    return Pruning([groups[at] for at in order], members, units, ways)


def _kept(
    block: Block, pruning: Pruning, sampling: bool
) -> tuple[Block, list[Membership], list[Ints]]:
    """The rows that are left; their levels, numbered anew; and those levels' old numbers."""
    if pruning.kept.all():
        return block, list(pruning.members), [np.arange(each.count) for each in pruning.members]
    rows = np.flatnonzero(pruning.kept)
    block, members, levels = replace(block, groups=None, z=None).take(rows), [], []
    if sampling:
        block = replace(block, weight=block.weight / block.weight.mean())
    if block.cluster is not None:
        block = replace(block, cluster=_renumbered(block.cluster)[0])
    for member in pruning.members:
        codes, present = _renumbered(member.codes[rows])
        members.append(Membership.plain(codes, len(present)))
        levels.append(present)
    return block, members, levels


def _renumbered(codes: Ints) -> tuple[Ints, Ints]:
    """The codes with no gaps, and which were there."""
    present = np.bincount(codes) > 0
    return (np.cumsum(present) - 1)[codes], np.flatnonzero(present)


def _narrowed(design: Design, within: Within, pruning: Pruning) -> Design:
    """With the totals and the clusters of the rows that are left."""
    design = replace(design, intercept_rows=as_rows(within.panel.block, design.rows))
    if pruning.kept.all():
        return design
    likelihood = design.likelihood
    totals = measure(design.intercept_rows, likelihood)[1]
    if why := likelihood.degenerate(totals.mean):
        raise NoEstimate(f"In the rows that are left, the target {why}.", "Use --groups instead.")
    n = float(pruning.kept.sum()) if design.recipe.weights_are == "sampling" else totals.n
    design = replace(
        design, totals=replace(totals, n=n, mean=totals.mean + design.scaling.target_shift)
    )
    if (codes := design.rows.gathered().cluster) is None:
        return design
    present = _renumbered(codes[pruning.kept])[1]
    ways = tuple(_renumbered(way[present])[0] for way in design.cluster_ways)
    return replace(design, cluster_ways=ways, clusters=min(int(way.max()) + 1 for way in ways))
