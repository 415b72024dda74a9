from typing import Any

import typer

import mlecli
from mlecli.cli import flags, output, score
from mlecli.declaration import Declaration
from mlecli.errors import BadInput

EXAMPLES = (
    "mlecli effects model.json data.csv",
    "mlecli effects model.json data.csv --at age=20:70:10 --at sex --plot age.png",
    "mlecli effects model.json data.csv -x treated --at age=30,60",
)
ASKED = {
    "features": Declaration("--features -x", "A,B", "Whose effects. Default: all.", list),
    "at": Declaration("--at", "COL=A,B", "Set a column: A,B or FROM:TO:STEP. Repeatable.", list),
    "level": Declaration("--level", "P", "Of the intervals. Default: the fit's.", float),
}


@flags.taking(Effects=ASKED, Rows=score.ROWS, Reading=flags.READING_ANYWHERE)
def command(
    context: typer.Context,
    model: flags.ModelFile,
    paths: flags.Files = None,
    *,
    form: flags.Format = "table",
    whole: flags.Whole = False,
    plot: flags.Plot = None,
    **given: Any,
) -> None:
    """Say how a saved model's prediction changes with each column, on average over some rows."""
    source = flags.source(context, paths)
    output.check_files(None, plot)
    if not isinstance(opened := mlecli.load(model), mlecli.Model):
        raise BadInput(f"{str(model)!r} has no target, so nothing has an effect on it.")
    with output.showing_progress():
        effects = opened.effects(source, **given)
    if plot is not None:
        effects.plot(plot)
    output.emit(
        form,
        lambda: effects.page(whole or form != "table"),
        effects.to_dict,
        effects.csv_rows,
        effects.notes,
    )
