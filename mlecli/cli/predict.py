import sys
from typing import Annotated, Any

import typer

import mlecli
from mlecli.cli import flags, output
from mlecli.options import InferenceOptions
from mlecli.reading import ReadOptions

EXAMPLES = (
    "mlecli predict model.json new.csv --interval > predicted.csv",
    "zcat big.csv.gz | mlecli predict model.json | head",
)
Interval = Annotated[
    bool,
    typer.Option(
        "--interval", metavar=" ", help="Add lower and upper.", rich_help_panel="Intervals"
    ),
]


@flags.taking(
    Intervals=flags.of(InferenceOptions, "level"),
    Reading=flags.of(ReadOptions, without=("memory",)),
)
def command(
    context: typer.Context,
    model: flags.ModelFile,
    paths: flags.Files = None,
    *,
    interval: Interval = False,
    **given: Any,
) -> None:
    """Write every input row as CSV, followed by its prediction."""
    source = flags.source(context, paths)
    with output.showing_progress(not sys.stdout.isatty()):
        notes = mlecli.load(model).write_predictions(
            source, sys.stdout, interval=interval or "level" in given, **given
        )
    for note in notes:
        output.say("note", note)
