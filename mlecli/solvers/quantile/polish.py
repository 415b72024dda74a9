"""From the last interior point of one fit to its exact optimum, and the duality gap there.

The iterations leave both sides a little off, since their equations grow ill-conditioned. The rows
that the fit touches, each scaled to weight 1, give well-conditioned ones.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats
from mlecli.solvers.quantile.interior_point import Point, System, zeroed

MOST_SLIDES = 10


def polished(system: System, point: Point) -> tuple[Floats, float]:
    rounding = 1e-14 * float(np.abs(system.targets).sum())
    face = Face(system, point)
    found = [face.best(), face.onto(face.rough), (face.rough, _gap(system, face.rough, point.dual))]
    for _ in range(0 if system.l2.any() else MOST_SLIDES):
        if min(gap for _, gap in found) <= 100 * rounding or (further := face.slid()) is None:
            break
        face = Face(system, further)
        found.append(face.onto(face.rough))
    allowed = min(gap for _, gap in found) + rounding
    return next((fit for fit in found if fit[1] <= allowed), found[-1])


class Face:
    """The fits that pass through the rows that `point` touches."""

    def __init__(self, system: System, point: Point) -> None:
        self.system, self.point, self.rough = system, point, zeroed(system, point)
        self.weights = point.touching / np.square(system.sizes)
        self.gram = system.grams(self.weights)[0]
        self.inverse = np.linalg.pinv(self.gram, 1e-13, hermitian=True)
        self.moving = np.ones_like(self.rough)
        self.moving[:, system.lasso] = self.rough[:, system.lasso] != 0
        self.residual = system.targets - system.times(self.rough)

    @cached_property
    def along(self) -> Floats:
        """The projection onto the moves that keep to the face."""
        return np.asarray(np.eye(len(self.gram)) - self.inverse @ self.gram)

    def best(self) -> tuple[Floats, float]:
        """A ridge leaves a quadratic to minimise on the face. Without one, any point will do."""
        l2 = self.system.l2
        if not l2.any():
            return self.onto(self.point.steady * self.moving + 0.0)
        bend = (self.along * 2 * l2) @ self.along.T
        least = 1e-10 * l2.max() / (bend.trace() + 1e-300)
        return self.onto(self.rough, np.linalg.pinv(bend, least, hermitian=True))

    def onto(self, beta: Floats, newton: Floats | None = None) -> tuple[Floats, float]:
        """`beta` moved exactly onto the face, with its gap."""
        system, point = self.system, self.point
        dual = np.where(point.touching, point.dual, np.sign(self.residual))
        for _ in range(2):
            pull = system.transposed_times(self.weights * (system.targets - system.times(beta)))
            beta = beta + pull @ self.inverse * self.moving
            if newton is not None:
                beta = beta - system.imbalance(beta, dual) @ newton * self.moving
            dual = dual + self.weights * system.times(system.imbalance(beta, dual) @ self.inverse)
        return beta, min(_gap(system, beta, u) for u in (np.clip(dual, -1, 1), point.dual))

    def slid(self) -> Point | None:
        """Downhill along the face to the next row: a slope can be too slight for the iterations."""
        system, apart = self.system, ~self.point.touching
        if self.along.trace() < 0.5:
            return None
        down = system.transposed_times(np.sign(self.residual) * apart) + system.pull
        down = down @ self.along @ self.along
        closing = system.times(down)
        ahead = apart & (self.residual * closing > 0)
        if not ahead.any():
            return None
        lengths = np.divide(self.residual, closing, np.full(ahead.shape, np.inf), where=ahead)
        touching = ~apart | (lengths == lengths.min())
        return replace(self.point, beta=self.rough + lengths.min() * down, touching=touching)


def _gap(system: System, beta: Floats, dual: Floats) -> float:
    """How far above the minimum the objective can be."""
    residual, imbalance = system.targets - system.times(beta), system.imbalance(beta, dual)
    ridged = np.square(imbalance) / (4 * system.l2 + 1e-200)
    # Columns are of size 1, so this is how far away the optimum could be, even if beta is 0.
    reach = max(np.abs(beta).max(), np.abs(residual).sum() / system.sizes.sum())
    unbalanced = np.minimum(ridged, np.abs(imbalance) * reach)
    return float((np.abs(residual) - dual * residual).sum() + unbalanced.sum())
