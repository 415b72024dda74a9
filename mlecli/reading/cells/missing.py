"""The cells that stand for a missing value."""

from collections.abc import Sequence

from mlecli.errors import shell_word
from mlecli.reading.cells.labels import clean
from mlecli.reading.cells.numerals import number_in, numeral

WORDS = ("NA", "N/A", "#N/A", "NaN", "null", "?", ".")
SHEET_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
USUAL = "usual"
"""In `--na`, it stands for both of those lists."""


class MissingCodes:
    def __init__(self, na: Sequence[str] | None) -> None:
        self.given = (USUAL,) if na is None else tuple(na)
        named = [word for word in self.given if word != USUAL]
        usual = WORDS + SHEET_ERRORS if USUAL in self.given else ()
        self.words = frozenset(clean(word).lower() for word in ("", *named, *usual))
        """Cleaned, and in lower case."""
        codes = [word for word in self.words if (number := numeral(word)) and not number.unit]
        self.numbers = [number_in(code, None) for code in codes]
        """-999 stands for -999.0 too."""

    def adding(self, cell: str) -> str:
        """The option that makes `cell` a missing value, as well as those that are already."""
        return _option([*self.given, cell])

    def without_na(self) -> str:
        """The option that makes `NA` a label."""
        return _option([word for word in (*WORDS, *self.given) if word not in ("NA", USUAL)])


def _option(words: Sequence[str]) -> str:
    joined = ",".join(words)
    return f"--na{'=' if joined.startswith('-') else ' '}{shell_word(joined)}"
