"""JSON and CSV, with floats in full. No cell that is written here can act as a formula."""

import json
import re
from collections.abc import Iterator
from itertools import count

import numpy as np

from mlecli.arrays import Floats
from mlecli.model.predicting import Predicting
from mlecli.report.records import Record, Records

PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def as_json(document: Record) -> str:
    text = json.dumps(document, indent=2, allow_nan=False, ensure_ascii=False)
    return re.sub(r"[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def as_csv(rows: Records) -> str:
    lines = [*rows[:1], *(row.values() for row in rows)]
    return "".join(",".join(map(cell, line)) + "\n" for line in lines)


def cell(value: object) -> str:
    if isinstance(value, list):
        value = "; ".join(value)
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", value)
    if text.startswith(("=", "+", "-", "@", "\t")) and not PLAIN_NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\n\t]', text) else text


def prediction_csv(prediction: Predicting) -> Iterator[str]:
    """The input's own records, each followed by its prediction, a chunk at a time."""
    scan, taken = prediction.scan, set(prediction.scan.names)
    suffixes = (f"_{n}" if n > 1 else "" for n in count(1))
    suffix = next(s for s in suffixes if not taken & {name + s for name in prediction.names})
    header = ",".join([scan.header_record, *(cell(name + suffix) for name in prediction.names)])
    labels = np.array([*map(cell, prediction.labels), ""], dtype=object)
    for chunk, records in scan.with_records():
        predicted = prediction.predict(chunk)
        columns = [_numbers(values) for values in predicted.numbers]
        if prediction.labels:
            columns.insert(0, labels[predicted.labels].tolist())
        if chunk.start == 0:
            yield header + "\n"
        yield _lines([records, *columns])


def _lines(columns: list[list[str]]) -> str:
    """One join of all the cells and separators, which spares making a string of each line."""
    step = 2 * len(columns)
    texts = ([","] * (step - 1) + ["\n"]) * len(columns[0])
    for j, column in enumerate(columns):
        texts[2 * j :: step] = column
    return "".join(texts)


def _numbers(values: Floats) -> list[str]:
    """pydantic prints floats in their shortest exact form many times faster than `repr`."""
    from pydantic_core import to_json

    text = to_json(values.tolist(), inf_nan_mode="null").decode()
    return text[1:-1].replace("null", "").split(",")
