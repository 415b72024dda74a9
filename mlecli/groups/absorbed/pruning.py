"""The rows that say nothing about the weights once every level has its own effect.

A level of one row fits that row whatever the weights are. So does, in the limit, a level whose rows
all have the same extreme outcome. Leaving some out can make more such levels, so it is repeated.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.design.recipe import Grouping
from mlecli.errors import NoEstimate, counted, listing
from mlecli.groups.algebra.indicators import Membership

MOST_ROUNDS = 100
"""A longer chain of singletons is left in, which changes no estimate."""
NAMED_LEVELS = 3


@dataclass
class Pruning:
    groupings: Sequence[Grouping]
    members: Sequence[Membership]
    units: Floats
    """How many observations each row is."""
    ways: Floats
    """Which way each row's eta could run off, if it could."""
    kept: Mask = field(init=False)
    singletons: list[Mask] = field(init=False)
    perfect: list[Mask] = field(init=False)
    """These two mark levels, for each grouping."""
    limits: list[Floats] = field(init=False)
    """For each level, 1 or -1 if its effect is infinite whatever the others are."""
    single_rows: int = 0
    perfect_rows: int = 0
    separated_rows: int = 0

    def __post_init__(self) -> None:
        self.kept = np.ones(len(self.units), dtype=bool)
        self.singletons = [np.zeros(member.count, dtype=bool) for member in self.members]
        self.perfect = [each.copy() for each in self.singletons]
        self.limits = [self._limits(member) for member in self.members]
        self._prune()

    def _limits(self, member: Membership) -> Floats:
        if not self.ways.any():
            return np.zeros(member.count)
        pulls = member.totals(self.ways * self.kept)
        return np.asarray(np.sign(pulls) * (np.abs(pulls) == member.totals(1.0 * self.kept)))

    def separate(self, rows: Mask) -> None:
        """Leave out these of the kept rows too."""
        self.kept[np.flatnonzero(self.kept)[rows]] = False
        self.separated_rows += int(rows.sum())
        self._prune()

    def _prune(self) -> None:
        for _ in range(MOST_ROUNDS):
            before = np.count_nonzero(self.kept)
            for at, member in enumerate(self.members):
                self.perfect_rows += self._drop(member, self._limits(member) != 0, self.perfect[at])
                sizes = member.totals(self.units * self.kept)
                self.single_rows += self._drop(member, sizes == 1, self.singletons[at])
            if np.count_nonzero(self.kept) == before:
                break
        if not self.kept.any():
            raise NoEstimate(
                f"No row is left to tell the weights. {' '.join(f'{n}.' for n in self.notes())}",
                "Absorb columns whose levels have more rows, or give them a prior with --groups.",
            )

    def _drop(self, member: Membership, levels: Mask, record: Mask) -> int:
        if not levels.any():
            return 0
        rows = levels[member.codes] & self.kept
        self.kept &= ~rows
        record |= levels
        return int(rows.sum())

    def notes(self) -> Iterator[str]:
        if self.single_rows:
            levels = self._named(self.singletons)
            yield f"{counted(self.single_rows, 'row')} left out as singletons, alone in {levels}"
        if self.perfect_rows:
            yield (
                f"{counted(self.perfect_rows, 'row')} left out as predicted perfectly: the target "
                f"is always at the same extreme (such as a count of 0) in "
                f"{self._named(self.perfect)}"
            )
        if self.separated_rows:
            yield (
                f"{counted(self.separated_rows, 'row')} left out as separated: effects and weights "
                "that run to infinity together predict them perfectly"
            )

    def _named(self, marks: Sequence[Mask]) -> str:
        parts = []
        for grouping, marked in zip(self.groupings, marks, strict=True):
            if len(levels := np.flatnonzero(marked)):
                names = [grouping.level_name(level) for level in levels[:NAMED_LEVELS]]
                shown = ", ".join(names + ["..."] * (len(levels) > NAMED_LEVELS))
                parts.append(f"{counted(len(levels), 'level')} of {grouping.name} ({shown})")
        return listing(parts)
