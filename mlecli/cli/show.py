import sys
from typing import TYPE_CHECKING, Any

import mlecli
from mlecli.cli import flags, output

if TYPE_CHECKING:
    from mlecli.report.terminal.layout import Page

EXAMPLES = ("mlecli show model.json --explain", "mlecli show model.json --format csv")


def command(
    model: flags.ModelFile,
    form: flags.Format = "table",
    explain: flags.Explain = False,
    whole: flags.Whole = False,
) -> None:
    """Print the report of a saved model."""
    render(mlecli.load(model), form, explain, whole)


def render(model: "mlecli.Model | mlecli.Mixture", form: str, explain: bool, whole: bool) -> None:
    def page() -> "Page":
        report = model.page(whole or form != "table")
        return [*report, *(["", *model.derivation()] if explain else [])]

    def document() -> dict[str, Any]:
        return model.to_dict() | ({"explanation": model.explain()} if explain else {})

    output.emit(form, page, document, model.csv_rows, model.notes)
    if explain and form == "csv":
        print(model.explain(), file=sys.stderr)
