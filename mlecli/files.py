"""Writing files: whole or not at all, and over nothing but an earlier file of the same kind."""

import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from mlecli.errors import BadInput

SIGNATURE_BYTES = 1024
ANOTHER_NAME = "Choose another name."


@dataclass(frozen=True)
class Output:
    """A kind of file that is written, and how such a file starts."""

    name: str
    signature: bytes


MODEL = Output("a saved model", rb'\s*\{\s*"format":\s*"mlecli model"')
# Most PDF files are documents, so only those with matplotlib's second line count as pictures.
PICTURE = Output("a picture", rb"\x89PNG|%PDF-1\.\d\n%\xac\xdc |\s*(<[?!][^>]*>\s*)*<svg\b")


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder, which a shell does not see to after `=` or inside quotes."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises for an unknown user.)


def check_outputs(model: Path | None, picture: Path | None) -> None:
    """Refuse, before any fitting, the places to which these could not be written."""
    outputs = [(path, kind) for path, kind in ((model, MODEL), (picture, PICTURE)) if path]
    if len({os.path.realpath(expanded(path)) for path, _ in outputs}) < len(outputs):
        raise BadInput(f"--save and --plot both name {str(model)!r}.", "Give each its own name.")
    for path, kind in outputs:
        check_output(expanded(path), kind)


def write_whole(path: Path, content: bytes, kind: Output) -> None:
    path = expanded(path)
    check_output(path, kind)
    try:
        if is_stream(path):
            path.write_bytes(content)
        else:
            _replace(path, content)
    except OSError as error:
        raise _unwritable(path, error) from None


def is_stream(path: Path) -> bool:
    """A pipe or a terminal holds nothing that could be lost."""
    return path.is_fifo() or path.is_char_device()


def check_output(path: Path, kind: Output) -> None:
    name = repr(str(path))
    try:
        if is_stream(path):
            return
        if path.is_symlink():
            raise BadInput(f"{name} is a link, and what it leads to is kept.", ANOTHER_NAME)
        if path.is_dir():
            raise BadInput(f"{name} is a folder.", "Give the name of a file.")
        if not path.parent.is_dir():
            folder = str(path.parent)
            raise BadInput(f"There is no folder {folder!r}.", "Make it, or choose another.")
        if not path.exists():
            return
        with path.open("rb") as file:
            start = file.read(SIGNATURE_BYTES)
        if start and not re.match(kind.signature, start):
            raise BadInput(f"{name} is not {kind.name}, and would be lost.", ANOTHER_NAME)
        if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
            raise BadInput(f"{name} is read-only.", ANOTHER_NAME)
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: OSError) -> BadInput:
    return BadInput(
        f"Cannot write {str(path)!r}: {error.strerror}.",
        "Free some space, or choose another place.",
    )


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
