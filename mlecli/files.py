"""Writing files: whole or not at all, and never over the data."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mlecli.errors import BadInput

Identity = tuple[int, int]
DATA_SUFFIXES = {
    ".csv",
    ".tsv",
    ".gz",
    ".bz2",
    ".xz",
    ".zip",
    ".xlsx",
    ".parquet",
    ".dta",
    ".jsonl",
}


def identities(source: object) -> frozenset[Identity]:
    """The regular files behind a source, whatever links or redirections lead to them."""
    found = set()
    for path in source if isinstance(source, list | tuple) else [source]:
        if isinstance(path, str | os.PathLike):
            with suppress(OSError, ValueError, AttributeError):
                status = os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).stat()
                if stat.S_ISREG(status.st_mode):
                    found.add((status.st_dev, status.st_ino))
    return frozenset(found)


def check_destination(path: Path, inputs: Iterable[Identity]) -> None:
    if identities(path) & set(inputs):
        raise BadInput(f"{str(path)!r} is the input, and would be lost.", "Choose another name.")
    with suppress(OSError):  # Whatever else is wrong with the path, writing will say.
        if path.suffix.lower() in DATA_SUFFIXES and path.exists():
            raise BadInput(
                f"{str(path)!r} looks like data, and would be lost.", "Choose another name."
            )
        if path.is_dir():
            raise BadInput(f"{str(path)!r} is a folder.", "Give the name of a file.")
        if not path.parent.is_dir():
            raise BadInput(
                f"There is no folder {str(path.parent)!r}.", "Make it, or choose another."
            )


def write_whole(path: Path, content: bytes) -> None:
    try:
        if path.exists() and not path.is_file():  # A pipe or a device is written to, not replaced.
            path.write_bytes(content)
        else:
            _replace(path.resolve(), content)
    except OSError as error:
        raise BadInput(
            f"Cannot write {str(path)!r}: {error.strerror}.",
            "Free some space, or choose another place.",
        ) from None


def _replace(path: Path, content: bytes) -> None:
    partial = path.with_name(f".mlecli-{os.urandom(6).hex()}.part")
    try:
        with partial.open("xb") as file:
            if path.exists():
                partial.chmod(stat.S_IMODE(path.stat().st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
