"""A large file of plain text, cut into ranges of whole records for the workers to read.

Each range is first looked through on a worker, for its number of lines and for where its last
record ends. So a cell of several lines is never cut, and every row knows its line in the file.
"""

import codecs
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import IO, NamedTuple

from mlecli.cluster.connection import Connection, Future
from mlecli.cluster.visibility import SharedFile
from mlecli.reading import ReadOptions
from mlecli.reading.batch import Part
from mlecli.reading.delimited import pieces
from mlecli.reading.delimited.opening import Body
from mlecli.reading.delimited.pieces import Piece

SMALLEST_SHARE, LARGEST_SHARE = 4 << 20, 256 << 20
"""In bytes. Between these, there is one share for each of the cluster's threads."""


class ByteRange(NamedTuple):
    start: int
    stop: int
    line: int
    above: bytes
    """The last few records before it. None, in the first range of a file."""


class Share(NamedTuple):
    """What one task reads: a whole file, or a range of one."""

    source: SharedFile
    within: ByteRange | None = None

    @property
    def size(self) -> int:
        return self.within.stop - self.within.start if self.within else self.source.stamp.size

    @contextmanager
    def opened(self, options: ReadOptions) -> Iterator[Part]:
        """The layout comes from the head of the file, whichever range is to be read."""
        with self.source.opened(options) as part, self.source.path.open("rb") as file:
            if self.within is not None and isinstance(body := part.batches, Body):
                start, stop, line, above = self.within
                body = replace(
                    body,
                    start=Piece(b"", line, stop == self.source.stamp.size, above),
                    blocks=_blocks(file, start, stop, body.piece_size),
                )
                part = replace(part, batches=body, notes=() if above else part.notes)
            yield part


class _Beginning(NamedTuple):
    """Of a file's first row."""

    offset: int
    line: int
    sep: str


class _Measured(NamedTuple):
    start: int
    stop: int
    mark: int
    """Where it was meant to stop."""
    lines: int
    tail: bytes
    """The last few records; none, if there are so few that they might all be a footer."""


def shares(
    connection: Connection, files: Sequence[SharedFile], options: ReadOptions
) -> list[Share]:
    even = sum(file.stamp.size for file in files) / connection.threads
    size = min(max(even, SMALLEST_SHARE), LARGEST_SHARE)
    large = [file for file in files if round(file.stamp.size / size) > 1]
    beginnings = connection.submit_all("head", (partial(_beginning, f, options) for f in large))
    measuring = {}
    for file, first in zip(large, connection.results(beginnings), strict=True):
        if first is not None:
            count, length = round(file.stamp.size / size), file.stamp.size - first.offset
            marks = [first.offset + length * k // count for k in range(count + 1)]
            tasks = (partial(_measure, file, first.sep, *ends) for ends in pairwise(marks))
            measuring[file] = first, connection.submit_all("lines", tasks)
    cut = {file: _ranges(connection, file, *each) for file, each in measuring.items()}
    return [Share(file, within) for file in files for within in cut.get(file) or [None]]


def _ranges(
    connection: Connection, file: SharedFile, first: _Beginning, measures: Sequence[Future]
) -> list[ByteRange | None]:
    starts: list[tuple[int, int, bytes]] = []
    offset, line, above = first.offset, first.line, b""
    for measured in connection.results(measures):
        if measured.start != offset:  # It was begun in the middle of a cell.
            task = partial(_measure, file, first.sep, offset, measured.mark, exact=True)
            measured = connection.result("lines", task)
        if not starts or (above and measured.tail):  # Otherwise it joins the range before.
            starts.append((offset, line, above))
        if measured.stop <= offset:  # A quote is never closed. The last range's reader will say so.
            break
        offset, line, above = measured.stop, line + measured.lines, measured.tail
    stops = [*(start for start, _, _ in starts[1:]), file.stamp.size]
    return [
        ByteRange(start, stop, line, above)
        for (start, line, above), stop in zip(starts, stops, strict=True)
    ]


def _beginning(file: SharedFile, options: ReadOptions) -> _Beginning | None:
    """`None` unless the text that is parsed is the file's own bytes."""
    with file.opened(options) as part, file.path.open("rb") as octets:
        body = part.batches
        if not isinstance(body, Body) or codecs.lookup(options.encoding).name != "utf-8":
            return None
        octets.seek(body.offset)
        sep, text = body.placement.sep, body.start.data
        respaced = body.placement.aligned and sep != " "
        if respaced or not text or octets.read(len(text)) != text:
            return None
        return _Beginning(body.offset, body.start.line, sep)


def _measure(file: SharedFile, sep: str, start: int, mark: int, exact: bool = False) -> _Measured:
    """The whole records among the lines that begin from `start` to before `mark`.

    If `exact`, a record is known to begin at `start`.
    """
    with file.path.open("rb") as octets:
        start, stop = start if exact else _next_line(octets, start), _next_line(octets, mark)
        octets.seek(start)
        data = octets.read(max(stop - start, 0))
    whole = Piece(data[: pieces.record_start(data, data.rfind(b"\n") + 1, sep)], 0)
    tail = pieces.tail_start(whole.data, sep)
    end = start + len(whole.data)
    return _Measured(start, end, mark, whole.line_ends, whole.data[tail:] if tail else b"")


def _next_line(file: IO[bytes], offset: int) -> int:
    """Where the first line begins that does so at `offset` or later."""
    if offset:
        file.seek(offset - 1)
        offset += len(file.readline(pieces.LONGEST_RECORD)) - 1
    return offset


def _blocks(file: IO[bytes], start: int, stop: int, size: int) -> Iterator[bytes]:
    file.seek(start)
    while block := file.read(min(size, stop - file.tell())):
        yield block
