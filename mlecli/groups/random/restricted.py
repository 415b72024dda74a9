"""The marginal likelihood under a squared-error loss, where the integral is exact.

With each root R in units of sigma, H = R Z'WZ R + I, and Q the least of loss + |u|^2,

    -log p(y) = n log(sigma sqrt(2 pi)) + Q / (2 sigma^2) + log det(H) / 2

REML integrates over the weights too, which adds log det(their precision / (2 pi)) / 2.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.groups.algebra.elimination import Elimination, eliminate
from mlecli.groups.joint_mode import Sweep
from mlecli.groups.random.marginal import Appraisal, MarginalLikelihood
from mlecli.solvers.linalg import invert


@dataclass(frozen=True)
class _Swept:
    """All that depends on the spreads alone. The last column is the target."""

    elimination: Elimination
    sweep: Sweep
    gram: Floats
    sums: Floats
    """Z'W times the swept columns."""
    determinant_slopes: list[Floats]


@dataclass(frozen=True)
class Restricted(MarginalLikelihood):
    integrated: Mask
    """The weights that are integrated over."""
    origin: Floats
    """Weights near the fit. The target is measured from theirs, so that little cancels."""
    latest: dict[bytes, _Swept] = field(default_factory=dict)

    @property
    def leading(self) -> int:
        return 0

    @property
    def method(self) -> str:
        return "REML" if self.integrated.any() else "maximum likelihood"

    def start(self, weights: Floats) -> Floats:
        point = np.r_[[0.0] * self.first_spread, self.spreads.even(1.0)]
        return self._with_best_scale(point, weights)

    def _swept(self, spreads: Floats) -> _Swept:
        if (key := spreads.tobytes()) not in self.latest:
            panel = self.panel
            z = panel.z.scaled(self.spreads.roots(spreads))
            elimination = eliminate(self.tiling, z, panel.weight)
            target = self.likelihood.on_eta_scale(panel.response.y) - panel.offset
            columns = np.vstack([panel.x, target - self.origin @ panel.x])
            sweep = Sweep(columns, np.zeros((len(columns), z.size)))
            sweep = sweep.again(z, elimination, panel.weight, 1.0, 0.0)
            self.latest.clear()
            self.latest[key] = _Swept(
                elimination,
                sweep,
                sweep.gram(panel.weight, 1.0),
                panel.z.column_sums(sweep.columns, panel.weight),
                self._determinant_slopes(elimination.pulls, panel.weight),
            )
        return self.latest[key]

    def at(self, point: Floats, near: Appraisal | None = None) -> Appraisal:
        panel, likelihood, spreads = (
            self.panel,
            self.likelihood_at(point),
            point[self.first_spread :],
        )
        swept, sigma, n = self._swept(spreads), likelihood.scale, float(panel.weight.sum())
        information = swept.gram[:-1, :-1] / sigma**2
        move, _ = self.on_weights.step(information, -swept.gram[-1, :-1] / sigma**2, self.origin)
        weights, residual_of = self.origin + move, np.r_[-move, 1]
        residual, effects = residual_of @ swept.sweep.columns, residual_of @ swept.sweep.leans
        deviance = float(np.square(residual) @ panel.weight)
        least = deviance + float(effects @ effects)
        log_likelihood = likelihood.log_likelihood(least, n) - swept.elimination.log_determinant / 2

        chosen = np.ix_(*[np.flatnonzero(self.integrated)] * 2)
        inverse = invert((information + self.on_weights.ridge)[chosen])
        volume = (inverse.log_determinant - len(inverse.root) * math.log(2 * math.pi)) / 2
        doubt = np.zeros_like(swept.gram)
        doubt[chosen] = inverse.root.T @ inverse.root / sigma**2
        by_weights = self._outer(swept.sums, doubt @ swept.sweep.leans)
        by_volume = [a - b for a, b in zip(swept.determinant_slopes, by_weights, strict=True)]
        by_fit = self._outer(residual_of @ swept.sums, effects / sigma**2)
        by_spreads = self.spreads.gradient([a - b for a, b in zip(by_volume, by_fit, strict=True)])
        by_scale = (n - least / sigma**2 - np.vdot(doubt, swept.gram)) / 2

        roots = self.spreads.roots(spreads)
        return Appraisal(
            point,
            self.on_weights.value(weights) + volume - log_likelihood,
            np.r_[[by_scale] * self.first_spread, by_spreads],
            log_likelihood,
            weights,
            likelihood,
            deviance,
            likelihood.on_eta_scale(panel.response.y) - residual,
            [sigma * root for root in roots],
            effects / sigma,
            swept.elimination,
            panel.weight / sigma**2,
            [root @ slope for root, slope in zip(roots, by_volume, strict=True)],
            lambda: Sweep(swept.sweep.columns[:-1], swept.sweep.leans[:-1] / sigma),
        )

    def improved(self, here: Appraisal) -> Floats:
        squares, point = self._outer(here.effects, here.effects), here.point.copy()
        spreads = point[self.first_spread :]
        spreads[:] = self.spreads.improved(spreads, squares, here.used)
        return self._with_best_scale(point, here.weights)

    def _with_best_scale(self, point: Floats, weights: Floats) -> Floats:
        if self.likelihood.estimates_scale:
            gram = self._swept(point[1:]).gram
            move: Floats = weights - self.origin
            if not (self.on_weights.l1.any() or self.on_weights.ridge.any()):
                move = invert(gram[:-1, :-1]).times(gram[-1, :-1])
            least = max(
                np.r_[-move, 1] @ gram @ np.r_[-move, 1], np.finfo(float).eps * gram[-1, -1]
            )
            spare = max(self.panel.weight.sum() - self.integrated.sum(), 1)
            point[0] = math.log(self.likelihood.scaled_to(least, spare).factor)
        return point
