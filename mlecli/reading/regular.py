"""The fast way through a piece: pandas' parser, for pieces in which every line is a full row."""

import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlecli.arrays import Floats, Mask
from mlecli.reading.batch import Batch, Cells, Request, csv_record
from mlecli.reading.layout import Layout
from mlecli.reading.numerals import numeral
from mlecli.reading.pieces import Piece, Row, after_lines
from mlecli.reading.rows import screen

WIDEST_BYTES = 64
"""Cells up to this long are parsed as raw bytes, which makes no Python object for each."""
GLANCE = "S1"
"""The type of a column of which it only matters whether a cell is empty."""
WIDE = 500
"""With more columns, what pandas pays for each outweighs the parsing."""

Types: TypeAlias = Mapping[int, Any]
"""The dtype of each column that is to be parsed as text. The others are numbers."""
Texts: TypeAlias = dict[int, NDArray[Any]]


class RegularParser:
    def __init__(
        self, layout: Layout, request: Request, head: Sequence[Row], sample: Sequence[Sequence[str]]
    ) -> None:
        self.layout, self.request = layout, request
        self.width = len(layout.header)
        usual = Counter(len(row.cells) for row in head).most_common(1)
        self.fields = max(self.width, usual[0][0] if usual else 0)
        self.types = {j: _text_type(c) for j, c in enumerate(sample) if j not in request.slots}
        self.types |= dict.fromkeys(range(self.width, self.fields), GLANCE)
        self.slots = np.array([request.slots.get(j, -1) for j in range(self.fields)])
        # pandas would match a number such as -999 by its own rules, so the scan matches those.
        words = [word for word in request.missing if numeral(word) is None]
        self.missing = [*words, *map(str.upper, words), *["NaN"] * ("nan" in words)]
        self.named = any(layout.header[j].strip()[:1].isalpha() for j in request.slots)
        sep = re.escape(layout.sep)
        self.headings = [
            re.compile(rf'[\s"{sep}]*'.join(map(re.escape, heading[:4])).encode())
            for heading in layout.headings
        ]
        # Freeing one large block makes glibc keep the parser's buffers from piece to piece,
        # where it would hand each back to the system and fault it in again.
        np.empty(30 << 20, np.uint8)
        self.blank_line = re.compile(rf'\n[ \t\0\x1a\xc2\xa0"{sep}]*+\n'.encode())

    def parse(self, piece: Piece) -> Batch | None:
        """The piece as a batch, or `None` if some line in it needs a closer look."""
        return self._parse(piece) or self._without_blank_lines(piece)

    def _without_blank_lines(self, piece: Piece) -> Batch | None:
        octets = np.frombuffer(_with_feeds(piece.data), np.uint8)
        ends = np.flatnonzero(octets == ord("\n"))
        blank = np.diff(ends, prepend=-1) == 1
        if not blank.any():
            return None
        piece.text()  # A bad byte is reported while the lines still have their numbers.
        batch = self._parse(Piece(np.delete(octets, ends[blank]).tobytes(), piece.line))
        return batch and replace(batch, lines=piece.line + np.flatnonzero(~blank))

    def _parse(self, piece: Piece) -> Batch | None:
        data = piece.data
        if b"\0" in data or (not data.isascii() and "\ufeff" in piece.text()):
            return None
        first = next(Piece(data[: after_lines(data, 1)], 0).rows(self.layout.sep), None)
        if first is None or len(first.cells) != self.fields:
            return None
        rows = piece.line_ends + (not data.endswith((b"\n", b"\r")))
        numbers = np.empty((self.request.height, rows))
        types = {**self.types, **dict.fromkeys(set(self.request.ignored), GLANCE)}
        texts = self._as_one_column(data, types, numbers) if self.fields > WIDE else None
        texts = self._by_column(data, types, numbers) if texts is None else texts
        if texts is None or not self._all_rows(data, numbers, texts, len(texts) > len(types)):
            return None
        cells = {j: _cells(text) for j, text in texts.items() if types.get(j) != GLANCE}
        lines = range(piece.line, piece.line + rows)
        return Batch(lines, numbers, cells, partial(self._records, piece))

    def _read(self, data: bytes, types: Types, shape: tuple[int, int]) -> pd.DataFrame | None:
        try:
            frame = pd.read_csv(
                io.BytesIO(data),
                sep=r"\s+" if self.layout.sep == " " else self.layout.sep,
                decimal=self.request.decimal,
                header=None,
                dtype=types or None,
                na_values=self.missing,
                keep_default_na=False,
                # Skipping spaces costs a third more time, and only before a quote is it needed.
                skipinitialspace=self.layout.padded or _has_pair(data, ' "'),
                skip_blank_lines=False,
                low_memory=False,
            )
        except (ValueError, OverflowError):
            return None
        return frame if frame.shape == shape else None

    def _by_column(self, data: bytes, types: Types, numbers: Floats) -> Texts | None:
        """Fill in `numbers`, and give the other columns as text."""
        frame = self._read(data, types, (numbers.shape[1], self.fields))
        if frame is None:
            return None
        dtypes = frame.dtypes.tolist()
        texts = {j: frame[j].to_numpy() for j in types}
        retry: dict[int, Any] = {j: object for j, text in texts.items() if _cut_short(text)}
        plain = [j for j in range(self.fields) if j not in types]
        retry |= {j: "S32" for j in plain if not _numeric(dtypes[j], j in self.request.unsure)}
        if not retry:
            values = (frame.take(plain, axis=1) if types else frame).to_numpy(np.float64).T
            retry = {plain[i]: "S32" for i in np.flatnonzero(np.isinf(values).any(axis=1))}
        if retry:
            return self._by_column(data, {**types, **retry}, numbers)
        numbers[self.slots[plain]] = values
        return texts

    def _as_one_column(self, data: bytes, types: Types, numbers: Floats) -> Texts | None:
        """`_by_column` for a wide piece: its few text cells are lifted out, the rest stacked."""
        rows, sep = numbers.shape[1], self.layout.sep
        if sep == " " or 10 * len(types) > self.fields:
            return None
        octets = np.frombuffer(_with_feeds(data), np.uint8)
        ends = np.flatnonzero(self._separators(octets) | (octets == ord("\n")))
        if (
            len(ends) != rows * self.fields
            or (octets[ends[self.fields - 1 :: self.fields]] != 10).any()
        ):
            return None
        stacked = octets.copy()
        stacked[ends] = ord("\n")
        texts = {}
        for j in types:
            cells = []
            for at in range(j, len(ends), self.fields):
                cell = slice(ends[at - 1] + 1 if at else 0, ends[at])
                cells.append(octets[cell].tobytes())
                stacked[cell] = ord("0")
            split = Piece(b"\n".join([*cells, b""]), 0).rows(sep)
            texts[j] = np.array(["".join(row.cells) for row in split], object)
        frame = self._read(b"0\n" + stacked.tobytes(), {}, (len(ends) + 1, 1))
        if frame is None or not _numeric(frame[0].dtype, bool(self.request.unsure)):
            return None
        if np.isinf(values := frame[0].to_numpy()).any():
            return None
        wanted = self.slots >= 0
        wanted[list(types)] = False
        numbers[self.slots[wanted]] = values[1:].reshape(rows, self.fields).T[wanted]
        return texts

    def _all_rows(self, data: bytes, numbers: Floats, texts: Texts, untidy: bool) -> bool:
        """Whether no line is blank, short, long or a repeat of the header."""
        if any(texts[j].astype(bool).any() for j in range(self.width, self.fields)):
            return False
        j = self.width - 1
        gaps = (_empty(texts[j]) if j in texts else np.isnan(numbers[self.slots[j]])).any()
        if gaps:
            separators = np.count_nonzero(self._separators(np.frombuffer(data, np.uint8)))
            if self.layout.sep == " " or separators != numbers.shape[1] * (self.fields - 1):
                return False
            if self.blank_line.search(b"\n" + _with_feeds(data)):
                return False
        # A repeated header would have spoilt a column of numbers, if there is one with a name.
        suspect = gaps or untidy or not self.named
        return not (suspect and any(heading.search(data) for heading in self.headings))

    def _separators(self, octets: NDArray[np.uint8]) -> Mask:
        separators: Mask = octets == ord(self.layout.sep)
        if (quotes := octets == ord('"')).any():
            separators &= ~np.logical_xor.accumulate(quotes)
        return separators

    def _records(self, piece: Piece) -> list[str]:
        sep, data = self.layout.sep, piece.data
        plain = sep == "," or (sep != " " and b"," not in data and b'"' not in data)
        if not plain or self.fields > self.width or _has_pair(data, sep + " "):
            return [csv_record(row.cells) for row in screen(piece.rows(sep), self.layout)[0]]
        return _with_feeds(data).decode().replace(sep, ",").split("\n")[:-1]


def _has_pair(data: bytes, pair: str) -> bool:
    """`pair in data`, which Python is slow to answer for two common characters."""
    first, second = pair.encode()
    if first not in data or second not in data:
        return False
    octets = np.frombuffer(data, np.uint8)
    return bool(((octets[:-1] == first) & (octets[1:] == second)).any())


def _with_feeds(data: bytes) -> bytes:
    """`data` with a line feed, and nothing else, at the end of every line."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def _text_type(sample: Sequence[str]) -> Any:
    """Whole 8-byte words, with room for a cell a little longer than any seen."""
    longest = max((len(cell.encode()) for cell in sample), default=16)
    size = 8 * (longest * 5 // 32 + 1)
    return f"S{size}" if size <= WIDEST_BYTES else object


def _cut_short(text: NDArray[Any]) -> bool:
    size = text.dtype.itemsize
    return text.dtype.kind == "S" and size > 1 and bool(text.view(np.uint8)[size - 1 :: size].any())


def _numeric(dtype: Any, only_whole: bool) -> bool:
    """Whether pandas found numbers. The dtype is inferred, or it would take True for 1."""
    return dtype.kind in ("iu" if only_whole else "iuf")


def _empty(text: NDArray[Any]) -> Mask:
    """The cells that may be empty."""
    if text.dtype.kind == "S":
        first = text.view(np.uint8)[:: text.dtype.itemsize]
        return np.asarray((first <= ord(" ")) | (first == "\xa0".encode()[0]))
    return np.array([not isinstance(cell, str) or not cell.strip(" \t\0\xa0") for cell in text])


def _cells(text: NDArray[Any]) -> Cells:
    if text.dtype.kind != "S":
        codes, values = pd.factorize(np.where(pd.isna(text), "", text))
        return Cells(values.tolist(), codes)
    words = np.ascontiguousarray(text).view(np.uint64).reshape(len(text), -1)
    codes = pd.factorize(words[:, 0])[0]
    for word in words.T[1:]:
        if word.any():
            codes = pd.factorize(codes * len(text) + pd.factorize(word)[0])[0]
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    return Cells(b"\n".join(text[firsts].tolist()).decode().split("\n"), codes)
