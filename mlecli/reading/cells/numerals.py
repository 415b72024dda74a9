"""Numbers as people write them: `1,234.5`, `1.234,5`, `$12`, `(3.50)`, `7%`, `12 kg`."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

CURRENCY = r"[A-Z]{0,2}[$£¥¢\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
MEASURE = r"(?:(?<= )[^\W\d]|[a-zμµ°℃])[\w/°]{0,9}"
NUMERAL = re.compile(
    r"""(?P<as_text>'|=")?"""  # A spreadsheet's ways to store a number as text.
    rf"(?P<open>[-+(]?) ?(?P<before>{CURRENCY})? ?(?P<inner>[-+(]?) ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)(?P<exponent>(?:[eE][-+]?[0-9]+)?)"
    rf"(?P<close>[-)]?) ?(?P<after>{CURRENCY}|%|{MEASURE})?(?P<end>\)?)(?(as_text)['\"]?)"
)
DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{group}' ])(?:[0-9]{{3}}\1)*[0-9]{{3}}"
        rf"|[1-9][0-9]?(?:([{group}])[0-9]{{2}})+\2[0-9]{{3}})(?:[{mark}][0-9]*)?"
    )
    for mark, group in (".,", ",.")
}
"""For each decimal mark, digits that are ungrouped, in threes, or grouped as in India."""
FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
TYPOGRAPHY = FULL_WIDTH | str.maketrans("\u2212\u2013\u2019\u2007\u2009\u202f\uffe5", "--'   ¥")
INFINITE = re.compile(r"[-+]?(?:inf|infinity|∞)", re.IGNORECASE)
LONGEST_NUMERAL = 400


class Numeral(NamedTuple):
    """How a number is written. It serves for every cell that differs only in its digits."""

    digits: slice
    sign: int
    groupings: Mapping[str, str]
    """The decimal marks that make sense of it, each with the sign that then groups its digits."""
    unit: str = ""

    @property
    def proves(self) -> str:
        """The decimal mark, if only one will do."""
        return next(iter(self.groupings)) if len(self.groupings) == 1 else ""

    @property
    def doubt(self) -> str:
        """The point or comma that could be a decimal mark or could group thousands."""
        signs = "".join(self.groupings.values())
        return signs if signs in (".", ",") and not self.proves else ""

    def value(self, cell: str, mark: str | None) -> float:
        """NaN if `mark` makes nonsense of the cell, or if there is none and the cell needs one."""
        mark = mark or self.proves or ("" if self.doubt else ".")
        if mark not in self.groupings:
            return math.nan
        digits = cell[self.digits].replace(self.groupings[mark], "")
        return self.sign * float(digits.replace(",", "."))


def numeral(cell: str) -> Numeral | None:
    """How a cleaned cell is written, if it is a number in anyone's spelling."""
    cell = cell if cell.isascii() else cell.translate(TYPOGRAPHY)
    parts = NUMERAL.fullmatch(cell) if len(cell) <= LONGEST_NUMERAL else None
    if parts is None:
        return Numeral(slice(0), 1, {}) if INFINITE.fullmatch(cell) else None
    signs = "".join(parts.group("open", "inner", "close", "end"))
    groupings = {
        mark: digits[1] or digits[2] or ""
        for mark, pattern in DIGITS.items()
        if (digits := pattern.fullmatch(parts["digits"])) and not (parts["exponent"] and digits[1])
    }
    if not groupings or signs not in ("", "+", "-", "()") or (parts["before"] and parts["after"]):
        return None
    unit = unicodedata.normalize("NFKC", parts["before"] or parts["after"] or "")
    span = slice(parts.start("digits"), parts.end("exponent"))
    return Numeral(span, -1 if signs in ("-", "()") else 1, groupings, unit)


def number_in(cell: str, mark: str | None) -> float:
    """A cleaned cell's value, or NaN."""
    number = numeral(cell)
    return number.value(cell.translate(TYPOGRAPHY), mark) if number else math.nan


def is_currency(unit: str) -> bool:
    return re.fullmatch(CURRENCY, unit) is not None


def is_measure(unit: str) -> bool:
    """Whether it is a unit such as `mg`, with which a number may as well be a label."""
    return unit not in ("", "%") and not is_currency(unit)
