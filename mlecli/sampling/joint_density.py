"""The energy, -log posterior, in the latent unknowns x and the scales:

    loss / c + rate * penalty + the groups' normal priors + the shapes' priors + a constant

and the same density in the coordinates (z, hyperparameters), where the chains move.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mlecli.arrays import Floats
from mlecli.likelihoods.assumptions import Assumption
from mlecli.sampling.hamiltonian import ChainState
from mlecli.sampling.losses import QuadraticLoss, RowLoss
from mlecli.sampling.scales import (
    CONSTANT,
    OVER_FACTOR,
    RATE,
    WEIGHT_PRECISION,
    Hyperparameters,
)
from mlecli.sampling.tiers import Latents
from mlecli.sampling.transport import DenseOrSparse, Transport
from mlecli.solvers.problem import Penalty

SHAPE_NUDGE = 1e-5
"""For the curvature in the shapes, by differences of the slopes."""


@dataclass(frozen=True)
class JointDensity:
    loss: RowLoss | QuadraticLoss
    latents: Latents
    hyperparameters: Hyperparameters
    penalty: Penalty
    """Of the tier of penalised weights."""
    assumptions: tuple[Assumption, ...]
    """One for each shape."""
    stand_in: Floats | None = None
    """If given, the weights have a normal prior with these precisions, over `WEIGHT_PRECISION`."""

    @cached_property
    def shape_places(self) -> range:
        end = self.latents.coefficients.stop
        return range(end - len(self.assumptions), end)

    def with_shapes(self, x: Floats) -> tuple[Floats, list[Floats]]:
        """x with the likelihood's shapes in place of their coordinates, and the slopes of those."""
        shaped, slopes = x.copy() if self.assumptions else x, []
        for place, assumption in zip(self.shape_places, self.assumptions, strict=True):
            shaped[:, place], slope = assumption.shape(x[:, place])
            slopes.append(slope)
        return shaped, slopes

    def __call__(self, x: Floats, scales: Floats) -> tuple[Floats, Floats, Floats]:
        """Each chain's energy, and its slopes in x and in the scales."""
        shaped, slopes = self.with_shapes(x)
        loss, by_x = self.loss(shaped)
        energy = scales[:, OVER_FACTOR] * loss + scales[:, CONSTANT]
        by_x, by_scales = by_x * scales[:, OVER_FACTOR, None], np.zeros((len(x), scales.shape[1]))
        by_scales[:, OVER_FACTOR], by_scales[:, CONSTANT] = loss, 1.0
        for place, prior, slope in zip(self.shape_places, self.assumptions, slopes, strict=True):
            own, own_slope = prior.energy(x[:, place])
            energy += own
            by_x[:, place] = by_x[:, place] * slope + own_slope
        if self.hyperparameters.weights is not None:
            weights = x[:, self.latents.penalised]
            slot, by_scales[:, slot], slope = self._penalty(weights)
            energy += scales[:, slot] * by_scales[:, slot]
            by_x[:, self.latents.penalised] += scales[:, slot, None] * slope
        for tier in self.latents.effects:
            residual = x[:, tier.places] - tier.prior_mean(x, scales)
            by_scales[:, tier.precision] = np.vecdot(residual, residual) / 2
            energy += scales[:, tier.precision] * by_scales[:, tier.precision]
            residual *= scales[:, tier.precision, None]
            by_x[:, tier.places] += residual
            if tier.leans:
                tier.pass_back(-residual, x, scales, by_x, by_scales)
        return energy, by_x, by_scales

    def _penalty(self, weights: Floats) -> tuple[int, Floats, Floats]:
        """The scale that multiplies it, its value and its slopes."""
        if self.stand_in is not None:
            return WEIGHT_PRECISION, np.square(weights) @ self.stand_in / 2, self.stand_in * weights
        slope = self.penalty.slope(weights) + self.penalty.l1 * np.sign(weights)
        return RATE, self.penalty.value(weights), slope

    def curvature(self, x: Floats, scales: Floats) -> DenseOrSparse:
        """Of -log likelihood and the shapes' priors, at one x and one set of scales."""
        likelihood = self.hyperparameters.likelihood
        if self.hyperparameters.noise is not None:
            likelihood = likelihood.with_factor(1 / scales[0, OVER_FACTOR])
        curvature = self.loss.curvature(self.with_shapes(x)[0][0]) * likelihood.curvature_rate
        if not (count := len(places := list(self.shape_places))):
            return curvature
        picks = sparse.eye_array(count, x.shape[1], k=places[0], format="csr")
        nudges = SHAPE_NUDGE * picks.toarray()
        above, below = np.split(self(x + np.vstack([nudges, -nudges]), scales)[1], 2)
        border = (above - below) / (2 * SHAPE_NUDGE)
        border[:, places] /= 2  # These are added twice.
        placed = picks.T @ sparse.csr_array(border)
        return curvature + placed + placed.T


@dataclass(frozen=True)
class Transported:
    """The target of the chains. A position is z, and then the hyperparameters."""

    density: JointDensity
    transport: Transport

    @cached_property
    def _fixed_scales(self) -> Floats:
        return self.density.hyperparameters.scales(np.zeros((1, 0)))

    def __call__(self, position: Floats) -> ChainState:
        size = self.density.latents.size
        z, hyper = position[:, :size], position[:, size:]
        if not hyper.size:
            scales = self._fixed_scales
            x, _, waypoints = self.transport.forward(z, scales)
            energy, by_x, _ = self.density(x, scales)
            by_z = self.transport.backward(z, x, scales, waypoints, by_x, None)
            return ChainState(position, energy, by_z, x)
        scales, slopes = self.density.hyperparameters.with_slopes(hyper)
        x, log_volume, waypoints = self.transport.forward(z, scales)
        energy, by_x, by_scales = self.density(x, scales)
        by_z = self.transport.backward(z, x, scales, waypoints, by_x, by_scales)
        gradient = np.concatenate([by_z, np.vecdot(slopes, by_scales).T], axis=1)
        return ChainState(
            position, energy - log_volume, gradient, np.concatenate([x, hyper], axis=1)
        )
