"""Parquet, Stata and JSON Lines, each read as frames with the types that it declares."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import IO, Any

import numpy as np
import pandas as pd

from mlecli.errors import BadInput, optional_module
from mlecli.reading.batch import Part
from mlecli.reading.delimited import pieces
from mlecli.reading.read_options import ReadOptions
from mlecli.reading.sources import frames


def open_parquet(file: IO[bytes], options: ReadOptions) -> Part:
    library = optional_module("pyarrow.parquet", "pyarrow", "reading Parquet files")
    # Spark's INT96 dates, as nanoseconds, would wrap around outside the years 1678 to 2262.
    parquet = library.ParquetFile(file, coerce_int96_timestamp_unit="us")
    schema = parquet.schema_arrow
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    names.sort(key=lambda name: name not in index)
    batches = parquet.iter_batches(frames.batch_rows(len(names)))
    tables = batches if parquet.metadata.num_rows else [parquet.read()]
    typed = (frames.from_arrow(table)[names] for table in tables)
    part = frames.open_frames(frames.numbered(typed), options)
    return replace(part, row_labels={j for j, name in enumerate(names) if name in index})


def open_stata(file: IO[bytes], options: ReadOptions) -> Part:
    reader: Any = pd.read_stata(file, iterator=True, convert_categoricals=False)
    with reader:
        frame, label_sets = reader.read(), reader.value_labels()
        # pandas has no public way to tell which set of labels a column uses.
        for name, label_set in zip(frame.columns, reader._lbllist, strict=True):
            if label_set in label_sets and frame[name].dtype.kind in "iuf":
                frame[name] = _labelled(frame[name], label_sets[label_set], options)
    return frames.open_frame(frame, options)


def _labelled(column: "pd.Series[Any]", labels: Mapping[Any, str], options: ReadOptions) -> Any:
    """Ordered labels if most of a column's values have one, and otherwise numbers.

    Among numbers, a labelled value that is off their scale (-9, "refused") is no measurement. It
    becomes its label, so that a model which uses the column asks whether it is missing.
    """
    values = np.unique(column.dropna())
    labels = {code: label for code, label in labels.items() if str(code) not in (options.na or ())}
    plain = values[~np.isin(values, list(labels))].astype(float)
    if 2 * len(plain) < len(values):
        spelt = {value: labels.get(value, f"{value:.15g}") for value in values.tolist()}
        return pd.Categorical(column.map(spelt), list(dict.fromkeys(spelt.values())), ordered=True)
    low, high = plain.min(initial=0), plain.max(initial=0) + np.diff(plain).max(initial=1)
    codes = {code: label for code, label in labels.items() if code < 0 <= low or code > high}
    return column.astype(object).replace(codes) if column.isin(codes).any() else column


def open_json_lines(blocks: Iterator[bytes], options: ReadOptions) -> Part:
    return frames.open_frames(_json_frames(blocks), options, unit="line")


def _json_frames(blocks: Iterator[bytes]) -> Iterator[pd.DataFrame]:
    """A frame for each block. The columns are the keys met in the first, which holds the head."""
    start = pieces.head(blocks)[0].removeprefix(pieces.BOM)
    names: dict[str, None] = {}
    line, rest = 1, b""
    for block in chain([start], blocks, [b"\n"]):
        *lines, rest = (rest + block).split(b"\n")
        objects = {n: _object(text, n) for n, text in enumerate(lines, line) if text.strip()}
        line += len(lines)
        if len(rest) > pieces.LONGEST_RECORD:
            raise BadInput(
                f"line {line} does not end within {pieces.LONGEST_RECORD >> 20} MB.",
                "JSON is read as JSON Lines: one object a line, with no array around them.",
            )
        names = names or dict.fromkeys(chain.from_iterable(objects.values()))
        if late := next((n for n, keys in objects.items() if keys.keys() - names.keys()), None):
            raise BadInput(
                f"line {late} has the key {min(objects[late].keys() - names)!r}, "
                "which the first lines lack.",
                "Add it to the first line, with the value null.",
            )
        if objects:
            rows = [list(map(record.get, names)) for record in objects.values()]
            yield pd.DataFrame(rows, list(objects), list(names), dtype=object)


def _object(text: bytes, line: int) -> dict[str, object]:
    try:
        record = json.loads(pieces.Piece(text, line).text())
    except ValueError:
        record = None
    if not isinstance(record, dict):
        raise BadInput(
            f"line {line} is not a JSON object.",
            "JSON is read as JSON Lines: one object a line, with no array around them.",
        )
    return record
