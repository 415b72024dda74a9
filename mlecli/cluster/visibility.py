"""The files that the workers are to read, once it is sure that they all see the same ones."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mlecli.cluster.connection import Connection
from mlecli.errors import BadInput
from mlecli.reading import ReadOptions, Source
from mlecli.reading.batch import File, Part
from mlecli.reading.sources.inputs import is_frame, matching, paths_in, refusing
from mlecli.reading.sources.streams import Stream, open_file, open_part

SHARE_IT = "Put the data in files at a path that all the workers share, or leave out --scheduler."


class Stamp(NamedTuple):
    """Enough to tell a file from another of its name, and from itself once it has changed."""

    size: int
    modified: int


class SharedFile(NamedTuple):
    file: File
    path: Path
    stamp: Stamp

    @contextmanager
    def opened(self, options: ReadOptions) -> Iterator[Part]:
        """On a worker. One that stands in for a dead one must find the same rows."""
        if _stamp(self.path) != self.stamp:
            raise BadInput(
                f"{self.file.name} has changed meanwhile, or a new worker cannot see it.",
                "Run the command again once nothing writes to it.",
            )
        with ExitStack() as stack, refusing(self.file):
            yield open_part(Stream(open_file(str(self.path), stack)), options, False, stack)


def shareable_paths(source: Source) -> list[str]:
    if is_frame(source):
        raise BadInput("The workers cannot read a data frame that this process holds.", SHARE_IT)
    paths = list(map(os.path.expanduser, paths_in(source)))
    for path in paths:
        if path == "-" or Path(path).is_fifo() or Path(path).is_char_device():
            name = "standard input" if path == "-" else f"the pipe {path!r}"
            raise BadInput(
                f"The workers cannot read {name}, which only this process has.", SHARE_IT
            )
    return paths


def seen_by_all(connection: Connection, paths: Sequence[str]) -> list[SharedFile]:
    """Relative paths start from this process's folder, though it need not see the files itself."""
    look = partial(_look, paths, Path.cwd())
    views = {f"the worker at {at}": view for at, view in connection.on_every_worker(look).items()}
    if not views:
        raise BadInput("No worker could look for the files.", "See the workers' logs.")
    if any(stamp for _, _, stamp in look()):
        views["this machine"] = look()
    (first, view), *_ = views.items()
    for viewer, other in views.items():
        if unseen := [name for name, _, stamp in other if stamp is None]:
            raise BadInput(f"There is no file {unseen[0]!r} that {viewer} can read.", SHARE_IT)
        if other != view:
            name = min({*view} ^ {*other})[0]
            raise BadInput(f"{name!r} is not the same file for {first} as for {viewer}.", SHARE_IT)
    return [
        SharedFile(File(number, name, len(view) > 1), path, stamp)
        for number, (name, path, stamp) in enumerate(view)
        if stamp
    ]


def _look(paths: Sequence[str], folder: Path) -> list[tuple[str, Path, Stamp | None]]:
    return [(name, folder / name, _stamp(folder / name)) for name in matching(paths, str(folder))]


def _stamp(path: Path) -> Stamp | None:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113
        return None
    status = path.stat()
    return Stamp(status.st_size, int(status.st_mtime))
