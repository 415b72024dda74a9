"""Where a table's chunks are kept: in memory up to a budget, and past it in a temporary file."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, overload

import numpy as np

from mlecli.errors import BadInput
from mlecli.reading.table import Chunk

PARSER_BYTES = 64 << 20
"""The part of a budget that is left to the pieces being parsed."""


class _Entry(NamedTuple):
    offset: int
    start: int
    numbers: tuple[int, ...]
    codes: tuple[int, ...]


class DiskChunks(Sequence[Chunk]):
    """Chunks in a private file with no name, which goes when the process does, however it ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._entries: list[_Entry] = []
        self._size = 0
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, chunk: Chunk) -> None:
        self._entries.append(
            _Entry(self._size, chunk.start, chunk.numbers.shape, chunk.codes.shape)
        )
        for array in (chunk.numbers, chunk.codes):
            rest = array.reshape(-1).view(np.uint8).data
            while rest:
                rest = rest[self._file.write(rest) :]
            self._size += array.nbytes

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, index: int) -> Chunk: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Chunk]: ...
    def __getitem__(self, index: int | slice) -> Chunk | Sequence[Chunk]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        entry = self._entries[index]
        chunk = Chunk(entry.start, np.empty(entry.numbers), np.empty(entry.codes, np.int32))
        offset = entry.offset
        for array in (chunk.numbers, chunk.codes):
            rest = array.reshape(-1).view(np.uint8).data
            while rest:
                done = self._read_into(rest, offset)
                if not done:
                    raise BadInput("the temporary file of rows has been cut short.", "Try again.")
                rest, offset = rest[done:], offset + done
        return chunk

    def _read_into(self, buffer: memoryview, offset: int) -> int:
        if hasattr(os, "preadv"):
            return os.preadv(self._file.fileno(), [buffer], offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.readinto(buffer) or 0


def keep(chunks: Iterable[Chunk], budget: int | None) -> Sequence[Chunk]:
    """All the chunks. If they outgrow `budget` all go to disk, which leaves a solver the room."""
    held, size, rest = [], 0, iter(chunks)
    for chunk in rest:
        held.append(chunk)
        size += chunk.numbers.nbytes + chunk.codes.nbytes
        if budget is not None and size + min(budget // 3, PARSER_BYTES) > budget:
            break
    else:
        return held
    try:
        disk = DiskChunks()
        for chunk in chain((held.pop(0) for _ in range(len(held))), rest):
            disk.append(chunk)
    except OSError as error:
        raise BadInput(
            f"the rows outgrew the memory budget, and cannot be written to the temporary "
            f"folder: {error.strerror}.",
            "Set TMPDIR to a folder with room for 8 bytes a cell, or raise --memory.",
        ) from None
    return disk
