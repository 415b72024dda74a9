"""Dates as days since 1970. One such as 01/02/2024 has a value only under an order."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlecli.arrays import Floats

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(MONTHS, 1) for n in (3, 4, None)}
MONTH = rf"(?P<month>{'|'.join(MONTH_NUMBERS)})\.?"
TIME = (
    r"(?:(?:T|,? )(?P<time>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
ORDERS = ("day-first", "month-first")
SPELLINGS = [
    re.compile(spelling + TIME, re.IGNORECASE | re.ASCII)
    for spelling in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2(?P<year>\d{4})",
        r"(?=\d\d?/|\d\d.\d\d)(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2(?P<year>\d\d)",
        rf"(?P<day>\d\d?)\.?[- ]?{MONTH},?[- ]?(?P<year>\d{{4}}|(?<=[- ])\d\d)",
        rf"{MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
EARLIEST_SHORT_YEAR = 1969
"""A year of two digits lies in the century that starts here, as in POSIX."""
ISO_SHAPE = re.compile(r"0000-00-00(?:[T ]00:00(?::00(?:\.0{1,6})?)?(?P<utc>Z)?)?")
ZEROED = str.maketrans("123456789", "0" * 9)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECONDS_A_DAY = 86_400e6


def date_parts(cell: str) -> dict[str, str]:
    """The named parts of a cleaned cell, or none if it is not spelt as a date."""
    matches = filter(None, (spelling.fullmatch(cell) for spelling in SPELLINGS))
    return next((match.groupdict("") for match in matches), {})


def needs_order(parts: dict[str, str]) -> bool:
    return "first" in parts or len(parts["year"]) == 2


def proved_order(cell: str) -> str:
    """The order, if only one will do. With a short year none is proved: it might come first."""
    parts = date_parts(cell)
    if "first" not in parts or len(parts["year"]) == 2:
        return ""
    return ORDERS[0] if int(parts["first"]) > 12 else ORDERS[1] if int(parts["second"]) > 12 else ""


def days(cell: str, order: str | None) -> float:
    """A cleaned cell's value, or NaN. A time with no zone is taken as UTC."""
    found = date_parts(cell)
    if not found or (order is None and needs_order(found)):
        return math.nan
    if "first" in found:
        names = ("day", "month") if order == "day-first" else ("month", "day")
        found |= zip(names, (found["first"], found["second"]), strict=True)
    if len(year := found["year"]) == 2:
        year = str(EARLIEST_SHORT_YEAR + (int(year) - EARLIEST_SHORT_YEAR) % 100)
    month = MONTH_NUMBERS.get(found["month"].lower()) or int(found["month"])
    hour, _, rest = (found["time"] or "0:00").partition(":")
    hours = int(hour) % 12 + 12 * (found["half"].lower() == "pm") if found["half"] else int(hour)
    zone = found["zone"] if found["zone"] and found["zone"][0] in "+-" else "Z"
    text = f"{year}-{month:02}-{int(found['day']):02}T{hours:02}:{rest}{zone}"
    try:
        elapsed = datetime.fromisoformat(text) - EPOCH
    except ValueError:
        return math.nan
    return elapsed // timedelta(microseconds=1) / MICROSECONDS_A_DAY


def as_days(moments: NDArray[Any]) -> Floats:
    ticks = moments.astype("datetime64[us]")
    return np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / MICROSECONDS_A_DAY)


def iso_days(cells: Sequence[str]) -> Floats | None:
    """All the cells at once, if they share one ISO spelling. Far quicker than `days` on each."""
    shape = ISO_SHAPE.fullmatch(cells[0].translate(ZEROED)) if cells else None
    if shape and "\n".join(cells).translate(ZEROED) == "\n".join([shape[0]] * len(cells)):
        local = [cell[:-1] for cell in cells] if shape["utc"] else cells
        with suppress(ValueError):
            moments = np.array(local, "datetime64[us]")
            if moments.min() >= np.datetime64("0001"):
                return as_days(moments)
    return None
