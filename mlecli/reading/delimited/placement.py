"""Where the table stands in a file: its header, and what lies above and just below that."""

import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from itertools import islice
from statistics import mode

from mlecli.errors import BadInput, shell_word
from mlecli.reading.batch import SAMPLE_ROWS, sample_rows
from mlecli.reading.cells.labels import clean
from mlecli.reading.delimited.header import FirstRows
from mlecli.reading.delimited.pieces import Fields, extent, filled, is_blank, quoted
from mlecli.reading.delimited.separator import ROWS_SEEN
from mlecli.reading.read_options import ReadOptions


@dataclass(frozen=True)
class Placement:
    """All that is needed to parse any piece of the file."""

    sep: str
    header: Sequence[str]
    missing: Set[str]
    every_row: bool
    """Whether empty rows and totals are rows like any other."""
    first_line: int
    """Where the data start."""
    headings: Sequence[tuple[str, ...]]
    """The filled cells of each line above that, which come again in files joined end to end."""
    notes: Sequence[str]
    head: Sequence[Fields]
    """The first rows of data."""
    valued: Sequence[int]
    """The columns in which those hold numbers or dates."""
    fields: int
    """How many most lines have: more than the names, if separators end the lines."""
    gap: str | None
    """The commonest word for a missing value in the head."""
    aligned: bool = False
    """Whether spaces separate, so that a row which lacks a cell does not show which."""


def find_placement(
    records: Iterable[Fields], sep: str, options: ReadOptions, every_row: bool
) -> Placement:
    """Settle it from the records of the head."""
    rows = list(islice((row for row in records if not is_blank(row.cells)), SAMPLE_ROWS))
    if not rows:
        raise BadInput("the input is empty.", "Give a table with a header line and rows below it.")
    missing = options.missing.words
    first = FirstRows(rows[:ROWS_SEEN], missing, spaced=sep == " ")
    if options.header:
        header, below, notes = _header(rows, first, sep)
        first_line = rows[below - 1].line + 1 + "".join(rows[below - 1].cells).count("\n")
    else:
        below = next((i for i, row in enumerate(rows) if not first.is_title(row)), 0)
        width = max(extent(row.cells) for row in rows[below:] if len(row.cells) <= first.fields)
        header = [f"V{j + 1}" for j in range(width)]
        notes = _skipped(rows[:below], "above the data", sep)
        first_line = rows[below].line
    cells = (cell for row in rows[below : below + sample_rows(first.fields)] for cell in row.cells)
    gaps = [cell for cell in cells if cell and cell.lower() in missing]
    return Placement(
        sep,
        header,
        missing,
        every_row,
        first_line,
        [filled(row.cells) for row in rows[:below]],
        notes,
        rows[below:],
        first.valued,
        max(first.fields, len(header)),
        mode(gaps) if gaps else None,
    )


def _header(rows: Sequence[Fields], first: FirstRows, sep: str) -> tuple[list[str], int, list[str]]:
    """The names, the position of the first row of data, and notes on the other lines."""
    at = first.header()
    below = at + 1
    while below < min(at + 3, len(rows) - 1) and first.is_units(rows[below]):
        below += 1
    header = _names(rows[at].cells, rows[below:], sep, first.fields)
    _check_split(header, rows[below:ROWS_SEEN])
    notes = [
        *_skipped(rows[:at], "above the header", sep),
        *first.check_names(Fields(rows[at].line, header)),
        *_skipped(rows[at + 1 : below], "below the header, as units or a rule", sep),
    ]
    if len(header) > len(rows[at].cells):
        notes.insert(0, "the header is one field short, so the first column is taken as row labels")
    return header, below, notes


def _skipped(rows: Sequence[Fields], where: str, sep: str) -> list[str]:
    if not rows:
        return []
    lines = f"line {rows[0].line}" if len(rows) == 1 else f"lines {rows[0].line} to {rows[-1].line}"
    return [f"{lines} skipped {where}: {quoted(rows[0].cells, sep)}"]


def _names(header: list[str], data: Sequence[Fields], sep: str, fields: int) -> list[str]:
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


def _check_split(header: Sequence[str], data: Sequence[Fields]) -> None:
    """Refuse a single column that is a whole table, as a spreadsheet may save one."""
    for sep in ",;\t" if len(header) == 1 and data else "":
        counts = {row.cells[0].count(sep) for row in data}
        if re.search(rf"{sep}\S", header[0]) and counts == {header[0].count(sep)}:
            word = "tab" if sep == "\t" else shell_word(sep)
            raise BadInput(
                f"each line is read as a single cell, such as {quoted(data[0].cells, sep)}.",
                f"Remove any quotes around whole lines, or give --sep {word}.",
            )


def _has_row_labels(header: Sequence[str], data: Sequence[Fields], sep: str) -> bool:
    """R's `write.table` gives each row a label, all different, and the header no field for it."""
    if not data or not clean(header[0]) or any(len(r.cells) != len(header) + 1 for r in data[:5]):
        return False
    if sep == "," and not any("." in cell for row in data for cell in row.cells):
        return False  # The extra field may be the far side of a decimal comma.
    labels = [clean(row.cells[0]) for row in data]
    if len(set(labels)) < len(labels) or any(re.fullmatch(r"-?\d*\.\d+", x) for x in labels):
        return False
    return 2 * sum(extent(row.cells) > len(header) for row in data) > len(data)
