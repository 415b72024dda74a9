from typing import Any

import typer

import mlecli
from mlecli.cli import options, output

EXAMPLES = ("mlecli inspect data.csv", "mlecli inspect export.csv -y churn --na -99")


@options.taking(Columns=options.COLUMNS, Reading=options.READING)
def command(
    context: typer.Context,
    paths: options.Files = None,
    *,
    form: options.Format = "table",
    **given: Any,
) -> None:
    """Show how each column will be read, and which likelihoods suit the target."""
    from mlecli.report import other_screens, records

    source = options.source(context, paths)
    with output.showing_progress():
        inspection = mlecli.inspect(source, **options.keywords(given))
    output.emit(
        form,
        lambda: other_screens.inspection_report(inspection),
        inspection.to_dict,
        lambda: records.column_rows(inspection),
        inspection.notes,
    )
