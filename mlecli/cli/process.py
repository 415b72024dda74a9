"""The command as a process: its environment, signals and streams, and its exit status."""

import gc
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import NoReturn

from mlecli.errors import BadInput, MlecliError

ENVIRONMENT = {
    # The library runs its own threads, so a pool of BLAS's would not repay its cost.
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # A notebook names its own backend here, which this installation may lack.
    "MPLBACKEND": "agg",
}
TIDYING_SECONDS = 1.0
"""A signal on the heels of another must not cut the tidying short."""


class _Stopped(BaseException):
    """A signal, as an exception, so that a half-written file is removed on the way out."""

    number = 0
    when = float("-inf")


def main() -> NoReturn:
    # Start-up is a large part of a small fit, and imports make few cycles to collect.
    gc.set_threshold(500_000, 50, 100)
    os.environ.update(ENVIRONMENT)
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    sys.unraisablehook = _unraisable
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    with suppress(_Stopped):
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, _stop)
        status = run(sys.argv[1:])
        if not _Stopped.number:
            os._exit(status)  # Everything is flushed, and unloading the libraries takes 40 ms.
    # An import may have been cut short, so this message needs none.
    with suppress(OSError):
        print(f"error: Stopped by {signal.Signals(_Stopped.number).name}.", file=sys.stderr)
    signal.signal(_Stopped.number, signal.SIG_DFL)
    os.kill(os.getpid(), _Stopped.number)
    os._exit(128 + _Stopped.number)


def run(arguments: list[str]) -> int:
    """Run one command, and return its exit status. No traceback gets past this."""
    try:
        from mlecli.cli.app import app

        if sys.stdout is None:
            raise BadInput("Standard output is closed.", "To discard it, add > /dev/null.")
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
    if time.monotonic() > _Stopped.when + TIDYING_SECONDS:
        _Stopped.number, _Stopped.when = number, time.monotonic()
        raise _Stopped


def _unraisable(failure: "sys.UnraisableHookArgs") -> None:
    """A signal that lands in a finaliser cannot unwind from there. It still sets the exit."""
    if failure.exc_type is not _Stopped:
        sys.__unraisablehook__(failure)


def _complain(problem: str, remedy: str) -> None:
    if _Stopped.number:  # A library that is being imported turns the signal into its own error.
        return
    from mlecli.cli.output import say

    if problem.partition(" ")[0].isalpha():  # A word, and not a file's name.
        problem = problem[:1].upper() + problem[1:]
    with suppress(OSError):
        say("error", problem, remedy)
