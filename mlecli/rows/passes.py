"""The seam between data and solvers: rows are seen only as blocks, and only through `Rows`.

A block is built from its piece when a pass needs it, wherever that piece is held.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.machine import reserve
from mlecli.rows.block import Block, in_sample
from mlecli.rows.matrix import Matrix
from mlecli.rows.partitions import Partitions, Sums, Threads

T = TypeVar("T")

SLICE_CELLS = 450_000
"""The floats worked on at once: few enough for the cache, enough to hide Python's overhead."""
HUGE_RESULT = 20_000_000
"""Partial sums with this many floats are made one at a time, to spare memory."""
LARGEST_SAMPLE_CELLS = 4_000_000
WRITE_OUT_CELLS = 100_000
"""Below this size, written-out indicators are faster than codes."""


@dataclass(frozen=True)
class Dimensions:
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
class Builder:
    """How a piece becomes a block."""

    encode: Callable[[Any, float], Block] | None = None
    """Makes a block of the given share of a piece's rows. None if the pieces are blocks."""
    steps: tuple[Callable[[Block], Block], ...] = ()
    share: float = 1.0

    def blocks(self, piece: Any, size: int | None = None) -> list[Block]:
        """None if no row is left, and otherwise one, or enough to hold at most `size` rows each."""
        block: Block = piece
        if self.encode is not None:
            block = self.encode(piece, self.share)
        elif self.share < 1:
            block = block.take(np.flatnonzero(in_sample(block.index, self.share)))
        for step in self.steps:
            if len(block):
                block = step(block)
        return block.slices(size or len(block)) if len(block) else []

    def results(self, f: Callable[[Block], T], piece: Any) -> list[T]:
        return [f(block) for block in self.blocks(piece)]


@dataclass(frozen=True)
class Rows:
    partitions: Partitions
    shape: Dimensions
    builder: Builder = Builder()

    @classmethod
    def of(cls, blocks: Iterable[Block], budget: int) -> "Rows":
        """Rows held in this process's memory, in pieces of a size that suits the threads."""
        pieces = list(_regrouped(blocks))
        x, rows = pieces[0].x, sum(map(len, pieces))
        if x.levels and x.width * rows <= WRITE_OUT_CELLS:
            whole = Block.joined(pieces)
            x = Matrix.of(whole.x.to_array())
            pieces = [replace(whole, x=x)]
        weight = sum(float(piece.weight.sum()) for piece in pieces)
        shape = Dimensions(rows, weight, x.width, len(x.at), len(x.levels), budget)
        return cls(Threads(pieces), shape)

    def then(self, step: Callable[[Block], Block], **shape: int) -> "Rows":
        """The same rows, each block changed by `step`, which changes their `shape` as given."""
        builder = replace(self.builder, steps=(*self.builder.steps, step))
        return Rows(self.partitions, replace(self.shape, **shape), builder)

    def map(self, f: Callable[[Block], T]) -> Iterator[T]:
        """`f` of each block that has rows, in order."""
        for results in self.partitions.map(partial(self.builder.results, f)):
            yield from results

    def sum(self, f: Callable[[Block], Sums], depth: int = 0, result: int = 0) -> Sums:
        """The sum of the tuples that `f` makes of the blocks. It must return fresh arrays.

        `depth`, the floats that `f` works with for each row, and `result`, the floats that it
        returns, only choose how many rows it gets at a time.
        """
        size = max(SLICE_CELLS, 4 * result) // (self.shape.row_cells + depth) + 1
        split = partial(self.builder.blocks, size=size)
        return self.partitions.reduce(split, f, self.shape.rows / size, result >= HUGE_RESULT)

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
        return replace(
            self, builder=replace(self.builder, share=size / self.shape.rows)
        ).in_memory()

    def cached(self) -> "Rows":
        """The same rows, built once for many passes, if there is room."""
        shape = self.shape
        if self.builder == Builder() or 8 * shape.rows * shape.row_cells > shape.budget // 4:
            return self
        if shape.width * shape.rows <= WRITE_OUT_CELLS:
            return self.in_memory()
        return Rows(self.partitions.persist(self.builder.blocks, _regrouped), shape)

    def in_memory(self) -> "Rows":
        return Rows.of(self.map(_whole), self.shape.budget)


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
