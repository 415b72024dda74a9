"""Z, the matrix that gives each row its levels' effects. It is held as codes, never written out.

A vector of effects runs over the groupings, within each over its terms, and then over its levels.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from mlecli.arrays import Floats, Ints
from mlecli.machine import in_order
from mlecli.rows.matrix import group_sums

T = TypeVar("T")
R = TypeVar("R")

WORTH_A_THREAD = 40_000
"""The floats that a task must work on to repay handing it over."""


def shared_out(work: Callable[[T], R], items: Iterable[T], size: int) -> Iterator[R]:
    """`map`, where each item has about `size` floats."""
    return in_order(work, items) if size >= WORTH_A_THREAD else map(work, items)


@dataclass(frozen=True)
class Membership:
    """One grouping's part of Z."""

    codes: Ints
    count: int
    z: Floats
    """(terms, rows); or (1, 1), if every row has the same."""

    @classmethod
    def plain(cls, codes: Ints, count: int) -> "Membership":
        return cls(codes, count, np.ones((1, 1)))

    @property
    def size(self) -> int:
        return len(self.z) * self.count

    def totals(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.codes, values, self.count), dtype=np.float64)

    def is_constant(self, values: NDArray[Any], rounding: float = 0.0) -> bool:
        """Within each level."""
        of_level = np.empty(self.count, dtype=values.dtype)
        of_level[self.codes] = values
        return bool(np.abs(of_level[self.codes] - values).max() <= rounding)

    def sums(self, values: Floats) -> Floats:
        """Z'v, as (terms, levels)."""
        if self.z.size == 1:
            return self.z * self.totals(values)
        return group_sums(self.codes, self.z * values, self.count)

    def grams(self, curvature: Floats) -> Floats:
        """Each level's block of Z'WZ, as (levels, terms, terms)."""
        return np.array([self.sums(curvature * z) for z in self.z]).T

    def times(self, effects: Floats) -> Floats:
        """Z u, for u as (terms, levels)."""
        if self.z.size == 1:
            return np.asarray((self.z[0] * effects[0]).take(self.codes))
        return np.asarray(np.einsum("tr,tr->r", self.z, effects.take(self.codes, axis=1)))


@dataclass(frozen=True)
class Indicators:
    members: Sequence[Membership]
    """The one with the most effects is first."""

    @cached_property
    def ends(self) -> Ints:
        return np.cumsum([member.size for member in self.members])

    @property
    def size(self) -> int:
        return int(self.ends[-1])

    @property
    def rows(self) -> int:
        return len(self.members[0].codes)

    def split(self, effects: Floats) -> list[Floats]:
        """(..., effects) as a view for each grouping: (..., terms, levels)."""
        parts = zip(np.split(effects, self.ends[:-1], axis=-1), self.members, strict=True)
        return [part.reshape(*part.shape[:-1], len(m.z), m.count) for part, m in parts]

    def scaled(self, roots: Sequence[Floats]) -> "Indicators":
        """For effects that each grouping's symmetric matrix turns into these."""
        pairs = zip(self.members, roots, strict=True)
        return Indicators([replace(member, z=root @ member.z) for member, root in pairs])

    def sums(self, values: Floats) -> Floats:
        """Z'v."""
        return np.concatenate([member.sums(values).ravel() for member in self.members])

    def column_sums(self, columns: Floats, weight: Floats) -> Floats:
        """Z'Wx for each x in (columns, rows)."""
        sums = shared_out(lambda column: self.sums(weight * column), columns, self.rows)
        return np.reshape(list(sums), (len(columns), self.size))

    def times(self, effects: Floats) -> Floats:
        """Z u."""
        parts = map(Membership.times, self.members, self.split(effects))
        total = next(parts)
        for part in parts:
            total += part
        return total


class CrossTable:
    """The cells that two codes make in the rows. Only those that some row has are kept."""

    def __init__(self, down: Ints, across: Ints, shape: tuple[int, int]) -> None:
        """`across` may be (any, rows)."""
        keys, cell = np.unique(down * shape[1] + across, return_inverse=True)
        self.shape, self.cell = shape, cell.reshape(across.shape)
        self.down, self.across = np.divmod(keys, shape[1])
        self.degrees = np.bincount(self.down, minlength=shape[0])
        self.starts = np.r_[0, np.cumsum(self.degrees)]

    def summed(self, values: Floats) -> csr_array:
        sums = np.bincount(self.cell, values, len(self.down))
        return csr_array((sums, self.across, self.starts), shape=self.shape)

    def components(self) -> tuple[Ints, Ints]:
        """For the codes down and across, the sets that shared rows connect, numbered from 0."""
        nodes, starts = sum(self.shape), np.pad(self.starts, (0, self.shape[1]), mode="edge")
        edges = np.ones(len(self.across)), self.across + self.shape[0], starts
        sets = csgraph.connected_components(csr_array(edges, shape=(nodes, nodes)), False)[1]
        return sets[: self.shape[0]].astype(np.intp), sets[self.shape[0] :].astype(np.intp)
