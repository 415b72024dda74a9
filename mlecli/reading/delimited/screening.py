"""Which lines below the header are rows of data, and what the others are."""

import re
from collections.abc import Callable, Iterable, Sequence

from mlecli.errors import BadInput, counted
from mlecli.reading.batch import SAMPLE_ROWS, Oddity
from mlecli.reading.cells.labels import TOTAL, clean
from mlecli.reading.cells.numerals import number_in, numeral
from mlecli.reading.delimited.pieces import (
    TAIL_LINES,
    Fields,
    Piece,
    extent,
    filled,
    is_blank,
    quoted,
    unclosed_quote,
)
from mlecli.reading.delimited.placement import Placement
from mlecli.reading.delimited.separator import is_value

SUMMARY = re.compile(r"(mean|average|avg|median|std|stdev|count)|(min|max)|sd", re.IGNORECASE)
FOOTNOTE = re.compile(r"(?:sources?|notes?) ?:|```|\(\d+ rows?\b|# ", re.IGNORECASE)
SHORT_TABLE = 20


def screen_piece(piece: Piece, placement: Placement) -> tuple[list[Fields], list[Oddity]]:
    rows = list(piece.records(placement.sep))
    if b'"' in piece.data and len(rows) < piece.line_ends:
        _check_quotes(rows, placement)
    above = Piece(piece.above, piece.line - Piece(piece.above, 0).line_ends)
    return screen(rows, placement, list(above.records(placement.sep)))


def screen(
    rows: Sequence[Fields], placement: Placement, above: Sequence[Fields] = ()
) -> tuple[list[Fields], list[Oddity]]:
    """The rows of data, each as wide as the header, and the lines worth a note."""
    _check_one_table([*above, *rows], placement)
    width, kept, oddities = len(placement.header), [], []
    openings = {heading[0] for heading in placement.headings}
    for row in rows:
        line, cells = row
        first = next(filter(None, map(clean, cells)), "")
        if not first:
            if placement.every_row and max(len(cells), 1) >= width:
                kept.append(Fields(line, [*cells, ""][:width]))
        elif first in openings and filled(cells) in placement.headings:
            oddities.append(Oddity("skipped as a repeat of the header", line))
        elif len(cells) != width and _is_comment(first, cells):
            oddities.append(Oddity("skipped as a comment", line))
        elif len(cells) < width and not placement.aligned:
            oddities.append(Oddity("short of fields, which are taken as missing", line))
            kept.append(Fields(line, cells + [""] * (width - len(cells))))
        elif len(cells) >= width and is_blank(cells[width:]):
            kept.append(Fields(line, cells[:width]))
        else:
            raise _misfit(row, placement)
    return kept, oddities


def _check_one_table(rows: Sequence[Fields], placement: Placement) -> None:
    """Refuse a line of names below a new title, or other names below a blank line."""
    title, apart = None, False
    for row in rows:
        cells = filled(row.cells) if title or apart or is_blank(row.cells[1:2]) else None
        if cells is None or (cells and _is_comment(cells[0], row.cells)):
            continue
        known = cells in placement.headings
        if len(cells) > 1 and (title if known else title or apart) and _are_names(row, placement):
            start = title or row
            raise BadInput(
                f"a second table starts on line {start.line}: "
                f"{quoted(start.cells, placement.sep)}.",
                "Give each table a file of its own.",
            )
        alone = len(cells) == 1 < len(placement.header) and not known and not is_value(cells[0])
        title, apart = (row if alone else None if cells else title), not cells


def _are_names(row: Fields, placement: Placement) -> bool:
    """Whether a line is the header, or has words in all its columns of values and two at least."""
    cells = [clean(row.cells[j]) for j in placement.valued if j < len(row.cells)]
    words = [cell for cell in cells if cell.lower() not in placement.missing]
    other = len(set(words)) > 1 and not any(map(is_value, words))
    return other or filled(row.cells) in placement.headings


def _is_comment(first: str, cells: Sequence[str]) -> bool:
    return first == "#" or first.startswith("# ") or (first[0] == "#" and len(cells) == 1)


def _misfit(row: Fields, placement: Placement) -> BadInput:
    if any("\n" in cell and placement.sep in cell for cell in row.cells):
        return unclosed_quote(row.line)
    return BadInput(
        f"line {row.line} has {counted(extent(row.cells), 'field')} where the table has "
        f"{counted(len(placement.header), 'column')}: {quoted(row.cells, placement.sep)}.",
        "Where spaces separate, quote cells that hold one and write NA for gaps; or give --sep."
        if placement.aligned
        else f"Quote cells that hold {placement.sep!r}, or give the right separator with --sep.",
    )


def _check_quotes(rows: Sequence[Fields], placement: Placement) -> None:
    """Refuse a cell whose lines are rows: two stray quotes have been taken for a pair."""
    gaps = len(placement.header) - 1
    for line, cells in rows:
        for j, cell in enumerate(cells):
            if gaps and "\n" in cell:
                first, *inner, _ = (part.count(placement.sep) for part in cell.split("\n"))
                if first == gaps - j and set(inner) == {gaps}:
                    raise unclosed_quote(line)


def footer(last: Sequence[Fields], placement: Placement) -> list[Oddity]:
    """The totals and footnotes that end the table, of which these are the last records."""
    rows = [row for row in last if not is_blank(row.cells)][-TAIL_LINES:]
    earlier = [row for row in placement.head if rows and row.line < rows[0].line]
    totalled = any(TOTAL.fullmatch(cell) for row in rows[-5:] for cell in filled(row.cells[:60]))
    oddities: list[Oddity] = []
    for at in reversed(range(len(rows))):
        line, cells = rows[at]
        above = [*earlier, *rows[:at]]
        if placement.every_row and len(cells) >= len(placement.header):
            break
        if _is_footnote(rows[at], above, len(placement.header)):
            what = "a footnote"
        elif _is_total(rows[at], above, totalled, placement):
            what = "totals"
        else:
            break
        oddities.insert(0, Oddity(f"skipped as {what}: {quoted(cells, placement.sep)}", line))
    return oddities


def _is_footnote(row: Fields, above: Sequence[Fields], width: int) -> bool:
    first = clean(row.cells[0])
    if not above or any(clean(other.cells[0]) == first for other in above):
        return False
    if FOOTNOTE.match(first):
        return len(row.cells) != width or extent(row.cells) == 1
    full = [at for at, other in enumerate(above) if extent(other.cells) > 1] or [0]
    apart = row.line - above[full[-1]].line > len(above) - full[-1]
    alone = width > 1 and extent(row.cells) == 1 and len(first) > 4 and not is_value(first)
    return alone and (apart or len(row.cells) == 1)


def _is_total(row: Fields, above: Sequence[Fields], totalled: bool, placement: Placement) -> bool:
    """One word such as `Total`, new to its column, among numbers.

    `Average` and `Max` are ordinary labels too. They count beside a total or in place of a number;
    or else `Average` in a long table, and `Max` where no number above is greater.
    """
    present = {
        j: c for j, c in enumerate(map(clean, row.cells)) if c.lower() not in placement.missing
    }
    words = {j: c for j, c in present.items() if not is_value(c) and any(map(str.isalpha, c))}
    one_word = len({word.lower() for word in words.values()} - {"all"}) == 1
    if len(above) < 2 or not one_word or len(words) == len(present):
        return False
    j, word = next(iter(words.items()))
    if word in (column := _column(above, j)):
        return False
    if TOTAL.fullmatch(word):
        return True
    if not (summary := SUMMARY.fullmatch(word.removesuffix(":"))):
        return False
    if totalled or all(map(is_value, filter(None, column[:SHORT_TABLE]))):
        return True
    if summary[2]:
        extreme = max if word.lower().startswith("max") else min
        numbers = {j: cell for j, cell in present.items() if numeral(cell)}
        return all(_is_extreme(extreme, cell, _column(above, j)) for j, cell in numbers.items())
    return word.lower() == "mean" or (bool(summary[1]) and len(above) >= SHORT_TABLE)


def _column(rows: Iterable[Fields], j: int) -> list[str]:
    return [clean(row.cells[j]) for row in rows if j < len(row.cells)]


def _is_extreme(extreme: Callable[..., str], cell: str, column: Sequence[str]) -> bool:
    """Whether it is the extreme of the column, or could be that of a longer one."""
    best = extreme([cell, *filter(numeral, column)], key=lambda text: number_in(text, None))
    return best == cell and (cell in column or len(column) >= SAMPLE_ROWS)
