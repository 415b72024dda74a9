"""Newton's method for weights and effects together. It serves random and absorbed effects alike:

    minimise  loss(offset + X w + Z u) + precision |u|^2 / 2 + penalty(w)

where absorbed effects have a precision of 0. The effects are eliminated from each step by sweeping
the columns: each is replaced with its residual on Z, in the rows' present curvature.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.groups.algebra.indicators import Indicators, shared_out
from mlecli.groups.panel import Charge, PanelData, unsettled
from mlecli.likelihoods import Likelihood
from mlecli.solvers.linalg import made_convex
from mlecli.solvers.newton.convergence import ROUNDING_TOLERANCE, TOLERANCE

MOST_STEPS, MOST_HALVINGS = 200, 50
SWEPT, ROUGHLY = 1e-9, 1e-2
"""What a sweep may leave of a column's part along Z: at the end, and while the fit is far off."""
SLICE_CELLS = 60_000
STALE, FRESH = 0.1, 1e-5
"""How far the fit may move, as the certificate measures it, before the columns are swept again:
on the way, and for the errors at the end."""
NUDGE = 0.1
"""In units of the noise, or of the effects' prior."""
SLOW = 0.2
"""A step that leaves this share of the certificate."""
ROUNDING = 1e-13
"""Of a sum over the rows."""
NO_RESIDUAL = 1e-29
"""Of the target's size: a loss this small is rounding."""
NO_GAIN, DRIFT = 1e-9, 0.01
"""A row whose eta moves by the second, while the loss falls by the first, runs to infinity."""


def loss_size(likelihood: Likelihood, curvature: Floats) -> float:
    """What sets the rounding of a loss in which large terms cancel, as they do for large counts."""
    return 0.0 if likelihood.link_function.in_target_units else float(np.abs(curvature).sum())


class EffectSolver(Protocol):
    def solve(self, sums: Floats, enough: Floats) -> Floats:
        """(Z'WZ + precision)^-1 b for each b, with a squared error of at most about `enough`."""

    def variances(self) -> Floats:
        """z' (Z'WZ + precision)^-1 z for each row z, or about that."""


@dataclass(frozen=True)
class Sweep:
    """X = columns + Z leans."""

    columns: Floats
    leans: Floats
    """(columns, effects)."""
    shared: bool = False
    """Whether the columns are another's. If not, sweeping them again uses them up."""

    @classmethod
    def none(cls, x: Floats, z: Indicators) -> "Sweep":
        return cls(x, np.zeros((len(x), z.size)), shared=True)

    def again(
        self, z: Indicators, solver: EffectSolver, curvature: Floats, precision: float, left: float
    ) -> "Sweep":
        """What is `left` along Z is at most this share of each column's length."""
        if not len(self.columns):
            return self

        def measured(column: Floats) -> tuple[Floats, float]:
            weighted = curvature * column
            return z.sums(weighted), float(weighted @ column)

        sums, lengths = map(np.array, zip(*shared_out(measured, self.columns, z.rows), strict=True))
        change = solver.solve(sums - precision * self.leans, left**2 * np.abs(lengths))
        columns = np.empty(self.columns.shape) if self.shared else self.columns

        def subtract(at: int) -> None:
            np.subtract(self.columns[at], z.times(change[at]), out=columns[at])

        list(shared_out(subtract, range(len(columns)), z.rows))
        return Sweep(columns, self.leans + change)

    def gram(self, curvature: Floats, precision: float) -> Floats:
        """The Hessian in the weights, when the effects follow them. Nothing in it cancels."""
        size = max(SLICE_CELLS // (len(self.columns) + 1), 4 * len(self.columns))

        def part(start: int) -> Floats:
            columns = self.columns[:, start : start + size]
            return np.asarray((columns * curvature[start : start + size]) @ columns.T)

        gram = sum(shared_out(part, range(0, len(curvature), size), self.columns.size))
        return np.asarray(gram + precision * self.leans @ self.leans.T if precision else gram)


@dataclass(frozen=True)
class Position:
    coefficients: Floats
    """The weights, and then any shapes that are fitted."""
    effects: Floats
    eta: Floats
    likelihood: Likelihood
    deviance: float
    objective: float
    slopes: Floats
    """(1 + shapes, rows), times the rows' weights."""


@dataclass(frozen=True)
class Footing:
    """All that follows from the rows' curvature."""

    curvature: Floats
    solver: EffectSolver
    sweep: Sweep
    gram: Floats
    convex: bool = True
    """If not, the rows' working curvature stood in for their own."""


@dataclass(frozen=True)
class Stride:
    """The Newton step from a position, and what was computed on the way to it."""

    coefficients: Floats
    effects: Floats
    eta: Floats
    decrement: float
    footing: Footing
    shape_leans: Floats
    """(shapes, effects)."""
    hessian: Floats
    gradient: Floats
    """Both of the loss, in the coefficients."""


@dataclass(frozen=True)
class JointMode:
    at: Position
    last: Stride
    iterations: int
    optimality: float
    runaway: Mask | None = None
    """The rows that are predicted ever more perfectly. If there are any, there is no mode."""


@dataclass(frozen=True)
class JointProblem:
    panel: PanelData
    likelihood: Likelihood
    solver_for: Callable[[Floats], EffectSolver]
    """From the rows' curvature. It raises `LinAlgError` if that leaves no minimum."""
    precision: float
    charge: Charge
    fits_shapes: bool = False
    target_size: float = 0.0

    def position(
        self, coefficients: Floats, effects: Floats, eta: Floats | None = None
    ) -> Position:
        panel, count = self.panel, len(self.panel.x)
        if eta is None:
            eta = panel.offset + coefficients[:count] @ panel.x + panel.z.times(effects)
        likelihood = self.likelihood.with_shapes(coefficients[count:])
        with np.errstate(all="ignore"):
            losses, slopes = likelihood.deviance_and_slope(eta[None], panel.response)
            deviance = float(losses @ panel.weight)
            slopes *= panel.weight
        prior = self.precision * float(effects @ effects) / 2 + self.charge.value(coefficients)
        return Position(coefficients, effects, eta, likelihood, deviance, deviance + prior, slopes)

    def solve(self, here: Position, footing: Footing | None = None) -> JointMode:
        """A `footing` from elsewhere saves sweeping. For a quadratic loss it must be exact."""
        optimality, moved, slow = 1.0, np.inf, False
        for iteration in range(MOST_STEPS):
            left = SWEPT
            if not self.likelihood.quadratic:
                left = float(np.clip(optimality**2, SWEPT, ROUGHLY))
            if footing is None or not self.likelihood.quadratic:
                # With no prior a sweep is iterative, and a slightly old one still steers well.
                sweeps = moved > (FRESH if left == SWEPT or self.precision or slow else STALE)
                footing = self._footing(here, footing, left if sweeps else None)
                moved = (left if left > SWEPT else 0.0) if sweeps else moved
            stride, before = self._stride(here, footing, left), optimality
            optimality = float(np.sqrt(abs(stride.decrement) / self._yardstick(here)))
            moved, slow = moved + optimality, optimality > SLOW * before or self.fits_shapes
            settled = optimality <= TOLERANCE or before / 2 < optimality <= ROUNDING_TOLERANCE
            if here.objective <= NO_RESIDUAL * self.target_size and self.likelihood.quadratic:
                return JointMode(here, stride, iteration, 0.0)
            if (drifting := self._drifting(stride)) is not None:
                if stride.decrement < NO_GAIN * self.panel.weight.min():
                    return JointMode(here, stride, iteration, optimality, drifting)
            elif settled and footing.convex and (left == SWEPT or self.precision):
                return JointMode(here, stride, iteration, optimality)
            elif settled and not footing.convex:
                here = self._nudged(here, footing)
                continue
            here = self._along(here, stride)
        off = f"still off by {optimality:.1e}" if footing and footing.convex else "at no peak"
        raise unsettled(f"the levels' effects are {off}")

    def _nudged(self, here: Position, footing: Footing) -> Position:
        """Off a saddle, as where a heavy-tailed level lies midway between its two rows."""
        reach = 1.0 if self.precision else footing.curvature.mean() ** -0.5
        moves = NUDGE * reach * np.random.default_rng(0).standard_normal(len(here.effects))
        return self.position(here.coefficients, here.effects + moves)

    def _yardstick(self, here: Position) -> float:
        weight = self.panel.weight
        return abs(here.objective) + self.likelihood.negligible_loss(weight.sum(), weight.min())

    def _drifting(self, stride: Stride) -> Mask | None:
        if self.precision or not self.likelihood.may_separate or np.abs(stride.eta).max() < DRIFT:
            return None
        return np.asarray(np.abs(stride.eta) >= DRIFT)

    def _along(self, here: Position, stride: Stride) -> Position:
        size = self.target_size or loss_size(self.likelihood, stride.footing.curvature)
        allowed = here.objective + ROUNDING * (self._yardstick(here) + size)
        for share in 0.5 ** np.arange(MOST_HALVINGS):
            there = self.position(
                here.coefficients + share * stride.coefficients,
                here.effects + share * stride.effects,
                here.eta + share * stride.eta,
            )
            if there.objective <= allowed + NO_GAIN * (stride.decrement < NO_GAIN):
                return there
        raise unsettled("no step improves the levels' effects")

    def _footing(self, here: Position, earlier: Footing | None, left: float | None) -> Footing:
        """With nothing `left` to ask for, the columns stay as they were swept."""
        eta, panel, first = here.eta[None], self.panel, np.zeros(1, dtype=np.intp)
        sweep = earlier.sweep if earlier else Sweep.none(panel.x, panel.z)
        curvature = here.likelihood.curvature(eta, panel.response, (first, first))[0] * panel.weight
        try:
            solver, convex = self.solver_for(curvature), True
        except np.linalg.LinAlgError:
            curvature = here.likelihood.working_curvature(eta, panel.response)[0, 0] * panel.weight
            solver, convex = self.solver_for(curvature), False
        if left is not None:
            sweep = sweep.again(panel.z, solver, curvature, self.precision, left)
        return Footing(curvature, solver, sweep, sweep.gram(curvature, self.precision), convex)

    def _stride(self, here: Position, footing: Footing, left: float) -> Stride:
        z, count, solver, sweep = self.panel.z, len(self.panel.x), footing.solver, footing.sweep
        pull, hessian = z.sums(here.slopes[0]) + self.precision * here.effects, footing.gram
        gradient = sweep.columns @ here.slopes[0] - self.precision * sweep.leans @ here.effects
        wanted = TOLERANCE / 10 if left == SWEPT else left / 10
        own = -solver.solve(pull[None], np.array([wanted**2 * self._yardstick(here)]))[0]
        shape_leans: Floats = np.empty((0, z.size))
        if self.fits_shapes:
            across, among = self._shape_curvature(here)
            sums = z.column_sums(across, np.ones(1))
            shape_leans = solver.solve(sums, left**2 * np.abs(among.diagonal()))
            mixed = across @ sweep.columns.T
            hessian = np.block([[hessian, mixed.T], [mixed, among - sums @ shape_leans.T]])
            gradient = np.r_[gradient, here.slopes[1:].sum(axis=1) - shape_leans @ pull]
        firm = made_convex(hessian) if self.fits_shapes else hessian
        step, decrement = self.charge.step(firm, gradient, here.coefficients)
        decrement -= float(own @ pull)
        own -= step[count:] @ shape_leans
        eta = z.times(own) + step[:count] @ sweep.columns if count else z.times(own)
        effects = own - step[:count] @ sweep.leans
        return Stride(step, effects, eta, decrement, footing, shape_leans, hessian, gradient)

    def _shape_curvature(self, here: Position) -> tuple[Floats, Floats]:
        """Between eta and each shape in each row, and among the shapes in all."""
        lower, panel = np.tril_indices(len(here.slopes)), self.panel
        entries = here.likelihood.curvature(here.eta[None], panel.response, lower) * panel.weight
        among = np.empty((len(here.slopes),) * 2)
        among[lower] = among.T[lower] = entries.sum(axis=1)
        return entries[lower[1] == 0][1:], among[1:, 1:]
