"""A linear change of coordinates that brings a target near to the standard normal.

It is learned from draws and their gradients together. The draws' covariance and the inverse of the
gradients' are equal for a normal target, however few the draws. Otherwise they differ, and their
geometric mean minimises the Fisher divergence from the standard normal.
"""

from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Floats
from mlecli.sampling.hamiltonian import ChainState, Target

DRAWS_PER_DIMENSION = 3
"""With fewer than this, only the variances are learned, and no correlation."""
DOUBT = 1.0
"""Correlations are shrunk to 0 as by this many draws for each dimension."""


@dataclass(frozen=True)
class Whitening:
    """A target, seen at `centre + position @ root`."""

    target: Target
    centre: Floats
    root: Floats
    """A vector stands for a diagonal matrix."""

    def __call__(self, position: Floats) -> ChainState:
        _, energy, gradient, unknowns = self.target(self.outer(position))
        return ChainState(position, energy, _times(gradient, self.root.T), unknowns)

    def outer(self, position: Floats) -> Floats:
        return self.centre + _times(position, self.root)

    def inner(self, outer: Floats) -> Floats:
        return _over(outer - self.centre, self.root)

    def refitted(self, positions: Floats, gradients: Floats) -> "Whitening":
        """From (draws, dimensions) of each, in the present coordinates."""
        draws, slopes = self.outer(positions), _over(gradients, self.root.T)
        mean, mean_slope = draws.mean(axis=0), slopes.mean(axis=0)
        draws, slopes = draws - mean, slopes - mean_slope
        root = np.sqrt(draws.std(axis=0) / slopes.std(axis=0))
        if not (np.isfinite(root) & (root > 0)).all():  # No chain has moved.
            return self
        if len(draws) >= DRAWS_PER_DIMENSION * len(root):
            root = _correlating(draws / root, slopes * root) * root
        # The mean gradient is 0 in the long run, so it tells how far the draws' mean is off.
        return Whitening(self.target, mean - _times(_times(mean_slope, root.T), root), root)


def _times(vectors: Floats, matrix: Floats) -> Floats:
    return vectors * matrix if matrix.ndim == 1 else vectors @ matrix


def _over(vectors: Floats, matrix: Floats) -> Floats:
    return vectors / matrix if matrix.ndim == 1 else np.linalg.solve(matrix.T, vectors.T).T


def _correlating(draws: Floats, slopes: Floats) -> Floats:
    """The root of the C that solves C (slopes' slopes) C = draws' draws."""
    doubt = DOUBT * draws.shape[1] * np.eye(draws.shape[1])
    spread, steepness = draws.T @ draws + doubt, slopes.T @ slopes + doubt
    half, inverse_half = _power(steepness, 0.5), _power(steepness, -0.5)
    return _power(half @ spread @ half, 0.25) @ inverse_half


def _power(symmetric: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(symmetric)
    return np.asarray(vectors * np.abs(values) ** exponent @ vectors.T)
