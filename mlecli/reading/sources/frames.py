"""Typed columns as a source: the caller's frames, and those made of files that have types."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from functools import partial
from itertools import chain
from numbers import Real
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
        () if declared.get(j) in (Kind.NUMBER, Kind.DATE) else _sample(_cells(column, mark))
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
    numbers, cells = np.full((request.height, len(frame)), np.nan), {}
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


def _cells(column: "pd.Series[Any]", mark: str) -> Cells:
    values: Sequence[Any]
    if column.dtype.kind in "OV" and not isinstance(
        column.dtype, pd.StringDtype | pd.CategoricalDtype
    ):
        # Hashing the values themselves would fail on lists, and would take True for 1.
        pairs = zip(column, column.isna().tolist(), strict=True)
        keyed = Cells.of(None if gap else (type(value), str(value)) for value, gap in pairs)
        codes, values = keyed.codes, column.iloc[keyed.first_rows()].tolist()
    else:
        codes, index = pd.factorize(column, use_na_sentinel=False)
        values = list(index.to_numpy()) if index.dtype == np.float32 else index.tolist()
    written = ["" if pd.isna(value) is True else _spelt(value, mark) for value in values]
    typed = [float(value) if _is_number(value) else np.nan for value in values]
    return Cells(written, codes, np.array(typed))


def _sample(cells: Cells) -> list[str]:
    """A typed number counts as a whole one, which tells nothing of the decimal mark in text."""
    assert cells.typed is not None
    pairs = zip(cells.values, np.isfinite(cells.typed), strict=True)
    return Cells(["1" if typed else text for text, typed in pairs], cells.codes).each()


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _spelt(value: object, mark: str) -> str:
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if _is_number(value):
        return str(value).replace(".", mark)
    octets = value if isinstance(value, bytes) else str(value).encode(errors="backslashreplace")
    return octets.decode(errors="backslashreplace")


def _records(frame: pd.DataFrame, mark: str) -> list[str]:
    columns = (_cells(column, mark).each() for _, column in frame.items())
    return list(map(csv_record, zip(*columns, strict=True)))
