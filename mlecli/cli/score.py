from dataclasses import replace
from typing import Any

import typer

import mlecli
from mlecli.cli import options, output

EXAMPLES = (
    "mlecli score model.json test.csv",
    "mlecli score model.json test.csv --format json | jq .metrics",
)
MISSING = replace(
    options.MISSING, help="drop: score even if most rows cannot be.", choices=["drop"]
)


@options.taking(Reading=[*options.READING, MISSING])
def command(
    context: typer.Context,
    model: options.ModelFile,
    paths: options.Files = None,
    *,
    form: options.Format = "table",
    **given: Any,
) -> None:
    """Measure a saved model on new rows, beside the intercept alone."""
    from mlecli.report import other_screens, records

    source = options.source(context, paths)
    with output.showing_progress():
        score = mlecli.load(model).score(source, **options.keywords(given))
    output.emit(
        form,
        lambda: other_screens.score_report(score),
        score.to_dict,
        lambda: records.score_rows(score),
        score.notes,
    )
