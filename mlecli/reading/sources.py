"""Opening a path or a pipe: its compression and its format are told by its first bytes."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import IO

from mlecli.errors import BadInput, counted, listing
from mlecli.reading import formats, pieces
from mlecli.reading.batch import Part
from mlecli.reading.delimited import open_delimited
from mlecli.reading.options import ReadOptions

COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d(1AY&SY|\x17rE8P)", "lzma": rb"\xfd7zXZ\0"}
UNREADABLE = {
    b"\xd0\xcf\x11\xe0": ("an old or password-protected workbook", "Save it as .xlsx or CSV."),
    b"\x28\xb5\x2f\xfd": ("compressed with zstd", "Pipe it in: zstd -dc FILE | mlecli ..."),
    b"%PDF-": ("a PDF document", "Export the table as CSV."),
    b"ARROW1": ("an Arrow file", "Save it as Parquet or CSV."),
    b"SQLite format": ("a database", "Export the table as CSV."),
    b"$FL2": ("an SPSS file", "Export the table as CSV."),
}
STATA = re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0")
JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*\{)')


class Stream:
    """Bytes that can be looked at before they are read, even from a pipe, and that are counted."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.done = file, 0
        self.start = self._unread = file.read(32)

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


def open_stream(path: str, stack: ExitStack) -> Stream:
    if path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise BadInput("there is no data to read.", "Name a file, or pipe one in.")
        return Stream(sys.stdin.buffer)
    try:
        return Stream(stack.enter_context(Path(path).expanduser().open("rb")))
    except (OSError, ValueError, RuntimeError) as error:
        remedy = "Check the name of the file."
        if "://" in path:
            remedy = "Addresses are not fetched. Download the file, or pipe it in."
        reason = getattr(error, "strerror", None) or str(error)
        raise BadInput(f"cannot read {path!r}: {reason.lower()}.", remedy) from None


def open_part(stream: Stream, options: ReadOptions, stack: ExitStack) -> Part:
    for module, magic in COMPRESSIONS.items():
        if re.match(magic, stream.start):
            inner = stack.enter_context(import_module(module).open(stream))
            return open_part(Stream(inner), options, stack)
    if stream.start.startswith(b"PK\x03\x04"):
        return _open_archive(stream.rewound(), options, stack)
    for magic, (what, remedy) in UNREADABLE.items():
        if stream.start.startswith(magic):
            raise BadInput(f"the input is {what}, which cannot be read.", remedy)
    if options.sheet is not None:
        raise BadInput("--sheet is for Excel workbooks, and the input is not one.", "Leave it out.")
    if stream.start.startswith(b"PAR1\x15"):
        return formats.open_parquet(stream.rewound())
    if STATA.match(stream.start):
        return formats.open_stata(stream.rewound())
    blocks = _as_utf8(stream.blocks(pieces.piece_bytes(options.budget)), options.encoding)
    if JSON.match(stream.start.removeprefix(pieces.BOM)):
        return formats.open_json_lines(blocks, options)
    return open_delimited(blocks, options)


def _as_utf8(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Bytes that `encoding` rejects stay invalid, to be reported with their line."""
    if codecs.lookup(encoding).name == "utf-8":
        return blocks
    texts = codecs.iterdecode(blocks, encoding, "surrogateescape")
    return (text.encode(errors="surrogatepass") for text in texts)


def _open_archive(file: IO[bytes], options: ReadOptions, stack: ExitStack) -> Part:
    from zipfile import ZipFile

    archive = stack.enter_context(ZipFile(file))
    if "xl/workbook.xml" in archive.namelist():
        return formats.open_workbook(file, options)
    names = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", n)]
    if len(names) != 1:
        raise BadInput(
            f"the archive holds {counted(len(names), 'file')}, not one table: "
            f"{listing(map(repr, names), 4)}.",
            "Unpack it and name the file to read. Save a spreadsheet as .xlsx or CSV.",
        )
    return open_part(Stream(stack.enter_context(archive.open(names[0]))), options, stack)
