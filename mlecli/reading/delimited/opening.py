"""Delimited text as a source: the table is placed from its head, and parsed on all cores."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from mlecli.errors import BadInput
from mlecli.machine import in_order
from mlecli.reading.batch import Batch, Part, Request, sample_rows
from mlecli.reading.delimited import pieces, separator
from mlecli.reading.delimited.pieces import Piece
from mlecli.reading.delimited.placement import Placement, find_placement
from mlecli.reading.delimited.screening import footer
from mlecli.reading.read_options import ReadOptions

OPENING = re.compile(rb'(?:\xef\xbb\xbf)?(?:"?(?i:sep)=([\t -/:-@|~^])"?[,;\t]*(?:\r\n?|\n))?')
"""A byte-order mark, and Excel's line that names the separator."""
BYTES_A_COLUMN = 1200
WIDE_PIECE_SHARE = 20
"""The parser pays for each column of each piece, so a wide file gets larger pieces: up to one part
in so many of the budget."""


@dataclass(frozen=True)
class Body:
    """The text below the header: its `start`, and the `blocks` that follow."""

    placement: Placement
    start: Piece
    offset: int
    """How many bytes of the text come before it."""
    blocks: Iterator[bytes]
    piece_size: int

    def __call__(self, request: Request) -> Iterator[Batch]:
        from mlecli.reading.delimited.parser import parse  # It loads polars.

        cut = pieces.cut(self.start, self.blocks, self.placement.sep, self.piece_size)
        return in_order(partial(parse, self.placement, request), cut)


def open_delimited(
    blocks: Iterator[bytes], options: ReadOptions, every_row: bool, aligned: bool = False
) -> Part:
    """`blocks` hold the text as UTF-8."""
    data, size = pieces.head(blocks)
    if 4 * data.count(0, 0, 200) > min(len(data), 200):
        raise BadInput(
            "the input is not text in the encoding used (UTF-8, unless --encoding names another).",
            "If it is a table, name its encoding, such as --encoding utf-16.",
        )
    opening = OPENING.match(data)
    skipped, stated = (opening.end(), opening[1]) if opening else (0, None)
    start = Piece(data, 1, last=True).since(skipped)
    head = start.until(size - skipped)
    sep = options.separator or (stated.decode() if stated else separator.guess(head))
    if sep == " " and separator.has_wide_gaps(head):
        tabbed = separator.gaps_to_tabs(chain([data], blocks))
        return open_delimited(tabbed, replace(options, sep="\t"), every_row, aligned=True)
    if size == len(data):
        head.check_closed(sep)
    else:
        head = head.until(pieces.record_start(head.data, len(head.data), sep) or len(head.data))
    placement = find_placement(head.records(sep), sep, options, every_row)
    placement = replace(placement, aligned=aligned or sep == " ")
    body, width = start.since(start.offset_of(placement.first_line)), len(placement.header)
    wide = min(BYTES_A_COLUMN * width, options.budget // WIDE_PIECE_SHARE)
    size = max(pieces.piece_bytes(options.budget), wide)
    batches = Body(placement, body, len(data) - len(body.data), blocks, size)
    rows = placement.head[: len(placement.head) - len(footer(placement.head, placement))]
    full = [row.cells for row in rows[: sample_rows(width)] if len(row.cells) >= width]
    sample = [[cells[j] for cells in full] for j in range(width)]
    return Part(placement.header, sample, batches, sep, placement.notes)
