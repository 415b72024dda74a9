"""Where the entries of H = [A B; B' D] lie, for its exact factorisation.

A belongs to the largest grouping, and has a small block for each level. Eliminating it leaves
S = D - B' A^-1 B, which has a dense block for each set of effects that rows connect: one number
for each school where classes are nested in schools, and one large block where groupings cross.

B is kept in slots: a run for each level of A, with a slot for each other effect that it meets. A
tile is some levels whose runs meet the same effects, so that B' A^-1 B is a sum of dense products.
"""

from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.errors import BadInput
from mlecli.groups.algebra.indicators import CrossTable, Indicators
from mlecli.machine import reserve

MOST_CROSSED = 10_000
"""The effects in one block of S."""
DENSE_SHARE = 0.1
"""A level that meets this much of its block is padded to all of it, and shares one tile."""
BATCH_CELLS = 100_000
"""The entries of S that one batch of tiles touches: few enough for the cache."""


@dataclass(frozen=True)
class Tiles:
    """Tiles of one shape, side by side."""

    slots: slice
    levels: int
    effects: Ints
    """(tiles, width)."""

    def of(self, values: Floats) -> Floats:
        """A view of (terms, slots), as (terms, tiles, levels, width)."""
        tiles, width = self.effects.shape
        return values[:, self.slots].reshape(len(values), tiles, self.levels, width)

    def stacked(self, values: Floats) -> Floats:
        """As (tiles, terms * levels, width)."""
        tiles, width = self.effects.shape
        return self.of(values).swapaxes(0, 1).reshape(tiles, -1, width)


class Tiling:
    def __init__(self, z: Indicators, names: list[str]) -> None:
        """`z` has two groupings or more, which have these `names`."""
        first, *others = z.members
        self.size = z.size - first.size
        starts = z.ends[:-1] - first.size
        self.effect_of_row = np.vstack(
            [
                start + member.count * np.arange(len(member.z))[:, None] + member.codes
                for start, member in zip(starts, others, strict=True)
            ]
        )
        """(terms, rows), for the terms of all but the first grouping."""
        table = CrossTable(first.codes, self.effect_of_row, (first.count, self.size))
        block_of_level, block = table.components()
        sizes = np.bincount(block)
        _check_room(sizes, names)
        by_block = np.lexsort((block, sizes[block]))
        self._lay_out_blocks(by_block, sizes[block[by_block]])
        members = np.empty(len(sizes), dtype=np.intp)  # Where each block begins in `by_block`.
        members[block[by_block[::-1]]] = np.arange(self.size)[::-1]
        self._lay_out_slots(table, block_of_level, sizes, members, by_block)

    def _lay_out_blocks(self, by_block: Ints, sizes: Ints) -> None:
        """S is one flat array, with the blocks of one size side by side."""
        self.blocks: list[tuple[slice, Ints]] = []
        """Where they are in it, and their effects as (blocks, size)."""
        self._row, self._column = np.empty((2, self.size), dtype=np.intp)
        self._row[by_block] = np.cumsum(sizes) - sizes
        self.cells = 0
        for size in np.unique(sizes):
            effects = by_block[sizes == size].reshape(-1, size)
            self._column[effects] = np.arange(size)
            self.blocks.append((slice(self.cells, self.cells + effects.size * size), effects))
            self.cells += effects.size * size

    def _lay_out_slots(
        self, table: CrossTable, block: Ints, sizes: Ints, members: Ints, by_block: Ints
    ) -> None:
        padded = (table.degrees >= DENSE_SHARE * sizes[block]) & (table.degrees > 2)
        width = np.where(padded, sizes[block], table.degrees)
        tile = np.where(padded, block, len(sizes) + np.arange(len(block)))
        height = np.bincount(tile)[tile]
        order = np.lexsort((tile, width, height))
        start = np.empty_like(order)
        start[order] = np.cumsum(width[order]) - width[order]

        self.level = np.repeat(order, width[order])
        """Of each slot."""
        within = np.arange(len(self.level)) - start[self.level]
        self.effect = by_block[members[block[self.level]] + within]
        """Of each slot."""
        rank = np.arange(len(table.down)) - table.starts[table.down]
        slot = start[table.down] + np.where(padded[table.down], self._column[table.across], rank)
        self.effect[slot] = table.across
        self.slot_of_row = slot[table.cell]

        self.tiles: list[Tiles] = []
        edges = np.flatnonzero(np.diff(width[order]) | np.diff(height[order])) + 1
        for levels in np.split(order, edges):
            across, down = int(width[levels[0]]), int(height[levels[0]])
            step = (BATCH_CELLS // across**2 + 1) * down * across
            end = start[levels[-1]] + across
            for at in range(start[levels[0]], end, step):
                slots = slice(at, min(at + step, end))
                effects = self.effect[slots].reshape(-1, down, across)[:, 0]
                self.tiles.append(Tiles(slots, down, effects))

    def place(self, one: Ints, other: Ints) -> Ints:
        """Where S keeps the entries for pairs of effects, which must share a block."""
        return np.asarray(self._row[one] + self._column[other])

    def places(self, tiles: Tiles) -> Ints:
        return self.place(tiles.effects[:, :, None], tiles.effects[:, None, :])


def _check_room(sizes: Ints, names: list[str]) -> None:
    job = f"Crossing {names[0]} with {sizes.max():,} effects of {' and '.join(names[1:])}"
    remedy = "Use --absorb for these columns, or leave one of them out."
    if sizes.max() > MOST_CROSSED:
        raise BadInput(f"{job} is past the limit of {MOST_CROSSED:,}.", remedy)
    reserve(5 * float(np.square(sizes).sum()), job, remedy)
