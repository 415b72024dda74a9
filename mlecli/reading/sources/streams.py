"""Opening a path or a pipe: its compression and its format are told by its first bytes."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from mlecli.errors import BadInput, counted, listing
from mlecli.reading.batch import Part
from mlecli.reading.delimited import pieces
from mlecli.reading.delimited.opening import open_delimited
from mlecli.reading.read_options import ReadOptions
from mlecli.reading.store import temporary_folder_needed

DECOMPRESSORS = {
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.BZ2Decompressor,
    rb"\xfd7zXZ\0": lzma.LZMADecompressor,
}
UNREADABLE = {
    rb"\xd0\xcf\x11\xe0": ("an old or password-protected workbook", "Save it as .xlsx or CSV."),
    rb"\x28\xb5\x2f\xfd": ("compressed with zstd", "Pipe it in: zstd -dc FILE | mlecli ..."),
    rb"(?s).{257}ustar(\0|  \0)": ("a tar archive", "Unpack it and name the file to read."),
    rb"%PDF-": ("a PDF document", "Export the table as CSV."),
    rb"ARROW1": ("an Arrow file", "Save it as Parquet or CSV."),
    rb"SQLite format": ("a database", "Export the table as CSV."),
    rb"\$FL[23]": ("an SPSS file", "Export the table as CSV."),
    rb"\0{12}\xc2\xea\x81|HEADER RECORD\*{7}LIB": ("a SAS file", "Export the table as CSV."),
    rb"(RDX\d\n)?X\n\0{3}": ("an R data file", "Save the table with write.csv."),
}
STATA = re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0")
JSON = re.compile(r'\ufeff?((```|//).*\n)*\s*(\{\s*["}]|\[\s*\{)')


class Stream:
    """Bytes that can be looked at before they are read, even from a pipe, and that are counted."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.done = file, 0
        self.start = self._unread = file.read(512)

    def read(self, size: int) -> bytes:
        data, self._unread = self._unread[:size], self._unread[size:]
        data += self.file.read(size - len(data))
        self.done += len(data)
        return data

    def blocks(self, size: int) -> Iterator[bytes]:
        while block := self.read(size):
            yield block

    def rewound(self) -> IO[bytes]:
        """The whole as a file that can seek, which for a pipe means holding it in memory."""
        if isinstance(self.file, io.BufferedReader) and self.file.seekable():
            self.file.seek(0)
            return self.file
        return io.BytesIO(b"".join(self.blocks(pieces.PIECE_BYTES)))


class Copying(NamedTuple):
    """A pipe, whose bytes are kept in `copy` as they are read."""

    pipe: IO[bytes]
    copy: IO[bytes]

    def read(self, size: int) -> bytes:
        data = self.pipe.read(size)
        with temporary_folder_needed("a copy of the piped input"):
            self.copy.write(data)
        return data


class Decompressed(io.RawIOBase):
    """Every stream of an xz or bz2 file. Their `open` stops, unseen, at padding or at damage."""

    def __init__(self, stream: Stream, decompressor: Callable[[], Any]) -> None:
        self._blocks = stream.blocks(1 << 16)
        self._new, self._current = decompressor, decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            data = b""
            if self._current.eof:
                rest = chain([self._current.unused_data], self._blocks)
                if not (data := next(filter(None, (block.lstrip(b"\0") for block in rest)), b"")):
                    return 0
                self._current = self._new()
            elif self._current.needs_input and not (data := next(self._blocks, b"")):
                raise EOFError("it ends in the middle of a compressed stream")
            if plain := self._current.decompress(data, len(buffer)):
                buffer[: len(plain)] = plain
                return len(plain)


def open_file(path: str, stack: ExitStack) -> IO[bytes]:
    if path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise BadInput("there is no data to read.", "Name a file, or pipe one in.")
        return sys.stdin.buffer
    try:
        return stack.enter_context(Path(path).expanduser().open("rb"))
    except (OSError, ValueError, RuntimeError) as error:
        remedy = "Check the name of the file."
        if "://" in path:
            remedy = "Addresses are not fetched. Download the file, or pipe it in."
        reason = getattr(error, "strerror", None) or str(error)
        raise BadInput(f"cannot read {path!r}: {reason.lower()}.", remedy) from None


def open_part(stream: Stream, options: ReadOptions, every_row: bool, stack: ExitStack) -> Part:
    while (unpacked := _decompressed(stream)) is not None:
        stream = Stream(unpacked)
    if stream.start.startswith(b"PK\x03\x04"):
        from zipfile import ZipFile

        from mlecli.reading.sources.workbooks import open_workbook

        archive = stack.enter_context(ZipFile(file := stream.rewound()))
        if "[Content_Types].xml" in archive.namelist():
            return open_workbook(file, options, every_row)
        entry = stack.enter_context(archive.open(_only_entry(archive.namelist())))
        return open_part(Stream(entry), options, every_row, stack)
    for magic, (what, remedy) in UNREADABLE.items():
        if re.match(magic, stream.start):
            raise BadInput(f"the input is {what}, which cannot be read.", remedy)
    if options.sheet is not None:
        raise BadInput("--sheet is for Excel workbooks, and the input is not one.", "Leave it out.")
    blocks = _as_utf8(stream.blocks(pieces.piece_bytes(options.budget)), options.encoding)
    is_parquet, is_stata = stream.start.startswith(b"PAR1\x15"), STATA.match(stream.start)
    opening = stream.start.decode(options.encoding, "replace")
    if not (is_parquet or is_stata or JSON.match(opening)):
        return open_delimited(blocks, options, every_row)
    from mlecli.reading.sources import formats  # These load pandas.

    if is_parquet:
        return formats.open_parquet(stream.rewound(), options)
    if is_stata:
        return formats.open_stata(stream.rewound(), options)
    return formats.open_json_lines(blocks, options)


def _decompressed(stream: Stream) -> IO[bytes] | None:
    if stream.start.startswith(b"\x1f\x8b"):
        return cast("IO[bytes]", gzip.GzipFile(fileobj=cast("IO[bytes]", stream)))
    for magic, decompressor in DECOMPRESSORS.items():
        if re.match(magic, stream.start):
            return io.BufferedReader(Decompressed(stream, decompressor))
    return None


def _as_utf8(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Bytes that `encoding` rejects stay invalid, to be reported with their line."""
    if codecs.lookup(encoding).name == "utf-8":
        return blocks
    texts = codecs.iterdecode(blocks, encoding, "surrogateescape")
    return (text.encode(errors="surrogatepass") for text in texts)


def _only_entry(entries: list[str]) -> str:
    names = [name for name in entries if not re.search(r"/$|(^|/)(__MACOSX/|\.[^./])", name)]
    if len(names) != 1:
        raise BadInput(
            f"the archive holds {counted(len(names), 'file')}, not one table: "
            f"{listing(map(repr, names), 4)}.",
            "Unpack it and name the file to read. Save a spreadsheet as .xlsx or CSV.",
        )
    return names[0]
