"""A source as the series of files, or the one frame, that it stands for."""

import glob
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Protocol, TypeAlias, cast

from mlecli import progress
from mlecli.errors import BadInput, optional_module
from mlecli.reading import store
from mlecli.reading.assembly import Assembly, Records
from mlecli.reading.batch import File, Part
from mlecli.reading.read_options import ReadOptions
from mlecli.reading.sources.streams import Copying, Stream, open_file, open_part
from mlecli.reading.table import Chunk, Handle, Remote

PIPE_SHARE = 8
"""The copy of a pipe stays in memory until it takes one part in so many of the budget."""


class Frame(Protocol):
    """A table with the Arrow interface, as those of pandas, polars, pyarrow and DuckDB have."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class Supplier(ABC):
    """What a table is read from, as often as need be."""

    @abstractmethod
    def open(self, options: ReadOptions) -> Part:
        """Begin a pass, and show the first file."""

    @abstractmethod
    def keep(self, assembly: Assembly) -> Sequence[Handle] | Remote:
        """Make that pass."""

    @abstractmethod
    def close(self) -> None: ...


FilePath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = FilePath | Sequence[FilePath] | Frame | Supplier


def is_frame(source: object) -> bool:
    return hasattr(type(source), "__arrow_c_stream__") and not hasattr(type(source), "dtype")


class Inputs(Supplier):
    """Files, pipes or a frame in this process. Each file is closed before the next is opened."""

    def __init__(self, source: Source, every_row: bool = False, again: bool = False) -> None:
        """If there may be a pass `again`, what comes from a pipe is copied aside."""
        self._source, self._every_row, self._again = source, every_row, again
        self._paths = [] if is_frame(source) else matching(paths_in(source))
        self._copies: dict[int, IO[bytes]] = {}
        self._stack = ExitStack()

    def open(self, options: ReadOptions) -> Part:
        self._options = options
        self._first = self._part(0) if self._paths else _open_frame(self._source, options)
        return self._first

    def chunks(self, assembly: Assembly) -> Iterator[tuple[Chunk, Records]]:
        regular = all(path != "-" and os.path.isfile(path) for path in self._paths)  # noqa: PTH113
        done, total = 0, sum(map(os.path.getsize, self._paths)) if regular else None
        for number in range(len(self._paths) or 1):
            part, file = self._part(number) if number else self._first, self._file(number)
            with self._stack, refusing(file):
                for each in assembly.chunks(file, part):
                    if self._paths:
                        progress.advance("reading", done + self._stream.done, total)
                    yield each
            done += self._stream.done if self._paths else 0
        assembly.places.check_rows()

    def keep(self, assembly: Assembly) -> Sequence[Handle]:
        budget = self._options.budget if self._paths else None
        return store.keep((chunk for chunk, _ in self.chunks(assembly)), budget)

    def close(self) -> None:
        self._stack.close()
        for copy in self._copies.values():
            copy.close()

    def _file(self, number: int) -> File:
        name = self._paths[number] if self._paths else "the data frame"
        return File(number, "standard input" if name == "-" else name, len(self._paths) > 1)

    def _part(self, number: int) -> Part:
        self._stream = Stream(self._bytes(number))
        with refusing(self._file(number)):
            return open_part(self._stream, self._options, self._every_row, self._stack)

    def _bytes(self, number: int) -> IO[bytes]:
        if copy := self._copies.get(number):
            copy.seek(0)
            return copy
        file = open_file(self._paths[number], self._stack)
        if not self._again or (self._paths[number] != "-" and file.seekable()):
            return file
        self._copies[number] = SpooledTemporaryFile(self._options.budget // PIPE_SHARE)  # noqa: SIM115
        return cast("IO[bytes]", Copying(file, self._copies[number]))


@contextmanager
def refusing(file: File) -> Iterator[None]:
    """Turn a decoder's complaint into a refusal, and name the file if there are several."""
    try:
        yield
    except BadInput as error:
        raise BadInput(file.about(error.problem), error.remedy) from None
    except UnicodeError as error:
        raise BadInput(
            f"{file.name} is not text in the encoding used: {error}.",
            "Name the file's own with --encoding.",
        ) from error
    except MemoryError:
        raise
    except Exception as error:  # Each compression and each format has exceptions of its own.
        raise BadInput(
            f"cannot read {file.name}: {str(error).strip() or type(error).__name__}",
            "If it is damaged or cut short, save or download it again.",
        ) from error


def matching(paths: Sequence[str], folder: str = ".") -> list[str]:
    """The paths, with each pattern that is no file's name replaced by the files that it matches."""
    found = []
    for path in paths:
        whole = os.path.expanduser(path)  # noqa: PTH111
        exists = path == "-" or os.path.lexists(Path(folder, whole))
        matches = [] if exists else glob.glob(whole, root_dir=folder, recursive=True)  # noqa: PTH207
        found += sorted(matches) or [path]
    return found


def _open_frame(frame: object, options: ReadOptions) -> Part:
    import pandas as pd

    from mlecli.reading.sources.frames import open_frame

    if not isinstance(frame, pd.DataFrame):
        frame = optional_module("pyarrow", "pyarrow", "reading this kind of frame").table(frame)
    return open_frame(frame, options)


def paths_in(source: object) -> list[str]:
    paths = [source] if isinstance(source, str | os.PathLike) else source
    if (
        isinstance(paths, Sequence)
        and paths
        and all(isinstance(p, str | os.PathLike) for p in paths)
    ):
        return [os.fspath(path) for path in paths]
    raise BadInput(
        f"cannot read a table from this {type(source).__name__}.",
        "Give a path, a list of paths or a pandas or polars DataFrame.",
    )
