"""One piece of delimited text, parsed by polars into a batch.

polars takes a short line for a row with gaps, and a stray quote for the start of a cell. So its
rows are checked against the piece's lines, and a piece with a line at fault is screened first.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from mlecli.arrays import Ints
from mlecli.reading.batch import Batch, Cells, Oddity, Request, csv_record
from mlecli.reading.delimited.pieces import Piece, tail_start
from mlecli.reading.delimited.placement import Placement
from mlecli.reading.delimited.screening import footer, screen_piece

IMPORTING_PROCESS = os.getpid()
"""polars' threads do not survive a fork: in a forked process it would wait for them for ever."""
EMPTY_LINE = re.compile(rb"\n\r?\n")


def parse(placement: Placement, request: Request, piece: Piece) -> Batch:
    ending: Sequence[Oddity] = ()
    if piece.last:
        tail = piece.since(tail_start(piece.data, placement.sep))
        ending = footer(list(tail.records(placement.sep)), placement)
        end = piece.offset_of(ending[0].line) if ending else len(piece.data)
        # Without a line end, polars would overlook a separator too many in the last line.
        rows = piece.data[:end].rstrip(b"\r\n")
        piece = Piece(rows and rows + b"\n", piece.line, above=piece.above)
    forked = os.getpid() != IMPORTING_PROCESS
    tries = (_regular(placement, request, piece, typed) for typed in (True, False) if not forked)
    batch = next(filter(None, tries), None) or _screened(placement, request, piece, forked)
    return batch._replace(oddities=[*batch.oddities, *ending])


def _regular(placement: Placement, request: Request, piece: Piece, typed: bool) -> Batch | None:
    """The piece as a batch, if each of its lines is one full row or is empty.

    If `typed`, its numbers are converted on the way, and must all be bare and finite.
    """
    data = _tidied(piece, placement.sep)
    comma = typed and request.decimal == ","
    if data is None or (comma and b"." in data):  # polars would still read 1.000 as 1.
        return None
    frame = _split(data, placement, _number_types(request) if typed else {}, comma)
    if frame is None or (lines := _lines(frame, piece, placement)) is None:
        return None
    width, one_each = len(placement.header), lines[-1] - lines[0] == len(frame)
    lines = lines[:-1]
    if not all(_blank(frame.to_series(j)).all() for j in range(width, placement.fields)):
        return None
    # Another header would have spoilt a column of numbers, unless their names are numbers too.
    named = any(placement.header[j].strip()[:1].isalpha() for j in request.slots)
    spoilt = not (typed and named)
    if spoilt and (_has_heading(data, placement) or EMPTY_LINE.search(piece.above + data)):
        return None
    if _blank(frame.to_series(width - 1)).any():
        filled = np.array(list(map(len, data.splitlines())))[lines - piece.line] > 0
        frame, lines = frame.filter(filled), lines[filled]
        if not _all_full(frame, data, placement) or (width == 1 and not filled.all()):
            return None
    frame = frame.drop(frame.columns[width:]) if placement.fields > width else frame
    frame = frame if typed else _with_numbers(frame, placement, request)
    records = partial(_records if one_each else _screened_records, placement, piece)
    batch = _batch(frame, request, lines, records)
    return batch if not typed or _all_finite(frame, batch, request) else None


def _all_finite(frame: pl.DataFrame, batch: Batch, request: Request) -> bool:
    """polars takes the words `inf` and `nan` for numbers."""
    odd = len(request.slots) * len(frame) - np.count_nonzero(np.isfinite(batch.numbers))
    return not odd or odd == sum(frame.select(pl.exclude(pl.String)).null_count().row(0))


def _lines(frame: pl.DataFrame, piece: Piece, placement: Placement) -> Ints | None:
    """Where each row starts and the last one ends, if the rows account for all the lines."""
    total, heights = piece.line_ends, np.ones(len(frame), np.intp)
    if len(frame) < total:
        for column in frame.select(pl.col(pl.String).fill_null("")):
            breaks = column.str.count_matches("\n", literal=True)
            separators = column.filter(breaks > 0).str.count_matches(placement.sep, literal=True)
            if (separators >= placement.fields - 1).any():  # Stray quotes may have joined rows.
                return None
            heights += breaks.to_numpy()
    return piece.line + np.append(0, heights.cumsum()) if heights.sum() == total else None


def _screened(placement: Placement, request: Request, piece: Piece, forked: bool) -> Batch:
    rows, oddities = screen_piece(piece, placement)
    lines = np.array([row.line for row in rows], np.intp)
    columns = list(zip(*(row.cells for row in rows), strict=True))
    records = partial(_screened_records, placement, piece)
    if forked or not rows:
        cells = {j: Cells.of(c) for j, c in enumerate(columns) if j not in request.ignored}
        return Batch(lines, np.full((request.height, len(rows)), np.nan), cells, records, oddities)
    frame = pl.DataFrame({str(j): pl.Series(c, dtype=pl.String) for j, c in enumerate(columns)})
    batch = _batch(_with_numbers(frame, placement, request), request, lines, records)
    return batch._replace(oddities=oddities)


def _tidied(piece: Piece, sep: str) -> bytes | None:
    """The text with line ends and separators as polars needs them, unless quotes forbid that."""
    data, quotes = piece.data, b'"' in piece.data
    if b"\r" in data and data.count(b"\n") != piece.line_ends:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if sep == " ":
        lines = data.splitlines()
        squeezed = [b" ".join(line.split()) for line in lines]
        return None if quotes and squeezed != lines else b"\n".join([*squeezed, b""]) or None
    padded_quote = quotes and re.search(rb'"(?<= ")(?<![^\n%b ] ")' % re.escape(sep.encode()), data)
    return None if padded_quote else data or None


def _number_types(request: Request) -> dict[str, type[pl.DataType]]:
    return {str(j): pl.Int64 if j in request.whole else pl.Float64 for j in request.slots}


def _split(
    data: bytes, placement: Placement, types: Mapping[str, type[pl.DataType]], comma: bool
) -> pl.DataFrame | None:
    """A row for each line. `None` if one is long, or a column of `types` holds something else."""
    try:
        return pl.read_csv(
            data,
            has_header=False,
            separator=placement.sep,
            schema={str(j): types.get(str(j), pl.String) for j in range(placement.fields)},
            null_values=dict.fromkeys(types, placement.gap) if placement.gap and types else None,
            decimal_comma=comma,
        )
    except (pl.exceptions.PolarsError, OSError):  # It takes text that starts `x^` for zlib.
        return None


def _all_full(frame: pl.DataFrame, data: bytes, placement: Placement) -> bool:
    """Whether each row has all its fields, and some of them filled."""
    sep = placement.sep
    separators = np.count_nonzero(np.frombuffer(data, np.uint8) == ord(sep))
    if b'"' in data:
        inside = frame.select(pl.col(pl.String).str.count_matches(sep, literal=True).sum())
        separators -= int(inside.to_numpy().sum())
    empty_row = rf'\n(?!\r?\n)[ \t\r\0\x1a\xc2\xa0"{re.escape(sep)}]++\n'.encode()
    full = separators == len(frame) * (placement.fields - 1)
    return full and not re.search(empty_row, b"\n" + data)


def _blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return column.str.strip_chars(" \t\0\x1a\xa0").fill_null("") == ""


def _has_heading(data: bytes, placement: Placement) -> bool:
    between = rf'[\s"{re.escape(placement.sep)}]*'
    patterns = (between.join(map(re.escape, heading[:4])) for heading in placement.headings)
    return any(re.search(pattern.encode(), data) for pattern in patterns)


def _with_numbers(frame: pl.DataFrame, placement: Placement, request: Request) -> pl.DataFrame:
    """A frame of text, with numbers in the columns that were to hold them and hold nothing else."""
    types = _number_types(request)
    text = frame.select(pl.col(list(types)).str.strip_chars())
    pointed = (
        pl.all() if request.decimal == "." else pl.all().str.replace_many([".", ","], ["?", "."])
    )
    numbers = text.select(pointed).cast(pl.Schema(types), strict=False)
    gaps = text.select(pl.all().str.to_lowercase().is_in(list(placement.missing)).fill_null(True))
    good = (gaps.to_numpy() | np.isfinite(numbers.to_numpy())).all(axis=0) if types else []
    return frame.with_columns(column for column, keep in zip(numbers, good, strict=True) if keep)


def _batch(
    frame: pl.DataFrame, request: Request, lines: Ints, records: Callable[[], list[str]]
) -> Batch:
    text = [
        name for name, kind in zip(frame.columns, frame.dtypes, strict=True) if kind == pl.String
    ]
    bare = frame.drop(text) if text else frame
    slots = [request.slots[int(name)] for name in bare.columns]
    if slots and slots == list(range(request.height)):
        numbers = bare.to_numpy(writable=True).T.astype(np.float64, order="C", copy=False)
    else:
        numbers = np.full((request.height, len(frame)), np.nan)
        numbers[slots] = bare.to_numpy().T if slots else 0
    cells = {int(name): _cells(frame[name]) for name in text if int(name) not in request.ignored}
    return Batch(lines, numbers, cells, records)


def _cells(column: pl.Series) -> Cells:
    column = column.fill_null("")
    values = column.unique(maintain_order=True)
    codes = column.cast(pl.Enum(values)).to_physical().to_numpy()
    return Cells(values.to_list(), codes.astype(np.intp))


def _records(placement: Placement, piece: Piece) -> list[str]:
    sep, data = placement.sep, piece.data
    plain = sep == "," or (sep != " " and b"," not in data and b'"' not in data)
    if not plain or placement.fields > len(placement.header):
        return _screened_records(placement, piece)
    text = piece.text().replace(sep, ",").replace("\r", "\n")
    return list(filter(None, text.split("\n")))


def _screened_records(placement: Placement, piece: Piece) -> list[str]:
    return [csv_record(row.cells) for row in screen_piece(piece, placement)[0]]
