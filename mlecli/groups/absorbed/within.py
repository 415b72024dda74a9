"""The fit within the absorbed levels: its start, the columns that are lost, and its optimum."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.design.building import ROUNDING, Design
from mlecli.errors import NoEstimate, counted
from mlecli.groups.algebra.conjugate_gradients import Linkage, Projection
from mlecli.groups.algebra.indicators import Membership
from mlecli.groups.held_out import Pilot
from mlecli.groups.joint_mode import SWEPT, Footing, JointMode, JointProblem, Sweep
from mlecli.groups.panel import Charge, PanelData
from mlecli.likelihoods import Likelihood
from mlecli.optimum.solving import AS_GOOD
from mlecli.rows.block import Block
from mlecli.solvers.linalg import dependencies
from mlecli.solvers.problem import Problem

SUSPECT = 1e-3
"""A column with this share of its length left is swept again, to see whether any really is."""
MOST_SWEEPS = 4
NO_VARIATION = 100 * ROUNDING
"""Of a column's size."""
MOST_GROWTH = 3e5
"""A column whose residual on the earlier ones is smaller by this factor is their combination."""


class Runaway(Exception):
    """Some rows are predicted perfectly in a limit, so the fit must start again without them."""

    def __init__(self, rows: Mask, direction: Floats) -> None:
        self.rows, self.direction = rows, direction


@dataclass(frozen=True)
class Relations:
    """Combinations of the columns that are sums of the levels' effects."""

    columns: Ints
    """The one that is left out for each."""
    alone: Mask
    """Whether that is the whole combination."""
    weights: Floats
    """(relations, the problem's width)."""
    effects: Floats
    """(relations, effects)."""


class Within:
    """The engine that `choose` drives."""

    def __init__(self, design: Design, problem: Problem, block: Block, members: list[Membership]):
        self.problem, self.design = problem, design
        columns = np.flatnonzero(problem.free & problem.is_weight)[1:]
        panel = PanelData.of(block, columns, members)
        self.linkage = Linkage.of(panel.z)
        self.levels = panel.z.size - len(members) + 1
        """As fixest counts them: each grouping after the first repeats the intercept."""
        likelihood = problem.at(problem.start)
        curvature, target = _linearised(design, panel, likelihood)
        solver, both = Projection(self.linkage, curvature), np.vstack([panel.x, target])
        sweep, gram = self._swept(panel, both, solver, curvature)
        self.relations = self._relations(panel, sweep, gram, curvature.sum())
        kept = np.flatnonzero(~np.isin(columns, self.relations.columns))
        taken = kept if len(kept) < len(columns) else slice(len(columns))
        self.panel = replace(panel, x=panel.x[taken], columns=columns[kept])
        self.charge = Charge.of(problem, self.panel.columns)
        self.mode: JointMode | None = None
        self._check_spare()
        own = Sweep(sweep.columns[taken], sweep.leans[taken])
        self.footing = Footing(curvature, solver, own, gram[np.ix_(kept, kept)])
        self.pull, self.target_leans, self.within = gram[-1, kept], sweep.leans[-1], gram[-1, -1]
        self.iterations = 1

    def _swept(
        self, panel: PanelData, columns: Floats, solver: Projection, curvature: Floats
    ) -> tuple[Sweep, Floats]:
        """The columns and their Gram matrix, with any that the effects absorb down to rounding."""
        sweep = Sweep(columns, np.zeros((len(columns), panel.z.size)))
        before = np.einsum("jr,jr,r->j", columns, columns, curvature)
        for _ in range(MOST_SWEEPS):
            sweep = sweep.again(panel.z, solver, curvature, 0.0, SWEPT)
            gram = sweep.gram(curvature, 0.0)
            left = gram.diagonal()
            if not (
                (left < SUSPECT**2 * before) & (left > self._rounding(panel, curvature.sum()))
            ).any():
                break
            before = left
        return sweep, gram

    def _rounding(self, panel: PanelData, weight: float) -> Floats:
        """The sum of squares that rounding alone may leave in each column, and then the target."""
        design = self.design
        sizes = np.maximum(design.size / design.scaling.scale, 1.0)
        if self.problem.rotation is not None:
            sizes = np.full(self.problem.width, sizes.max())
        return np.asarray(weight * np.square(NO_VARIATION * np.r_[sizes[panel.columns], 0]))

    def _relations(self, panel: PanelData, sweep: Sweep, gram: Floats, weight: float) -> Relations:
        alone = (gram.diagonal() <= self._rounding(panel, weight))[:-1]
        flat = np.flatnonzero(self.problem.penalty.flat[panel.columns] & ~alone)
        suspects: Ints = flat[:0]
        found: Floats = np.empty((0, len(flat)))
        if len(flat):
            suspects, found, _ = dependencies(gram[np.ix_(flat, flat)], MOST_GROWTH)
        combinations = np.zeros((len(suspects), len(alone)))
        combinations[:, flat] = found
        combinations = np.vstack([np.eye(len(alone))[alone], combinations])
        weights = np.zeros((len(combinations), self.problem.width))
        weights[:, panel.columns] = combinations
        lost = panel.columns[np.r_[np.flatnonzero(alone), flat[suspects]]]
        return Relations(
            lost, np.arange(len(lost)) < alone.sum(), weights, combinations @ sweep.leans[:-1]
        )

    def _check_spare(self) -> None:
        n, flat = self.panel.weight.sum(), int(self.problem.penalty.flat[self.panel.columns].sum())
        if self.levels + flat >= n and not self.problem.likelihood.may_saturate:
            raise NoEstimate(
                f"With {counted(self.levels, 'absorbed effect')}, {counted(flat, 'column')} and "
                f"{counted(n, 'observation')}, any target would be fitted exactly.",
                "Absorb fewer columns, or give their levels a prior with --groups.",
            )

    def _joint(self, likelihood: Likelihood, charge: Charge) -> JointProblem:
        shapes, solver_for = likelihood.shape_count, partial(Projection, self.linkage)
        charge = charge.padded(len(self.panel.x) + shapes)
        size = self.problem.target_size
        return JointProblem(self.panel, likelihood, solver_for, 0.0, charge, shapes > 0, size)

    def fit(self, strength: float, likelihood: Likelihood) -> Likelihood:
        charge, count = self.charge.times(strength), len(self.panel.x)
        joint = self._joint(likelihood, charge)
        if self.mode is None:
            weights = charge.step(self.footing.gram, -self.pull, np.zeros(count))[0]
            effects = self.target_leans - weights @ self.footing.sweep.leans
        else:
            weights, effects = self.mode.at.coefficients[:count], self.mode.at.effects
        start = joint.position(np.r_[weights, likelihood.off_boundary()], effects)
        mode = joint.solve(start, self.footing)
        if mode.runaway is not None:
            direction = np.zeros(self.problem.width)
            direction[self.panel.columns] = mode.last.coefficients[:count]
            raise Runaway(mode.runaway, direction)
        for shapes in mode.at.likelihood.boundaries():
            there = joint.position(
                np.r_[mode.at.coefficients[:count], shapes], mode.at.effects, mode.at.eta
            )
            if there.deviance <= mode.at.deviance + AS_GOOD * (
                abs(there.deviance) + len(there.eta)
            ):
                mode = replace(mode, at=there)
        if len(mode.at.likelihood.restarts()):
            raise mode.at.likelihood.no_peak()
        self.mode, self.footing = mode, mode.last.footing
        self.iterations += mode.iterations
        # With no prior the errors allow for what the effects use up, and under one the scale must.
        n = self.panel.weight.sum() - (self.levels if strength else 0)
        self.likelihood = mode.at.likelihood.scaled_to(mode.at.deviance, n)
        return self.likelihood

    def lost_values(self, column: int) -> Floats:
        """Of a column that the effects absorb alone."""
        return self.panel.z.times(
            self.relations.effects[list(self.relations.columns).index(column)]
        )

    @property
    def optimum(self) -> JointMode:
        assert self.mode is not None
        return self.mode

    def pilot(self, strength: float) -> Pilot:
        count, at = len(self.panel.x), self.optimum.at
        joint = replace(self._joint(self.likelihood, self.charge), fits_shapes=False)
        return Pilot(joint, at.coefficients[:count], at.effects, strength)

    @property
    def information(self) -> Floats:
        return self.footing.gram / self.likelihood.factor


def _linearised(design: Design, panel: PanelData, likelihood: Likelihood) -> tuple[Floats, Floats]:
    """Each row's curvature and working target, at an eta between its own outcome and the mean."""
    response, eta = panel.response, panel.response.y[None]
    if not likelihood.link_function.in_target_units:
        trials = 1.0 if response.trials is None else response.trials
        means = (likelihood.observed(response) + design.totals.mean[:, None]) / (trials + 1)
        eta = likelihood.first_intercepts(means)
    curvature = likelihood.working_curvature(eta, response)[0, 0]
    slope = likelihood.deviance_and_slope(eta, response)[1][0]
    step = np.divide(slope, curvature, out=np.zeros_like(slope), where=curvature > 0)
    return curvature * panel.weight, eta[0] - panel.offset - step
