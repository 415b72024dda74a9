"""Where a table's chunks are kept: in memory up to a budget, and past it in a temporary file."""

import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import IO

import numpy as np

from mlecli.errors import BadInput
from mlecli.reading.table import Chunk, Handle

PARSER_BYTES = 64 << 20
"""The part of a budget that is left to the pieces being parsed."""


class SpillFile(io.BufferedRandom):
    """A temporary file with no name. It goes with its last user, however the process ends."""

    def __init__(self) -> None:
        super().__init__(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115

    def __del__(self) -> None:
        with suppress(OSError, ValueError):
            self.close()


@dataclass(frozen=True)
class StoredChunk:
    file: IO[bytes]
    offset: int
    start: int
    rows: int
    numbers: int
    codes: int

    def load(self) -> Chunk:
        """Its arrays are windows on the file."""
        split, size = 8 * self.numbers * self.rows, 4 * self.codes * self.rows
        octets = np.asarray(np.memmap(self.file, np.uint8, "r", self.offset, split + size))
        numbers, codes = octets[:split].view(np.float64), octets[split:].view(np.int32)
        return Chunk(self.start, numbers.reshape(-1, self.rows), codes.reshape(-1, self.rows))


def keep(chunks: Iterable[Chunk], budget: int | None) -> Sequence[Handle]:
    """All the chunks. If they outgrow `budget` all go to disk, which leaves a solver the room."""
    held, size, rest = [], 0, iter(chunks)
    for chunk in rest:
        held.append(chunk)
        size += chunk.numbers.nbytes + chunk.codes.nbytes
        if budget is not None and size + min(budget // 3, PARSER_BYTES) > budget:
            with temporary_folder_needed("the rows outgrew the memory budget, and"):
                return _write(chain((held.pop(0) for _ in range(len(held))), rest))
    return held


def _write(chunks: Iterable[Chunk]) -> list[StoredChunk]:
    file, stored = SpillFile(), []
    for chunk in chunks:
        sizes = len(chunk), len(chunk.numbers), len(chunk.codes)
        stored.append(StoredChunk(file, file.tell(), chunk.start, *sizes))
        # The padding keeps the next chunk's numbers aligned.
        file.writelines([chunk.numbers.data, chunk.codes.data, bytes(chunk.codes.nbytes % 8)])
    file.flush()
    return stored


@contextmanager
def temporary_folder_needed(subject: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(
            f"{subject} cannot be written to the temporary folder: {error.strerror}.",
            "Set TMPDIR to a folder with room for 8 bytes a cell, or raise --memory.",
        ) from None
