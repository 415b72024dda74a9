"""Minimise sum |y - A b| - pull'b + sum(l2 b^2), for several problems at once.

The dual has a variable u in [-1, 1] for each row, with A'u + pull = 2 l2 b. This is the
Frisch-Newton method of Portnoy and Koenker: Mehrotra's predictor and corrector on that pair.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.rows.matrix import Matrix
from mlecli.solvers.arrow import Arrow, Arrows

MOST_ITERATIONS = 120
TO_THE_BOUNDARY = 0.9995
WARM, COLD = 0.5, 2.0
"""The first gap of each row, as a share of a typical residual."""


@dataclass(frozen=True)
class System:
    """The rows of A and y: the weighted data, then one for each L1 penalty."""

    x: Matrix
    y: Floats
    weight: Floats
    """(fits, rows)."""
    pull: Floats
    """(fits, width): from the tilt of a quantile, and from rows whose sign is taken as known."""
    l1: Floats
    l2: Floats
    lean: float = 0.0
    """The share of the rows expected below the fit, less the share above."""
    reach: float = np.inf
    """A mean residual past which those signs cannot hold, so that the search is given up."""

    def of_fits(self, fits: Ints) -> "System":
        return replace(self, weight=self.weight[fits], pull=self.pull[fits])

    def of_columns(self, columns: Ints) -> "System":
        pull, l1, l2 = self.pull[:, columns], self.l1[columns], self.l2[columns]
        return replace(self, x=self.x.select(columns), pull=pull, l1=l1, l2=l2)

    @cached_property
    def lasso(self) -> Ints:
        """The columns with an L1 penalty."""
        return np.flatnonzero(self.l1)

    @cached_property
    def lasso_weights(self) -> Floats:
        return self.l1[self.lasso]

    @cached_property
    def sizes(self) -> Floats:
        """What each row has been multiplied by."""
        lasso = np.broadcast_to(self.lasso_weights, (len(self.weight), len(self.lasso)))
        return np.hstack([self.weight, lasso])

    @cached_property
    def targets(self) -> Floats:
        return np.asarray(self.sizes * np.r_[self.y, np.zeros(len(self.lasso))])

    @cached_property
    def _arrows(self) -> Arrows:
        return Arrows(self.x)

    def parts(self, values: Floats) -> tuple[Floats, Floats]:
        return values[:, : len(self.y)], values[:, len(self.y) :]

    def times(self, beta: Floats) -> Floats:
        product = np.concatenate([self.x.times(beta), beta[:, self.lasso]], axis=1)
        product *= self.sizes
        return product

    def transposed_times(self, values: Floats) -> Floats:
        data, lasso = self.parts(values * self.sizes)
        product = self.x.transposed_times(data)
        product[:, self.lasso] += lasso
        return product

    def imbalance(self, beta: Floats, dual: Floats) -> Floats:
        """What the dual's constraint is off by."""
        return 2 * self.l2 * beta - self.transposed_times(dual) - self.pull

    def grams(self, weights: Floats, extra: Floats | float = 0.0) -> Arrow:
        """A' diag(weights) A, with `extra` added to its diagonal."""
        data, lasso = self.parts(weights * self.sizes * self.sizes)
        diagonal = np.zeros_like(self.pull) + extra
        diagonal[:, self.lasso] += lasso
        arrow = self._arrows.of(data)
        arrow.add_to_diagonal(diagonal)
        return arrow


@dataclass(frozen=True)
class Point:
    beta: Floats
    dual: Floats
    touching: Mask
    """The rows that the fit passes through: those whose dual stays off its bounds."""
    iterations: int
    steady: Floats
    """The last `beta` with a gap over 1e-7. Among equal optima, later ones wander by rounding."""
    lost: bool = False
    """Whether the search went past the system's reach."""


def minimise(system: System, beta: Floats, tolerance: float, warm: bool) -> Point:
    """Stop when the gap is `tolerance` of what a typical row adds. Outliers do not loosen it."""
    if not beta.size:
        return Point(beta, np.sign(system.targets), system.targets == 0, 1, beta)
    least, weight = _least(system, beta, warm), system.weight.mean(axis=1)
    state, steady, lost = _State.first(system, beta, least, warm), beta, False
    for iteration in range(MOST_ITERATIONS):
        if iteration % 4 == 3 or iteration == 0:
            typical = _typical(system, state.residual, least)
        going = state.gap > tolerance * typical
        if not going.all():
            unbalanced = np.abs(np.vecdot(system.imbalance(state.beta, state.dual), state.beta))
            going |= unbalanced > max(tolerance, 1e-9) * typical * state.residual.shape[1]
            going &= state.gap > 1e-4 * tolerance * typical
        strayed = np.abs(system.parts(state.residual)[0]).mean(axis=1) > system.reach * weight
        if (lost := bool(strayed.any())) or not going.any():
            break
        steady = state.beta if state.gap[0] > 1e-7 * typical[0] else steady
        state = state.advanced(going)
    # Rows are judged in their own units: a residual's, or for an L1 penalty a coefficient's.
    units = system.sizes * (typical / weight)[:, None]
    largest = np.abs(state.beta).max(axis=1, keepdims=True)
    system.parts(units)[1][:] += system.lasso_weights * largest
    room = np.minimum(np.minimum(state.up, state.down), np.sqrt(tolerance))
    touching = np.maximum(state.above, state.below) < units * room
    return Point(state.beta, state.dual, touching, max(iteration, 1), steady, lost)


def _least(system: System, beta: Floats, warm: bool) -> Floats:
    """What stands in for a typical residual where the fit meets most rows."""
    sizes = np.abs(system.y[system.y != 0]) if system.y.any() else np.ones(1)
    least = 1e-4 * float(np.median(sizes)) * system.weight.mean(axis=1) + 1e-200
    if warm:  # Such a fit has little loss, and its penalty sets the scale.
        least += np.minimum(np.abs(beta) @ system.l1 / len(system.y), 1e4 * least) / 4
    return np.asarray(least)


def _typical(system: System, residual: Floats, least: Floats) -> Floats:
    data = np.abs(system.parts(residual)[0][:, :: len(system.y) // 500 + 1])
    place = 2 * data.shape[1] // 3
    return np.asarray(np.partition(data, place, axis=1)[:, place] + least)


class _State:
    """One iterate. The residual is above - below; up = 1 - u and down = 1 + u are the dual's room.

    On the central path, above * up = below * down is the same in every row.
    """

    def __init__(
        self, system: System, beta: Floats, above: Floats, below: Floats, up: Floats, down: Floats
    ) -> None:
        self.system, self.beta = system, beta
        self.above, self.below, self.up, self.down = above, below, up, down
        self.residual, self.dual = above - below, (down - up) / 2
        self.gap = (np.vecdot(above, up) + np.vecdot(below, down)) / above.shape[1]

    @classmethod
    def first(cls, system: System, beta: Floats, least: Floats, warm: bool) -> "_State":
        residual = system.targets - system.times(beta)
        mu = _typical(system, residual, least)[:, None] * (WARM if warm else COLD)
        cushion = (mu + mu * (mu / (np.hypot(residual, mu) + np.abs(residual)))) / 2
        above, below = np.maximum(residual, 0) + cushion, np.maximum(-residual, 0) + cushion
        if warm:
            return cls(system, beta, above, below, mu / above, mu / below)
        dual = np.zeros_like(above)
        system.parts(dual)[0][:] = -system.lean
        return cls(system, beta, above, below, 1 - dual, 1 + dual)

    def advanced(self, going: Mask) -> "_State":
        """A predictor that aims at a gap of 0 tells the corrector how much of it to keep."""
        system, above, below, up, down = self.system, self.above, self.below, self.up, self.down
        upper, lower = above / up, below / down
        weights = 1 / (upper + lower)
        solve = system.grams(weights, 2 * system.l2).solver(1e-15)

        def direction(pull: Floats) -> tuple[Floats, Floats]:
            change = solve(-system.imbalance(self.beta, weights * pull + self.dual))
            return change, weights * (pull - system.times(change))

        _, dual = direction(self.residual)
        d_above, d_below = upper * dual - above, -(lower * dual + below)
        primal, length = self._lengths(d_above, d_below, dual)
        # The gap is bilinear in the two lengths.
        rise, fall = np.vecdot(d_above, dual), np.vecdot(d_below, dual)
        slope = np.vecdot(d_above, up) + np.vecdot(d_below, down)
        change = primal * slope - length * (np.vecdot(self.residual, dual) + primal * (rise - fall))
        kept = np.maximum(1 + change / (self.gap * dual.shape[1]), 0)
        aim = (self.gap * kept**3 / 2)[:, None]

        to_above = (aim + d_above * dual) / up - above
        to_below = (aim - d_below * dual) / down - below
        change, dual = direction(to_below - to_above)
        d_above, d_below = to_above + upper * dual, to_below - lower * dual
        primal, length = ((each * going)[:, None] for each in self._lengths(d_above, d_below, dual))
        dual *= length
        slacks = above + primal * d_above, below + primal * d_below, up - dual, down + dual
        return _State(system, self.beta + primal * change, *slacks)

    def _lengths(self, d_above: Floats, d_below: Floats, dual: Floats) -> tuple[Floats, Floats]:
        """The longest primal and dual steps, up to 1, that leave every slack positive."""
        primal = -np.minimum((d_above / self.above).min(axis=1), (d_below / self.below).min(axis=1))
        rate = np.maximum((dual / self.up).max(axis=1), -(dual / self.down).min(axis=1))
        if self.system.l2.any():  # A ridge ties the two sides together.
            primal = rate = np.maximum(primal, rate)
        return (
            TO_THE_BOUNDARY / np.maximum(primal, TO_THE_BOUNDARY),
            TO_THE_BOUNDARY / np.maximum(rate, TO_THE_BOUNDARY),
        )


def zeroed(system: System, point: Point) -> Floats:
    """The coefficients, with exact zeros where the fit touches an L1 penalty's row."""
    beta = point.beta.copy()
    beta[:, system.lasso] *= ~point.touching[:, len(system.y) :]
    return beta + 0.0
