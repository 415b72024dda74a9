"""Where the table stands in a file: its header, and what lies above and just below that."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass

from mlecli.errors import BadInput
from mlecli.reading.labels import clean
from mlecli.reading.pieces import Row, excerpt, extent, filled, is_blank
from mlecli.reading.separator import ROWS_SEEN
from mlecli.reading.shape import Shape


@dataclass(frozen=True)
class Layout:
    sep: str
    header: Sequence[str]
    missing: Set[str]
    first_line: int
    """Where the data start."""
    headings: Sequence[tuple[str, ...]] = ()
    """The filled cells of each line above that, which come again in files joined end to end."""
    notes: Sequence[str] = ()
    aligned: bool = False
    """Whether spaces separate, so that a row which lacks a cell does not show which."""
    every_row: bool = False
    padded: bool = False
    """Whether a space follows most separators."""


def find_layout(rows: Sequence[Row], sep: str, has_header: bool, missing: Set[str]) -> Layout:
    """Settle the layout from the rows of the head."""
    rows = [row for row in rows if not is_blank(row.cells)]
    if not rows:
        raise BadInput("the input is empty.", "Give a table with a header line and rows below it.")
    shape = Shape(rows[:ROWS_SEEN], missing)
    if not has_header:
        first = next((i for i, row in enumerate(rows) if not shape.is_title(row)), 0)
        width = max(extent(row.cells) for row in rows[first:] if len(row.cells) <= shape.fields)
        names = [f"V{j + 1}" for j in range(width)]
        return Layout(
            sep, names, missing, rows[first].line, (), _skipped(rows[:first], "above the data", sep)
        )
    at = shape.header()
    below = at + 1
    while below < min(at + 3, len(rows) - 1) and shape.is_units(rows[below]):
        below += 1
    header = _names(rows[at].cells, rows[below:], sep, shape.fields)
    _check_split(header, rows[below:ROWS_SEEN])
    shifted = len(header) > len(rows[at].cells)
    notes = [
        *["the header is one field short, so the first column is taken as row labels"] * shifted,
        *_skipped(rows[:at], "above the header", sep),
        *shape.check_names(Row(rows[at].line, header)),
        *_skipped(rows[at + 1 : below], "below the header, as units or a rule", sep),
    ]
    first_line = rows[below - 1].line + 1 + "".join(rows[below - 1].cells).count("\n")
    return Layout(
        sep, header, missing, first_line, [filled(row.cells) for row in rows[:below]], notes
    )


def _skipped(rows: Sequence[Row], where: str, sep: str) -> list[str]:
    if not rows:
        return []
    lines = f"line {rows[0].line}" if len(rows) == 1 else f"lines {rows[0].line} to {rows[-1].line}"
    return [f"{lines} skipped {where}: {excerpt(rows[0].cells, sep)}"]


def _names(header: list[str], data: Sequence[Row], sep: str, fields: int) -> list[str]:
    """The header, less a comment sign and trailing separators, and with room for row labels."""
    if sep == " " and header[0] == "#" and len(header) > fields:
        header = header[1:]
    header = [re.sub(r"^# +(?!of )(?=\S)", "", header[0]), *header[1:]]
    if _has_row_labels(header, data[:ROWS_SEEN], sep):
        return ["", *header]
    width = extent(header)
    if width < len(header):
        width = max([width, *(extent(row.cells[: len(header)]) for row in data)])
    return header[:width]


def _check_split(header: Sequence[str], data: Sequence[Row]) -> None:
    """Refuse a single column that is a whole table, as a spreadsheet may save one."""
    for sep in ",;\t" if len(header) == 1 and data else "":
        counts = {row.cells[0].count(sep) for row in data}
        if re.search(rf"{sep}\S", header[0]) and counts == {header[0].count(sep)}:
            raise BadInput(
                f"each line is read as a single cell, such as {excerpt(data[0].cells, sep)}.",
                f"Remove any quotes around whole lines, or give --sep {sep!r}.",
            )


def _has_row_labels(header: Sequence[str], data: Sequence[Row], sep: str) -> bool:
    """R's `write.table` gives each row a label, all different, and the header no field for it."""
    if not data or not clean(header[0]) or any(len(r.cells) != len(header) + 1 for r in data[:5]):
        return False
    if sep == "," and not any("." in cell for row in data for cell in row.cells):
        return False  # The extra field may be the far side of a decimal comma.
    labels = [clean(row.cells[0]) for row in data]
    if len(set(labels)) < len(labels) or any(re.fullmatch(r"-?\d*\.\d+", x) for x in labels):
        return False
    return 2 * sum(extent(row.cells) > len(header) for row in data) > len(data)
