from pathlib import Path
from typing import Annotated, Any

import typer

import mlecli
from mlecli import files
from mlecli.cli import options, output, show

EXAMPLES = (
    "mlecli fit data.csv --noise gaussian --prior laplace --explain",
    "mlecli fit visits.csv -y visits --noise poisson --offset log_years",
    "cat data.csv | mlecli fit -y churn --prior gaussian --save model.json",
)
Save = Annotated[
    Path | None,
    typer.Option(
        metavar="MODEL",
        help="Save the model, for predict, score and show.",
        rich_help_panel="Output",
    ),
]
Plot = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Draw the fit to a .png, .svg or .pdf.", rich_help_panel="Output"
    ),
]


@options.taking(
    Model=options.MODEL,
    Columns=options.COLUMNS,
    Prior=options.STRENGTH + options.PENALTY,
    Uncertainty=options.UNCERTAINTY,
    Reading=options.READING,
)
def command(
    context: typer.Context,
    paths: options.Files = None,
    *,
    form: options.Format = "table",
    explain: options.Explain = False,
    whole: options.Whole = False,
    save: Save = None,
    plot: Plot = None,
    **given: Any,
) -> None:
    """Fit a likelihood, and perhaps a prior, and print certified estimates."""
    source = options.source(context, paths)
    files.check_outputs(save, plot)
    if plot is not None:
        from mlecli.report.plot import check_request

        check_request(plot)
    with output.showing_progress():
        model = mlecli.fit(source, diagnostics=plot is not None, **options.keywords(given))
    if plot is not None:
        model.plot(plot)
    if save is not None:
        model.save(save)
    show.render(model, form, explain, whole)
