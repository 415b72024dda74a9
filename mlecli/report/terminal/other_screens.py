"""The screens of `score`, `compare` and `inspect`."""

from mlecli.errors import counted, listing
from mlecli.model.scoring import Scored
from mlecli.report import records
from mlecli.report.terminal import layout
from mlecli.report.terminal.head import rows_used
from mlecli.report.terminal.layout import Facts, Grid, GridColumn, Page, number, title, total
from mlecli.report.terminal.screen import METRICS, loss_title
from mlecli.workflows.inspecting import Described, Inspected
from mlecli.workflows.ranking import Compared


def score_report(score: Scored) -> Page:
    yield title(f"Score of the model of {score.model.target}")
    facts = [
        ("noise", loss_title(score.model)),
        ("rows", rows_used(score.read, score.used, score.n)),
    ]
    yield Facts([*facts, ("where", score.where)] if score.where else facts)
    yield ""
    document = records.score_document(score)
    model, baseline = (
        [total(part["log_likelihood"]), total(part["loss"]["sum"]), number(part["loss"]["mean"])]
        for part in (document, document["baseline"])
    )
    names = ["log-likelihood", "loss", "loss per row" if model[2] or baseline[2] else ""]
    yield Grid(
        [
            GridColumn("", names, "cyan", numeric=False),
            GridColumn("model", model, "bold"),
            GridColumn("intercept only", baseline),
        ]
    )
    yield ""
    figures = [number(value, 4) or "undefined" for value in score.metrics.values()]
    names = [METRICS.get(name, name) for name in score.metrics]
    yield Grid([GridColumn("measure", names, "cyan", numeric=False), GridColumn("value", figures)])
    if (confusion := score.confusion) is not None:
        yield ""
        predicted = [
            GridColumn(label, [f"{row[label]:.10g}" for row in confusion.values()])
            for label in confusion
        ]
        shares = [
            GridColumn(name, [number(own[name], 3) for own in score.by_class.values()])
            for name in ("precision", "recall")
        ]
        labels = GridColumn("true \\ predicted", list(confusion), "cyan", numeric=False)
        yield Grid([labels, *predicted, *shares])
    yield from layout.notes(score.notes)


def comparison_report(comparison: Compared, command: str | None = None) -> Page:
    candidates, best = comparison.candidates, comparison.candidates[0]
    rows = rows_used(comparison.read, comparison.used, comparison.used)
    yield title(f"Models of {comparison.target}, by held-out log-likelihood")
    yield Facts([("rows", f"{rows}, in {counted(comparison.folds, 'fold')}")])
    yield ""
    yield Grid(
        [
            GridColumn("noise", [c.noise for c in candidates], "cyan", numeric=False),
            GridColumn("prior", [c.prior for c in candidates], "cyan", numeric=False),
            GridColumn(
                "held out",
                [_fixed(c.held_out_log_likelihood) or "-inf" for c in candidates],
                "bold",
            ),
            GridColumn(
                "behind", ["", *(_fixed(c.difference and -c.difference) for c in candidates[1:])]
            ),
            GridColumn("std error", ["", *(_fixed(c.std_error) for c in candidates[1:])]),
            GridColumn("non-zero", [str(c.nonzero) for c in candidates]),
        ]
    )
    if flat := [c for c in candidates if c.aic is not None]:
        yield ""
        yield Grid(
            [
                GridColumn("with no prior", [c.noise for c in flat], "cyan", numeric=False),
                GridColumn("AIC", [_fixed(c.aic) for c in flat]),
                GridColumn("BIC", [_fixed(c.bic) for c in flat]),
            ]
        )
    close = [
        f"{c.noise} noise with prior {c.prior}"
        for c in candidates[1:]
        if c.difference is not None and -c.difference < 2 * (c.std_error or 0.0)
    ]
    tie = [f"Within two standard errors of the best: {listing(close)}"] if close else []
    yield from layout.notes([*comparison.notes, *tie])
    yield ""
    yield title(
        f"Best: {best.noise} noise, " + ("no" if best.prior == "none" else best.prior) + " prior"
    )
    if command is not None:
        yield layout.unwrapped(command)


def _fixed(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}" if abs(value) < 1e12 else number(value)


def inspection_report(inspection: Inspected) -> Page:
    columns = inspection.columns
    yield title(f"{counted(inspection.read, 'row')}, {counted(len(columns), 'column')}")
    yield ""
    yield Grid(
        [
            GridColumn("column", [column.name for column in columns], "cyan", numeric=False),
            GridColumn("kind", [column.kind for column in columns], numeric=False),
            GridColumn("role", [column.role for column in columns], "bold", numeric=False),
            GridColumn("missing", [f"{column.missing:,}" for column in columns]),
            GridColumn("levels or range", list(map(_contents, columns)), numeric=False),
        ]
    )
    if inspection.used is not None:
        noises = (
            f"{name} (the default)" if name == inspection.default_noise else name
            for name in inspection.noises
        )
        yield ""
        yield Facts(
            [
                ("rows used", rows_used(inspection.read, inspection.used, inspection.used)),
                ("noise", f"{inspection.target} suits {listing(noises)}"),
            ]
        )
    problems = [
        c.problem for c in columns if c.problem and c.problem not in " ".join(inspection.notes)
    ]
    yield from layout.notes([*inspection.notes, *problems])


def _contents(column: Described) -> str:
    if column.levels is not None and column.level_count is not None:
        shown = [level if len(level) <= 16 else level[:15] + "…" for level in column.levels[:6]]
        while len(shown) > 1 and len(", ".join(shown)) > 28:
            shown.pop()
        return (
            f"{column.level_count:,}: {', '.join(shown)}{', …' * (len(shown) < column.level_count)}"
        )
    ends = [end if isinstance(end, str) else number(end) for end in (column.low, column.high)]
    return " to ".join(ends) if all(ends) else ""
