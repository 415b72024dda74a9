"""Rows so far from the rest that they need a component of their own, and too few to support one.

With such a row every run of EM collapses onto it, and the peaks that are left describe nothing. So
it is set aside. A row's remoteness is its largest |x - centre| / typical spread over the columns.
A wide gap in remoteness marks off a shell of rows. Shells are peeled from the outside, for as long
as a Gaussian of the shell's rows would be a collapsed one. A small far group or a long tail stays.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Ints
from mlecli.mixtures.redundancy import ColumnProfile, profile_of, redundant
from mlecli.rows.block import Block
from mlecli.rows.passes import Rows

GRADE = 2**0.25
"""Rows are counted by grade: the whole part of the logarithm of remoteness, to this base."""
GRADES = 256
NEAREST_SHELL, LEAST_GAP = 13, 7
"""In grades: 9.5 standard deviations out, and about three times as far as any row within."""


@dataclass(frozen=True)
class Outliers:
    rest: Rows
    count: int
    first: int
    """The position of one of them in the table."""

    def note(self, place: str) -> str:
        if self.count == 1:
            return (
                f"The row on {place} is set aside as an outlier: it is far from all the others, "
                "and a component would collapse onto it"
            )
        return (
            f"{self.count:,} rows are set aside as outliers, the first on {place}: they are far "
            "from all the others, and a component would collapse onto them"
        )


def find_outliers(rows: Rows, columns: ColumnProfile) -> Outliers | None:
    (counts,) = rows.sum(partial(_count_grades, columns))

    def between(low: int, high: int) -> Rows:
        return rows.then(partial(_between, columns, low, high), rows=int(counts[low:high].sum()))

    present, fence = np.flatnonzero(counts), GRADES
    after_gaps = present[1:][(np.diff(present) >= LEAST_GAP) & (present[1:] >= NEAREST_SHELL)]
    for grade in reversed(after_gaps.tolist()):
        if not _would_collapse(between(grade, fence), columns):
            break
        fence = grade
    if fence == GRADES:
        return None
    far = between(fence, GRADES)
    return Outliers(between(0, fence), far.shape.rows, next(far.map(_first_position)))


def _would_collapse(shell: Rows, columns: ColumnProfile) -> bool:
    if shell.shape.rows <= len(columns.mean):
        return True
    return bool(redundant(replace(profile_of(shell), steps=columns.steps)))


def _grades(columns: ColumnProfile, block: Block) -> Ints:
    """A column in which most values are equal has no typical spread, and no say."""
    spread = np.where(columns.typical_spread > 0, columns.typical_spread, np.inf)
    remoteness = (np.abs(block.x.dense - columns.centre[:, None]) / spread[:, None]).max(axis=0)
    grades = np.log(np.maximum(remoteness, 1)) / np.log(GRADE)
    return np.asarray(np.minimum(grades, GRADES - 1), dtype=np.intp)


def _count_grades(columns: ColumnProfile, block: Block) -> tuple[Ints]:
    return (np.bincount(_grades(columns, block), minlength=GRADES),)


def _between(columns: ColumnProfile, low: int, high: int, block: Block) -> Block:
    grades = _grades(columns, block)
    return block.take(np.flatnonzero((low <= grades) & (grades < high)))


def _first_position(block: Block) -> int:
    return int(block.index[0])
