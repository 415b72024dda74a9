"""What the user may say about how a file is to be read."""

import re
from dataclasses import dataclass

from mlecli.errors import BadInput
from mlecli.machine import memory_limit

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

    sep: str | None = None
    decimal: str | None = None
    dates: str | None = None
    encoding: str = "utf-8"
    na: tuple[str, ...] | None = None
    header: bool = True
    sheet: str | None = None
    memory: int | str | None = None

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
        if self.budget < 1:
            raise BadInput(
                f"--memory {self.memory!r} is not an amount of memory.",
                "Give one above 0, such as 200M or 2G.",
            )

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


class EveryRow(ReadOptions):
    """The options of a scan that keeps empty rows and totals."""
