"""The prior's covariances, as coordinates that have no bounds.

A grouping's effects are R u, where u is standard normal and R is symmetric, so their covariance is
R R. The coordinates are the entries of R. The evidence is even in each eigenvalue of R, so a spread
of 0, or a correlation of 1, is an ordinary stationary point, and one certificate covers it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats, Ints

SLOWEST, FASTEST = 1 / 25, 400.0
"""What one round of the fixed point may multiply a variance by."""
NEAR_ZERO = 1e-3
SMALL_STEP = 0.01
"""The size of a coordinate that is near 0, for the purpose of differences."""


@dataclass(frozen=True)
class Spreads:
    sets: Sequence[Sequence[range]]
    """For each grouping, the terms that may be correlated."""

    @cached_property
    def _entries(self) -> list[tuple[Ints, Ints]]:
        """For each grouping, the places in the lower triangle of R that are coordinates."""
        pairs = [[(a, b) for s in own for a in s for b in s if b <= a] for own in self.sets]
        return [(np.array(each)[:, 0], np.array(each)[:, 1]) for each in pairs]

    @property
    def count(self) -> int:
        return sum(len(down) for down, _ in self._entries)

    def roots(self, coordinates: Floats) -> list[Floats]:
        roots, start = list[Floats](), 0
        for own, (down, across) in zip(self.sets, self._entries, strict=True):
            root = np.zeros((own[-1].stop,) * 2)
            root[down, across] = root[across, down] = coordinates[start : start + len(down)]
            roots.append(root)
            start += len(down)
        return roots

    def coordinates(self, roots: Sequence[Floats]) -> Floats:
        return np.concatenate([r[places] for r, places in zip(roots, self._entries, strict=True)])

    def even(self, spread: float) -> Floats:
        return self.coordinates([spread * np.eye(own[-1].stop) for own in self.sets])

    def gradient(self, slopes: Sequence[Floats]) -> Floats:
        """From the slopes in each entry of each R, taken one at a time."""
        return self.coordinates([each + each.T - np.diag(each.diagonal()) for each in slopes])

    def sizes(self, coordinates: Floats) -> Floats:
        """How far each must move to matter."""
        lengths = [np.linalg.norm(root, axis=0) + SMALL_STEP for root in self.roots(coordinates)]
        return self.coordinates([np.minimum.outer(each, each) for each in lengths])

    def _blocks(self) -> Iterator[tuple[int, tuple[slice, slice]]]:
        for at, own in enumerate(self.sets):
            yield from ((at, (slice(s.start, s.stop),) * 2) for s in own)

    def improved(
        self, coordinates: Floats, squares: Sequence[Floats], used: Sequence[Floats]
    ) -> Floats:
        """MacKay's fixed point: the sum of u u' should equal the number of effects that the data
        determine, which is `used`."""
        roots = self.roots(coordinates)
        for at, block in self._blocks():
            share = _applied(lambda value: np.maximum(value, 1e-300) ** -0.5, used[at][block])
            ratio = _applied(
                lambda value: value.clip(SLOWEST, FASTEST), share @ squares[at][block] @ share
            )
            root = roots[at][block]
            roots[at][block] = _applied(lambda value: np.abs(value) ** 0.5, root @ ratio @ root)
        return self.coordinates(roots)

    def folded(self, coordinates: Floats) -> Floats:
        """The same covariances, from roots with no negative eigenvalue. Opposite ones would leave
        a direction in which nothing changes."""
        roots = self.roots(coordinates)
        for at, block in self._blocks():
            if len(values := np.linalg.eigvalsh(roots[at][block])) > 1 and values[0] < -NEAR_ZERO:
                roots[at][block] = _applied(np.abs, roots[at][block])
        return self.coordinates(roots)

    def boundaries(self, coordinates: Floats) -> Iterator[Callable[[Floats], Floats]]:
        """For each set that is near a boundary, what puts it exactly there."""
        roots = self.roots(coordinates)
        for at, block in self._blocks():
            if np.abs(np.linalg.eigvalsh(roots[at][block])).min() < NEAR_ZERO:

                def flattened(
                    point: Floats, at: int = at, block: tuple[slice, slice] = block
                ) -> Floats:
                    moved = self.roots(point)
                    moved[at][block] = _applied(_zeroed, moved[at][block])
                    return self.coordinates(moved)

                yield flattened


def _zeroed(values: Floats) -> Floats:
    return np.where(np.abs(values) < NEAR_ZERO, 0.0, values)


def _applied(function: Callable[[Floats], Floats], matrix: Floats) -> Floats:
    """To the eigenvalues of the matrix's symmetric part."""
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return np.asarray((vectors * function(values)) @ vectors.T)
