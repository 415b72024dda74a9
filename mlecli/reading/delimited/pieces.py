"""Delimited text, cut into pieces of whole records."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from mlecli.errors import BadInput
from mlecli.machine import cores
from mlecli.reading.cells.labels import clean, excerpt

PIECE_BYTES = 5 << 20
HEAD_BYTES = 256 << 10
HEAD_LINES = 24
"""The head is `HEAD_BYTES` long, or this many lines if that is longer."""
TAIL_LINES = 12
"""The last piece has at least this many lines with something on them."""
LONGEST_RECORD = 1 << 26
BOM = b"\xef\xbb\xbf"


class Fields(NamedTuple):
    """One record, split, and the line on which it starts."""

    line: int
    cells: list[str]


def filled(cells: Sequence[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(clean, cells)))


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(clean, cells))


def extent(cells: Sequence[str]) -> int:
    """How many cells there are up to the last filled one."""
    return next((j + 1 for j in reversed(range(len(cells))) if clean(cells[j])), 0)


def quoted(cells: Sequence[str], sep: str) -> str:
    """The start of a line, for a message."""
    return excerpt(sep.join(cells[: extent(cells)]).strip())


@dataclass(frozen=True)
class Piece:
    """Whole records, as bytes that ought to be UTF-8."""

    data: bytes
    line: int
    last: bool = False
    """Whether the file ends with it, or with the blocks that `cut` is given after it."""
    above: bytes = b""
    """The last few records of the piece before."""

    def text(self) -> str:
        try:
            return self.data.decode()
        except UnicodeDecodeError as error:
            raise BadInput(
                f"line {self.line_at(error.start)} has bytes that are not "
                "text in the encoding used (UTF-8, unless --encoding names another).",
                "Name the file's own, such as --encoding cp1252 (Windows) or --encoding utf-16.",
            ) from None

    def records(self, sep: str) -> Iterator[Fields]:
        """Its lines one by one, for the head, the tail and a piece that has a line at fault."""
        text = self.text().replace("\ufeff", "")
        lines = io.StringIO(text.replace("\t", " ") if sep == " " else text, newline="")
        csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_RECORD))
        reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
        line = self.line
        for cells in reader:
            yield Fields(line, cells[:-1] if sep == " " and cells[-1:] == [""] else cells)
            line = self.line + reader.line_num

    @cached_property
    def line_ends(self) -> int:
        """NumPy counts several times faster than `bytes.count`."""
        octets = np.frombuffer(self.data, np.uint8)
        ends = octets == ord("\n")
        if b"\r" in self.data:
            ends |= (octets == ord("\r")) & ~np.append(ends[1:], False)
        return int(np.count_nonzero(ends))

    def until(self, offset: int) -> "Piece":
        return Piece(self.data[:offset], self.line)

    def since(self, offset: int) -> "Piece":
        return Piece(self.data[offset:], self.line_at(offset), self.last)

    def check_closed(self, sep: str) -> None:
        if (quote := open_quote(self.data, len(self.data), sep)) is not None:
            raise unclosed_quote(self.line_at(quote))

    def line_at(self, offset: int) -> int:
        return self.line + self.until(offset).line_ends

    def offset_of(self, line: int) -> int:
        return after_lines(self.data, line - self.line)


def piece_bytes(budget: int) -> int:
    """A piece takes about 20 times its size while it is parsed, and each core parses one."""
    return min(PIECE_BYTES, max(budget // (50 * cores()), HEAD_BYTES))


def after_lines(data: bytes, lines: int) -> int:
    """The offset at which that many lines, or else the data, end."""
    end = 0
    for _ in range(lines):
        feed = data.find(b"\n", end) + 1 or len(data)
        early = data.find(b"\r", end, feed) + 1
        end = early if early and data[early : early + 1] != b"\n" else feed
    return end


def head(blocks: Iterator[bytes]) -> tuple[bytes, int]:
    """Read until the head is in hand: all the bytes taken, and how many of them are the head."""
    data = b""
    for block in blocks:
        data += block
        if len(data) > HEAD_BYTES:
            end = max(after_lines(data, HEAD_LINES), HEAD_BYTES + after_lines(data[HEAD_BYTES:], 1))
            if end < len(data):
                return data, end
            _check_length(data, 1)
    return data, len(data)


def cut(start: Piece, blocks: Iterator[bytes], sep: str, size: int) -> Iterator[Piece]:
    """`start` and the blocks that follow it, in pieces of about `size` bytes."""
    held, line, above = start.data, start.line, start.above
    for block in chain([b""], blocks):
        # Joining costs a copy, but quotes can only be understood from the start of a record.
        if len(block) < max(len(held), size) or b'"' in held or b'"' in block:
            held, block = b"", held + block
        at = tail_start(block, sep) if len(block) >= size else 0
        if not at:
            held += block
        else:
            piece = Piece(b"".join([held, memoryview(block)[:at]]), line, above=above)
            held, line = block[at:], line + piece.line_ends
            above = piece.data[tail_start(piece.data, sep) :]
            yield piece
        _check_length(held, line)
    piece = Piece(held, line, start.last, above)
    piece.check_closed(sep)
    yield piece


def _check_length(data: bytes, line: int) -> None:
    if len(data) > LONGEST_RECORD + PIECE_BYTES:
        raise BadInput(
            f"a row near line {line} does not end within {LONGEST_RECORD >> 20} MB.",
            "Look there for a quote that is never closed.",
        )


def unclosed_quote(line: int) -> BadInput:
    return BadInput(
        f"a quote opened on line {line} is not closed there, and swallows the rows below.",
        'Close it or remove it. A quote inside a quoted cell is written twice: "".',
    )


def tail_start(data: bytes, sep: str) -> int:
    """Where the record starts that holds the first of the last `TAIL_LINES` lines."""
    end = len(data.rstrip(f"{sep} \t\r\n".encode()))
    newline = b"\n" if b"\n" in data else b"\r"
    for _ in range(TAIL_LINES):
        end = max(data.rfind(newline, 0, end), 0)
    return record_start(data, end + 1, sep) if end else 0


def record_start(data: bytes, at: int, sep: str) -> int:
    """Step back from `at`, the start of a line, until it is not inside a quoted cell."""
    while (quote := open_quote(data, at, sep)) is not None:
        at = max(data.rfind(b"\n", 0, quote), data.rfind(b"\r", 0, quote)) + 1
    return at


def open_quote(data: bytes, end: int, sep: str) -> int | None:
    """The offset of the quoted cell that is still open at `end`, if there is one.

    Counting quotes would not do, as the one in `5" nail` opens nothing. But after a lone quote
    that follows an ordinary character no cell is open, so the search can start at a late one.
    """
    end = data.rfind(b'"', 0, end) + 1
    if not end:
        return None
    breaks = re.escape(sep.encode()) + (rb"\r\n\t" if sep == " " else rb"\r\n")
    closed = re.compile(rb'[^%b" ]"(?!")' % breaks).search(data, max(end - 4096, 0), end)
    quoted = re.compile(rb'(?<![^%b]) *+"(?:[^"]++|"")*+("?)' % breaks)
    cells = quoted.finditer(data, closed.end() if closed else 0, end)
    return next((cell.start() for cell in cells if not cell[1]), None)
