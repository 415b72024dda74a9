"""Every draw as a table, in CSV or Parquet, written over nothing but an earlier such table."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from mlecli import files
from mlecli.errors import BadInput
from mlecli.report.machine_readable import cell

FIRST_COLUMNS = ["chain", "draw"]
DRAWS = files.Output("a table of draws", rb"chain,draw,|PAR1")


def check_draws_path(path: Path, *others: Path | None) -> None:
    """Refuse, before any sampling, a place to which the draws could not be written."""
    name, place = repr(str(path)), files.expanded(path)
    if not files.is_stream(place) and path.suffix.lower() not in (".csv", ".parquet"):
        raise BadInput(
            f"Cannot tell what kind of table {name} should be.",
            "End its name with .csv or .parquet.",
        )
    if os.path.realpath(place) in [os.path.realpath(files.expanded(p)) for p in others if p]:
        raise BadInput(f"--draws and another output both name {name}.", "Give each its own name.")
    files.check_output(place, DRAWS)
    if place.is_file() and _is_other_parquet(place):
        raise BadInput(f"{name} is not {DRAWS.name}, and would be lost.", files.ANOTHER_NAME)


def _is_other_parquet(path: Path) -> bool:
    """The start of a Parquet file does not tell what it holds."""
    with path.open("rb") as file:
        if file.read(4) != b"PAR1":
            return False
        file.seek(0)
        try:
            return list(pl.read_parquet_schema(file))[:2] != FIRST_COLUMNS
        except pl.exceptions.PolarsError:
            return True


def write_draws(columns: Mapping[str, Any], path: Path) -> None:
    check_draws_path(path)
    table, content = pl.DataFrame(dict(columns)), io.BytesIO()
    if path.suffix.lower() == ".parquet":
        table.write_parquet(content)
    else:
        content.write((",".join(map(cell, columns)) + "\n").encode())
        table.write_csv(content, include_header=False)
    files.write_whole(path, content.getvalue(), DRAWS)
