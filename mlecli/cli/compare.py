from typing import Any

import typer

import mlecli
from mlecli.cli import flags, output
from mlecli.declaration import Declaration
from mlecli.errors import shell_word
from mlecli.likelihoods import LIKELIHOODS
from mlecli.options import PRIOR_NAMES, ColumnOptions, NoiseOptions, PriorOptions
from mlecli.priors import PRIORS

EXAMPLES = (
    "mlecli compare data.csv -y price",
    "mlecli compare data.csv --noise gaussian,laplace --prior none,laplace",
)

CANDIDATES = {
    "noise": Declaration("--noise", "A,B", "Default: those that suit.", list, tuple(LIKELIHOODS)),
    "prior": Declaration(
        "--prior", "A,B", "Default: none, gaussian and laplace.", list, PRIOR_NAMES
    ),
}
SETTINGS = flags.of(NoiseOptions, "link", "quantile", "shape")
PENALTY = flags.of(
    PriorOptions, without=("prior", "lambda_", "prior_scale", "prior_mean", "prior_counts", "tune")
)
COLUMNS, READING = flags.of(ColumnOptions), flags.READING_ANYWHERE


@flags.taking(Candidates=CANDIDATES | SETTINGS, Columns=COLUMNS, Prior=PENALTY, Reading=READING)
def command(
    context: typer.Context,
    paths: flags.Files = None,
    *,
    form: flags.Format = "table",
    **given: Any,
) -> None:
    """Rank noise models and priors by held-out log-likelihood."""
    from mlecli.report import records
    from mlecli.report.terminal import other_screens

    source = flags.source(context, paths)
    with output.showing_progress():
        comparison = mlecli.compare(source, **given)
    best = comparison.candidates[0]
    kept = COLUMNS | READING | ({} if best.prior == "none" else PENALTY)
    kept |= {
        name: SETTINGS[name] for name in LIKELIHOODS[best.noise].setting_names() & SETTINGS.keys()
    }
    if best.prior in PRIORS and "l1_share" not in PRIORS[best.prior]().settings:
        del kept["l1_share"]
    if comparison.random_effects and best.prior == "none":
        del kept["cluster"]
    given = {"noise": best.noise, "prior": best.prior} | {k: given[k] for k in given if k in kept}
    names = (f"./{path}" if path.startswith("-") and path != "-" else path for path in source)
    winner = " ".join(
        map(shell_word, ["mlecli", "fit", *names, *flags.words(CANDIDATES | kept, given)])
    )
    output.emit(
        form,
        lambda: other_screens.comparison_report(comparison, winner),
        lambda: comparison.to_dict() | {"command": winner},
        lambda: records.candidate_rows(comparison),
        comparison.notes,
    )
