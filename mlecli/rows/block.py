"""Some rows of a fit, as the solvers see them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.likelihoods import Response
from mlecli.rows.matrix import Matrix


@dataclass(frozen=True)
class Block:
    """Some rows of a fit. The last axis of every array runs over them."""

    x: Matrix
    y: Floats
    weight: Floats
    index: Ints
    """Each row's position in the table."""
    trials: Floats | None = None
    offset: Floats | None = None
    cluster: Ints | None = None
    held: Floats | Mask | None = None
    """(folds, rows): how much of each row's weight each fold holds out."""
    groups: Ints | None = None
    """(groupings, rows): each row's level in each of the recipe's groupings."""
    z: Floats | None = None
    """(terms, rows): what multiplies a level's effects, in the data's units, for the terms of
    each grouping in turn. An intercept's is 1."""
    leverage: Floats | None = None
    """The share of each row that is fitted by effects which `x` has no columns for."""

    @classmethod
    def joined(cls, parts: Sequence["Block"]) -> "Block":
        if len(parts) == 1:
            return parts[0]
        arrays = {
            name: np.concatenate([getattr(part, name) for part in parts], axis=-1)
            for name in parts[0]._arrays()
        }
        return cls(Matrix.joined([part.x for part in parts]), **arrays)

    def __len__(self) -> int:
        return len(self.y)

    def _arrays(self) -> dict[str, Any]:
        return {name: value for name in _ARRAYS if (value := getattr(self, name)) is not None}

    def take(self, rows: slice | Ints) -> "Block":
        return Block(self.x.take(rows), **{k: v[..., rows] for k, v in self._arrays().items()})

    def slices(self, size: int) -> list["Block"]:
        """Equal parts of at most `size` rows."""
        rows, count = len(self), -(-len(self) // size)
        if count <= 1:
            return [self]
        return [self.take(slice(rows * i // count, rows * (i + 1) // count)) for i in range(count)]

    def select(self, columns: Ints) -> "Block":
        return replace(self, x=self.x.select(columns))

    @property
    def response(self) -> Response:
        return Response(self.y, self.trials)

    @property
    def training(self) -> Floats:
        """(folds, rows): each fit's weights. Without folds there is one fit."""
        return self.weight[None] if self.held is None else self.weight - self.held

    def eta(self, beta: Floats) -> Floats:
        """The linear predictor, for coefficients of shape (..., outputs, width)."""
        eta = self.x.times(beta)
        if self.offset is not None:
            eta += self.offset
        return eta


_ARRAYS = [field.name for field in fields(Block)][1:]


def scrambled(numbers: Ints, seed: int = 0) -> Ints:
    """32 well-mixed bits for each number: randomness that needs no state (SplitMix64's mixer)."""
    mixed = numbers.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(multiplier)
    return (mixed >> np.uint64(32)).astype(np.int64)


def in_sample(index: Ints, share: float) -> Mask:
    return scrambled(index) < share * 2**32
