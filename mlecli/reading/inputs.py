"""A source as the series of files, or the one frame, that it stands for."""

import os
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union, cast

from mlecli import progress
from mlecli.errors import BadInput
from mlecli.reading.batch import Batch, Part
from mlecli.reading.options import ReadOptions
from mlecli.reading.sources import Stream, open_part, open_stream

if TYPE_CHECKING:
    import pandas as pd

FilePath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Union[FilePath, Sequence[FilePath], "pd.DataFrame"]


def is_frame(source: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(source, pandas.DataFrame)


class Inputs:
    """Opens one part at a time, and closes it when the next is asked for."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self._options = source, options
        self._paths = [] if is_frame(source) else _paths(source)
        self._stream: Stream | None = None
        self._done = 0
        regular = all(path != "-" and os.path.isfile(path) for path in self._paths)  # noqa: PTH113
        self._total = sum(Path(path).stat().st_size for path in self._paths) if regular else None
        self.several = len(self._paths) > 1
        self.name = "the data frame"

    def __iter__(self) -> Generator[Part, None, None]:
        if not self._paths:
            from mlecli.reading.frames import open_frame

            yield open_frame(cast("pd.DataFrame", self._source))
        for path in self._paths:
            self.name = "standard input" if path == "-" else path
            with ExitStack() as stack:
                self._stream = open_stream(path, stack)
                with self.refusing():
                    part = open_part(self._stream, self._options, stack)
                yield part
                self._done += self._stream.done

    def guarded(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        with self.refusing():
            yield from batches

    def report(self) -> None:
        if self._stream is not None:
            progress.advance("reading", self._done + self._stream.done, self._total)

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
        "Give a path, a list of paths or a pandas DataFrame.",
    )
