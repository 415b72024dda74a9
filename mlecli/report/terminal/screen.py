"""The report of a fit: what was fitted, the estimates, and the likelihood beside its loss."""

from collections.abc import Iterator

from mlecli.errors import counted, listing
from mlecli.model.fitted import Fitted
from mlecli.model.parts import Estimate, PriorFit
from mlecli.priors import PRIORS
from mlecli.priors.pseudo_counts import COUNT_PRIORS
from mlecli.report.terminal import layout
from mlecli.report.terminal.groups_screen import group_tables
from mlecli.report.terminal.head import choices, leads_with_parameters
from mlecli.report.terminal.layout import (
    MOST_ROWS,
    Facts,
    Grid,
    GridColumn,
    Page,
    number,
    p_value,
    title,
    total,
)
from mlecli.report.terminal.term_tables import (
    distribution_table,
    estimates_table,
    level_name,
    tests_table,
)

NOISE_SCALES = ("sigma", "b", "half_width")
METRICS = {
    "r2": "R²",
    "within_r2": "within R²",
    "pseudo_r2": "pseudo-R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "auc": "AUC",
    "brier": "Brier score",
    "f1": "F1",
    "majority_rate": "majority rate",
}


def loss_title(model: Fitted) -> str:
    loss = model.likelihood.loss_name.replace("_", " ").replace("cross entropy", "cross-entropy")
    return f"{model.noise.capitalize()} noise = {loss}"


def prior_title(fit: PriorFit) -> str:
    prior = COUNT_PRIORS.get(fit.name) or PRIORS[fit.name]
    return f"{prior.name.capitalize()} prior = {prior.penalty_name}, {prior.nickname}"


def fit_report(model: Fitted, whole: bool = False) -> Page:
    """Long tables are folded, unless the `whole` is wanted."""
    kind = "MAP" if model.prior else "Maximum-likelihood"
    yield title(f"{kind} fit of {model.target}{on_features(model)}")
    yield Facts(list(choices(model)))
    yield ""
    if leads_with_parameters(model):
        yield from distribution_table(model, model.distribution, whole)
    else:
        yield from estimates_table(model, whole)
        if labelled := _tabled_parameters(model):
            yield ""
            yield from distribution_table(model, labelled, whole)
    yield from group_tables(model, whole)
    if model.term_tests:
        yield ""
        yield from tests_table(model.term_tests, whole)
    yield ""
    yield equivalence(model)
    yield ""
    yield Facts(list(quality(model)))
    yield from layout.notes(model.notes)


def _tabled_parameters(model: Fitted) -> list[Estimate]:
    """Those with labels, such as cuts, get a table of their own beside the weights."""
    has_weights = model.recipe.features or model.groups
    return [each for each in model.distribution if each.label] if has_weights else []


def on_features(model: Fitted) -> str:
    features = len({feature.name for feature in model.recipe.features})
    return f" on {counted(features, 'feature')}" if features else ""


def log_likelihood_name(model: Fitted) -> str:
    restricted = model.integration == "REML" and model.prior is None
    return "restricted log-likelihood" if restricted else "log-likelihood"


def equivalence(model: Fitted) -> Grid:
    rows = [
        (loss_title(model), log_likelihood_name(model), total(model.log_likelihood)),
        ("", "loss", total(model.loss)),
    ]
    if not model.likelihood.has_density:
        rows = [(loss_title(model), "loss", total(model.loss))]
    if (prior := model.prior) is not None:
        if prior.scale is None:
            rows.append((prior_title(prior), "penalty", total(prior.penalty)))
        else:
            rows.append((prior_title(prior), "prior scale", number(prior.scale)))
            rows.append(("", "penalty", total(prior.penalty)))
        rows.append(("MAP = loss + lambda * penalty", "objective", total(model.objective)))
    titles, names, figures = zip(*rows, strict=True)
    return Grid(
        [
            GridColumn("", titles, "magenta", numeric=False),
            GridColumn("", names, "dim", numeric=False),
            GridColumn("", figures, "bold"),
        ]
    )


def _metrics(model: Fitted) -> Iterator[str]:
    metrics = {name: value for name, value in model.metrics.items() if value is not None}
    majority = metrics.pop("majority_rate", None)
    for name, value in metrics.items():
        figure = f"{METRICS.get(name, name)} {number(value, 4)}"
        if name == "accuracy" and majority is not None:
            figure += f" (majority rate {number(majority, 4)})"
        elif name.endswith("r2") and not model.recipe.intercept:
            figure += " (against an intercept alone, which this fit lacks)"
        yield figure


def _parameters(model: Fitted) -> Iterator[tuple[str, str]]:
    """A shape has its interval beside it. A noise scale, which is rarely of interest, has not."""
    scale_name = model.likelihood.scale_name
    ends = {each.term: each for each in model.distribution}
    for name, value in model.parameters.items():
        figure = "infinite" if value is None or isinstance(value, dict) else number(value)
        if isinstance(value, dict):
            if not _tabled_parameters(model):
                figures = (f"{label}: {number(p, 4)}" for label, p in value.items())
                yield name, listing(figures, MOST_ROWS)
        elif value == model.settings.get("shape", "") or (
            name == scale_name and "scale" not in model.defaults
        ):
            yield name, f"{figure}, as you set it"
        elif (shape := ends.get(name)) and shape.ci_low is not None and name not in NOISE_SCALES:
            high = "infinity" if shape.ci_high is None else number(shape.ci_high, 4)
            yield name, f"{figure} ({level_name(model)}: {number(shape.ci_low, 4)} to {high})"
        else:
            yield name, figure


def quality(model: Fitted) -> Iterator[tuple[str, str]]:
    if not leads_with_parameters(model):
        yield from _parameters(model)
    figures = list(_metrics(model)) if model.recipe.features else []
    if model.aic is not None:
        figures += [f"AIC {total(model.aic)}", f"BIC {total(model.bic)}"]
    if model.prior and model.prior.log_evidence is not None:
        figures.append(f"log evidence {total(model.prior.log_evidence)}")
    if figures:
        yield "fit", ", ".join(figures)
    if (test := model.model_test) and test.statistic is not None:
        statistic = f"{test.distribution} {number(test.statistic, 4)} on {test.df:,} df"
        yield (
            "vs no features" if model.groups else "vs intercept",
            f"{test.method} {statistic}, p-value {p_value(test.p_value)}",
        )
    recipe = model.recipe
    has_posterior = recipe.weights_are != "sampling" and not (recipe.clusters or recipe.absorbs)
    sparse = model.prior and not model.update and model.prior_of(model.prior).weights[0] > 0
    if sparse and has_posterior and not model.uncertainty:
        yield "intervals", "none here; mlecli sample draws them from the whole posterior"
    solver = model.optimizer
    steps = counted(solver.iterations, "iteration")
    yield (
        "certified",
        f"optimality {solver.optimality:.0e} ({solver.name}, {steps})".replace("0e+00", "0"),
    )
