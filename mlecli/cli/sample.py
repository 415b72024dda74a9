import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import mlecli
from mlecli.cli import flags, output, show
from mlecli.declaration import Declaration
from mlecli.options import ColumnOptions, InferenceOptions, NoiseOptions, PriorOptions
from mlecli.sampling.sampler_options import NOT_FOR_SAMPLING, SamplerOptions

EXAMPLES = (
    "mlecli sample data.csv --noise gaussian --prior laplace",
    "mlecli sample data.csv -y churn --loo --draws draws.csv --plot posterior.png",
)
DrawsFile = Annotated[
    Path | None,
    typer.Option(
        "--draws",
        metavar="FILE",
        help="Write every draw to a .csv or .parquet.",
        rich_help_panel="Output",
    ),
]
UNSUITED = (*NOT_FOR_SAMPLING, "seed")
SEED = {"seed": Declaration("--seed", "N", "Picks the draws. Default: 0.", int)}


@flags.taking(
    Likelihood=flags.of(NoiseOptions),
    Prior=flags.of(PriorOptions, without=UNSUITED),
    Sampler=flags.of(SamplerOptions) | SEED | flags.of(InferenceOptions, without=UNSUITED),
    Columns=flags.of(ColumnOptions, without=UNSUITED),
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
    draws: DrawsFile = None,
    **given: Any,
) -> None:
    """Draw from the whole posterior, and print its means and intervals."""
    source = flags.source(context, paths)
    output.check_files(save, plot)
    if draws is not None:
        from mlecli.report.draws_file import check_draws_path

        check_draws_path(draws, save, plot)
    with output.showing_progress(), warnings.catch_warnings():
        warnings.showwarning = _as_note
        model = mlecli.sample(source, diagnostics=plot is not None, **given)
    if draws is not None:
        model.write_draws(draws)
    output.write_files(model, save, plot)
    show.render(model, form, explain, whole)


def _as_note(message: object, *where: object, **more: object) -> None:
    output.say("note", str(message))
