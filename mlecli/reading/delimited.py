"""Delimited text as a source: the layout from its head, then its pieces parsed on all cores."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from mlecli.errors import BadInput
from mlecli.machine import in_order
from mlecli.reading import pieces, separator
from mlecli.reading.batch import Batch, Cells, Oddity, Part, Request, csv_record
from mlecli.reading.labels import missing_spellings
from mlecli.reading.layout import Layout, find_layout
from mlecli.reading.options import EveryRow, ReadOptions
from mlecli.reading.pieces import Piece, Row
from mlecli.reading.rows import check_quotes, screen, without_footer

OPENING = re.compile(rb'(?:\xef\xbb\xbf)?(?:"?(?i:sep)=([\t -/:-@|~^])"?[,;\t]*(?:\r\n?|\n))?')
"""A byte-order mark, and Excel's line that names the separator."""
BYTES_A_COLUMN = 200
"""pandas pays for each column of each piece, so a wide file gets larger pieces."""


def open_delimited(
    blocks: Iterator[bytes], options: ReadOptions, line: int = 1, aligned: bool = False
) -> Part:
    """`blocks` hold the text as UTF-8, and the first of its lines is numbered `line`."""
    data, size = pieces.head(blocks)
    whole = size == len(data)
    if 4 * data.count(0, 0, 200) > min(len(data), 200):
        raise BadInput(
            "the input is not text in the encoding used (UTF-8, unless --encoding names another).",
            "If it is a table, name its encoding, such as --encoding utf-16.",
        )
    opening = OPENING.match(data)
    skipped, stated = (opening.end(), opening[1]) if opening else (0, None)
    start = Piece(data, line).since(skipped)
    head = start.until(size - skipped)
    sep = options.separator or (stated.decode() if stated else separator.guess(head))
    if sep == " " and separator.has_wide_gaps(head):
        tabbed = separator.gaps_to_tabs(chain([data], blocks))
        return open_delimited(tabbed, replace(options, sep="\t"), line, aligned=True)
    if whole:
        head.check_closed(sep)
    else:
        head = head.until(pieces.record_start(head.data, len(head.data), sep) or len(head.data))
    rows = list(head.rows(sep))
    layout = find_layout(rows, sep, options.header, missing_spellings(options.na))
    padded = 2 * head.data.count(f"{sep} ".encode()) > head.data.count(sep.encode())
    layout = replace(
        layout,
        aligned=aligned or sep == " ",
        padded=padded,
        every_row=isinstance(options, EveryRow),
    )
    rows = [row for row in rows if row.line >= layout.first_line and row.cells]
    body = start.since(start.offset_of(layout.first_line))
    if whole:
        body, footer = without_footer(body, layout, rows)
        above = [row for row in rows if not footer or row.line < footer[0].line]
        kept, oddities = _screened(above, body, layout)
        sample = _columns(kept, layout)
        batches = partial(_only_batch, kept, sample, [*oddities, *footer])
    else:
        # The last lines of the head could be the file's footer.
        sample = _columns(screen(rows[: -pieces.TAIL_LINES] or rows[:1], layout)[0], layout)
        size = max(pieces.piece_bytes(options.budget), BYTES_A_COLUMN * len(layout.header))
        batches = partial(_batches, pieces.cut(body, blocks, sep, size), layout, rows, sample)
    return Part(layout.header, sample, batches, sep, notes=layout.notes)


def _columns(rows: Sequence[Row], layout: Layout) -> Sequence[Sequence[str]]:
    return list(zip(*(row.cells for row in rows), strict=True)) or [()] * len(layout.header)


def _screened(rows: Sequence[Row], piece: Piece, layout: Layout) -> tuple[list[Row], list[Oddity]]:
    if b'"' in piece.data and len(rows) < piece.line_ends:
        check_quotes(rows, layout)
    return screen(rows, layout)


def _only_batch(
    rows: Sequence[Row],
    columns: Sequence[Sequence[str]],
    oddities: Sequence[Oddity],
    request: Request,
) -> Iterator[Batch]:
    """Rows that are already split, as a batch."""
    yield Batch(
        np.array([row.line for row in rows], np.int64),
        np.empty((request.height, len(rows))),
        {j: Cells.of(cells) for j, cells in enumerate(columns) if j not in request.ignored},
        lambda: [csv_record(row.cells) for row in rows],
        oddities,
    )


def _batches(
    text: Iterator[Piece],
    layout: Layout,
    head: Sequence[Row],
    sample: Sequence[Sequence[str]],
    request: Request,
) -> Iterator[Batch]:
    from mlecli.reading.regular import RegularParser

    quick = RegularParser(layout, request, head, sample)

    def parse(piece: Piece) -> Batch:
        footer: list[Oddity] = []
        if piece.last:
            piece, footer = without_footer(piece, layout, head)
        if (batch := quick.parse(piece)) is None:
            rows, oddities = _screened(list(piece.rows(layout.sep)), piece, layout)
            (batch,) = _only_batch(rows, _columns(rows, layout), oddities, request)
        return replace(batch, oddities=[*batch.oddities, *footer])

    return in_order(parse, text)
