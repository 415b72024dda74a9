"""To the peak of the marginal likelihood, and the certificate that it is one.

A few rounds of a fixed point come near it. Newton's method follows, on a Hessian that is measured
by differences of the gradient and kept up by BFGS. The certificate is the length, in standard
errors, of one more step, by a Hessian that was measured at the peak and is positive there.
"""

from dataclasses import dataclass

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.errors import NoEstimate
from mlecli.groups.joint_mode import loss_size
from mlecli.groups.panel import unsettled
from mlecli.groups.random.marginal import DIFFERENCE, Appraisal, MarginalLikelihood
from mlecli.solvers.linalg import made_convex

TOLERANCE, ROUNDING_TOLERANCE = 1e-6, 1e-4
"""The second holds once rounding keeps the certificate from falling."""
WARM_ROUNDS, WARM_GAIN = 8, 0.05
MOST_STEPS, MOST_HALVINGS = 150, 20
STEPS_A_MEASURE, MOST_MODELESS = 8, 12
LONGEST_STEP = 2.0
"""As a multiple of a coordinate's size. It does not hold for the weights."""
STILL = 10.0
"""In steps of a difference: a Hessian that was measured this near holds."""
ROUNDING, CANCELLING = 1e-11, 1e-15
"""Of the value, and of the terms that cancel in it."""
NEAR = 0.01
"""In standard errors: from here on the integral should be as close as it will be at the end."""
FLAT = 3e-5
"""An eigenvalue of the Hessian, scaled to a unit diagonal, that differences cannot tell from 0."""
LARGEST_SPREAD = 1e7


@dataclass(frozen=True)
class Curvature:
    point: Floats
    steps: Floats
    hessian: Floats
    """With no penalty."""
    whole: bool
    """If not, the weights' own block is only Laplace's information about them."""
    information: Floats
    moved: dict[int, Floats]
    """The `information` after each of the steps that is not a weight's."""

    def holds_at(self, point: Floats) -> bool:
        return bool(np.abs(np.linalg.solve(self.steps.T, point - self.point)).max() <= STILL)


@dataclass(frozen=True)
class Peak:
    marginal: MarginalLikelihood
    at: Appraisal
    curvature: Curvature
    iterations: int
    optimality: float


@dataclass
class Ascent:
    marginal: MarginalLikelihood
    here: Appraisal
    iterations: int = 0
    modeless: int = 0
    """How many points were tried at which the effects have no mode."""

    def _value(self, at: Appraisal) -> float:
        return at.value + self.marginal.charge.value(at.point)

    def _moves_to(self, point: Floats, allowance: float = 0.0) -> bool:
        """Whether the point is better, or worse by no more than the allowance."""
        try:
            with np.errstate(all="ignore"):
                there = self.marginal.at(point, self.here)
        except (np.linalg.LinAlgError, NoEstimate):
            self.modeless += 1
            if self.modeless > MOST_MODELESS:
                raise unsettled("near it, the levels' effects have no single mode") from None
            return False
        allowed = self._value(self.here) + allowance
        if better := bool(self._value(there) <= allowed and np.isfinite(there.gradient).all()):
            self.here = there
        return better

    @property
    def _rounding(self) -> float:
        here = self.here
        cancelled = CANCELLING * loss_size(here.likelihood, here.curvature)
        return ROUNDING * (abs(here.value) + len(here.eta)) + cancelled

    def warm_up(self) -> None:
        for _ in range(WARM_ROUNDS):
            before = self._value(self.here)
            if not self._moves_to(self.marginal.improved(self.here)):
                break
            self.iterations += 1
            if before - self._value(self.here) < WARM_GAIN:
                break

    def peak(self, curvature: Curvature | None = None) -> Peak:
        curvature = curvature or self._measured(whole=False)
        hessian, optimality, unmeasured = made_convex(curvature.hessian), np.inf, 0
        for _ in range(MOST_STEPS):
            progress.advance("spreads", self.iterations, self.iterations + 5)
            marginal, here, before = self.marginal, self.here, optimality
            step, decrement = marginal.charge.step(hessian, here.gradient, here.point)
            optimality = float(np.sqrt(max(decrement, 0)))
            settled = optimality <= TOLERANCE or before / 2 < optimality <= ROUNDING_TOLERANCE
            # Too rough an integral has ripples, which show as steps that fall short.
            struggling = not unmeasured and ROUNDING_TOLERANCE < before < 1
            if (settled or struggling or optimality <= NEAR < before) and (
                finer := marginal.refined(here, hessian)
            ):
                self.marginal, self.here = finer, finer.at(here.point, here)
                optimality = np.inf
                continue
            if settled:
                if not (curvature.whole and curvature.holds_at(here.point)):
                    curvature = self._measured(whole=True)
                elif self._leaves_saddle(curvature):
                    curvature = self._measured(whole=False)
                else:
                    return self._settled(curvature, optimality)
                hessian, unmeasured = made_convex(curvature.hessian), 0
                continue
            share = self._search(step, decrement)
            self.iterations, unmeasured = self.iterations + 1, unmeasured + 1
            if not share and unmeasured == 1 and curvature.whole:
                break
            if share < 1 or unmeasured >= max(STEPS_A_MEASURE, len(curvature.moved)):
                curvature = self._measured(whole=not share)
                hessian, unmeasured = made_convex(curvature.hessian), 0
            else:
                hessian = _bfgs(hessian, step, self.here.gradient - here.gradient)
        raise unsettled(f"the groups' spreads are still off by {optimality:.1e} standard errors")

    def _search(self, step: Floats, decrement: float) -> float:
        """Move along the step. Returns the share of it that was taken, perhaps 0."""
        marginal, here = self.marginal, self.here
        if np.abs(here.point[marginal.first_spread :]).max() > LARGEST_SPREAD:
            raise NoEstimate(
                "A spread grows without bound: the levels' effects leave no noise in the rows.",
                "Make one row of each level, and fit without the groups.",
            )
        sizes = np.ones(len(step))
        sizes[: min(marginal.leading, len(here.weights))] = np.inf
        sizes[marginal.first_spread :] = (
            marginal.spreads.sizes(here.point[marginal.first_spread :]) + 0.1
        )
        longest = min(LONGEST_STEP / np.abs(step / sizes).max(initial=1e-300), 1.0)
        allowance = self._rounding + ROUNDING_TOLERANCE**2 * (decrement < ROUNDING_TOLERANCE**2)
        for share in longest * 0.5 ** np.arange(MOST_HALVINGS):
            if self._moves_to(here.point + share * step, allowance):
                return float(share)
        return 0.0

    def _measured(self, whole: bool) -> Curvature:
        """An L1 penalty gives no errors, so under one the weights' block is never measured."""
        marginal = self.marginal
        if not np.array_equal(folded := marginal.folded(self.here.point), self.here.point):
            self.here = marginal.at(folded)
        here, count = self.here, min(marginal.leading, len(self.here.weights))
        steps, first = marginal.steps(here), 0 if whole and not marginal.charge.l1.any() else count
        bends, moved = np.zeros_like(steps), {}
        for at in range(first, len(steps)):
            there = marginal.at(here.point + steps[at], here)
            bends[at] = steps @ (there.gradient - here.gradient)
            if at >= count:
                moved[at] = there.information
        bends[:first] = bends.T[:first]
        if first:
            bends[:count, :count] = (
                steps[:count, :count] @ here.information @ steps[:count, :count].T
            )
        hessian = np.linalg.solve(steps, np.linalg.solve(steps, (bends + bends.T) / 2).T)
        return Curvature(here.point, steps, hessian, whole or not count, here.information, moved)

    def _leaves_saddle(self, curvature: Curvature) -> bool:
        """Whether the value falls along a direction of negative curvature, as it may from 0."""
        marginal, start, steps = self.marginal, self.here.point, curvature.steps
        count = min(marginal.leading, len(self.here.weights))
        active = (marginal.charge.l1 == 0) | (start != 0)
        firm = curvature.hessian + marginal.charge.ridge + np.diag(1e100 * ~active)
        others = firm[count:, count:] - firm[count:, :count] @ np.linalg.solve(
            made_convex(firm[:count, :count]) if count else firm[:0, :0], firm[:count, count:]
        )
        unit = np.sqrt(np.abs(others.diagonal())) + 1e-150
        values, vectors = np.linalg.eigh(others / unit / unit[:, None])
        if values[0] > FLAT:
            return False
        direction = np.r_[np.zeros(count), vectors[:, 0] / unit]
        direction /= np.abs(direction / steps.diagonal()).max() * DIFFERENCE
        for share in 8 * 0.25 ** np.arange(6) if values[0] < 0 else ():
            if self._moves_to(start + share * direction, -self._rounding):
                return True
        raise NoEstimate(
            "The data do not determine the groups' spreads: several sets of them fit equally well.",
            "Leave out a grouping that repeats another, or a slope that varies too little within "
            "the levels. Or write || for |, which sets the correlations to 0.",
        )

    def _settled(self, curvature: Curvature, optimality: float) -> Peak:
        """A spread or a shape that has all but reached its limit is put exactly there."""
        for moved in self.marginal.boundaries(self.here.point):
            self._moves_to(moved(self.here.point), self._rounding)
        return Peak(self.marginal, self.here, curvature, self.iterations, optimality)


def _bfgs(hessian: Floats, step: Floats, change: Floats) -> Floats:
    bend = hessian @ step
    if step @ change <= 0.1 * step @ bend:
        return hessian
    return np.asarray(
        hessian + np.outer(change, change) / (step @ change) - np.outer(bend, bend) / (step @ bend)
    )
