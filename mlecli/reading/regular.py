"""The fast way through a piece: pandas' parser, for pieces in which every line is a full row."""

import io
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlecli.reading.batch import Batch, Cells, Request, csv_record
from mlecli.reading.layout import Layout
from mlecli.reading.numerals import numeral
from mlecli.reading.pieces import BOM, Piece, Row, after_lines, line_ends
from mlecli.reading.rows import screen

WIDEST_BYTES = 64
"""Cells up to this long are parsed as raw bytes, which makes no Python object for each."""


class RegularParser:
    def __init__(
        self, layout: Layout, request: Request, head: Sequence[Row], sample: Sequence[Sequence[str]]
    ) -> None:
        self.layout, self.request = layout, request
        self.width = len(layout.header)
        self.fields = max(self.width, len(head[0].cells) if head else 0)
        self.text_types = {
            j: _text_type(cells) for j, cells in enumerate(sample) if j not in request.slots
        }
        words = [word for word in request.missing if numeral(word) is None]
        self.missing = {case for word in words for case in (word, word.upper())}
        self.missing |= {"NaN"} if "nan" in words else set()
        sep = re.escape(layout.sep)
        gap = rf'[\s"{sep}]*'
        self.headings = [
            re.compile(gap.join(map(re.escape, heading[:4])).encode())
            for heading in layout.headings
        ]
        self.blank_line = re.compile(rf'\n[ \t\0\x1a"{sep}]*+[\r\n]'.encode())

    def parse(self, piece: Piece) -> Batch | None:
        """The piece as a batch, or `None` if some line in it needs a closer look."""
        data = piece.data
        if not data.isascii():
            piece.text()
        first = next(piece.split(after_lines(data, 1))[0].rows(self.layout.sep), None)
        if first is None or len(first.cells) != self.fields or data.startswith(BOM):
            return None
        rows = line_ends(data) + (not data.endswith((b"\n", b"\r")))
        types = {**self.text_types, **dict.fromkeys(set(self.request.ignored), "S1")}
        types |= dict.fromkeys(range(self.width, self.fields), "S1")
        while (columns := self._read(data, types)) is not None and len(columns[0]) == rows:
            numbers = np.empty((self.request.height, rows))
            spoilt = {j for j, column in enumerate(columns) if not self._sound(j, column, types)}
            if not spoilt:
                break
            types |= {j: object if j in types else "S32" for j in spoilt}
        else:
            return None
        if not self._all_rows(data, columns, types):
            return None
        cells = {}
        for j, column in enumerate(columns[: self.width]):
            if j not in types:
                numbers[self.request.slots[j]] = column
            elif types[j] != "S1":
                cells[j] = _cells(column)
        return Batch(
            range(piece.line, piece.line + rows), numbers, cells, partial(self._records, piece)
        )

    def _read(self, data: bytes, types: dict[int, Any]) -> list[NDArray[Any]] | None:
        try:
            frame = pd.read_csv(
                io.BytesIO(data),
                sep=r"\s+" if self.layout.sep == " " else self.layout.sep,
                decimal="." if self.layout.sep == "," else self.request.decimal,
                header=None,
                dtype=types or None,
                na_values=self.missing,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )
        except (ValueError, OverflowError):
            return None
        return (
            [column.to_numpy() for _, column in frame.items()]
            if frame.shape[1] == self.fields
            else None
        )

    def _sound(self, j: int, column: NDArray[Any], types: dict[int, Any]) -> bool:
        """Whether a column came through whole: no text cut short, and only finite, plain numbers."""
        if j in types:
            size = column.dtype.itemsize
            return (
                column.dtype.kind != "S"
                or size == 1
                or not column.view(np.uint8)[size - 1 :: size].any()
            )
        if column.dtype.kind == "f":
            return j not in self.request.unsure and not np.isinf(column).any()
        return column.dtype.kind in "iu"

    def _all_rows(self, data: bytes, columns: list[NDArray[Any]], types: dict[int, Any]) -> bool:
        """Whether no line is blank, short, long or a repeat of the header."""
        if any((extra != b"").any() for extra in columns[self.width :]):
            return False
        last = columns[self.width - 1]
        gaps = (last == b"" if last.dtype.kind == "S" else pd.isna(last)).any()
        if gaps and (
            self.blank_line.search(b"\n" + data + b"\n"[data.endswith(b"\n") :])
            or self._short(data, len(last))
        ):
            return False
        numeric = next(
            (
                j
                for j in range(self.width)
                if j not in types and self.layout.header[j][:1].isalpha()
            ),
            None,
        )
        return (numeric is not None and not gaps) or not any(h.search(data) for h in self.headings)

    def _short(self, data: bytes, rows: int) -> bool:
        octets = np.frombuffer(data, np.uint8)
        separators = octets == ord(self.layout.sep)
        if b'"' in data:
            separators &= ~np.logical_xor.accumulate(octets == ord('"'))
        return self.layout.sep == " " or np.count_nonzero(separators) != rows * (self.fields - 1)

    def _records(self, piece: Piece) -> list[str]:
        sep, data = self.layout.sep, piece.data
        plain = sep == "," or (sep != " " and b"," not in data and b'"' not in data)
        if not plain or self.fields > self.width or b' "' in data:
            return [csv_record(row.cells) for row in screen(piece.rows(sep), self.layout)[0]]
        text = piece.text().replace(sep, ",")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        return text.removesuffix("\n").split("\n")


def _text_type(cells: Sequence[str]) -> Any:
    longest = max((len(cell.encode()) for cell in cells), default=16)
    size = 8 * (longest * 5 // 32 + 1)
    return f"S{size}" if size <= WIDEST_BYTES else object


def _cells(column: NDArray[Any]) -> Cells:
    if column.dtype.kind != "S":
        codes, values = pd.factorize(np.where(pd.isna(column), "", column))
        return Cells(values.tolist(), codes)
    words = np.ascontiguousarray(column).view(np.uint64).reshape(len(column), -1)
    codes = pd.factorize(words[:, 0])[0]
    for word in words.T[1:]:
        if word.any():
            codes = pd.factorize(codes * len(column) + pd.factorize(word)[0])[0]
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    return Cells(b"\n".join(column[firsts].tolist()).decode().split("\n"), codes)
