"""Typed columns as a source: the caller's frames, and those made of files that have types."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from mlecli.arrays import Floats
from mlecli.machine import in_order
from mlecli.reading.batch import Batch, Cells, Part, Request, csv_record, sample_rows
from mlecli.reading.cells.dates import as_days
from mlecli.reading.read_options import ReadOptions
from mlecli.reading.table import Kind

CELLS_A_BATCH = 500_000
"""From 4 MB NumPy asks for huge pages, which a virtual machine can be slow to give."""
FEWEST_ROWS = 2000
THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
KINDS = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], Kind.NUMBER),
    **dict.fromkeys(["datetime64", "datetime", "date"], Kind.DATE),
    **dict.fromkeys(["boolean", "categorical"], Kind.TEXT),
}
"""By pandas' names for types. Strings declare nothing: they often hold numbers or dates."""


def batch_rows(columns: int) -> int:
    return max(CELLS_A_BATCH // max(columns, 1), FEWEST_ROWS)


def open_frame(frame: Any, options: ReadOptions) -> Part:
    """A pandas frame, or an Arrow table."""
    step = batch_rows(frame.shape[1])
    starts = range(0, max(len(frame), 1), step)
    if isinstance(frame, pd.DataFrame):
        return open_frames(numbered(frame.iloc[at : at + step] for at in starts), options)
    return open_frames(numbered(from_arrow(frame.slice(at, step)) for at in starts), options)


def from_arrow(table: Any) -> pd.DataFrame:
    """Whole numbers stay whole beside a gap, where pandas would round them to floats."""
    whole = {"int64": pd.Int64Dtype(), "uint64": pd.UInt64Dtype()}
    frame: pd.DataFrame = table.to_pandas(
        ignore_metadata=True, date_as_object=False, types_mapper=lambda t: whole.get(str(t))
    )
    return frame


def numbered(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    row = 1
    for frame in frames:
        yield frame.set_axis(range(row, row + len(frame)))
        row += len(frame)


def open_frames(frames: Iterator[pd.DataFrame], options: ReadOptions, unit: str = "row") -> Part:
    """Consecutive frames, at least one, with the same columns. The index holds each row's place."""
    first, mark = next(frames), options.decimal or "."
    columns = [column for _, column in first.items()]
    declared = {j: kind for j, column in enumerate(columns) if (kind := _kind(column))}
    sample = [
        () if declared.get(j) in (Kind.NUMBER, Kind.DATE) else _cells(column, mark).each()
        for j, (_, column) in enumerate(first.iloc[: sample_rows(len(columns))].items())
    ]
    orders = {
        j: [_spelt(label, mark) for label in column.cat.categories]
        for j, column in enumerate(columns)
        if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    }

    def batches(request: Request) -> Iterator[Batch]:
        return in_order(partial(_batch, request, declared, mark), chain([first], frames))

    header = list(map(str, first.columns))
    return Part(header, sample, batches, unit=unit, declared=declared, orders=orders)


def _kind(column: "pd.Series[Any]") -> Kind | None:
    return KINDS.get(pd.api.types.infer_dtype(column))


def _batch(request: Request, declared: dict[int, Kind], mark: str, frame: pd.DataFrame) -> Batch:
    numbers, cells = np.empty((request.height, len(frame))), {}
    for j, (_, column) in enumerate(frame.items()):
        typed = j in request.slots and j in declared and _kind(column) is declared[j]
        if typed and (values := _values(column, declared[j])) is not None:
            numbers[request.slots[j]] = values
        elif j not in request.ignored:
            cells[j] = _cells(column, mark)
    return Batch(frame.index.to_numpy(), numbers, cells, partial(_records, frame, mark))


def _values(column: "pd.Series[Any]", kind: Kind) -> Floats | None:
    if kind is Kind.DATE:
        return as_days(pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy())
    values = column.to_numpy(np.float64, na_value=np.nan)
    return None if np.isinf(values).any() else values


def _cells(column: "pd.Series[Any]", mark: str, exact: bool = True) -> Cells:
    if column.dtype.kind in "OV" and not isinstance(
        column.dtype, pd.StringDtype | pd.CategoricalDtype
    ):
        # Hashing would fail on lists, and would take True for 1.
        pairs = zip(column, column.isna().tolist(), strict=True)
        return Cells.of(["" if gap else _spelt(value, mark, exact) for value, gap in pairs])
    codes, values = pd.factorize(column, use_na_sentinel=False)
    items = values.to_numpy() if values.dtype == np.float32 else values.tolist()
    return Cells(["" if pd.isna(value) else _spelt(value, mark, exact) for value in items], codes)


def _spelt(value: object, mark: str, exact: bool = True) -> str:
    """A value as text. If `exact`, 1.234 gets an exponent, so that it cannot be taken for 1234."""
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if pd.api.types.is_number(value):
        text = str(value).replace(".", mark)
        return f"{text}e0" if exact and THREE_DECIMALS.fullmatch(text) else text
    octets = value if isinstance(value, bytes) else str(value).encode(errors="backslashreplace")
    return octets.decode(errors="backslashreplace")


def _records(frame: pd.DataFrame, mark: str) -> list[str]:
    columns = (_cells(column, mark, exact=False).each() for _, column in frame.items())
    return list(map(csv_record, zip(*columns, strict=True)))
