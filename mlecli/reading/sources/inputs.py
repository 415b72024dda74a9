"""A source as the series of files, or the one frame, that it stands for."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Protocol, TypeAlias, cast

from mlecli import progress
from mlecli.errors import BadInput, optional_module
from mlecli.reading.batch import Batch, Part
from mlecli.reading.read_options import ReadOptions
from mlecli.reading.sources.streams import Copying, Stream, open_file, open_part

PIPE_SHARE = 8
"""The copy of a pipe stays in memory until it takes one part in so many of the budget."""


class Frame(Protocol):
    """A table with the Arrow interface, as those of pandas, polars, pyarrow and DuckDB have."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


FilePath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = FilePath | Sequence[FilePath] | Frame


def is_frame(source: object) -> bool:
    return hasattr(type(source), "__arrow_c_stream__") and not hasattr(type(source), "dtype")


class Inputs:
    """Opens one part at a time, and closes it when the next is asked for."""

    def __init__(self, source: Source, options: ReadOptions, every_row: bool, again: bool) -> None:
        """If the parts may be asked for `again`, what comes from a pipe is copied aside."""
        self._source, self._options, self._every_row = source, options, every_row
        self._again = again
        self._copies: dict[int, IO[bytes]] = {}
        self._paths = [] if is_frame(source) else _paths(source)
        self._stream: Stream | None = None
        self._done = 0
        regular = all(path != "-" and os.path.isfile(path) for path in self._paths)  # noqa: PTH113
        self._total = sum(Path(path).stat().st_size for path in self._paths) if regular else None
        self.several = len(self._paths) > 1
        self.name = "the data frame"

    def __iter__(self) -> Generator[Part, None, None]:
        if not self._paths:
            yield _open_frame(self._source, self._options)
        self._done = 0
        for at, path in enumerate(self._paths):
            self.name = "standard input" if path == "-" else path
            with ExitStack() as stack:
                self._stream = Stream(self._open(at, stack))
                with self.refusing():
                    part = open_part(self._stream, self._options, self._every_row, stack)
                yield part
                self._done += self._stream.done

    def guarded(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        with self.refusing():
            for batch in batches:
                if self._stream is not None:
                    progress.advance("reading", self._done + self._stream.done, self._total)
                yield batch

    def close(self) -> None:
        for copy in self._copies.values():
            copy.close()

    def _open(self, at: int, stack: ExitStack) -> IO[bytes]:
        if copy := self._copies.get(at):
            copy.seek(0)
            return copy
        path = self._paths[at]
        file = open_file(path, stack)
        if not self._again or (path != "-" and file.seekable()):
            return file
        self._copies[at] = SpooledTemporaryFile(self._options.budget // PIPE_SHARE)  # noqa: SIM115
        return cast("IO[bytes]", Copying(file, self._copies[at]))

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """Turn a decoder's complaint into a refusal, and name the file if there are several."""
        try:
            yield
        except BadInput as error:
            if not self.several:
                raise
            raise BadInput(f"{self.name}: {error.problem}", error.remedy) from None
        except UnicodeError as error:
            raise BadInput(
                f"{self.name} is not text in the encoding used: {error}.",
                "Name the file's own with --encoding.",
            ) from error
        except MemoryError:
            raise
        except Exception as error:  # Each compression and each format has exceptions of its own.
            raise BadInput(
                f"cannot read {self.name}: {str(error).strip() or type(error).__name__}",
                "If it is damaged or cut short, save or download it again.",
            ) from error


def _open_frame(frame: object, options: ReadOptions) -> Part:
    import pandas as pd

    from mlecli.reading.sources.frames import open_frame

    if not isinstance(frame, pd.DataFrame):
        frame = optional_module("pyarrow", "pyarrow", "reading this kind of frame").table(frame)
    return open_frame(frame, options)


def _paths(source: object) -> list[str]:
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
