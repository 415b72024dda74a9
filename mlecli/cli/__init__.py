"""The command line: each command parses, makes one library call, and renders."""

import gc
import os
import signal
import sys
import time
from contextlib import suppress
from types import FrameType
from typing import NoReturn

from mlecli.cli import heap
from mlecli.errors import MlecliError


class _Stopped(BaseException):
    """A signal, as an exception, so that a half-written file is removed on the way out."""

    last = float("-inf")


def main() -> NoReturn:
    # Start-up is a large part of a small fit. Imports make few cycles, and the library runs its
    # own threads, so neither frequent collections nor a BLAS pool would repay their cost.
    gc.set_threshold(500_000, 50, 100)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    heap.prepare()
    for name in ("SIGINT", "SIGTERM"):
        if signal.getsignal(number := getattr(signal, name)) is not signal.SIG_IGN:
            signal.signal(number, _stop)
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = run()
    except _Stopped as stop:
        _complain(f"Stopped by {signal.Signals(stop.args[0]).name}.", "")
        signal.signal(stop.args[0], signal.SIG_DFL)
        os.kill(os.getpid(), stop.args[0])
        status = 128 + stop.args[0]
    os._exit(status)  # Everything is flushed, and unloading NumPy and pandas takes 40 ms.


def run(arguments: list[str] | None = None) -> int:
    """Run one command, and return its exit status. No traceback gets past this."""
    from mlecli.cli.app import app

    try:
        try:
            app(arguments, prog_name="mlecli")
        finally:
            sys.stdout.flush()
    except SystemExit as finished:
        return int(finished.code or 0)
    except MlecliError as refusal:
        _complain(refusal.problem, refusal.remedy)
        return refusal.exit_code
    except MemoryError:
        _complain("There is not enough memory.", "Lower --memory, or use fewer columns or levels.")
        return 2
    except OSError as error:
        _complain(f"Input or output failed: {error.strerror or error}.", "")
        return 2
    except Exception as error:
        _complain(
            f"mlecli has a fault of its own: {error!r}.", "Please report it, with the command."
        )
        return 1
    return 0


def _stop(number: int, frame: FrameType | None) -> None:
    """A signal on the heels of another must not cut the tidying short."""
    if time.monotonic() > _Stopped.last + 1:
        _Stopped.last = time.monotonic()
        raise _Stopped(number)


def _complain(problem: str, remedy: str) -> None:
    from mlecli.cli.output import say

    if problem.partition(" ")[0].isalpha():  # A word, and not a file's name.
        problem = problem[:1].upper() + problem[1:]
    with suppress(OSError):
        say("error", problem, remedy)
