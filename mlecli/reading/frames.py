"""Data frames as a source: the caller's own, and those of Parquet and Stata files."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from mlecli.arrays import Floats
from mlecli.machine import in_order
from mlecli.reading.batch import Batch, Cells, Part, Request, csv_record
from mlecli.reading.dates import as_days
from mlecli.reading.table import Kind

CELLS_A_BATCH = 500_000
"""From 4 MB NumPy asks for huge pages, which a virtual machine can be slow to give."""
HEAD_ROWS = 2000


def batch_rows(columns: int) -> int:
    return max(CELLS_A_BATCH // max(columns, 1), HEAD_ROWS)


def open_frame(frame: pd.DataFrame) -> Part:
    step = batch_rows(frame.shape[1])
    return open_frames(frame.iloc[at : at + step] for at in range(0, max(len(frame), 1), step))


def open_frames(frames: Iterator[pd.DataFrame]) -> Part:
    """Consecutive frames, at least one, with the same columns."""
    first = next(frames)
    declared = {j: kind for j, dtype in enumerate(first.dtypes) if (kind := _kind(dtype))}
    sample = [
        () if declared.get(j) in (Kind.NUMBER, Kind.DATE) else _text(first.iloc[:HEAD_ROWS, j])
        for j in range(first.shape[1])
    ]
    header = list(map(str, first.columns))
    batches = partial(_batches, chain([first], frames))
    return Part(header, sample, batches, declared=declared, unit="row")


def _kind(dtype: Any) -> Kind | None:
    if isinstance(dtype, pd.CategoricalDtype) or types.is_bool_dtype(dtype):
        return Kind.TEXT
    if dtype.kind == "M":
        return Kind.DATE
    return Kind.NUMBER if dtype.kind in "iuf" else None


def _batches(frames: Iterator[pd.DataFrame], request: Request) -> Iterator[Batch]:
    row = 1
    for batch in in_order(partial(_batch, request), frames):
        yield replace(batch, lines=range(row, row := row + len(batch.lines)))


def _batch(request: Request, frame: pd.DataFrame) -> Batch:
    numbers, cells = np.empty((request.height, len(frame))), {}
    for j, (_, column) in enumerate(frame.items()):
        if j in request.slots and (values := _values(column)) is not None:
            numbers[request.slots[j]] = values
        elif j not in request.ignored:
            cells[j] = _cells(column)
    return Batch(range(len(frame)), numbers, cells, partial(_records, frame))


def _values(column: "pd.Series[Any]") -> Floats | None:
    kind = _kind(column.dtype)
    if kind is Kind.DATE:
        return as_days(pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy())
    if kind is not Kind.NUMBER:
        return None
    values = column.to_numpy(np.float64, na_value=np.nan)
    return None if np.isinf(values).any() else values


def _cells(column: "pd.Series[Any]") -> Cells:
    if column.dtype == object or (
        column.dtype.kind in "OV"
        and not (
            types.is_string_dtype(column.dtype) or isinstance(column.dtype, pd.CategoricalDtype)
        )
    ):
        # Hashing would fail on lists, and would take True for 1.
        gaps = column.isna().tolist()
        return Cells.of(["" if gap else _spelt(x) for x, gap in zip(column, gaps, strict=True)])
    codes, values = pd.factorize(column, use_na_sentinel=False)
    items = values.to_numpy() if values.dtype == np.float32 else values.tolist()
    return Cells(["" if pd.isna(value) else _spelt(value) for value in items], codes)


def _spelt(value: object) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _text(column: "pd.Series[Any]") -> list[str]:
    cells = _cells(column)
    return [cells.values[code] for code in cells.codes.tolist()]


def _records(frame: pd.DataFrame) -> list[str]:
    return list(map(csv_record, zip(*(_text(column) for _, column in frame.items()), strict=True)))
