"""Numbers as people write them: `1,234.5`, `1.234,5`, `$12`, `(3.50)`, `7%`, `12 kg`."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mlecli.arrays import Floats

CURRENCY = r"[A-Z]{0,2}[$£¥¢\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
MEASURE = r"(?:(?<= )[^\W\d]|[a-zμ°])[\w/°]{0,9}"
DRESSED = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{CURRENCY})? ?(?P<inner>[-+(]?) ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?P<close>[-)]?) ?(?P<after>{CURRENCY}|%|{MEASURE})?"
)
DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{group}' ])(?:[0-9]{{3}}\1)*[0-9]{{3}}"
        rf"|[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}})(?:[{mark}][0-9]*)?"
    )
    for mark, group in (".,", ",.")
}
TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")
INFINITE = re.compile(r"[-+\u2212]?(?:inf|infinity|∞)", re.IGNORECASE)
BARE = {mark: re.compile(rf"[-+0-9eE {mark}]*") for mark in ".,"}


class Numeral(NamedTuple):
    """A cell's value under each decimal mark, NaN where that mark makes nonsense of it."""

    point: float
    comma: float
    unit: str = ""

    @property
    def ambiguous(self) -> bool:
        return abs(self.point - self.comma) > 0

    @property
    def mark(self) -> str | None:
        """The decimal mark that the cell proves, if it proves one."""
        return "," if math.isnan(self.point) else "." if math.isnan(self.comma) else None

    def under(self, mark: str | None) -> float:
        if mark is None and self.ambiguous:
            return math.nan
        return self.comma if (mark or self.mark) == "," else self.point


def numeral(cell: str) -> Numeral | None:
    """Read a cleaned cell, if it is a number in anyone's spelling."""
    if INFINITE.fullmatch(cell):
        return Numeral(math.inf, math.inf)
    if not cell.isascii():
        if unicodedata.category(cell[-1]) == "No" and not cell[-2:-1].isalpha():
            return None  # A footnote mark or a fraction, which NFKC would turn into digits.
        cell = unicodedata.normalize("NFKC", cell).translate(TYPOGRAPHY)
    if cell.startswith(("'", '="')):  # A spreadsheet's ways to store a number as text.
        cell = cell.strip("'=\"")
    bracketed = cell.startswith("(") and cell.endswith(")")
    parts = DRESSED.fullmatch(cell[1:-1] if bracketed else cell)
    if parts is None or (parts["before"] and parts["after"]):
        return None
    signs = "()" * bracketed + parts["sign"] + parts["inner"] + parts["close"]
    if signs not in ("", "+", "-", "()"):
        return None
    sign = -1 if signs in ("-", "()") else 1
    point, comma = (sign * _value(parts["digits"], parts["exponent"] or "", m) for m in ".,")
    if math.isnan(point) and math.isnan(comma):
        return None
    return Numeral(point, comma, parts["before"] or parts["after"] or "")


def _value(digits: str, exponent: str, mark: str) -> float:
    match = DIGITS[mark].fullmatch(digits)
    if match is None or (exponent and match[1]):
        return math.nan
    for group in ".,' ".replace(mark, ""):
        digits = digits.replace(group, "")
    return float(digits.replace(mark, ".") + exponent)


def is_currency(unit: str) -> bool:
    return re.fullmatch(CURRENCY, unit) is not None


def bare_numbers(cells: Sequence[str], mark: str) -> Floats | None:
    """All the cells at once, if each is a bare number. Far quicker than `numeral` on each."""
    if BARE[mark].fullmatch("".join(cells)):
        pointed = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
        with suppress(ValueError):
            return np.fromiter(map(float, pointed), np.float64, len(cells))
    return None
