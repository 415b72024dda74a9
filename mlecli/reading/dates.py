"""Dates as days since 1970. Only spellings that have one meaning are given a value."""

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
CLEAR = [
    re.compile(spelling + TIME, re.IGNORECASE | re.ASCII)
    for spelling in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)\.?[- ]?{MONTH},?[- ]?(?P<year>\d{{4}})",
        rf"{MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
UNCLEAR = re.compile(
    r"(?:\d\d?([-/.])\d\d?\1\d{4}|\d\d?/\d\d?/\d\d|\d\d([-.])\d\d\2\d\d"
    rf"|\d\d?[- ]{MONTH}[- ]\d\d){TIME}",
    re.IGNORECASE | re.ASCII,
)
ISO_SHAPE = re.compile(r"0000-00-00(?:[T ]00:00(?::00(?:\.0{1,6})?)?(?P<utc>Z)?)?")
ZEROED = str.maketrans("123456789", "0" * 9)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECONDS_A_DAY = 86_400e6


def is_date(cell: str) -> bool:
    return any(spelling.fullmatch(cell) for spelling in (*CLEAR, UNCLEAR))


def days(cell: str) -> float:
    """A cleaned cell's value, or NaN. A time with no zone is taken as UTC."""
    found = next(filter(None, (spelling.fullmatch(cell) for spelling in CLEAR)), None)
    if found is None:
        return math.nan
    month = MONTH_NUMBERS.get(found["month"].lower()) or int(found["month"])
    hour, _, rest = (found["time"] or "0:00").partition(":")
    hours = int(hour) % 12 + 12 * (found["half"].lower() == "pm") if found["half"] else int(hour)
    zone = found["zone"] if found["zone"] and found["zone"][0] in "+-" else "Z"
    text = f"{found['year']}-{month:02}-{int(found['day']):02}T{hours:02}:{rest}{zone}"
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
