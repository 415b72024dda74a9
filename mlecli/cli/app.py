"""The commands, gathered."""

from typing import Annotated

import typer

from mlecli import __version__
from mlecli.cli import compare, effects, fit, inspect, mixture, predict, sample, score, show

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"mlecli {__version__}")
        raise typer.Exit


@app.callback(
    epilog="Examples:\nmlecli fit data.csv --noise gaussian --prior laplace\n"
    "cat data.csv | mlecli fit -y churn --format json | jq .log_likelihood"
)
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Maximum-likelihood and MAP estimation: a noise model is a loss, a prior is a regulariser."""


for module in (inspect, compare, fit, sample, mixture, show, effects, score, predict):
    app.command(
        module.__name__.rpartition(".")[2],
        epilog="\n".join(["Examples:", *module.EXAMPLES]),
    )(module.command)
