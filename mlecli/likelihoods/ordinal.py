"""Ordinal noise: P(y <= k) = F(cut_k - eta), for labels that have an order.

The fit holds the first cut at 0 and has an intercept, so that aliasing, priors and separation work
as they do elsewhere. The reported cuts are less that intercept. The shapes are the logarithms of
the gaps between the cuts, which keeps them in order.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.likelihoods.assumptions import Assumption, Flat
from mlecli.likelihoods.bernoulli import Linked
from mlecli.likelihoods.figures import Derivation, Parameter, Precision
from mlecli.likelihoods.links import LARGEST_EXPONENT, chance_interval
from mlecli.likelihoods.support import ORDERED_LABELS, Response

OUTERMOST = 1e200
"""The cuts below the first class and above the last."""
LARGEST_LOG_GAP = 100.0
LOOSE_GAP = 100.0
"""A variance."""
NARROWEST = 1e-30
"""The least difference between the losses of a class's two cuts."""


class _Cuts(NamedTuple):
    """Each row's class, as a tail of F less a smaller tail. That keeps the digits of both."""

    near: Floats
    far: Floats
    way: Floats
    """1 for the lower tail, -1 for the upper."""
    near_slope: Floats
    far_slope: Floats
    excess: Floats
    """The smaller tail over the class's chance."""
    loss: Floats


class Ordinal(Linked):
    name = "ordinal"
    loss_name = "log_loss"
    support = ORDERED_LABELS
    convex = False
    lists_intercept = False
    derivation = Derivation(
        density="F(the cut above y - eta) - F(the cut below y - eta)",
        log_likelihood="sum log p(y)",
        constant="0",
        loss="-sum log p(y)",
    )

    @property
    def ratio(self) -> str | None:
        return self.link_function.ratio if self.logistic else None

    @property
    def shape_count(self) -> int:
        return len(self.classes) - 2

    @property
    def _gaps(self) -> Floats:
        return np.exp(np.clip(self.shapes, -LARGEST_LOG_GAP, LARGEST_LOG_GAP))

    @property
    def _cuts(self) -> Floats:
        """(..., classes + 1)."""
        end = np.full((*self.shapes.shape[:-1], 1), OUTERMOST)
        return np.concatenate([-end, 0 * end, self._gaps.cumsum(axis=-1), end], axis=-1)

    def _directions(self) -> tuple[Floats, Floats]:
        """(..., 1 + shapes, classes) each: how eta and each shape move a class's lower cut, and
        its upper one, as the row sees them."""
        above = np.arange(len(self.classes)) - np.arange(self.shape_count)[:, None]
        by_eta = np.full((*self.shapes.shape[:-1], 1, len(self.classes)), -1.0)
        lower, upper = (self._gaps[..., None] * (above > least) for least in (1, 0))
        return np.concatenate([by_eta, lower], axis=-2), np.concatenate([by_eta, upper], axis=-2)

    def observed(self, response: Response) -> Floats:
        return np.asarray(response.y == np.arange(len(self.classes))[:, None], dtype=np.float64)

    def first_intercepts(self, mean: Floats) -> Floats:
        return -self.link_function.eta(mean[:1])

    def shape_priors(self, unit: float) -> tuple[Assumption, ...]:
        return (Flat("cuts", of_exponential=True),) * self.shape_count

    def first_shapes(self, mean: Floats, spread: float) -> Floats:
        return np.log(np.maximum(np.diff(self.link_function.eta(mean.cumsum()[:-1])), NARROWEST))

    def _between(self, eta: Floats, labels: Ints) -> _Cuts:
        lower, upper = (self._cuts.take(labels + up, axis=-1) - eta[..., 0, :] for up in (0, 1))
        low = lower + upper < 0
        near, far, way = np.where(low, upper, lower), np.where(low, lower, upper), 2.0 * low - 1
        near_loss, near_slope = self.link_function.loss_and_slope(near, way)
        far_loss, far_slope = self.link_function.loss_and_slope(far, way)
        inner = (labels > 0) & (labels < len(self.classes) - 1)
        excess = inner / np.expm1(np.clip(far_loss - near_loss, NARROWEST, LARGEST_EXPONENT / 2))
        return _Cuts(near, far, way, near_slope, far_slope, excess, near_loss + np.log1p(excess))

    def _slopes(self, cuts: _Cuts, labels: Ints) -> Floats:
        near, far = (1 + cuts.excess) * cuts.near_slope, -cuts.excess * cuts.far_slope
        return _combined(self._directions(), _lower_and_upper(cuts, near, far), labels)

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        cuts = self._between(eta, labels := self.strata(response))
        return cuts.loss, self._slopes(cuts, labels)

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        cuts, link = self._between(eta, labels := self.strata(response)), self.link_function
        both = cuts.excess * (1 + cuts.excess)
        near = (1 + cuts.excess) * link.curvature(cuts.near, cuts.way) + both * cuts.near_slope**2
        far = both * cuts.far_slope**2 - cuts.excess * link.curvature(cuts.far, cuts.way)
        bends = *_lower_and_upper(cuts, near, far), -both * cuts.near_slope * cuts.far_slope
        (low, up), (other_low, other_up) = (
            [moves.take(side, axis=-2) for moves in self._directions()] for side in pairs
        )
        tables = low * other_low, up * other_up, low * other_up + up * other_low
        curvature = _combined(tables, bends, labels)
        # A gap is the exponential of its shape, which has a curvature of its own.
        if (own := (pairs[0] == pairs[1]) & (pairs[0] > 0)).any():
            curvature[..., own, :] += self._slopes(cuts, labels)[..., pairs[0][own], :]
        return curvature

    def strata(self, response: Response) -> Ints:
        return response.y.astype(np.intp)

    def margins(self, eta: Floats, response: Response) -> Floats:
        return np.where(response.y > 0, eta, -eta)

    def escapes(self, response: Response) -> Mask:
        return np.isin(response.y, [0, len(self.classes) - 1])[None]

    def may_diverge(self, variances: Floats) -> bool:
        return bool((np.square(self._gaps) * variances).max() > LOOSE_GAP)

    def joint_margins(self, response: Response) -> Floats:
        """How far eta is above the lower cut, and below the upper one, where there is such."""
        lower, upper = self.with_shapes(0 * self.shapes)._directions()
        lower[:, 0] = upper[:, -1] = 0
        return np.array([-lower, upper]).take(self.strata(response), axis=-1)

    def mean(self, eta: Floats) -> Floats:
        labels = (np.full(eta.shape[-1], label) for label in range(len(self.classes)))
        return np.exp(-np.stack([self._between(eta, each).loss for each in labels], axis=-2))

    def variance(self, eta: Floats, response: Response) -> Floats:
        p = self.mean(eta)
        return p * (1 - p)

    def mean_interval(self, eta: Floats, moves: Floats) -> tuple[Floats, Floats]:
        ends = []
        for label in range(len(self.classes)):
            loss, slopes = self.deviance_and_slope(eta, Response(np.full(eta.shape[-1], label)))
            ends.append(chance_interval(np.exp(-loss), (moves * slopes).sum(axis=1)))
        low, high = np.swapaxes(ends, 0, 1)
        return low, high

    def parameters(self, intercept: float, precision: Precision) -> Iterator[Parameter]:
        gradients = self._directions()[1]
        for place, pair in enumerate(pairwise(self.classes)):
            cut, reach = self._cuts[place + 1] - intercept, precision.reach(*gradients[:, place])
            yield Parameter("cuts", cut, cut - reach, cut + reach, "|".join(pair))

    def distribution(self, eta: Floats, precision: Precision) -> Iterator[Parameter]:
        return self._means("p", eta, precision)


def _lower_and_upper(cuts: _Cuts, near: Floats, far: Floats) -> tuple[Floats, Floats]:
    return np.where(cuts.way > 0, far, near), np.where(cuts.way > 0, near, far)


def _combined(tables: tuple[Floats, ...], values: tuple[Floats, ...], labels: Ints) -> Floats:
    """The sum of each (..., rows) of `values` times its row's column of a (..., any, classes)."""
    first, *rest = (
        table.take(labels, axis=-1) * value[..., None, :]
        for table, value in zip(tables, values, strict=True)
    )
    return sum(rest, first)
