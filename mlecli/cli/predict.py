import sys
from typing import Annotated, Any

import typer

import mlecli
from mlecli.cli import options, output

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


@options.taking(Intervals=[options.LEVEL], Reading=options.READING[:-1])
def command(
    context: typer.Context,
    model: options.ModelFile,
    paths: options.Files = None,
    *,
    interval: Interval = False,
    **given: Any,
) -> None:
    """Write every input row as CSV, followed by its prediction."""
    source, keywords = options.source(context, paths), options.keywords(given)
    with output.showing_progress(not sys.stdout.isatty()):
        notes = mlecli.load(model).write_predictions(
            source, sys.stdout, interval=interval or "level" in keywords, **keywords
        )
    for note in notes:
        output.say("note", note)
