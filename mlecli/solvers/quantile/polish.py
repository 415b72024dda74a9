"""From the last interior point of one fit to its exact optimum, and the duality gap there.

The iterations leave both sides a little off, since their equations grow ill-conditioned. The rows
that the fit touches, each scaled to weight 1, give well-conditioned ones. Where ties or a faint
prior have left those rows in doubt, a few steps of an active-set method settle them.
"""

from dataclasses import replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.solvers.arrow import PseudoInverse
from mlecli.solvers.quantile.interior_point import Point, System, zeroed

MOST_STEPS = 30
ROUNDING = 1e-14
FAINTEST = 1e-10
"""Of the largest ridge: a move that it bends less than this is flat."""


def polished(system: System, point: Point) -> tuple[Floats, float]:
    face, rounding = Face(system, point), ROUNDING * float(np.abs(system.targets).sum())
    rough = face.rough, _gap(system, face.rough, point.dual)
    # Among equal optima, the first of these is preferred.
    found = [face.best(), face.onto(face.rough), rough]
    enough = rounding + min(100 * rounding, 1e-10 * float(np.abs(face.residual).sum()))
    for _ in range(MOST_STEPS):
        if min(gap for _, gap in found) <= enough or (further := face.stepped()) is None:
            break
        face = Face(system, further, inherited=True)
        found.append(face.onto(face.rough))
    allowed = min(gap for _, gap in found) + rounding
    return next((fit for fit in found if fit[1] <= allowed), found[-1])


class Face:
    """The fits that pass through the rows that `point` touches."""

    def __init__(self, system: System, point: Point, inherited: bool = False) -> None:
        """If `inherited` from another face, the point's dual says which side each row is on."""
        self.system, self.point, self.rough = system, point, zeroed(system, point)
        self.weights = point.touching / np.square(system.sizes)
        self.inverse = PseudoInverse(system.grams(self.weights), 1e-13)
        """Its null space holds the moves that keep to the face."""
        self.moving = np.ones_like(self.rough)
        self.moving[:, system.lasso] = ~point.touching[:, len(system.y) :]
        self.residual = system.targets - system.times(self.rough)
        self.dual = np.where(point.touching | inherited, point.dual, np.sign(self.residual))

    def best(self) -> tuple[Floats, float]:
        """A ridge leaves a quadratic to minimise on the face. Without one, any point will do."""
        if not self.system.l2.any():
            return self.onto(self.point.steady * self.moving + 0.0)
        beta = self._projected(self.rough)
        return self.onto(beta - self._newton(self.system.imbalance(beta, self.dual), False))

    def onto(self, beta: Floats) -> tuple[Floats, float]:
        """`beta` moved exactly onto the face, with its gap."""
        beta = self._projected(beta)
        duals = np.clip(self._balanced(beta), -1, 1), self.point.dual
        return beta, min(_gap(self.system, beta, dual) for dual in duals)

    def _projected(self, start: Floats) -> Floats:
        system, beta = self.system, start
        for _ in range(2):
            pull = system.transposed_times(self.weights * (system.targets - system.times(beta)))
            beta = beta + self.inverse.times(pull) * self.moving
        # What has cancelled is 0. Only a pure ridge holds a weight that is lost beside the others.
        ridged = (system.l2 > 0) & (system.l1 == 0)
        size = np.maximum(np.abs(start), np.abs(beta).max() * ~ridged)
        return np.where(np.abs(beta) > ROUNDING * size, beta, 0.0)

    def _balanced(self, beta: Floats) -> Floats:
        """The nearest dual that balances what the touching rows can. It may be out of bounds."""
        system, dual = self.system, self.dual
        for _ in range(2):
            change = self.inverse.times(system.imbalance(beta, dual))
            dual = dual + self.weights * system.times(change)
        return dual

    def _newton(self, slope: Floats, along_flats: bool) -> Floats:
        """The step up the face that the ridge's curvature gives: none, or a long one, if flat."""
        bend, null, empty = 2 * self.system.l2, self.inverse.null, self.inverse.empty
        least = FAINTEST * bend.max()
        values, vectors = np.linalg.eigh((null.T * bend) @ null)
        values, bend = (
            np.where(each > least, each, least if along_flats else np.inf)
            for each in (values, bend)
        )
        axes = null @ vectors
        return np.asarray((slope @ axes / values @ axes.T + slope * empty / bend) * self.moving)

    def stepped(self) -> Point | None:
        """Let go of the rows whose dual is out of bounds, or slide downhill to the next row."""
        system, touching, beta = self.system, self.point.touching, self._projected(self.rough)
        wanted = self._balanced(beta)
        dual = np.clip(wanted, -1, 1)
        point = replace(self.point, beta=beta, dual=dual)
        slope = self.inverse.unseen(self.inverse.unseen(system.imbalance(beta, wanted)))
        change, longest = np.asarray(-slope * self.moving), np.inf
        if system.l2.any():
            change, longest = np.asarray(-self._newton(slope, True)), 1.0
        closing = dual * system.times(change) * ~touching
        room = np.maximum(dual * (system.targets - system.times(beta)), 0)
        lengths = np.divide(room, closing, np.full(room.shape, np.inf), where=closing > 0)
        length = min(lengths.min(), longest)
        excess = np.abs(wanted - dual) * system.sizes
        if excess.max() > np.abs(slope).max() or length == np.inf:
            released = excess > excess.max() / 2
            return replace(point, touching=touching & ~released) if released.any() else None
        if not change.any():
            return None
        return replace(point, beta=beta + length * change, touching=touching | (lengths == length))


def _gap(system: System, beta: Floats, dual: Floats) -> float:
    """How far above the minimum the objective can be."""
    residual, imbalance = system.targets - system.times(beta), system.imbalance(beta, dual)
    ridged = np.square(imbalance) / (4 * system.l2 + 1e-200)
    # Columns are of size 1, so this is how far away the optimum could be, even if beta is 0.
    reach = max(np.abs(beta).max(), np.abs(residual).sum() / system.sizes.sum())
    unbalanced = np.minimum(ridged, np.abs(imbalance) * reach)
    return float((np.abs(residual) - dual * residual).sum() + unbalanced.sum())
