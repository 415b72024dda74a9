"""A text column on its way through a scan: its different cells, and the levels that they make."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import filterfalse, repeat

import numpy as np

from mlecli.arrays import Ints
from mlecli.errors import BadInput, listing, shell_word
from mlecli.reading.batch import Cells
from mlecli.reading.cells.labels import CODE, clean, clean_label
from mlecli.reading.cells.missing import MissingCodes
from mlecli.reading.cells.numerals import is_measure, numeral
from mlecli.reading.cells.quantities import has_cell, mend_cell
from mlecli.reading.cells.tally import MANY
from mlecli.reading.table import Column, Kind, Spelling

MOST_LEVELS = 1_000_000
MOST_FORCED_LEVELS = 20_000_000
"""In a column that an option names as labels."""
FEW_LEVELS = 5000
"""A column with more is seldom a feature, so it is judged by this many of its commonest cells."""
IDENTIFIER_LEVELS = 100_000
"""So many cells that nearly all differ suggest an identifier, whose others need only be counted."""
UNUSED_LEVELS = 20_000
NEARLY_ALL = 0.9
UNCODED = -2
WORD = re.compile(r"[^\W\d_]{3,}")
DECIMALS = re.compile(r"[0-9]+[.,]([0-9]*[1-9][0-9]*)")


class Levels:
    """A code is a position in `labels`. Two may hold one label, until `finish` joins them."""

    def __init__(self, name: str, missing: MissingCodes, most: int | None) -> None:
        """`most` labels are kept. With `None`, how many depends on whether they seem to repeat."""
        self.name, self.missing, self.most = name, missing, most
        self.labels: list[str] = []
        self.gaps = 0
        self.uncoded = 0
        """The rows whose cells were new after the limit on labels was reached."""
        self._uncoded_cells = 0
        self._cells: list[str] = []
        self._codes: dict[str, int] = {}
        """By the cell as it is written. -1 for a missing value."""
        self._first_rows: list[int] = []
        """Of each of those."""
        self._counts: Ints = np.zeros(0, np.intp)
        self._first_na: int | None = None

    @property
    def given_up(self) -> bool:
        return self.uncoded > 0 and self.most != IDENTIFIER_LEVELS

    @property
    def misjudged(self) -> bool:
        """Whether it began like an identifier, and then its labels came again."""
        return (
            self.uncoded > 0
            and not self.given_up
            and self._different(len(self.labels)) < NEARLY_ALL
        )

    def _different(self, coded: int) -> float:
        """The different labels, as a share of the rows that have one. 0 if there are not two."""
        labels = coded + self._uncoded_cells
        return labels / (int(self._counts.sum()) + self.uncoded) if labels > 1 else 0

    def encode(self, cells: Cells, start: int, spelling: Spelling) -> Ints:
        """Each row's code, or -1. `start` rows come before these."""
        rows = start + cells.first_rows()
        return self._take(cells.values, np.bincount(cells.codes), rows, spelling)[cells.codes]

    def absorb(self, other: "Levels", start: int, spelling: Spelling) -> Ints:
        """What each of the codes of `other` becomes, and last what -1 does."""
        if other.uncoded and other.most:
            self.most = min(self.most or other.most, other.most)
        self.gaps += other.gaps
        self.uncoded += other.uncoded
        self._uncoded_cells += other._uncoded_cells
        old = np.array(list(other._codes.values()), np.intp)
        counts, rows = np.append(other._counts, 0)[old], start + np.array(other._first_rows)
        return np.append(self._take(list(other._codes), counts, rows, spelling)[old >= 0], -1)

    def _take(self, cells: Sequence[str], counts: Ints, rows: Ints, spelling: Spelling) -> Ints:
        """The codes of different cells, which come `counts` times, first in these `rows`."""
        codes = np.fromiter(map(self._codes.get, cells, repeat(UNCODED)), np.int32, len(cells))
        fresh = np.flatnonzero(codes == UNCODED)
        if self.most is None and len(self.labels) + len(fresh) > IDENTIFIER_LEVELS:
            labelled = self._counts.sum() + counts[codes != -1].sum()
            identifier = len(self.labels) + len(fresh) >= NEARLY_ALL * labelled
            self.most = IDENTIFIER_LEVELS if identifier else MOST_LEVELS
        for at, row in zip(fresh.tolist(), rows[fresh].tolist(), strict=True):
            if self.most and len(self.labels) >= self.most:
                break
            codes[at] = self._codes[cells[at]] = self._learn(clean(cells[at]), row, spelling)
        totals = np.bincount(codes - UNCODED, counts, len(self.labels) + 2).astype(np.intp)
        self.uncoded += int(totals[0])
        self._uncoded_cells += int(np.count_nonzero((codes == UNCODED) & (counts > 0)))
        self.gaps += int(totals[1])
        totals[2 : 2 + len(self._counts)] += self._counts
        self._counts = totals[2:]
        return np.maximum(codes, -1)

    def _learn(self, cell: str, row: int, spelling: Spelling) -> int:
        self._first_rows.append(row)
        label = clean_label(cell, spelling.decimal, spelling.verbatim)
        if cell.lower() in self.missing.words or label in self.missing.words:
            if cell == "NA" and self._first_na is None:
                self._first_na = row
            return -1
        self._cells.append(cell)
        self.labels.append(label)
        return len(self.labels) - 1

    def commonest(self) -> Counter[str]:
        """The commonest cells. Ties are broken by lot, not by their place in the file."""
        codes = np.arange(len(self._cells))
        if len(codes) > FEW_LEVELS:
            lots = np.random.default_rng(0).random(len(codes))
            codes = np.lexsort((lots, -self._counts))[:FEW_LEVELS]
        counts = Counter[str]()
        for code in codes.tolist():
            counts[self._cells[code]] += int(self._counts[code])
        return counts

    def fault(self, locate: Callable[[int], str]) -> BadInput | None:
        return self._too_many() or self._ambiguous_na(locate)

    def finish(
        self, column: Column, forced: Kind | Spelling | None, locate: Callable[[int], str]
    ) -> tuple[Column, Ints]:
        """The column with one level for the cells that mean one, and each old code's new one."""
        spelling, as_saved = column.spelling, isinstance(forced, Spelling)
        if not as_saved:
            spelling = replace(spelling, verbatim=_zeros_count(self._cells))
        labels = [clean_label(cell, spelling.decimal, spelling.verbatim) for cell in self._cells]
        if "NO" in self._cells and _are_codes(set(self._cells) - {"NO"}):  # It is Norway.
            labels = ["NO" if c == "NO" else x for c, x in zip(self._cells, labels, strict=True)]
        same = {} if as_saved else _in_one_case(labels, self._counts.tolist())
        merged = Cells.of(map(same.get, labels, labels))
        cases = listing((f"{other!r} is read as {x!r}" for other, x in sorted(same.items())), 3)
        declared = (
            clean_label(label, spelling.decimal, spelling.verbatim) for label in column.order
        )
        different = self._different(len(merged.values))
        return replace(
            column,
            levels=merged.values,
            all_different=different == 1,
            nearly_all_different=different >= NEARLY_ALL,
            fault=column.fault or (None if forced else self._many_numbers(locate)),
            notes=tuple(f"in {self.name!r}, {x}" for x in (cases, _twins(merged.values)) if x),
            spelling=spelling,
            order=tuple(dict.fromkeys(same.get(label, label) for label in declared)),
        ), np.append(merged.codes, -1)

    def _too_many(self) -> BadInput | None:
        if not self.uncoded:
            return None
        name = shell_word(self.name)
        forced = self.most == MOST_FORCED_LEVELS
        keep = "group its labels" if forced else f"name it in --categorical {name}"
        return BadInput(
            f"column {self.name!r} has more than {self.most:,} different labels.",
            f"Leave it out with --drop {name}, or {keep}.",
        )

    def _ambiguous_na(self, locate: Callable[[int], str]) -> BadInput | None:
        named = any(word.strip().upper() == "NA" for word in self.missing.given)
        if self._first_na is None or named or not _are_codes(self._cells):
            return None
        return BadInput(
            f"{has_cell(self.name, 'NA', locate(self._first_na))} among codes such as "
            f"{min(filter(CODE.fullmatch, self._cells))!r}, "
            "so it could be a code or a missing value.",
            f"Give {self.missing.without_na()} if it is a code, "
            f"or {self.missing.adding('NA')} if it is missing.",
        )

    def _many_numbers(self, locate: Callable[[int], str]) -> BadInput | None:
        """The fault of a column in which a few words, often repeated, stand among measurements."""
        cells = self.commonest()
        numbers = sum(map(_is_amount, cells))
        if numbers <= max(MANY, 2 * (len(cells) - numbers)):
            return None
        for code, row in zip(self._codes.values(), self._first_rows, strict=True):
            if code >= 0 and not _is_amount(word := self._cells[code]):
                problem = f"{has_cell(self.name, word, locate(row))}, which is not a number."
                return BadInput(problem, mend_cell(self.name, word, self.missing))
        return None


def _is_amount(cell: str) -> bool:
    number = numeral(cell)
    return number is not None and not is_measure(number.unit)


def _are_codes(cells: Collection[str]) -> bool:
    codes = sum(CODE.fullmatch(cell) is not None for cell in cells)
    return codes > 0 and (2 * codes >= len(cells) or all(map(str.isupper, cells)))


def _zeros_count(cells: Sequence[str]) -> bool:
    """Whether a final 0 is no padding, as in the releases 1.9 and 1.10: a shorter one has none."""
    marked = filterfalse(str.isdigit, cells)
    decimals = [found[1] for found in map(DECIMALS.fullmatch, marked) if found]
    shortest = min(map(len, decimals), default=0)
    return any(digits.endswith("0") and len(digits) > shortest for digits in decimals)


def _in_one_case(labels: Sequence[str], counts: Sequence[int]) -> dict[str, str]:
    """For words that are written in several letter cases, the commonest in place of the others.

    A mixed form such as `AaBb` shows that case has a meaning in this column.
    """
    if all(map(str.isdigit, labels)) or len(set(map(str.casefold, labels))) == len(set(labels)):
        return {}
    words = WORD.findall(" ".join(labels))
    if not all(word.isupper() or word[1:] == word[1:].lower() for word in words):
        return {}
    forms: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in zip(labels, counts, strict=True):
        if WORD.search(label):
            forms[label.casefold()][label] += count
    ranked = (sorted(rows, key=lambda label: (rows[label], label)) for rows in forms.values())
    return {other: best for *others, best in ranked for other in others}


def _twins(labels: Sequence[str]) -> str:
    """A remark on two labels that may be one label typed in two ways."""
    seen: dict[str, str] = {}
    for label in sorted(labels) if len(labels) <= FEW_LEVELS else ():
        key = " ".join(unicodedata.normalize("NFKC", clean_label(label)).casefold().split())
        if (twin := seen.setdefault(key.rstrip("."), label)) != label:
            how = "only in case" if twin.casefold() == label.casefold() else "very little"
            return f"{twin!r} and {label!r} differ {how} and are kept apart"
    return ""
