"""The two ways a call can fail. Each says what is wrong, where, and what to do about it."""

import os
import shlex
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class MlecliError(Exception):
    """A refusal: the problem in one sentence, and its remedy in another."""

    exit_code = 1

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}".strip()


class BadInput(MlecliError):
    """The call or the data is wrong."""

    exit_code = 2


class NoEstimate(MlecliError):
    """The call is sound, but these data admit no estimate."""

    exit_code = 3


def optional_module(module: str, package: str, job: str) -> ModuleType:
    """Import a module that only one of the extras installs."""
    try:
        return import_module(module)
    except ImportError:
        raise BadInput(
            f"{job} needs {package}, which is not installed.", f"Run: pip install {package}"
        ) from None


def listing(items: Iterable[str], most: int = 8) -> str:
    """Join `items` for a sentence, counting those past the first `most`."""
    words = list(items)
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: float, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{number:,.12g} {noun}{'' if number == 1 else 's'}"


def shell_word(text: str) -> str:
    """`text` as one word of a suggested command. Control characters stay visible and harmless."""
    if text.isprintable():
        return shlex.quote(text)
    return (
        "$'"
        + "".join(
            f"\\x{byte:02x}" if not 32 <= byte < 127 or byte in b"'\\" else chr(byte)
            for byte in os.fsencode(text)
        )
        + "'"
    )
