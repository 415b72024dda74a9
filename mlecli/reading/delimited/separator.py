"""Which character separates the fields of a file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import dropwhile

from mlecli.reading.cells.dates import date_parts
from mlecli.reading.cells.labels import clean
from mlecli.reading.cells.numerals import numeral
from mlecli.reading.delimited.pieces import Piece, is_blank

CANDIDATES = "\t;|, "
"""A tie goes to the earlier, which is the less likely to be part of a cell."""
ONE_COLUMN = "\t"
PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
WIDE_GAP = re.compile(rb"[ \t]{2,}|\t")
MARGIN = re.compile(rb"(?<![^\r\n])[ \t]+")
SPACE_HANDICAP = 0.2
"""Spaces often split lines evenly by chance."""
ROWS_SEEN = 200
CELLS_SEEN = 200_000


def is_value(cell: str) -> bool:
    """Whether a cleaned cell is a number or a date, which a column's name seldom is."""
    if PLAIN.fullmatch(cell):
        return True
    number = numeral(cell)
    return not number.unit.isalpha() or " " in cell if number else bool(date_parts(cell))


def guess(head: Piece) -> str:
    scores = {sep: _score(head, sep) for sep in CANDIDATES if sep.encode() in head.data}
    best = max(scores, key=scores.__getitem__, default=ONE_COLUMN)
    return best if scores.get(best) else ONE_COLUMN


def _score(head: Piece, sep: str) -> float:
    """How evenly `sep` splits the lines, plus how many of the fields it makes are values."""
    rows, cells = [], 0
    for _, row in head.records(sep):
        if not is_blank(row) and not row[0].startswith("# "):
            rows.append(row)
            cells += len(row)
            if len(rows) == ROWS_SEEN or (cells > CELLS_SEEN and len(rows) > 5):
                break
    late = rows[len(rows) // 2 :]
    if not late or 2 * sum(len(row) > 1 for row in late) < len(late):
        return 0
    width = Counter(len(row) for row in late if len(row) > 1).most_common(1)[0][0]
    if _splits_only_cells(rows, head, sep):
        return 0
    even = sum(len(row) == width for row in rows) / len(rows)
    split = sum(len(row) > 1 for row in rows) / len(rows)
    fields = [cell.strip() for row in late[:20] for cell in row[:20] if cell.strip()]
    values = sum(map(is_value, fields)) / len(fields) if fields else 0
    if sep == " " and not values and even < 1:
        return 0
    return (even + split) / 2 + values - (SPACE_HANDICAP if sep == " " else 0)


def _splits_only_cells(rows: list[list[str]], head: Piece, sep: str) -> bool:
    """Whether this is one column, under one name, of cells such as `1,5` or `12 kg`."""
    if len(rows[0]) > 1 or re.match(rb'"[^"]*"\s+"', head.data):
        return False
    whole = [sep.join(row) for row in rows[1:] if len(row) > 1]
    return all(numeral(cell) or date_parts(cell) for cell in map(clean, whole))


def has_wide_gaps(head: Piece) -> bool:
    """Whether single spaces are part of the cells, and only longer gaps separate them."""
    lines = [line.strip() for line in head.data.splitlines()[:ROWS_SEEN]]
    lines = [line for line in lines if line and not line.startswith(b"#")]
    widths = [len(WIDE_GAP.split(line)) for line in lines]
    even = list(dropwhile(lambda pair: pair[0] == 1, zip(widths, lines, strict=True)))
    if len({width for width, _ in even}) != 1 or 2 * len(even) < len(lines):
        return False
    spaced = {cell for _, line in even for cell in WIDE_GAP.split(line) if b" " in cell}
    # `1.5 -2.5` is two numbers whose columns happen to touch.
    words = (cell.decode(errors="replace").split() for cell in spaced)
    return (
        bool(spaced)
        and len({len(line.split()) for _, line in even}) > 1
        and not any(all(map(PLAIN.fullmatch, cell)) for cell in words)
    )


def gaps_to_tabs(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        lines, newline, rest = (rest + block).rpartition(b"\n")
        yield WIDE_GAP.sub(b"\t", MARGIN.sub(b"", lines + newline))
    yield WIDE_GAP.sub(b"\t", MARGIN.sub(b"", rest))
