"""What the user may say about how a file is to be read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from mlecli.declaration import option
from mlecli.errors import BadInput
from mlecli.machine import memory_limit
from mlecli.reading.cells.dates import ORDERS
from mlecli.reading.cells.missing import MissingCodes

SEPARATOR_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "whitespace": " ",
    "\\s+": " ",
    "comma": ",",
    "semicolon": ";",
    "bar": "|",
    "pipe": "|",
}
SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])i?)?b?", re.IGNORECASE)


@dataclass(frozen=True)
class ReadOptions:
    """`None` leaves a choice to the file."""

    sep: str | None = option(None, "--sep", "CHAR", "The separator. Default: from the file.")
    decimal: str | None = option(None, "--decimal", "CHAR", "The mark. Default: from the file.")
    dates: str | None = option(None, "--dates", "ORDER", "day-first or month-first.", str, ORDERS)
    encoding: str = option("utf-8", "--encoding", "NAME", "Such as cp1252. Default: utf-8.")
    na: tuple[str, ...] | None = option(None, "--na", "A,B", "Missing codes, as usual,-999.", list)
    header: bool = option(True, "--no-header", "", "The first row is data.")
    sheet: str | None = option(None, "--sheet", "NAME", "Of a workbook. Default: the first.")
    memory: int | str | None = option(None, "--memory", "SIZE", "Rows past this go to disk.")

    def __post_init__(self) -> None:
        sep = self.separator
        if sep is not None and (
            len(sep) != 1 or not sep.isascii() or sep.isalnum() or sep in '"\r\n\0'
        ):
            raise BadInput(
                f"--sep {self.sep!r} cannot separate fields.",
                "Give one punctuation mark, such as ';', or the word 'tab' or 'space'.",
            )
        if self.decimal not in (None, ".", ","):
            raise BadInput(f"--decimal {self.decimal!r} is no decimal mark.", "Give '.' or ','.")
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise BadInput(
                f"--encoding {self.encoding!r} is not a known text encoding.",
                "Common ones are utf-8, cp1252, latin-1 and utf-16.",
            ) from None
        if isinstance(self.na, str):
            raise BadInput(f"na takes several spellings, not {self.na!r}.", f"Give ({self.na!r},).")
        if self.na is not None:
            codes = self.na if isinstance(self.na, Iterable) else [self.na]
            object.__setattr__(self, "na", tuple(map(str, codes)))
        if self.dates not in (None, *ORDERS):
            raise BadInput(f"--dates {self.dates!r} is no order.", f"Give {' or '.join(ORDERS)}.")
        if self.budget < 1:
            raise BadInput(
                f"--memory {self.memory!r} is not an amount of memory.",
                "Give one above 0, such as 200M or 2G.",
            )

    @cached_property
    def missing(self) -> MissingCodes:
        return MissingCodes(self.na)

    @property
    def separator(self) -> str | None:
        """`sep` as one character. A space stands for any run of spaces and tabs."""
        return None if self.sep is None else SEPARATOR_NAMES.get(self.sep.lower(), self.sep)

    @property
    def budget(self) -> int:
        """`memory` in bytes."""
        if self.memory is None:
            return min(512 << 20, memory_limit() // 4)
        size = SIZE.fullmatch(str(self.memory).strip())
        return int(float(size[1]) * 1024 ** " kmgt".index((size[2] or " ").lower())) if size else 0
