import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import mlecli
from mlecli.cli import flags, output
from mlecli.errors import BadInput

if TYPE_CHECKING:
    from mlecli.report.terminal.layout import Page

EXAMPLES = (
    "mlecli show model.json --explain",
    "mlecli show crude.json adjusted.json --exponentiate --format markdown",
)
Models = Annotated[
    list[Path], typer.Argument(metavar="MODEL...", help="Files from --save; several side by side.")
]
Ratios = Annotated[
    bool, typer.Option("--exponentiate", metavar=" ", help="Show odds ratios or rate ratios.")
]


def command(
    paths: Models,
    exponentiate: Ratios = False,
    form: flags.Format = "table",
    explain: flags.Explain = False,
    whole: flags.Whole = False,
) -> None:
    """Print the report of a saved model, or set several side by side."""
    stems = [path.stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else list(map(str, paths))
    models: dict[str, Any] = dict(zip(names, map(mlecli.load, paths), strict=True))
    if len(paths) == 1:
        if exponentiate:
            models = dict(mlecli.side_by_side(models, exponentiate=True).models)
        return render(models[names[0]], form, explain, whole)
    if explain:
        raise BadInput("--explain derives one model at a time.", "Give one, or leave it out.")
    both = mlecli.side_by_side(models, exponentiate=exponentiate)
    page = partial(both.page, whole or form != "table")
    return output.emit(form, page, both.to_dict, both.csv_rows, both.notes)


def render(model: "mlecli.Model | mlecli.Mixture", form: str, explain: bool, whole: bool) -> None:
    def page() -> "Page":
        report = model.page(whole or form != "table")
        return [*report, *(["", *model.derivation()] if explain else [])]

    def document() -> dict[str, Any]:
        return model.to_dict() | ({"explanation": model.explain()} if explain else {})

    output.emit(form, page, document, model.csv_rows, model.notes)
    if explain and form == "csv":
        print(model.explain(), file=sys.stderr)
