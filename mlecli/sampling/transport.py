"""The map from standard normal coordinates z to the latent unknowns x, given the scales.

A funnel is a posterior whose width depends on a scale. With the loss expanded to second order, x
given the scales is normal, and this map follows its mean and its width as the scales move, so in z
no funnel is left. It is the centred form where the data are strong, the non-centred form where they
are weak, and in between where they are.

x comes in tiers, each with one prior precision t. Given the earlier tiers, and with the later ones
integrated out, a tier has curvatures d in a basis that does not depend on the scales. There

    x = (a (pull - coupling x_before) + t prior_mean) / (a d + t) + z / sqrt(a d + t)

where a is the inverse square of the noise's spread. A poor expansion costs speed, never accuracy:
what is sampled is the true density at x, times the map's exact Jacobian.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mlecli.arrays import Floats
from mlecli.sampling.scales import SHARPNESS
from mlecli.sampling.tiers import Tier
from mlecli.solvers.linalg import FLATTEST

DenseOrSparse = Any
SMALL_COUPLING = 50_000
"""Up to this many cells, a dense product is quicker than a sparse one."""


@dataclass(frozen=True)
class Layer:
    """A tier, with its expansion."""

    tier: Tier
    curvatures: Floats
    basis: Floats | None
    """Its columns are the directions that have those curvatures. None for the tier's own axes."""
    coupling: DenseOrSparse
    """(directions, earlier unknowns)."""
    metric: Floats
    """A diagonal in which the basis is orthonormal: any prior's precision, over t."""
    pull: Floats | float = 0.0

    def spanned(self, along_basis: Floats) -> Floats:
        return along_basis if self.basis is None else along_basis @ self.basis.T

    def projected(self, vectors: Floats) -> Floats:
        return vectors if self.basis is None else vectors @ self.basis

    def precision(self, scales: Floats) -> Floats:
        return scales[:, SHARPNESS, None] * self.curvatures + scales[:, self.tier.precision, None]

    def coupled(self, x: Floats) -> Floats | float:
        start = self.tier.places.start
        return (self.coupling @ x[:, :start].T).T if start else 0.0

    def prior_mean(self, x: Floats, scales: Floats) -> Floats | float:
        return self.projected(self.tier.prior_mean(x, scales)) if self.tier.leans else 0.0


class Waypoint(NamedTuple):
    """What a layer worked out on the way forward, for the way back."""

    pull: Floats | float
    prior_mean: Floats | float
    variance: Floats
    spread: Floats
    mean: Floats


@dataclass(frozen=True)
class Transport:
    layers: tuple[Layer, ...]

    @classmethod
    def of(
        cls, tiers: Sequence[Tier], curvature: DenseOrSparse, stiffness: Floats, scales: Floats
    ) -> "Transport":
        """From the curvature of -log likelihood at one set of `scales`, of shape (1, any).

        `stiffness` is each unknown's prior precision, over its tier's.
        """
        layers, sharpness = [], scales[0, SHARPNESS]
        for tier in reversed(tiers):
            own, start = tier.places, tier.places.start
            metric = np.abs(curvature.diagonal()[own]) + 1e-200 if tier.flat else stiffness[own]
            curvatures, basis = _diagonalised(tier, curvature[own, own], metric)
            coupling = _in_basis(curvature[own, :start], basis)
            layers.append(Layer(tier, curvatures / sharpness, basis, coupling / sharpness, metric))
            if start:
                curvature = _integrated(tier, curvature, curvatures, basis, scales)
        return cls(tuple(reversed(layers)))

    def centred(self, x: Floats, scales: Floats) -> "Transport":
        """So that at these scales z = 0 gives x. Both have a leading axis of 1."""
        layers = []
        for layer in self.layers:
            mean = layer.projected(x[:, layer.tier.places] * layer.metric)
            of_prior = scales[0, layer.tier.precision] * layer.prior_mean(x, scales)
            pull = (mean * layer.precision(scales) - of_prior) / scales[0, SHARPNESS]
            layers.append(replace(layer, pull=pull + layer.coupled(x)))
        return Transport(tuple(layers))

    def variances(self, scales: Floats) -> Floats:
        """Of each unknown, given the tiers before its own."""
        parts = []
        for layer in self.layers:
            variance = 1 / layer.precision(scales)[0]
            parts.append(variance if layer.basis is None else np.square(layer.basis) @ variance)
        return np.concatenate(parts)

    def forward(self, z: Floats, scales: Floats) -> tuple[Floats, Floats, list[Waypoint]]:
        """x, the logarithm of the Jacobian's determinant, and what `backward` needs."""
        x, log_volume, waypoints = np.empty_like(z), np.zeros(len(z)), []
        for layer in self.layers:
            tier, variance = layer.tier, 1 / layer.precision(scales)
            pull, prior_mean = layer.pull - layer.coupled(x), layer.prior_mean(x, scales)
            mean = scales[:, SHARPNESS, None] * pull
            if tier.leans:
                mean += scales[:, tier.precision, None] * prior_mean
            mean *= variance
            spread = np.sqrt(variance)
            x[:, tier.places] = layer.spanned(mean + spread * z[:, tier.places])
            log_volume += np.log(spread).sum(axis=1)
            waypoints.append(Waypoint(pull, prior_mean, variance, spread, mean))
        return x, log_volume, waypoints

    def backward(
        self,
        z: Floats,
        x: Floats,
        scales: Floats,
        waypoints: list[Waypoint],
        by_x: Floats,
        by_scales: Floats | None,
    ) -> Floats:
        """The slopes of energy - log volume in z, from the energy's slopes in x.

        Those in the scales, if they are wanted, are added to `by_scales`. `by_x` is overwritten.
        """
        by_z = np.empty_like(z)
        for layer, waypoint in zip(reversed(self.layers), reversed(waypoints), strict=True):
            tier, own = layer.tier, layer.tier.places
            along = layer.projected(by_x[:, own])
            by_z[:, own] = along * waypoint.spread
            along = along * waypoint.variance
            if own.start:
                by_x[:, : own.start] -= (scales[:, SHARPNESS, None] * along) @ layer.coupling
            if by_scales is None:
                continue
            by_precision = (
                waypoint.variance * (1 - by_z[:, own] * z[:, own]) / 2 - along * waypoint.mean
            )
            by_scales[:, SHARPNESS] += by_precision @ layer.curvatures
            by_scales[:, SHARPNESS] += np.vecdot(along, waypoint.pull)
            by_scales[:, tier.precision] += by_precision.sum(axis=1)
            if tier.leans:
                by_scales[:, tier.precision] += np.vecdot(along, waypoint.prior_mean)
                by_mean = layer.spanned(scales[:, tier.precision, None] * along)
                tier.pass_back(by_mean, x, scales, by_x, by_scales)
        return by_z


def _dense(matrix: DenseOrSparse) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def _diagonalised(
    tier: Tier, curvature: DenseOrSparse, metric: Floats
) -> tuple[Floats, Floats | None]:
    if tier.apart:
        return np.maximum(curvature.diagonal(), 0), None
    curvature, unit = _dense(curvature), np.sqrt(metric)
    values, vectors = np.linalg.eigh(curvature / unit / unit[:, None])
    if not tier.flat:
        return np.maximum(values, 0), vectors / unit[:, None]
    # Far from the mode, the shapes can bend the wrong way.
    return np.maximum(np.abs(values), FLATTEST), vectors / unit[:, None]


def _in_basis(coupling: DenseOrSparse, basis: Floats | None) -> DenseOrSparse:
    if basis is not None:
        return np.ascontiguousarray(basis.T @ coupling)
    cells = coupling.shape[0] * coupling.shape[1]
    few = not isinstance(coupling, np.ndarray) and cells > max(SMALL_COUPLING, 8 * coupling.nnz)
    return coupling if few else _dense(coupling)


def _integrated(
    tier: Tier, curvature: DenseOrSparse, curvatures: Floats, basis: Floats | None, scales: Floats
) -> DenseOrSparse:
    """The curvature in the earlier tiers, once this one is integrated out under its prior."""
    start, precision = tier.places.start, scales[0, tier.precision]
    earlier, coupling = curvature[:start, :start], curvature[tier.places, :start]
    if tier.leans:
        lean: DenseOrSparse = sum(
            scales[0, slot] * sparse.eye_array(tier.size, start, k=other.start, format="csr")
            for slot, other in tier.leans
        )
        earlier, coupling = earlier + precision * (lean.T @ lean), coupling - precision * lean
    coupling = sparse.diags_array((curvatures + precision) ** -0.5) @ _in_basis(coupling, basis)
    return earlier - coupling.T @ coupling
