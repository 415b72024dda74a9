"""Workbooks, JSON Lines, Parquet and Stata, each turned into delimited text or into frames."""

import json
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib import import_module
from itertools import chain
from types import ModuleType
from typing import IO, Any

from mlecli.errors import BadInput, listing
from mlecli.reading import pieces
from mlecli.reading.batch import Part, csv_record
from mlecli.reading.delimited import open_delimited
from mlecli.reading.labels import clean
from mlecli.reading.options import ReadOptions
from mlecli.reading.pieces import Piece


def _optional(module: str, extra: str, files: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise BadInput(
            f"reading {files} needs {package}, which is not installed.",
            f'Run: pip install {package} (or, in a clone of mlecli, pip install ".[{extra}]")',
        ) from None


def _open_rows(rows: Iterable[Iterable[object]], options: ReadOptions, line: int = 1) -> Part:
    """Read rows of values as the CSV file they would make, one line each."""
    cell = partial(_cell, decimal=options.decimal or ".")
    lines = (csv_record(map(cell, row)).encode(errors="replace") + b"\n" for row in rows)
    return open_delimited(_blocks(lines), replace(options, sep=","), line)


def _blocks(lines: Iterator[bytes]) -> Iterator[bytes]:
    block = bytearray()
    for line in lines:
        block += line
        if len(block) > pieces.HEAD_BYTES:
            yield bytes(block)
            block.clear()
    yield bytes(block)


def _cell(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else " ".join(str(value).splitlines())


def open_workbook(file: IO[bytes], options: ReadOptions) -> Part:
    openpyxl = _optional("openpyxl", "excel", "Excel workbooks")
    with warnings.catch_warnings(action="ignore"):
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()
        sheet = _choose(sheets, options.sheet)
        rows = list(sheet.iter_rows(values_only=True))
    width = max(map(len, rows), default=0)
    part = _open_rows(([*row, *[None] * (width - len(row))] for row in rows), options)
    if options.sheet is None and len(sheets) > 1:
        note = f"read sheet {sheet.title!r}, one of {len(sheets)}; --sheet picks another"
        part = replace(part, notes=[note, *part.notes])
    return replace(part, unit="row")


def _choose(sheets: list[Any], wanted: str | None) -> Any:
    """The sheet of that name or number, or else the first visible one with something on it."""
    if wanted is None:
        shown = (sheet for sheet in sheets if sheet.sheet_state == "visible")
        return next((s for s in shown if any(map(any, s.iter_rows(values_only=True)))), sheets[0])
    by_name = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    by_name |= {clean(sheet.title).casefold(): sheet for sheet in sheets}
    if (key := clean(wanted).casefold()) not in by_name:
        titles = listing(repr(sheet.title) for sheet in sheets)
        raise BadInput(f"the workbook has no sheet {wanted!r}.", f"Its sheets are {titles}.")
    return by_name[key]


def open_json_lines(blocks: Iterator[bytes], options: ReadOptions) -> Part:
    """The columns are the keys met in the head."""
    data, size = pieces.head(blocks)
    data, size = data.removeprefix(pieces.BOM), size - 3 * data.startswith(pieces.BOM)
    names = dict.fromkeys(key for _, record in _objects([data[:size]]) for key in record)

    def rows() -> Iterator[Iterable[object]]:
        yield names
        for line, record in _objects(chain([data], blocks)):
            if not record.keys() <= names.keys():
                raise BadInput(
                    f"line {line} has the key {min(record.keys() - names)!r}, "
                    "which the first lines lack.",
                    "Add it to the first line, with the value null.",
                )
            yield map(record.get, names)

    return _open_rows(rows(), replace(options, header=True), line=0)


def _objects(blocks: Iterable[bytes]) -> Iterator[tuple[int, dict[str, object]]]:
    number, rest = 0, b""
    for block in chain(blocks, [b"\n"]):
        *lines, rest = (rest + block).split(b"\n")
        for line in lines:
            number += 1
            try:
                record = json.loads(Piece(line, number).text().strip() or "{}")
            except ValueError:
                record = None
            if not isinstance(record, dict):
                raise BadInput(
                    f"line {number} is not a JSON object.",
                    "JSON is read as JSON Lines: one object a line, with no array around them.",
                )
            yield number, record


def open_parquet(file: IO[bytes]) -> Part:
    parquet = _optional("pyarrow.parquet", "parquet", "Parquet files").ParquetFile(file)
    from mlecli.reading.frames import batch_rows, open_frames

    names = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
    batches = parquet.iter_batches(batch_rows(len(names)), columns=names)
    tables = batches if parquet.metadata.num_rows else [parquet.read(names)]
    return open_frames(
        t.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=_nullable)
        for t in tables
    )


def _nullable(arrow_type: object) -> object:
    """Keep whole numbers whole beside a gap, where pandas would round them to floats."""
    import pandas as pd

    return {"int64": pd.Int64Dtype(), "uint64": pd.UInt64Dtype()}.get(str(arrow_type))


def open_stata(file: IO[bytes]) -> Part:
    import pandas as pd

    from mlecli.reading.frames import open_frame

    with warnings.catch_warnings(action="ignore"):
        return open_frame(pd.read_stata(file))
