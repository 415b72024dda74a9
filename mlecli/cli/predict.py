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
    from mlecli.model.predicting import Prediction
    from mlecli.reading import ReadOptions
    from mlecli.report.machine_readable import prediction_csv

    source, reading = options.source(context, paths), options.keywords(given)
    level = reading.pop("level", 0.95 if interval else None)
    prediction = Prediction(mlecli.load(model), source, ReadOptions(**reading), level)
    with output.showing_progress(not sys.stdout.isatty()):
        sys.stdout.writelines(prediction_csv(prediction))
    for note in prediction.notes:
        output.say("note", note)
