"""The unknowns that set the others' widths: the spreads of the noise, the weights and the groups.

They are sampled as hyperparameters without bounds: logarithms of spreads, and inverse hyperbolic
tangents of partial correlations. All that depends on them is one short vector of `scales`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlecli.arrays import Floats
from mlecli.likelihoods import Likelihood
from mlecli.likelihoods.assumptions import Exponential
from mlecli.priors import Prior

# The places in the vector. Each set of group effects adds a triangle of its own after them.
OVER_FACTOR = 0
"""1 / c, which turns the loss into -log likelihood."""
RATE = 1
"""What the penalty is multiplied by."""
CONSTANT = 2
"""The part of the energy that depends on nothing but the hyperparameters."""
SHARPNESS = 3
"""The inverse square of the noise's spread, with which the likelihood's curvature grows."""
NO_PRECISION = 4
"""Always 0: that of a flat prior."""
WEIGHT_PRECISION = 5
"""That of a normal prior which is about as wide as the weights' own."""
FIRST_OF_GROUPS = 6

NUDGE = 1e-5
"""For central differences. They only steer a trajectory, which the exact energy then judges."""
LKJ = 2.0
"""Correlations have a density of det(R) to the power of this less 1. At 1, which is uniform, the
corners near a correlation of 1 make some posteriors of a few levels diverge."""
LARGEST_TANH = 15.0
RATE_RANGE = 1e-300, 1e300
"""A trajectory that diverges must not raise an error in a logarithm."""


@dataclass(frozen=True)
class EffectPrior:
    """Of the correlated effects that each level of a grouping has."""

    levels: int
    spreads: tuple[Exponential, ...]

    @property
    def size(self) -> int:
        """Of its hyperparameters, and of its scales."""
        return len(self.spreads) * (len(self.spreads) + 1) // 2

    def correlation_root(self, hyper: Floats) -> Floats:
        """(..., terms, terms), lower triangular."""
        terms = len(self.spreads)
        angles = np.zeros((*hyper.shape[:-1], terms, terms))
        angles[..., *np.tril_indices(terms, -1)] = hyper[..., terms:]
        angles = angles.clip(-LARGEST_TANH, LARGEST_TANH)
        left = np.cumprod(1 / np.cosh(angles), axis=-1) * np.cosh(angles)
        return np.asarray((np.tanh(angles) + np.eye(terms)) * left)

    def covariance_root(self, hyper: Floats) -> Floats:
        return self.correlation_root(hyper) * np.exp(hyper[..., : len(self.spreads), None])

    def scales(self, hyper: Floats) -> tuple[Floats, Floats]:
        """The energy; and for each effect, its regression on those before and its precision."""
        terms = len(self.spreads)
        energy = sum(prior.energy(hyper[..., j])[0] for j, prior in enumerate(self.spreads))
        if terms == 1:
            return energy + self.levels * hyper[..., 0], np.exp(-2 * hyper)
        concentrations = LKJ + (terms - 2 - np.tril_indices(terms, -1)[1]) / 2
        energy += np.logaddexp(hyper, -hyper)[..., terms:] @ (2 * concentrations)
        root = np.linalg.inv(self.correlation_root(hyper)) * np.exp(-hyper[..., None, :terms])
        diagonal = np.einsum("...jj->...j", root)
        triangle = -root / diagonal[..., None]
        np.einsum("...jj->...j", triangle)[:] = np.square(diagonal)
        energy -= self.levels * np.log(diagonal).sum(axis=-1)
        return np.asarray(energy), triangle[..., *np.tril_indices(terms)]


@dataclass(frozen=True)
class WeightPrior:
    """Its rate is set by one of `scale`, `strength` and `learned`."""

    prior: Prior
    count: int
    """Of the weights that it applies to."""
    scale: float | None = None
    strength: float | None = None
    """Lambda. The prior's scale then moves with the noise's."""
    learned: Exponential | None = None

    def rate(self, over_factor: Floats, hyper: Floats) -> Floats:
        if self.strength is not None:
            return (self.strength * over_factor).clip(*RATE_RANGE)
        if self.scale is not None:
            return np.full(over_factor.shape, self.prior.rate(self.scale))
        return np.asarray(self.rate_at(np.exp(hyper[..., 0])).clip(*RATE_RANGE))

    def rate_at(self, scale: Any) -> Any:
        """A prior that has no single scale takes 1 / rate for one."""
        return 1 / scale if self.prior.scale(1.0) is None else self.prior.rate(scale)

    def log_normalisers(self, rate: Floats) -> Floats:
        each = map(self.prior.log_normaliser, rate.ravel().tolist())
        return np.fromiter(each, float, rate.size).reshape(rate.shape)

    def precision(self, rate: Floats) -> Floats:
        """The p at which the penalty's curvature, as a bound about a size of p^-1/2, is p."""
        l1, l2 = rate * self.prior.weights[0], rate * self.prior.weights[1]
        return np.asarray(np.square(l1 + np.sqrt(l1 * l1 + 8 * l2)) / 4)


@dataclass(frozen=True)
class Hyperparameters:
    """In order: the noise's spread, the weights' scale, and each set of group effects'."""

    likelihood: Likelihood
    n: float
    noise: Exponential | None
    weights: WeightPrior | None
    effects: tuple[EffectPrior, ...] = ()

    @cached_property
    def _ends(self) -> list[int]:
        learned = self.weights is not None and self.weights.learned is not None
        sizes = [self.noise is not None, learned, *(effect.size for effect in self.effects)]
        return [0, *np.cumsum(sizes).tolist()]

    @property
    def size(self) -> int:
        return self._ends[-1]

    def split(self, hyper: Floats) -> list[Floats]:
        """Those of the noise, of the weights, and of each set of effects. Some may be empty."""
        return [hyper[..., a:b] for a, b in zip(self._ends, self._ends[1:], strict=False)]

    def assumptions(self) -> Iterator[tuple[int, Exponential]]:
        """The prior on each spread, with the place of its logarithm."""
        yield from enumerate(filter(None, [self.noise, self.weights and self.weights.learned]))
        for start, effect in zip(self._ends[2:], self.effects, strict=False):
            yield from enumerate(effect.spreads, start)

    def scales(self, hyper: Floats) -> Floats:
        of_noise, of_weights, *of_effects = self.split(hyper)
        scales = np.zeros((*hyper.shape[:-1], FIRST_OF_GROUPS + self.size - self._ends[2]))
        if self.noise is None:
            scales[..., OVER_FACTOR], scales[..., SHARPNESS] = 1 / self.likelihood.factor, 1.0
        else:
            spread = np.exp(of_noise[..., 0])
            factor, log_normaliser = self.likelihood.at_spread(spread)
            scales[..., OVER_FACTOR], scales[..., SHARPNESS] = 1 / factor, 1 / (spread * spread)
            scales[..., CONSTANT] = self.noise.energy(of_noise[..., 0])[0] - self.n * log_normaliser
        if (weights := self.weights) is not None:
            scales[..., RATE] = rate = weights.rate(scales[..., OVER_FACTOR], of_weights)
            scales[..., WEIGHT_PRECISION] = weights.precision(rate)
            scales[..., CONSTANT] -= weights.count * weights.log_normalisers(rate)
            if weights.learned is not None:
                scales[..., CONSTANT] += weights.learned.energy(of_weights[..., 0])[0]
        start = FIRST_OF_GROUPS
        for effect, own in zip(self.effects, of_effects, strict=True):
            energy, scales[..., start : start + effect.size] = effect.scales(own)
            scales[..., CONSTANT] += energy
            start += effect.size
        return scales

    def with_slopes(self, hyper: Floats) -> tuple[Floats, Floats]:
        """(chains, scales), and their slopes as (hyperparameters, chains, scales)."""
        scales = self.scales(hyper + self._nudges)
        return scales[0], (scales[1 : 1 + self.size] - scales[1 + self.size :]) / (2 * NUDGE)

    @cached_property
    def _nudges(self) -> Floats:
        each = NUDGE * np.eye(self.size)
        return np.vstack([np.zeros(self.size), each, -each])[:, None]
