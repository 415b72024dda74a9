"""Minimise sum |y - A b| - pull'b + sum(l2 b^2), for several problems at once.

The dual has a variable u in [-1, 1] for each row, with A'u + pull = 2 l2 b. This is the
Frisch-Newton method of Portnoy and Koenker: Mehrotra's predictor and corrector on that pair.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.rows.matrix import Matrix
from mlecli.solvers.linalg import solver

MOST_ITERATIONS = 120


@dataclass(frozen=True)
class System:
    """The rows of A and y: weighted data; sums of screened-out rows; one for each L1 penalty."""

    x: Matrix
    y: Floats
    weight: Floats
    """(fits, rows)."""
    lumps: Floats
    """(fits, lumps, width + 1), with the target last."""
    l1: Floats
    l2: Floats
    tilt: float = 0.0
    """Each row of data adds this times its residual, which moves the median to a quantile."""

    @cached_property
    def pull(self) -> Floats | float:
        return self.tilt * self.x.transposed_times(self.weight) if self.tilt else 0.0

    def of_fits(self, fits: Ints) -> "System":
        return replace(self, weight=self.weight[fits], lumps=self.lumps[fits])

    def of_columns(self, columns: Ints) -> "System":
        lumps, l1, l2 = self.lumps[..., np.r_[columns, -1]], self.l1[columns], self.l2[columns]
        return replace(self, x=self.x.select(columns), lumps=lumps, l1=l1, l2=l2)

    @cached_property
    def lasso(self) -> Ints:
        """The columns with an L1 penalty."""
        return np.flatnonzero(self.l1)

    @cached_property
    def lasso_weights(self) -> Floats:
        return self.l1[self.lasso]

    @property
    def targets(self) -> Floats:
        zeros = np.zeros((len(self.weight), len(self.lasso)))
        return np.hstack([self.weight * self.y, self.lumps[..., -1], zeros])

    @property
    def sizes(self) -> Floats:
        """What each row has been multiplied by."""
        lasso = np.broadcast_to(self.lasso_weights, (len(self.weight), len(self.lasso_weights)))
        return np.hstack([self.weight, np.ones(self.lumps.shape[:2]), lasso])

    def parts(self, values: Floats) -> list[Floats]:
        ends = len(self.y), len(self.y) + self.lumps.shape[1]
        return [values[:, : ends[0]], values[:, ends[0] : ends[1]], values[:, ends[1] :]]

    def times(self, beta: Floats) -> Floats:
        lumped = np.matvec(self.lumps[..., :-1], beta)
        return np.hstack(
            [self.weight * self.x.times(beta), lumped, self.lasso_weights * beta[:, self.lasso]]
        )

    def transposed_times(self, values: Floats) -> Floats:
        data, lumped, lasso = self.parts(values)
        product = self.x.transposed_times(self.weight * data)
        product += np.vecmat(lumped, self.lumps[..., :-1])
        product[:, self.lasso] += self.lasso_weights * lasso
        return product

    def imbalance(self, beta: Floats, dual: Floats) -> Floats:
        """What the dual's constraint is off by."""
        return 2 * self.l2 * beta - self.transposed_times(dual) - self.pull

    def grams(self, weights: Floats) -> Floats:
        data, lumped, lasso = self.parts(weights)
        grams = self.x.grams(data * np.square(self.weight))
        if self.lumps.shape[1]:
            lumps = self.lumps[..., :-1]
            grams += (lumps.swapaxes(1, 2) * lumped[:, None]) @ lumps
        grams[:, self.lasso, self.lasso] += np.square(self.lasso_weights) * lasso
        return grams


@dataclass(frozen=True)
class Point:
    beta: Floats
    dual: Floats
    touching: Mask
    """The rows that the fit passes through: those whose dual stays off its bounds."""
    iterations: int
    steady: Floats
    """The last `beta` with a gap over 1e-7. Among equal optima, later ones wander by rounding."""


def minimise(system: System, beta: Floats, tolerance: float, warm: bool) -> Point:
    """Stop when the gap is `tolerance` of what a typical row adds. Outliers do not loosen it."""
    targets = system.targets
    if not beta.size:
        return Point(beta, np.sign(targets), targets == 0, 1, beta)
    residual = targets - system.times(beta)
    sizes = np.abs(system.y[system.y != 0]) if system.y.any() else np.ones(1)
    least = 1e-4 * float(np.median(sizes)) * system.weight.mean(axis=1) + 1e-200
    if warm:  # A fit that meets most rows has little loss, and its penalty sets the scale.
        least += np.minimum(np.abs(beta) @ system.l1 / len(system.y), 1e4 * least) / 4
    # The residual is above - below; up = 1 - u and down = 1 + u are the room left to the dual.
    # They start on the central path, where above * up = below * down = mu.
    mu = _typical(system, residual, least)[:, None] * (0.2 if warm else 2.0)
    cushion = (mu + mu * (mu / (np.hypot(residual, mu) + np.abs(residual)))) / 2
    above, below = np.maximum(residual, 0) + cushion, np.maximum(-residual, 0) + cushion
    up, down = (mu / above, mu / below) if warm else (np.ones_like(above), np.ones_like(below))
    if not warm:
        up[:, : len(system.y)], down[:, : len(system.y)] = 1 + system.tilt, 1 - system.tilt
    steady = beta
    for iteration in range(MOST_ITERATIONS):
        gap = (np.vecdot(above, up) + np.vecdot(below, down)) / residual.shape[1]
        imbalance = system.imbalance(beta, (down - up) / 2)
        if iteration % 4 == 3 or iteration == 0:
            typical = _typical(system, above - below, least)
        unbalanced = np.abs(np.vecdot(imbalance, beta)) / residual.shape[1]
        going = (gap > tolerance * typical) | (unbalanced > max(tolerance, 1e-9) * typical)
        going &= gap > 1e-4 * tolerance * typical
        if not going.any():
            break
        steady = beta if gap[0] > 1e-7 * typical[0] else steady
        state = _State(system, (above, below, up, down), imbalance)
        change, dual, d_above, d_below, primal_length, dual_length = state.corrected(gap)
        primal_length, dual_length = primal_length * going[:, None], dual_length * going[:, None]
        beta = beta + primal_length * change
        above, below = above + primal_length * d_above, below + primal_length * d_below
        up, down = up - dual_length * dual, down + dual_length * dual
    # Rows are judged in their own units: a residual's, or for an L1 penalty a coefficient's.
    units = system.sizes * (typical / system.weight.mean(axis=1))[:, None]
    system.parts(units)[2][:] += system.lasso_weights * np.abs(beta).max(axis=1, keepdims=True)
    touching = np.maximum(above, below) < units * np.minimum(
        np.minimum(up, down), np.sqrt(tolerance)
    )
    return Point(beta, (down - up) / 2, touching, max(iteration, 1), steady)


def _typical(system: System, residual: Floats, least: Floats) -> Floats:
    data = np.abs(system.parts(residual)[0][:, :: len(system.y) // 500 + 1])
    place = 2 * data.shape[1] // 3
    return np.asarray(np.partition(data, place, axis=1)[:, place] + least)


Slacks = tuple[Floats, Floats, Floats, Floats]
Direction = tuple[Floats, Floats, Floats, Floats, Floats, Floats]


class _State:
    """The Newton equations at one iterate."""

    def __init__(self, system: System, slacks: Slacks, imbalance: Floats) -> None:
        self.system, self.imbalance = system, imbalance
        self.above, self.below, self.up, self.down = slacks
        self.upper, self.lower = self.above / self.up, self.below / self.down
        self.weights = 1 / (self.upper + self.lower)
        normal = system.grams(self.weights)
        np.einsum("fii->fi", normal)[:] += 2 * system.l2
        self.solve = solver(normal, 1e-15)

    def corrected(self, gap: Floats) -> Direction:
        _, dual, d_above, d_below, primal, length = self._direction(-self.above, -self.below)
        reached = np.vecdot(self.above + primal * d_above, self.up - length * dual)
        reached += np.vecdot(self.below + primal * d_below, self.down + length * dual)
        aim = (gap * (reached / (gap * dual.shape[1])) ** 3 / 2)[:, None]
        return self._direction(
            (aim + d_above * dual) / self.up - self.above,
            (aim - d_below * dual) / self.down - self.below,
        )

    def _direction(self, to_above: Floats, to_below: Floats) -> Direction:
        system, pull = self.system, to_below - to_above
        right = system.transposed_times(self.weights * pull) - self.imbalance
        change = self.solve(right)
        dual = self.weights * (pull - system.times(change))
        d_above, d_below = to_above + self.upper * dual, to_below - self.lower * dual
        primal = _reach(np.minimum(d_above / self.above, d_below / self.below))
        length = _reach(np.minimum(-dual / self.up, dual / self.down))
        if system.l2.any():  # A ridge ties the two sides together.
            primal = length = np.minimum(primal, length)
        return change, dual, d_above, d_below, primal, length


def _reach(rates: Floats) -> Floats:
    """The longest step, up to 1, that leaves positive what shrinks at these relative rates."""
    return np.asarray(0.9995 / np.maximum(-rates.min(axis=1, keepdims=True), 0.9995))


def zeroed(system: System, point: Point) -> Floats:
    """The coefficients, with exact zeros where the fit touches an L1 penalty's row."""
    beta = point.beta.copy()
    beta[:, system.lasso] *= ~point.touching[:, point.touching.shape[1] - len(system.lasso) :]
    return beta + 0.0
