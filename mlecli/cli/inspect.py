from typing import Any

import typer

import mlecli
from mlecli.cli import flags, output
from mlecli.options import ColumnOptions

EXAMPLES = ("mlecli inspect data.csv", "mlecli inspect export.csv -y churn --na -99")


@flags.taking(Columns=flags.of(ColumnOptions), Reading=flags.READING_ANYWHERE)
def command(
    context: typer.Context,
    paths: flags.Files = None,
    *,
    form: flags.Format = "table",
    **given: Any,
) -> None:
    """Show how each column will be read, and which likelihoods suit the target."""
    from mlecli.report import records
    from mlecli.report.terminal import other_screens

    source = flags.source(context, paths)
    with output.showing_progress():
        inspection = mlecli.inspect(source, **given)
    output.emit(
        form,
        lambda: other_screens.inspection_report(inspection),
        inspection.to_dict,
        lambda: records.column_rows(inspection),
        inspection.notes,
    )
