from typing import Any

import typer

import mlecli
from mlecli.cli import options, output
from mlecli.errors import shell_word

EXAMPLES = (
    "mlecli compare data.csv -y price",
    "mlecli compare data.csv --noise gaussian,laplace --prior none,laplace",
)


@options.taking(
    Candidates=options.CANDIDATES,
    Columns=options.COLUMNS,
    Prior=options.PENALTY,
    Reading=options.READING,
)
def command(
    context: typer.Context,
    paths: options.Files = None,
    *,
    form: options.Format = "table",
    **given: Any,
) -> None:
    """Rank noise models and priors by held-out log-likelihood."""
    from mlecli.report import other_screens, records

    source = options.source(context, paths)
    with output.showing_progress():
        comparison = mlecli.compare(source, **options.keywords(given))
    best = comparison.candidates[0]
    given |= {"noise": best.noise, "prior": best.prior}
    if best.prior == "none":
        given |= {option.keyword: None for option in options.PENALTY}
    names = (f"./{path}" if path.startswith("-") and path != "-" else path for path in source)
    winner = " ".join(map(shell_word, ["mlecli", "fit", *names, *options.words(given)]))
    output.emit(
        form,
        lambda: other_screens.comparison_report(comparison, winner),
        lambda: comparison.to_dict() | {"command": winner},
        lambda: records.candidate_rows(comparison),
        comparison.notes,
    )
