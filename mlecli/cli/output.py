"""Results go to standard output; progress, notes and errors to standard error."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from mlecli import files, progress

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from mlecli import Mixture, Model
    from mlecli.report.records import Record, Records
    from mlecli.report.terminal.layout import Page

PATIENCE = 0.7
"""Seconds of work before a progress bar is worth showing."""


def emit(
    form: str,
    page: Callable[[], "Page"],
    document: Callable[[], "Record"],
    rows: Callable[[], "Records"],
    notes: Sequence[str],
) -> None:
    from mlecli.report import machine_readable

    if form == "json":
        sys.stdout.write(machine_readable.as_json(document()))
    elif form == "csv":
        sys.stdout.write(machine_readable.as_csv(rows()))
    elif form == "table":
        from rich.console import Console

        from mlecli.report.terminal import layout

        layout.show(page(), Console())
    else:
        from mlecli.report.documents import MARKUPS

        sys.stdout.write(MARKUPS[form].document(page()))
    if form in ("csv", "latex"):  # These have no place where a note would be seen.
        for note in notes:
            say("note", note)


def check_files(save: Path | None, plot: Path | None) -> None:
    """Refuse, before any fitting, a model or a picture that could not be written."""
    files.check_outputs(save, plot)
    if plot is not None:
        from mlecli.report.plots.drawing import check_request

        check_request(plot)


def write_files(model: "Model | Mixture", save: Path | None, plot: Path | None) -> None:
    if plot is not None:
        model.plot(plot)
    if save is not None:
        model.save(save)


def say(label: str, text: str, remedy: str = "") -> None:
    """One message on standard error. It is not wrapped, so it can be searched and copied."""
    from rich.console import Console
    from rich.text import Text

    from mlecli.report.terminal.layout import visible

    message = Text.assemble(
        (f"{label}: ", "bold red" if label == "error" else "yellow"), visible(text)
    )
    for line in remedy.split("\n") if remedy else ():
        message.append("\n" + visible(line))
    Console(stderr=True).print(message, soft_wrap=True)


class _Bars:
    """One bar for the stage, and one for the pass over the rows."""

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.display: Progress | None = None
        self.tasks: dict[bool, TaskID] = {}
        self.passes = 0

    def __call__(self, stage: str, done: float, total: float | None) -> None:
        is_pass = stage == "pass"
        self.passes += is_pass and done == 1
        if time.monotonic() - self.started < PATIENCE:
            return
        if self.display is None:
            from rich.console import Console
            from rich.progress import Progress

            self.display = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self.display.start()
        if is_pass not in self.tasks:
            self.tasks[is_pass] = self.display.add_task("", total=None)
        detail = f" {self.passes}" if is_pass else ""
        if stage == "reading":
            detail = f" {done / 1e6:,.0f} MB"
        self.display.update(
            self.tasks[is_pass], description=stage + detail, completed=done, total=total
        )


@contextmanager
def showing_progress(wanted: bool = True) -> Iterator[None]:
    bars = _Bars()
    token = progress.watcher.set(bars if wanted and sys.stderr.isatty() else None)
    try:
        yield
    finally:
        progress.watcher.reset(token)
        if bars.display is not None:
            bars.display.stop()
