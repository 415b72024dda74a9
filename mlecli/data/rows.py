"""The seam between data and solvers: rows are seen only as blocks, and only through `Rows`.

A block is built when a pass needs it, from a chunk in memory or on disk. So memory, threads and
files larger than memory are one code path. The functions passed in are pure and picklable.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats, Ints, Mask
from mlecli.data.matrix import Matrix
from mlecli.likelihoods import Response
from mlecli.machine import MOST_THREADS, all_blas_threads, in_order, reserve

T = TypeVar("T")
Sums = TypeVar("Sums", bound=tuple[Any, ...])

SLICE_CELLS = 450_000
"""The floats worked on at once: few enough for the cache, enough to hide Python's overhead."""
HUGE_RESULT = 20_000_000
"""Partial sums with this many floats are made one at a time, to spare memory."""
LARGEST_SAMPLE_CELLS = 4_000_000
WRITE_OUT_CELLS = 100_000
"""Below this size, written-out indicators are faster than codes."""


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


@dataclass(frozen=True)
class Shape:
    """What is known of the rows without a pass over them."""

    rows: int
    weight: float
    width: int
    dense: int
    factors: int
    budget: int
    """The bytes of rows that may be held in memory."""

    @property
    def row_cells(self) -> int:
        return self.dense + self.factors + 3


@dataclass(frozen=True)
class Rows:
    pieces: Sequence[Any]
    shape: Shape
    build: Callable[[Any, float], Block] | None = None
    """Makes a block from a piece, of the given share of its rows. None if the pieces are blocks."""
    steps: tuple[Callable[[Block], Block], ...] = ()
    share: float = 1.0

    @classmethod
    def of(cls, blocks: Iterable[Block], budget: int) -> "Rows":
        """Rows held in memory, in pieces of a size that suits the threads."""
        pieces = list(_regrouped(blocks))
        x, rows = pieces[0].x, sum(map(len, pieces))
        if x.levels and x.width * rows <= WRITE_OUT_CELLS:
            whole = Block.joined(pieces)
            pieces = [replace(whole, x=(x := Matrix.of(whole.x.to_array())))]
        weight = sum(float(piece.weight.sum()) for piece in pieces)
        return cls(pieces, Shape(rows, weight, x.width, len(x.at), len(x.levels), budget))

    def then(self, step: Callable[[Block], Block], **shape: int) -> "Rows":
        """The same rows, each block changed by `step`, which changes their `shape` as given."""
        return replace(self, shape=replace(self.shape, **shape), steps=(*self.steps, step))

    def map(self, f: Callable[[Block], T], threads: bool = True) -> Iterator[T]:
        """`f` of each block that has rows, in order."""
        count = len(self.pieces)
        results = (in_order if threads else map)(partial(self._apply, f), range(count))
        for done, result in enumerate(results, start=1):
            progress.advance("pass", done, count)
            yield from result

    def _apply(self, f: Callable[[Block], T], position: int) -> list[T]:
        block = self.pieces[position]
        if self.build is not None:
            block = self.build(block, self.share)
        elif self.share < 1:
            block = block.take(np.flatnonzero(in_sample(block.index, self.share)))
        for step in self.steps:
            if len(block):
                block = step(block)
        return [f(block)] if len(block) else []

    def sum(self, f: Callable[[Block], Sums], depth: int = 0, result: int = 0) -> Sums:
        """The sum of the tuples that `f` makes of the blocks. It must return fresh arrays.

        `depth`, the floats that `f` works with for each row, and `result`, the floats that it
        returns, only choose how many rows it gets at a time.
        """
        size = max(SLICE_CELLS, 4 * result) // (self.shape.row_cells + depth) + 1
        if result >= HUGE_RESULT:
            with all_blas_threads():
                return _total(self.map(partial(_sliced_sum, f, size), threads=False))
        if len(self.pieces) < min(MOST_THREADS, self.shape.rows / (2 * size)):
            blocks = self.map(_whole, threads=False)  # Too few to share, so share their slices.
            return _total(in_order(f, (part for block in blocks for part in block.slices(size))))
        return _total(self.map(partial(_sliced_sum, f, size)))

    def gram(self, columns: Ints) -> Floats:
        return self.sum(partial(_gram, columns), 0, len(columns) ** 2)[0]

    def gathered(self, pick: Callable[[Block], Block] | None = None) -> Block:
        """The rows that `pick` takes from each block, or all, as one block in memory."""
        parts, cells = [], 0
        for part in self.map(pick or _whole):
            parts.append(part)
            cells += 2 * len(part) * self.shape.row_cells
            reserve(cells, "Holding the rows that this fit needs at once", "Fit fewer rows.")
        return Block.joined(parts)

    def sample(self, size: int) -> "Rows":
        """About `size` rows, the same ones however the table is cut into blocks."""
        size = min(size, max(LARGEST_SAMPLE_CELLS // self.shape.row_cells, 100))
        return replace(self, share=size / self.shape.rows).in_memory()

    def cached(self) -> "Rows":
        """The same rows, built once for many passes, if there is room."""
        size = 8 * self.shape.rows * self.shape.row_cells
        return self if size > self.shape.budget // 4 else self.in_memory()

    def in_memory(self) -> "Rows":
        if self.build is None and not self.steps and self.share == 1:
            return self
        return Rows.of(self.map(_whole), self.shape.budget)


def scrambled(numbers: Ints, seed: int = 0) -> Ints:
    """32 well-mixed bits for each number: randomness that needs no state (SplitMix64's mixer)."""
    mixed = numbers.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(multiplier)
    return (mixed >> np.uint64(32)).astype(np.int64)


def in_sample(index: Ints, share: float) -> Mask:
    return scrambled(index) < share * 2**32


def _regrouped(blocks: Iterable[Block]) -> Iterator[Block]:
    """Join short blocks, and cut long ones. A wide Gram matrix is worth making of many rows."""
    waiting: list[Block] = []
    for block in blocks:
        x = block.x
        size = max(SLICE_CELLS // (len(x.at) + len(x.levels) + 10), 2048, x.width**2 // 32)
        waiting.append(block)
        if sum(map(len, waiting)) >= size:
            yield from Block.joined(waiting).slices(2 * size)
            waiting = []
    if waiting:
        yield Block.joined(waiting)


def _gram(columns: Ints, block: Block) -> tuple[Floats]:
    return (block.x.select(columns).grams(block.weight[None])[0],)


def _whole(block: Block) -> Block:
    return block


def _sliced_sum(f: Callable[[Block], Sums], size: int, block: Block) -> Sums:
    return _total(map(f, block.slices(size)))


def _total(parts: Iterable[Sums]) -> Sums:
    rest = iter(parts)
    total: Any = list(next(rest))
    for part in rest:
        for position in range(len(total)):
            total[position] += part[position]
        del part
    return cast(Sums, tuple(total))
