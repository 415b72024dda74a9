"""A sheet of an Excel workbook, read as it looks.

People lay a sheet out as they do a text file, with titles, units and totals, so the rules for
delimited text pick its header and its rows. The values in those keep their types.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any
from xml.etree import ElementTree
from zipfile import ZipFile

from mlecli.errors import BadInput, listing, optional_module
from mlecli.reading.batch import Batch, Part, Request
from mlecli.reading.cells.labels import clean
from mlecli.reading.delimited.pieces import Fields
from mlecli.reading.delimited.placement import find_placement
from mlecli.reading.delimited.screening import footer, screen
from mlecli.reading.read_options import ReadOptions

MOST_EMPTY_CELLS = 20_000_000
"""A sheet is held as a rectangle from A1, which one stray value far away can make huge."""
FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*><(?!/)')
FORMULA = re.compile(
    rb"<(?:\w+:)?c\b([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*</[^>]*>)\s*(?:<(?:\w+:)?v\b[^>]*>)?([^<]*)"
)
"""A cell that holds a formula: its attributes, and its stored value."""


def open_workbook(file: IO[bytes], options: ReadOptions, every_row: bool) -> Part:
    calamine = optional_module("python_calamine", "python-calamine", "reading Excel workbooks")
    file.seek(0)
    book, archive = calamine.load_workbook(file), ZipFile(file)
    visible = calamine.SheetVisibleEnum.Visible
    shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
    name, rows = "", []
    for name in shown if options.sheet is None else [_named(book.sheet_names, options.sheet)]:
        _check_cells(archive, name)
        if rows := _rows(book.get_sheet_by_name(name, load_merged_cells=True)):
            break
    part = _open_rows(rows, options, every_row)
    if options.sheet is None and len(book.sheet_names) > 1:
        note = f"read sheet {name!r}, one of {len(book.sheet_names)}; --sheet picks another"
        part = replace(part, notes=[note, *part.notes])
    return part


def _open_rows(cells: list[list[Any]], options: ReadOptions, every_row: bool) -> Part:
    import pandas as pd

    from mlecli.reading.sources.frames import open_frames

    values = [list(map(_value, row)) for row in cells]
    records = [
        Fields(line, ["" if value is None else " ".join(str(value).splitlines()) for value in row])
        for line, row in enumerate(values, 1)
    ]
    placement = find_placement(records, ",", options, every_row)
    body, width = records[placement.first_line - 1 :], len(placement.header)
    ending = footer(body, placement)
    kept, oddities = screen(
        records[placement.first_line - 1 : ending[0].line - 1] if ending else body, placement
    )
    lines = [record.line for record in kept]
    frame = pd.DataFrame([values[line - 1][:width] for line in lines], lines, range(width), object)
    part = open_frames(iter([frame]), options)

    def batches(request: Request) -> Iterator[Batch]:
        return (batch._replace(oddities=[*oddities, *ending]) for batch in part.batches(request))

    return replace(part, header=placement.header, batches=batches, notes=placement.notes)


def _named(names: list[str], wanted: str) -> str:
    """The sheet of that name or number."""
    by_key = {str(number): name for number, name in enumerate(names, 1)}
    by_key |= {clean(name).casefold(): name for name in names}
    if (key := clean(wanted).casefold()) not in by_key:
        titles = listing(map(repr, names))
        raise BadInput(f"the workbook has no sheet {wanted!r}.", f"Its sheets are {titles}.")
    return by_key[key]


def _rows(sheet: Any) -> list[list[Any]]:
    """The values, with a merged cell's in every row that it covers.

    It fills a further column only below a value of its type or a name. So a title or the name of a
    group of columns stays one cell.
    """
    rows: list[list[Any]] = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        for row in rows[top : bottom + 1]:
            for j in range(left, min(right + 1, len(row))):
                value = rows[top][left]
                if j == left or (top and isinstance(rows[top - 1][j], type(value) | str)):
                    row[j] = value
    return rows


def _value(cell: Any) -> Any:
    """A sheet holds whole numbers as floats, and an error such as #DIV/0! as an object."""
    whole = isinstance(cell, float) and cell.is_integer()
    return int(cell) if whole else getattr(cell, "value", cell)


def _check_cells(archive: ZipFile, name: str) -> None:
    """Refuse what calamine would take for a gap or a 0, or would run out of memory on."""
    book = next(path for path in _links(archive, "").values() if "workbook" in path.lower())
    index = ElementTree.fromstring(archive.read(book))
    sheet = next(s for s in index.iterfind("{*}sheets/*") if s.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    cells = archive.read(_links(archive, book)[link])
    # A program that cannot calculate stores no value, or else 0 and a request to recalculate.
    stale = index.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    for attributes, value in (formula.groups() for formula in FORMULA.finditer(cells)):
        if (not value.strip() and b'"str"' not in attributes) or (stale and value == b"0"):
            place = b"".join(re.findall(rb'\br="(\w+)"', attributes)).decode()
            raise BadInput(
                f"cell {place} of sheet {name!r} has a formula that was never calculated.",
                "Open the workbook in a spreadsheet program, recalculate it and save it.",
            )
    if filled := FILLED_CELL.findall(cells):
        letters = max({column for column, _ in filled}, key=lambda text: (len(text), text))
        width = sum((letter - ord("A") + 1) * 26**k for k, letter in enumerate(letters[::-1]))
        if width * int(filled[-1][1]) - len(filled) > MOST_EMPTY_CELLS:
            raise BadInput(
                f"sheet {name!r} has values as far out as column {letters.decode()} and row "
                f"{int(filled[-1][1])}, with over {MOST_EMPTY_CELLS:,} empty cells between.",
                "Delete the stray cells, or copy the table to a sheet of its own.",
            )


def _links(archive: ZipFile, part: str) -> dict[str, str]:
    """The paths of the parts that `part` refers to, by their ids."""
    folder, name = posixpath.split(part)
    links = ElementTree.fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
    paths = {link.attrib["Id"]: posixpath.join(folder, link.attrib["Target"]) for link in links}
    return {key: posixpath.normpath(path).lstrip("/") for key, path in paths.items()}
