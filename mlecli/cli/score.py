from typing import Any

import typer

import mlecli
from mlecli.cli import flags, output
from mlecli.declaration import Declaration

EXAMPLES = (
    "mlecli score model.json test.csv",
    "mlecli score model.json test.csv --format json | jq .metrics",
)
MISSING = Declaration("--missing", "HOW", "drop: score even if most rows cannot be.", str, ["drop"])


@flags.taking(Reading=flags.READING_ANYWHERE | {"missing": MISSING})
def command(
    context: typer.Context,
    model: flags.ModelFile,
    paths: flags.Files = None,
    *,
    form: flags.Format = "table",
    **given: Any,
) -> None:
    """Measure a saved model on new rows, beside the intercept alone."""
    source = flags.source(context, paths)
    with output.showing_progress():
        score = mlecli.load(model).score(source, **given)
    output.emit(form, score.page, score.to_dict, score.csv_rows, score.notes)
