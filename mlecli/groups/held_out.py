"""Cross-validation with groups: each fold refits the weights and the levels' effects.

The spreads and shapes stay those of all the rows. Along the path of lambdas, a fold's weights
follow the quadratic expansion about its fit, which is exact for squared error, and its effects
follow them.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.groups.joint_mode import JointProblem
from mlecli.groups.panel import Charge, as_rows
from mlecli.likelihoods import Likelihood, Response
from mlecli.options import PriorOptions
from mlecli.rows.folds import Folds, deal
from mlecli.solvers.problem import Origin, Problem, Stage

TRACE = 1e-4
"""The share of its weight that a held-out row keeps beside absorbed effects. A level that is held
out whole thus gets its effect from its own rows, and is scored on what varies within it."""
NODES, PEAK_STEPS, LONGEST_MOVE = 15, 12, 0.7
"""For the mean of a held-out row's density over the doubt about its effects."""
UNMOVED = 1e12
"""A ridge, as a multiple of the curvature, that holds a weight at 0."""


@dataclass(frozen=True)
class Pilot:
    """A fit to all the rows, from which the folds set out."""

    problem: JointProblem
    """With no shapes to fit, and no penalty."""
    weights: Floats
    effects: Floats
    strength: float


@dataclass
class _FoldFit:
    weights: Floats
    hessian: Floats
    gradient: Floats
    """Both of the training loss, over the fold's share of the rows."""
    latest: Floats
    response: Response
    """This and the rest are of the held-out rows."""
    weight: Floats
    eta: Floats
    columns: Floats
    variances: Floats

    def move_to(self, charge: Charge) -> Floats:
        """Returns the loss's gradient at the new weights."""
        self.latest = self.latest + charge.step(self.hessian, self._slope, self.latest)[0]
        return self._slope

    @property
    def _slope(self) -> Floats:
        return self.gradient + self.hessian @ (self.latest - self.weights)

    @property
    def latest_eta(self) -> Floats:
        return self.eta + (self.latest - self.weights) @ self.columns


class GroupedPath:
    def __init__(self, pilot: Pilot, problem: Problem, folds: Folds | None = None) -> None:
        """With no `folds` there is one fit, to all the rows."""
        self.pilot, panel = pilot, pilot.problem.panel
        self.likelihood, self.columns = pilot.problem.likelihood, panel.columns
        self.charge, self.problem = Charge.of(problem, panel.columns), replace(problem, folds=folds)
        held, self.fits = folds.rows.gathered().held if folds else None, []
        for fold, share in enumerate(self.problem.shares):
            progress.advance("folds", fold, len(self.problem.shares))
            own = 0 * panel.weight if held is None else held[fold].astype(np.float64)
            self.fits.append(self._fitted(own, share))
        if folds is not None:  # From here on only their totals are wanted, beside the columns'.
            self.problem = replace(problem, folds=replace(folds, rows=problem.original_rows))

    @classmethod
    def folded(
        cls, pilot: Pilot, problem: Problem, settings: PriorOptions, whole_rows: bool
    ) -> "GroupedPath":
        rows, likelihood = (
            as_rows(pilot.problem.panel.block, problem.rows),
            pilot.problem.likelihood,
        )
        return cls(
            pilot, problem, deal(rows, likelihood, settings.folds, settings.seed, whole_rows)
        )

    def _fitted(self, held: Floats, share: float) -> _FoldFit:
        pilot, panel, rows = self.pilot, self.pilot.problem.panel, np.flatnonzero(held)
        weight = np.maximum(panel.weight - held, 0 if pilot.problem.precision else TRACE * held)
        charge = self.charge.times(pilot.strength * share)
        problem = replace(pilot.problem, panel=replace(panel, weight=weight), charge=charge)
        mode = problem.solve(problem.position(pilot.weights, pilot.effects))
        weights, last = mode.at.coefficients, mode.last
        variances = last.footing.solver.variances()[rows] * self.likelihood.factor
        if not problem.precision:  # A level that is held out whole is fitted to these very rows.
            variances[
                variances * last.footing.curvature[rows] > math.sqrt(TRACE) * self.likelihood.factor
            ] = 0
        return _FoldFit(
            weights,
            last.hessian / share,
            last.gradient / share,
            weights,
            panel.block.take(rows).response,
            held[rows],
            mode.at.eta[rows],
            last.footing.sweep.columns[:, rows],
            variances,
        )

    def _spread_out(self, vectors: list[Floats]) -> Floats:
        whole = np.zeros((len(vectors), len(self.problem.free)))
        whole[:, self.columns] = vectors
        return whole

    def _stage(self) -> Stage:
        losses = [
            self.likelihood.deviance(f.latest_eta[None], f.response) @ f.weight for f in self.fits
        ]
        beta = self._spread_out([fit.latest for fit in self.fits])
        return Stage(beta, np.full(len(beta), np.nan), np.array(losses))

    @cached_property
    def origin(self) -> Origin:
        curvatures, penalised = (
            self.fits[0].hessian.diagonal(),
            ~self.problem.penalty.flat[self.columns],
        )
        holding = Charge(0 * curvatures, np.diag(UNMOVED * curvatures.max() * penalised))
        gradient = self._spread_out([fit.move_to(holding) for fit in self.fits])
        for fit in self.fits:
            fit.latest = np.where(penalised, 0.0, fit.latest)
        return Origin(self._stage(), gradient, float(curvatures[penalised].max()))

    def at(self, strength: float) -> Stage:
        for fit in self.fits:
            fit.move_to(self.charge.times(strength))
        return self._stage()

    def log_likelihoods(self, strengths: Floats) -> tuple[Floats, Floats]:
        """Of each fold's held-out rows, at its own lambda; and their weight.

        Each row's density is averaged over the doubt about its effects, which for a level that is
        held out whole is the prior's spread.
        """
        likelihood, figures = self.likelihood, []
        for fit, strength in zip(self.fits, strengths, strict=True):
            fit.move_to(self.charge.times(strength))
            logs = _averaged(likelihood, fit.response, fit.latest_eta, fit.variances)
            figures.append(likelihood.log_likelihood(0.0, fit.weight.sum()) + logs @ fit.weight)
        folds = self.problem.folds
        assert folds is not None
        return np.asarray(folds.constants + figures), folds.held


def _averaged(likelihood: Likelihood, response: Response, eta: Floats, variances: Floats) -> Floats:
    """The logarithm of the mean of exp(-loss / c), where eta is normal. A row may know its eta far
    better than that, so the nodes lie about the peak of the product, by Newton's method."""
    spread, peak = np.sqrt(variances), np.zeros(len(eta))

    def depth(at: Floats) -> Floats:
        loss = likelihood.deviance((eta + spread * at)[None], response)
        return np.asarray(loss / likelihood.factor + np.square(at) / 2)

    for _ in range(PEAK_STEPS):
        there = (eta + spread * peak)[None]
        slope = likelihood.deviance_and_slope(there, response)[1][0] * spread / likelihood.factor
        bend = (
            1 + likelihood.working_curvature(there, response)[0, 0] * variances / likelihood.factor
        )
        peak -= np.clip((slope + peak) / bend, -LONGEST_MOVE, LONGEST_MOVE)
    logs, width = np.full(len(eta), -np.inf), bend**-0.5
    for place, mass in zip(*hermegauss(NODES), strict=True):
        logs = np.logaddexp(logs, math.log(mass) + place**2 / 2 - depth(peak + place * width))
    return np.asarray(logs + np.log(width) - math.log(2 * math.pi) / 2)
