"""When has Newton's method converged, and when will it not?

The certificate is the relative Newton decrement: the square root of the fall that one more step
promises, as a share of the objective. It is 0 just where the optimality conditions hold, and it
does not depend on the units or on the basis of the columns.

Where nothing else needs the Hessian of many classes, a floor under it gives an upper bound on the
decrement, and that bound must meet the same tolerance.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.rows.block import Block
from mlecli.solvers.newton.class_blocks import Classes, Floor
from mlecli.solvers.newton.descent import Iterate, negligible_loss
from mlecli.solvers.newton.steps import UNMOVED, Steps
from mlecli.solvers.problem import Penalty, Problem

TOLERANCE, STILL = 1e-10, 1e-8
"""Of the certificate, and of the step beside the coefficients."""
ROUNDING_TOLERANCE, NEARLY_STILL = 1e-7, 1e-5
"""The same, once rounding keeps the certificate from falling further."""
STALLS_TO_SETTLE, STALLS_TO_CERTIFY, STALLS_TO_GIVE_UP = 3, 6, 8
STALLS_ADRIFT = 30
"""A coefficient that still moves after this many is held by nothing that rounding shows."""
LOOSE_VARIANCE = 1e4
"""A coefficient that moves by 1 for 1 / this much loss may be on its way to infinity."""
SLIGHT_FALL = 1e-5
"""Of the loss, for the lightest row."""
SINGULAR = 1e13
"""A variance inflation factor."""
WIDENING = 1e-3
"""A step in the logarithm of a gap between cuts."""
MANY_COEFFICIENTS = 500
RUNAWAY_WEIGHT, RULED_OUT = 1e4, 100
"""In log-odds: for a standard deviation, and against a class. Many classes that are this nearly
separated take hundreds of Hessians more, and then rounding hides whether there is a limit."""
CHEAP_HESSIAN = 3
"""In evaluations."""
MOST_INFLATION = 1e8
"""Past this, the inverse of a Hessian no longer has eight digits."""


@dataclass
class Judge:
    problem: Problem
    penalty: Penalty
    steps: Steps
    watch: bool
    """Whether to stop, uncertified, on signs of separation."""
    classes: Classes | None = None
    """If a floor under their Hessian may certify the fit."""
    floor: Floor | None = None
    optimality: float = np.inf
    certified: bool = False
    flat: bool = False
    """Whether the decrement is within its tolerance, while some coefficient goes on moving."""
    widening: bool = False
    runaway: bool = False
    bounded: bool = False
    """Whether it was the floor that certified."""
    best: float = np.inf
    stalls: int = 0
    was_settled: bool = False
    last_objective: float = np.inf

    def is_finished(self, point: Iterate) -> bool:
        """Weigh one more iterate, and ask for a new Hessian if the next is likely the last."""
        problem, steps, quadratic = self.problem, self.steps, self.problem.likelihood.quadratic
        decrement, size = float(point.decrement[0]), float(np.abs(point.step).max())
        objective, slight = float(point.objective[0]), SLIGHT_FALL * problem.lightest
        self.optimality = self._relative(decrement, point)
        if self.watch and decrement < slight and size**2 > LOOSE_VARIANCE * decrement:
            return True
        if self.watch and self._runs_away(point):
            self.runaway = True
            return True

        fresh = steps.is_fresh(point.beta)
        expected = self._record(fresh)
        if self.watch and self.stalls >= STALLS_TO_SETTLE and self._widens(point):
            self.widening = True
            return True
        exact_step = problem.penalty.sparse or quadratic
        settled = self._is_settled(0.0 if exact_step else size / (1 + np.abs(point.beta).max()))
        if settled and not fresh and self._has_floor(point):
            return self._is_bounded(point)
        # Rounding can jog the coefficients for ever, but the Hessian must be from the end.
        renewed = self.was_settled and self.stalls >= STALLS_TO_CERTIFY
        self.certified, self.was_settled = settled and (fresh or renewed), settled
        # Separation shows only near the limit, so a loss that still falls must go on falling.
        falling = self.watch and self.last_objective - objective > slight
        self.last_objective = objective
        stuck = self.stalls >= STALLS_TO_GIVE_UP and not falling and self._singular
        self.flat = fresh and self.optimality <= ROUNDING_TOLERANCE and not self.certified
        self.flat &= problem.likelihood.may_separate and not problem.likelihood.shape_count
        # Any prior ends the drift by itself, however faint it is.
        adrift = self.flat and self.stalls >= STALLS_ADRIFT and self.penalty.flat.all()
        if self.certified or stuck or adrift:
            return True

        # The certificate and the standard errors need the Hessian at the last point.
        last = settled or (expected <= TOLERANCE / 3 and steps.price() < CHEAP_HESSIAN)
        steps.due |= last and not quadratic
        return False

    def _runs_away(self, point: Iterate) -> bool:
        """Whether most outcomes of many classes are ruled out, with the end still far off.

        Huge weights alone prove nothing, since one outlier can swell a standard deviation.
        """
        problem, outputs = self.problem, self.problem.likelihood.outputs
        if outputs <= 2 or problem.free.sum() <= MANY_COEFFICIENTS or not self.penalty.flat.all():
            return False
        far_off = point.decrement[0] > problem.lightest
        if not (far_off and np.abs(point.beta).max() > RUNAWAY_WEIGHT):
            return False
        count = partial(_ruled_out, problem.shaped(point.beta[0]))
        (ruled_out,) = problem.rows.sum(count, 2 * outputs)
        return bool(2 * ruled_out > problem.rows.shape.rows * outputs)

    def _widens(self, point: Iterate) -> bool:
        """Gaps are fitted by their logarithms, so their way to infinity is curved, and slow."""
        problem = self.problem
        if problem.cuts_hold or not problem.likelihood.support.ordered:
            return False
        return bool(point.step[0, problem.weight_count :].max(initial=0) > WIDENING)

    def _relative(self, decrement: float, point: Iterate) -> float:
        return float(np.sqrt(decrement / (abs(point.objective[0]) + negligible_loss(self.problem))))

    def _has_floor(self, point: Iterate) -> bool:
        """Whether there is one here that holds every weight in place, and time to wait for it."""
        if self.classes is None:
            return False
        if self.floor is None or np.abs(point.beta - self.floor.beta).max() > UNMOVED:
            self.floor = Floor(self.classes, point.beta[0], self.penalty)
        loose = self.watch and self.floor.loosest > LOOSE_VARIANCE
        if loose or self.floor.inflation > MOST_INFLATION or self.stalls >= STALLS_TO_CERTIFY:
            self.classes = self.floor = None
        return self.floor is not None

    def _is_bounded(self, point: Iterate) -> bool:
        assert self.floor is not None
        gradient = (point.evaluation.gradient + self.penalty.slope(point.beta)) * self.problem.free
        bound = float(np.vecdot(gradient, self.floor.times(gradient))[0])
        self.optimality = self._relative(abs(bound), point)
        self.certified = self.bounded = self.optimality <= TOLERANCE
        return self.certified

    def _record(self, fresh: bool) -> float:
        """Count any stall, and return the optimality that the next step should give."""
        # With an old Hessian, slow progress is still progress.
        progress = 0.5 if self.steps.wasted < 2 else 0.9
        self.stalls = self.stalls + 1 if self.optimality > self.best * progress else 0
        if fresh:
            contraction = self.optimality
        else:
            contraction = self.optimality / (self.best + 1e-300) if self.best < np.inf else 1.0
        self.best = min(self.best, self.optimality)
        return self.optimality * min(contraction, 1.0)

    def _is_settled(self, moving: float) -> bool:
        if self.stalls >= STALLS_TO_SETTLE:
            return bool(self.optimality <= ROUNDING_TOLERANCE and moving <= NEARLY_STILL)
        return bool(self.optimality <= TOLERANCE and moving <= STILL)

    @property
    def _singular(self) -> bool:
        inverse = self.steps.inverse
        return inverse is not None and self.steps.wasted == 0 and inverse.inflation > SINGULAR


def _ruled_out(beta: Floats, block: Block) -> tuple[int]:
    eta = block.eta(beta)
    return (int(np.count_nonzero(eta < eta.max(axis=0) - RULED_OUT)),)
