"""Several mixtures with the same number of components, held as arrays so that they advance as one.

With W the inverse of a covariance's Cholesky factor, a component's term of the density is

    log(weight * Normal(x)) = log weight + log det W - d/2 log(2 pi) - |W (x - mean)|^2 / 2
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.mixtures.mixture_options import COVARIANCES

FULL, TIED, DIAGONAL, SPHERICAL = range(len(COVARIANCES))
LEAST_LOG_RATIO = -200.0
"""Smaller responsibilities are raised to this, as arithmetic on subnormal floats is very slow."""


def parameter_counts(components: int, columns: int) -> Ints:
    """With each of the `COVARIANCES`."""
    triangle = columns * (columns + 1) // 2
    spreads = np.array([components * triangle, triangle, components * columns, components])
    return np.asarray(components - 1 + components * columns + spreads)


@dataclass(frozen=True)
class Gaussians:
    forms: Ints
    """(mixtures): which of the `COVARIANCES` each has."""
    weights: Floats
    """(mixtures, components)"""
    means: Floats
    """(mixtures, components, columns)"""
    covariances: Floats
    """(mixtures, components, columns, columns)"""

    @classmethod
    def joined(cls, parts: Sequence["Gaussians"]) -> "Gaussians":
        return cls(*map(np.concatenate, zip(*(part.arrays for part in parts), strict=True)))

    @property
    def arrays(self) -> tuple[Ints, Floats, Floats, Floats]:
        return self.forms, self.weights, self.means, self.covariances

    def __len__(self) -> int:
        return len(self.forms)

    @property
    def components(self) -> int:
        return int(self.means.shape[1])

    @property
    def columns(self) -> int:
        return int(self.means.shape[2])

    def take(self, which: Ints | Mask | list[int]) -> "Gaussians":
        return Gaussians(
            self.forms[which], self.weights[which], self.means[which], self.covariances[which]
        )

    def with_some(self, which: Ints | Mask, others: "Gaussians") -> "Gaussians":
        """The same mixtures, with `others` in the places `which`."""
        merged = Gaussians.joined([self])
        for array, other in zip(merged.arrays, others.arrays, strict=True):
            array[which] = other
        return merged

    def __sub__(self, other: "Gaussians") -> "Gaussians":
        return self.moved(other, -1.0)

    def moved(self, change: "Gaussians", times: Floats | float) -> "Gaussians":
        """Each mixture plus its own multiple of a `change` in the parameters."""
        each = np.reshape(times, (-1, 1))
        return Gaussians(
            self.forms,
            self.weights + each * change.weights,
            self.means + each[..., None] * change.means,
            self.covariances + each[..., None, None] * change.covariances,
        )

    def constrained(self) -> "Gaussians":
        """The likeliest mixtures of the right forms, given free weights and covariances."""
        weights = self.weights / self.weights.sum(axis=1, keepdims=True)
        covariances = (self.covariances + self.covariances.mT) / 2
        identity = np.eye(self.columns)
        if (tied := self.forms == TIED).any():
            covariances[tied] = np.einsum("mk,mkij->mij", weights[tied], covariances[tied])[:, None]
        if (diagonal := self.forms == DIAGONAL).any():
            covariances[diagonal] *= identity
        if (spherical := self.forms == SPHERICAL).any():
            variances = np.einsum("mkjj->mk", covariances[spherical]) / self.columns
            covariances[spherical] = variances[..., None, None] * identity
        return replace(self, weights=weights, covariances=covariances)

    @cached_property
    def whitening(self) -> Floats:
        """W, which holds NaN where a covariance is not positive definite.

        It is built a row at a time, as LAPACK would refuse the whole stack for one such matrix.
        """
        whitening = np.zeros_like(self.covariances)
        with np.errstate(all="ignore"):
            for j in range(self.columns):
                earlier = whitening[..., :j, :j]
                factor = np.matvec(earlier, self.covariances[..., j, :j])
                spread = np.sqrt(self.covariances[..., j, j] - np.vecdot(factor, factor))
                whitening[..., j, :j] = -np.vecmat(factor, earlier) / spread[..., None]
                whitening[..., j, j] = 1 / spread
        return whitening

    @cached_property
    def precisions(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.whitening.mT @ self.whitening

    @cached_property
    def log_peaks(self) -> Floats:
        """(mixtures, components): each component's term of the density, at its mean."""
        with np.errstate(all="ignore"):
            log_determinant = np.log(np.einsum("mkjj->mkj", self.whitening)).sum(axis=-1)
            constant = self.columns / 2 * np.log(2 * np.pi)
            return np.asarray(np.log(self.weights) + log_determinant - constant)

    def log_terms(self, x: Floats) -> Floats:
        """(mixtures, components, rows): log(weight * Normal(x)), for x as (columns, rows)."""
        whitened = self.whitening @ (x - self.means[..., None])
        squares = np.einsum("mkjr,mkjr->mkr", whitened, whitened)
        return np.asarray(self.log_peaks[..., None] - squares / 2)

    def in_standard_errors(self, change: "Gaussians") -> Floats:
        """A `change` as vectors whose squared length is its Fisher information in one row.

        That is the information of a row whose component is known. It is free of units.
        """
        root, whitening = np.sqrt(self.weights), self.whitening
        means = root[..., None] * np.matvec(whitening, change.means)
        spreads = root[..., None, None] * (whitening @ change.covariances @ whitening.mT)
        parts = (change.weights / root, means, spreads / np.sqrt(2))
        return np.hstack([part.reshape(len(self), -1) for part in parts])


def to_responsibilities(log_terms: Floats) -> Floats:
    """Turn (..., components, rows) into shares of each row, in place. Gives the log-densities."""
    largest = log_terms.max(axis=-2, keepdims=True)
    log_terms -= largest
    np.maximum(log_terms, LEAST_LOG_RATIO, out=log_terms)
    np.exp(log_terms, out=log_terms)
    total = log_terms.sum(axis=-2, keepdims=True)
    log_terms *= 1 / total
    return np.asarray((largest + np.log(total))[..., 0, :])
