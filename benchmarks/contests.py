"""A job that brings its own data, commands and check of the answers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from commands import Command
from datasets import BENCH


@dataclass(frozen=True)
class Contest:
    name: str
    shape: str
    data: Callable[[int], Path]  # from a seed
    ours: Callable[[Path], Command]
    peers: dict[str, Callable[[Path], Command]]
    # From the file, our output and each peer's: a few words on how the answers compare. It is not
    # timed, may run more commands, and raises BenchError if ours is the worse answer.
    verdict: Callable[[Path, str, dict[str, str]], str]


def cached(name: str, make: Callable[[int], pl.DataFrame]) -> Callable[[int], Path]:
    """The `data` of a contest: the frame that `make` draws from a seed, written once."""

    def path(seed: int) -> Path:
        file = BENCH / "data" / f"{name}-seed{seed}.csv"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            make(seed).write_csv(partial := file.with_suffix(".partial"), float_precision=4)
            partial.replace(file)
        return file

    return path
