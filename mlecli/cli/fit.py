from typing import Any

import typer

import mlecli
from mlecli.cli import flags, output, show
from mlecli.options import ColumnOptions, InferenceOptions, NoiseOptions, PriorOptions

EXAMPLES = (
    "mlecli fit data.csv --noise gaussian --prior laplace --explain",
    "mlecli fit visits.csv -y visits --noise poisson --offset log_years",
    "cat data.csv | mlecli fit -y churn --prior gaussian --save model.json",
)


@flags.taking(
    Likelihood=flags.of(NoiseOptions),
    Prior=flags.of(PriorOptions),
    Columns=flags.of(ColumnOptions),
    Uncertainty=flags.of(InferenceOptions),
    Reading=flags.READING_ANYWHERE,
)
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
    """Fit a likelihood, and perhaps a prior, and print certified estimates."""
    source = flags.source(context, paths)
    output.check_files(save, plot)
    brief = form == "table" and not (explain or whole or save or plot)
    with output.showing_progress():
        model = mlecli.fit(source, diagnostics=plot is not None, brief=brief, **given)
    output.write_files(model, save, plot)
    show.render(model, form, explain, whole)
