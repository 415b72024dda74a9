from typing import Any

import typer

import mlecli
from mlecli.cli import flags, output, show
from mlecli.declaration import Declaration
from mlecli.mixtures.mixture_options import COLUMN_KEYWORDS, MixtureOptions
from mlecli.options import ColumnOptions

EXAMPLES = (
    "mlecli mixture geyser.csv --save geyser.json --plot geyser.png",
    "mlecli mixture data.csv -x height,weight --components 2-5 --covariance full",
)
COLUMNS = flags.of(ColumnOptions, *COLUMN_KEYWORDS) | {
    "features": Declaration("--features -x", "A,B", "Default: every column of numbers.", list),
    "missing": Declaration("--missing", "HOW", "drop rows with gaps, even most.", str, ["drop"]),
}


@flags.taking(Mixture=flags.of(MixtureOptions), Columns=COLUMNS, Reading=flags.READING_ANYWHERE)
def command(
    context: typer.Context,
    paths: flags.Files = None,
    *,
    form: flags.Format = "table",
    explain: flags.Explain = False,
    whole: flags.Whole = False,
    save: flags.Save = None,
    plot: flags.Plot = None,
    **given: Any,
) -> None:
    """Find the groups in a table, as a mixture of Gaussians."""
    source = flags.source(context, paths)
    output.check_files(save, plot)
    with output.showing_progress():
        model = mlecli.mixture(source, **given)
    output.write_files(model, save, plot)
    show.render(model, form, explain, whole)
