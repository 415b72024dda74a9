from typing import Any

import typer

import mlecli
from mlecli.cli import flags, output
from mlecli.declaration import Declaration
from mlecli.options import ColumnOptions

EXAMPLES = (
    "mlecli score model.json test.csv --threshold 0.3 --plot roc.png",
    "mlecli score model.json test.csv --format json | jq .metrics",
)
MISSING = Declaration(
    "--missing", "HOW", "drop: go on though most rows are unusable.", str, ["drop"]
)
ROWS = flags.of(ColumnOptions, "where") | {"missing": MISSING}
THRESHOLD = Declaration("--threshold", "P", "Predict the modelled label above this chance.", float)


@flags.taking(Labels={"threshold": THRESHOLD}, Rows=ROWS, Reading=flags.READING_ANYWHERE)
def command(
    context: typer.Context,
    model: flags.ModelFile,
    paths: flags.Files = None,
    *,
    form: flags.Format = "table",
    plot: flags.Plot = None,
    **given: Any,
) -> None:
    """Measure a saved model on new rows, beside the intercept alone."""
    source = flags.source(context, paths)
    output.check_files(None, plot)
    if plot is not None:
        given["diagnostics"] = True
    with output.showing_progress():
        score = mlecli.load(model).score(source, **given)
    if plot is not None and isinstance(score, mlecli.Score):
        score.plot(plot)
    output.emit(form, score.page, score.to_dict, score.csv_rows, score.notes)
