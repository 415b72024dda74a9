"""The report of a mixture: its components, its nearest rivals, and how far it can be trusted."""

from collections.abc import Iterator

from mlecli.errors import counted, listing
from mlecli.mixtures.fitted_mixture import DOUBTFUL, Assignment, Component, FittedMixture
from mlecli.mixtures.new_rows import ScoredMixture
from mlecli.report.terminal import layout
from mlecli.report.terminal.head import rows_used, weights_used
from mlecli.report.terminal.layout import (
    Facts,
    Grid,
    GridColumn,
    Page,
    left_out,
    number,
    title,
    total,
)

FORMS = {
    "full": "each component has its own",
    "tied": "the components share one",
    "diagonal": "each has its own spreads, and no correlations",
    "spherical": "each has one spread, and no correlations",
}
NEAREST_RIVALS = 4
ROOM_FOR_NAMES = 30
"""What the figures leave of 80 characters, for a column's name and that of its partner."""
MOST_LINES = 60
"""A longer table of components shows only its first columns."""


def mixture_title(model: FittedMixture) -> str:
    return f"Gaussian mixture of {counted(model.k, 'component')}"


def percent(share: float | None) -> str:
    if share is None:
        return ""
    return f"{100 * share:.1g}%" if 1e-6 <= share < 0.001 else f"{100 * share:.1f}%"


def mixture_report(model: FittedMixture, whole: bool = False) -> Page:
    """Long tables are folded, unless the `whole` is wanted."""
    yield title(f"{mixture_title(model)} in {counted(len(model.columns), 'column')}")
    yield Facts(list(_choices(model)))
    yield ""
    yield from _components(model, whole)
    if len(model.rivals) > 1:
        yield ""
        yield from _rivals(model, whole)
    yield ""
    yield Facts(list(_quality(model)))
    yield from layout.notes(model.notes)


def _choices(model: FittedMixture) -> Iterator[tuple[str, str]]:
    tried = sorted({rival.k for rival in model.rivals})
    among = f", chosen by BIC from {tried[0]} to {tried[-1]}" if len(tried) > 1 else ""
    yield "components", f"{model.k}{among}"
    chosen = ", chosen by BIC" if len({rival.covariance for rival in model.rivals}) > 1 else ""
    yield "covariance", f"{model.covariance} ({FORMS[model.covariance]}){chosen}"
    yield "rows", rows_used(model.rows.read, model.rows.used, model.rows.n)
    if model.recipe.where:
        yield "where", model.recipe.where
    if model.recipe.weights:
        yield "weights", weights_used(model.recipe)


def _components(model: FittedMixture, whole: bool) -> Page:
    names = model.columns if whole else model.columns[: max(MOST_LINES // model.k, 2)]
    parts, shown = model.components, range(len(names))

    def once_each(cells: list[str]) -> list[str]:
        return [line for cell in cells for line in (cell, *[""] * (len(names) - 1))]

    certainties = model.assignment.certainties if model.k > 1 else [None]
    room = max(ROOM_FOR_NAMES - max(map(len, names)), ROOM_FOR_NAMES // 3)
    closest = [_closest(part, j, model.columns) for part in parts for j in shown]
    yield Grid(
        [
            GridColumn("#", once_each([str(k) for k in range(1, model.k + 1)]), "bold"),
            GridColumn("share", once_each([percent(part.weight) for part in parts]), "bold"),
            GridColumn("sure", once_each(list(map(percent, certainties)))),
            GridColumn("column", [names[j] for _ in parts for j in shown], "cyan", numeric=False),
            GridColumn("mean", [_mean(part, j) for part in parts for j in shown], "bold"),
            GridColumn("sd", [number(part.spreads[j], 4) for part in parts for j in shown]),
            GridColumn("corr", [correlation for correlation, _ in closest]),
            GridColumn(
                "with", [_shortened(name, room) for _, name in closest], "dim", numeric=False
            ),
        ]
    )
    yield from left_out(len(model.columns) - len(names), "more columns")


def _mean(component: Component, column: int) -> str:
    """With digits enough to place it within its spread."""
    mean, spread = component.mean[column], component.spreads[column]
    return number(mean, min(max(len(f"{abs(mean) / spread:.0f}") + 2, 6), 15))


def _shortened(name: str, room: int) -> str:
    return name if len(name) <= room else name[: room - 1] + "…"


def _closest(component: Component, column: int, names: list[str]) -> tuple[str, str]:
    """A column's strongest correlation with an earlier one, and that one's name."""
    spreads, row = component.spreads, component.covariance[column]
    correlations = {names[j]: row[j] / spreads[j] / spreads[column] for j in range(column)}
    if not any(correlations.values()):
        return "", ""
    name = max(correlations, key=lambda name: abs(correlations[name]))
    return f"{correlations[name]:.2f}", name


def _rivals(model: FittedMixture, whole: bool) -> Page:
    estimated = [rival for rival in model.rivals if rival.behind is not None]
    rivals = model.rivals if whole else estimated[: NEAREST_RIVALS + 1]
    behind = ["collapsed" if r.behind is None else f"{r.behind:.1f}" for r in rivals[1:]]
    yield Grid(
        [
            GridColumn("K", [str(rival.k) for rival in rivals], "cyan"),
            GridColumn("covariance", [rival.covariance for rival in rivals], "cyan", numeric=False),
            GridColumn("parameters", [f"{rival.parameters:,}" for rival in rivals]),
            GridColumn("log-likelihood", [_tenths(rival.log_likelihood) for rival in rivals]),
            GridColumn("BIC", [_tenths(rival.bic) for rival in rivals], "bold"),
            GridColumn("behind", ["", *behind]),
        ]
    )
    yield from left_out(len(model.rivals) - len(rivals), "more")


def _tenths(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}"


def _quality(model: FittedMixture) -> Iterator[tuple[str, str]]:
    best, optimizer = model.rivals[0], model.optimizer
    loss = number(-model.log_likelihood / model.rows.n)
    yield "log-likelihood", f"{total(model.log_likelihood)}, a loss of {loss} a row"
    if len(model.rivals) == 1 and model.bic is not None:
        yield "BIC", total(model.bic)
    if model.k > 1:
        yield "assignments", _sureness(model.assignment)
        yield "peak", f"local; {best.reached} of {counted(best.starts, 'start')} reached it"
    steps = counted(optimizer.iterations, "step")
    optimality = f"{optimizer.optimality:.0e}" if optimizer.optimality else "0"
    yield "converged", f"optimality {optimality} ({optimizer.name}, {steps})"


def _sureness(assignment: Assignment) -> str:
    doubtful = (
        f"{percent(assignment.doubtful)} of the rows are" if assignment.doubtful else "none is"
    )
    return f"{percent(assignment.certainty)} sure on average; {doubtful} under {DOUBTFUL:.0%}"


def mixture_score_report(score: ScoredMixture) -> Page:
    model = score.model
    yield title(f"Score of the mixture of {listing(model.columns, 4)}")
    yield Facts(
        [
            ("components", f"{model.k}, with {model.covariance} covariance"),
            ("rows", rows_used(score.read, score.used, score.n)),
        ]
    )
    yield ""
    mixture, single = (
        [total(log_likelihood), number(-log_likelihood / score.n)]
        for log_likelihood in (score.log_likelihood, score.single_log_likelihood)
    )
    yield Grid(
        [
            GridColumn("", ["log-likelihood", "loss per row"], "cyan", numeric=False),
            GridColumn("model", mixture, "bold"),
            GridColumn("one Gaussian", single),
        ]
    )
    if model.k > 1:
        yield ""
        yield Grid(
            [
                GridColumn("#", [str(k) for k in range(1, model.k + 1)], "bold"),
                GridColumn("of these rows", list(map(percent, score.assignment.shares)), "bold"),
                GridColumn("of the fitted rows", list(map(percent, model.assignment.shares))),
            ]
        )
        yield ""
        yield Facts([("assignments", _sureness(score.assignment))])
    yield from layout.notes(score.notes)
