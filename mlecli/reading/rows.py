"""Which lines below the header are rows of data, and what the others are."""

import re
from collections.abc import Iterable, Sequence, Set

from mlecli.errors import BadInput, counted
from mlecli.reading.batch import Oddity
from mlecli.reading.labels import clean
from mlecli.reading.layout import Layout
from mlecli.reading.pieces import (
    Piece,
    Row,
    excerpt,
    extent,
    filled,
    is_blank,
    tail_start,
    unclosed_quote,
)
from mlecli.reading.separator import is_value

TOTAL = re.compile(
    r"(?:grand |sub-? ?|overall |column )?(?:total[est]?|totaal|sum[as]?|summe|gesamt|mean)"
    r"(?: general| général| \(.*\))?:?|gesamtergebnis|合计|合計|итого",
    re.IGNORECASE,
)
SUMMARY = re.compile(r"(?:average|avg|median|min|max|count|sd|stdev|std):?", re.IGNORECASE)
FOOTNOTE = re.compile(r"(?:sources?|notes?) ?:|```|\(\d+ rows?\b|# ", re.IGNORECASE)


def screen(rows: Iterable[Row], layout: Layout) -> tuple[list[Row], list[Oddity]]:
    """The rows of data, each as wide as the header, and the lines worth a note."""
    width, kept, oddities = len(layout.header), [], []
    openings = {heading[0] for heading in layout.headings}
    for row in rows:
        line, cells = row
        first = next(filter(None, map(clean, cells)), "")
        if not first and not (layout.every_row and len(cells) >= width):
            continue
        if first in openings and filled(cells) in layout.headings:
            oddities.append(Oddity("skipped as a repeat of the header", line))
        elif first[:1] == "#" and len(cells) != width and _is_comment(first, cells):
            oddities.append(Oddity("skipped as a comment", line))
        elif len(cells) == width:
            kept.append(row)
        elif len(cells) < width and not layout.aligned:
            oddities.append(Oddity("short of fields, which are taken as missing", line))
            kept.append(Row(line, cells + [""] * (width - len(cells))))
        elif len(cells) > width and is_blank(cells[width:]):
            kept.append(Row(line, cells[:width]))
        else:
            raise _misfit(row, layout)
    return kept, oddities


def _is_comment(first: str, cells: Sequence[str]) -> bool:
    return first == "#" or first.startswith("# ") or len(cells) == 1


def _misfit(row: Row, layout: Layout) -> BadInput:
    if any("\n" in cell and layout.sep in cell for cell in row.cells):
        return unclosed_quote(row.line)
    return BadInput(
        f"line {row.line} has {counted(extent(row.cells), 'field')} where the table has "
        f"{counted(len(layout.header), 'column')}: {excerpt(row.cells, layout.sep)}.",
        "Where spaces separate, quote cells that hold one and write NA for gaps; or give --sep."
        if layout.aligned
        else f"Quote cells that hold {layout.sep!r}, or give the right separator with --sep.",
    )


def check_quotes(rows: Sequence[Row], layout: Layout) -> None:
    """Refuse a cell whose lines are rows: two stray quotes have been taken for a pair."""
    gaps = len(layout.header) - 1
    for line, cells in rows:
        for j, cell in enumerate(cells):
            if gaps and "\n" in cell:
                first, *inner, _ = (part.count(layout.sep) for part in cell.split("\n"))
                if first == gaps - j and set(inner) == {gaps}:
                    raise unclosed_quote(line)


def without_footer(last: Piece, layout: Layout, head: Sequence[Row]) -> tuple[Piece, list[Oddity]]:
    """The last piece less the totals and footnotes that end it, and a note for each."""
    tail = last.since(tail_start(last.data, layout.sep))
    rows = [row for row in tail.rows(layout.sep) if not is_blank(row.cells)]
    totalled = any(TOTAL.fullmatch(cell) for row in rows[-5:] for cell in filled(row.cells[:60]))
    footer: list[tuple[Row, str]] = []
    for at in reversed(range(len(rows))):
        row = rows[at]
        above = [other.cells for other in (*head, *rows) if other.line < row.line]
        apart = at > 0 and row.line > rows[at - 1].line + 1
        if not (layout.every_row and len(row.cells) == len(layout.header)) and _is_footnote(
            row.cells, above, apart, len(layout.header)
        ):
            footer.append((row, "a footnote"))
        elif not layout.every_row and _is_total(row.cells, above, totalled, layout.missing):
            footer.append((row, "totals"))
        else:
            break
    if not footer:
        return last, []
    notes = [
        Oddity(f"skipped as {what}: {excerpt(r.cells, layout.sep)}", r.line) for r, what in footer
    ]
    return last.until(last.offset_of(footer[-1][0].line)), notes[::-1]


def _is_footnote(
    cells: Sequence[str], above: Sequence[Sequence[str]], apart: bool, width: int
) -> bool:
    first = clean(cells[0])
    if not above or any(clean(other[0]) == first for other in above):
        return False
    if FOOTNOTE.match(first):
        return len(cells) != width or extent(cells) == 1
    alone = width > 1 and extent(cells) == 1 and len(first) > 4 and not is_value(first)
    return alone and (apart or len(cells) == 1)


def _is_total(
    cells: Sequence[str], above: Sequence[Sequence[str]], totalled: bool, missing: Set[str]
) -> bool:
    """One word such as `Total`, new to its column, among numbers.

    `Average` is an ordinary label too, so in a short table it counts only beside a total or in
    place of a number.
    """
    present = {j: c for j, c in enumerate(map(clean, cells)) if c.lower() not in missing}
    words = {j: c for j, c in present.items() if not is_value(c) and any(map(str.isalpha, c))}
    if (
        len(above) < 2
        or len({word.lower() for word in words.values()} - {"all"}) != 1
        or len(words) == len(present)
    ):
        return False
    j, word = next(iter(words.items()))
    column = [clean(other[j]) for other in above if j < len(other)]
    if word in column:
        return False
    numeric = all(map(is_value, filter(None, column[:20])))
    return bool(
        TOTAL.fullmatch(word)
        or (SUMMARY.fullmatch(word) and (totalled or numeric or len(above) >= 20))
    )
