"""Names and labels: when two spellings are the same one, and how they sort."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from mlecli.errors import BadInput, listing

ANSWERS = frozenset({"yes", "no", "true", "false"})
CODE = re.compile("[A-Z]{2}")
TOTAL = re.compile(
    r"\b(?:(?:grand |sub-? ?|overall |column )?(?:total[est]?|totaal|sum[as]?|summe|gesamt)"
    r"(?: general| général)?|zwischensumme|gesamtergebnis|合计|合計|小计|小計|итого)\b"
    r"(?: \(.*\))?:?",
    re.IGNORECASE,
)
LONGEST_EXCERPT = 60
INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\0\x1a\u200b\u200e\u200f\u2060\ufeff]")
WHOLE = re.compile(r"([-+]?)([0-9]+)(?:\.0*)?")
# A bare exponent, as in 12e3, is more often part of a code than of a number.
FRACTION = re.compile(
    r"[-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+][0-9]+)"
)


def clean(text: str) -> str:
    """`text` without outer spaces or invisible marks, its accents composed, on one line."""
    if text.isascii() and text.isprintable():
        return text.strip()
    lines = map(str.strip, re.split(r"[\t\r\n]", INVISIBLE.sub("", text).replace("\xa0", " ")))
    return unicodedata.normalize("NFC", " ".join(filter(None, lines)))


def excerpt(text: str) -> str:
    return repr(text if len(text) <= LONGEST_EXCERPT else text[: LONGEST_EXCERPT - 3] + "...")


def number_label(value: float) -> str:
    """The shortest spelling that gives `value` back, with no `.0`."""
    return repr(float(value) + 0.0).removesuffix(".0")


def clean_label(text: str, decimal: str | None = ".", verbatim: bool = False) -> str:
    """The level that a cell belongs to.

    Yes/no and true/false are lowered, and `1.0` is `1`. Whole numbers keep every digit, leading
    zeros too: `007` and `7` may well be different codes. `2.50` is `2.5`, unless `verbatim`.
    """
    label = text if text.isdigit() else clean(text)
    if label.isdigit():
        return label
    if label[:1] not in "+-.,0123456789" or (decimal == "," and "." in label):
        return label.lower() if label.lower() in ANSWERS else label
    number = label.replace(decimal or ".", ".")
    if whole := WHOLE.fullmatch(number):
        return "-" + whole[2] if whole[1] == "-" and whole[2] != "0" else whole[2]
    if FRACTION.fullmatch(number) and math.isfinite(float(number)):
        return number if verbatim and "e" not in number else number_label(float(number))
    return label


def sort_labels(labels: Iterable[str]) -> list[str]:
    """By code point, or by value if all are numbers."""
    ordered = sorted(labels)
    numeric = all(WHOLE.fullmatch(label) or FRACTION.fullmatch(label) for label in ordered)
    return sorted(ordered, key=float) if numeric else ordered


def find(name: str, names: Sequence[str]) -> int:
    """The position of the column that an option calls `name`."""
    wanted = clean(name)
    if wanted in names:
        return names.index(wanted)
    folded, key = [other.casefold() for other in names], wanted.casefold()
    if folded.count(key) == 1:
        return folded.index(key)
    if key in folded:
        both = listing(repr(other) for other in names if other.casefold() == key)
        raise BadInput(f"{name!r} matches the columns {both}.", "Give the name in its exact case.")
    letters = set(key)
    nearest = sorted(folded, key=lambda other: len(letters.symmetric_difference(other)))[:500]
    if close := get_close_matches(key, nearest, n=1):
        raise BadInput(f"no column {name!r}; did you mean {names[folded.index(close[0])]!r}?")
    raise BadInput(f"no column {name!r}.", f"The columns are {listing(map(repr, names), 20)}.")
