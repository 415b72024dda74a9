"""The labels of a text column, numbered in the order in which they first appear."""

import re
import unicodedata
from collections.abc import Callable, Sequence, Set
from itertools import islice

import numpy as np

from mlecli.arrays import Ints
from mlecli.errors import BadInput
from mlecli.reading.batch import Cells
from mlecli.reading.labels import ANSWERS, clean, clean_label, is_number_label, missing_spellings
from mlecli.reading.spelling import CODE, Judgement, mostly_numbers
from mlecli.reading.table import Column, Kind, Spelling

MOST_LEVELS = 1_000_000
IDENTIFIER_LEVELS = 100_000
"""A column that starts with this many different labels is read no further, unless it is forced."""
FEW_LEVELS = 10_000
"""A column with more is no model's feature, so its labels are not searched for slips."""
NEARLY_ALL = 0.9
USUAL_MISSING = missing_spellings(None)
TOTAL = re.compile(r"(?:grand |sub-? ?)?totals?:?", re.IGNORECASE)
RESPELT_NUMBER = re.compile(r"\n(?:[-+.,]|[0-9]+[.,]|[0-9]+[eE][-+])")


class Levels:
    def __init__(
        self, name: str, missing: Set[str], locate: Callable[[int], str], declared: bool, used: bool
    ) -> None:
        self.name, self.missing, self.locate, self.declared = name, missing, locate, declared
        self.labels: list[str] = []
        self.most = MOST_LEVELS if used else 2 * FEW_LEVELS
        self.gaps = 0
        self.overflowed = False
        self._codes: dict[str | None, int] = {None: -1}
        self._counts: Ints = np.zeros(0, np.intp)
        self._first_na: int | None = None
        self._first_word: tuple[str, int] | None = None

    def encode(self, cells: Cells, start: int, spelling: Judgement) -> Ints:
        """Each row's level, or -1. `start` rows of the table come before these."""
        labels = self._labels(cells.values, spelling)
        known = self._codes
        lookup = np.array([known.setdefault(label, len(known) - 1) for label in labels], np.int32)
        fresh = list(islice(reversed(known), len(known) - 1 - len(self.labels)))
        self.labels.extend(filter(None, reversed(fresh)))
        self._watch(cells, labels, lookup, start)
        codes = counted = lookup[cells.codes]
        if not self.declared and len(self._counts) <= IDENTIFIER_LEVELS < len(self.labels):
            before = codes[: np.argmax(codes == IDENTIFIER_LEVELS)]
            if self._counts.sum() + np.count_nonzero(before >= 0) == IDENTIFIER_LEVELS:
                self.most = min(self.most, IDENTIFIER_LEVELS)
        if len(self.labels) > self.most:
            last = int(np.argmax(codes == self.most))
            codes[last:], counted = -1, codes[:last]
            del self.labels[self.most :]
            self._codes, self.overflowed = {}, True
        counts = np.bincount(counted + 1, minlength=len(self.labels) + 1)
        self.gaps += int(counts[0])
        counts[1 : len(self._counts) + 1] += self._counts
        self._counts = counts[1:]
        return codes

    def column(self, slot: int, earlier_gaps: int, unnamed: bool, finished: bool) -> Column:
        return Column(
            self.name,
            Kind.TEXT,
            slot,
            missing=earlier_gaps + self.gaps,
            levels=self.labels,
            all_different=finished and 1 < len(self.labels) == self._counts.sum(),
            nearly_all_different=finished
            and max(1, NEARLY_ALL * self._counts.sum()) <= len(self.labels) != 1,
            spelling=Spelling(Kind.TEXT),
            unnamed=unnamed,
            fault=self._too_many()
            or self._ambiguous_na()
            or (self._numbers() if finished else None),
            notes=self._twins() if finished and len(self.labels) <= FEW_LEVELS else (),
        )

    def _labels(self, values: Sequence[str], spelling: Judgement) -> Sequence[str | None]:
        """The label of each cell, `None` for a missing one."""
        text = "\n" + "\n".join(values) + "\n"
        flat = "".join(values)
        tidy = flat.isascii() and flat.isprintable() and " \n" not in text and "\n " not in text
        special = ANSWERS | self.missing
        if tidy and not RESPELT_NUMBER.search(text) and special.isdisjoint(map(str.lower, values)):
            return values
        return [self._label(cell, spelling) for cell in map(clean, values)]

    def _label(self, cell: str, spelling: Judgement) -> str | None:
        label = cell if spelling.coded and cell == "NO" else clean_label(cell, spelling.mark or ".")
        return None if cell.lower() in self.missing or label in self.missing else label

    def _watch(self, cells: Cells, labels: Sequence[str | None], lookup: Ints, start: int) -> None:
        """Remember the rows that a fault may have to point to."""
        if self._first_na is None and self.missing == USUAL_MISSING:
            for gap in np.flatnonzero(lookup < 0).tolist():
                if clean(cells.values[gap]) == "NA":
                    self._first_na = start + cells.first_row(gap)
                    break
        if self._first_word is None and not self.declared:
            for value, label in enumerate(labels):
                if label and not is_number_label(label):
                    self._first_word = label, start + cells.first_row(value)
                    break

    def _too_many(self) -> BadInput | None:
        if not self.overflowed:
            return None
        return BadInput(
            f"column {self.name!r} has more than {self.most:,} different labels.",
            f"Leave it out with --drop {self.name!r}, or group its labels.",
        )

    def _ambiguous_na(self) -> BadInput | None:
        if self._first_na is None or len(self.labels) > FEW_LEVELS:
            return None
        codes = list(filter(CODE.fullmatch, self.labels))
        if not codes or not (
            2 * len(codes) > len(self.labels) or all(map(str.isupper, self.labels))
        ):
            return None
        return BadInput(
            f"column {self.name!r} has 'NA' on {self.locate(self._first_na)} among codes such as "
            f"{codes[0]!r}, so it could be a code or a missing value.",
            "Give --na '' if it is a code, or --na NA if it is missing.",
        )

    def _numbers(self) -> BadInput | None:
        """The fault of a column that began with words and turned out to be mostly numbers."""
        if self._first_word is None:
            return None
        numeric = np.array([x[0] <= "9" and is_number_label(x) for x in self.labels], bool)
        if not mostly_numbers(self._counts[numeric].tolist(), self._counts[~numeric].tolist()):
            return None
        word, row = self._first_word
        return stray_cell(self.name, word, self.locate(row), "is not a number")

    def totals(self) -> list[str]:
        """A warning that concerns any model of the table, whether it uses this column or not."""
        labels = self.labels if len(self.labels) <= FEW_LEVELS else ()
        return [
            f"{self.name!r} has the label {label!r}; if its rows add up others, remove them"
            for label in filter(TOTAL.fullmatch, labels)
        ][:1]

    def _twins(self) -> tuple[str, ...]:
        """The first two labels that may be one label typed in two ways."""
        seen: dict[str, str] = {}
        for label in self.labels:
            key = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
            if (twin := seen.setdefault(key, label)) != label:
                how = "only in case" if twin.casefold() == label.casefold() else "very little"
                return (
                    f"in {self.name!r}, {twin!r} and {label!r} differ {how} and are kept apart",
                )
        return ()


def stray_cell(name: str, cell: str, where: str, why: str) -> BadInput:
    """The fault of a column of numbers that holds something else."""
    return BadInput(
        f"column {name!r} has {cell!r} on {where}, which {why}.",
        f"Correct it, give --na {cell!r} if it means a missing value, "
        f"or --categorical {name!r} if the column holds labels.",
    )
