"""The report of a fit: what was fitted, the estimates, and the likelihood beside its loss."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from mlecli.design.recipe import Recipe
from mlecli.errors import counted, listing
from mlecli.model.fitted import Fitted
from mlecli.model.parts import Estimate, PriorFit, Test
from mlecli.priors import PRIORS
from mlecli.priors.pseudo_counts import COUNT_PRIORS
from mlecli.report import records
from mlecli.report.terminal import layout
from mlecli.report.terminal.groups_screen import group_facts, group_tables
from mlecli.report.terminal.layout import (
    MOST_ROWS,
    Facts,
    Grid,
    GridColumn,
    Page,
    folded,
    left_out,
    number,
    p_value,
    title,
    total,
)

MOST_ZEROS = 5
MOST_LEVELS, FIRST_LEVELS = 8, 3
"""In a folded table, a feature with more terms than the first shows the second."""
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
ERRORS = {
    ("robust", False): "robust (HC1)",
    ("robust", True): "robust (HC3, Student's t)",
    ("clustered", False): "clustered (HC1)",
    ("clustered", True): "clustered (corrected for leverage, Student's t)",
    ("sandwich", False): "sandwich, with an estimated density",
    ("posterior", False): "posterior standard deviations",
}


def loss_title(model: Fitted) -> str:
    loss = model.likelihood.loss_name.replace("_", " ").replace("cross entropy", "cross-entropy")
    return f"{model.noise.capitalize()} noise = {loss}"


def prior_title(fit: PriorFit) -> str:
    prior = COUNT_PRIORS.get(fit.name) or PRIORS[fit.name]
    return f"{prior.name.capitalize()} prior = {prior.penalty_name}, {prior.nickname}"


def rows_used(read: int, used: int, n: float) -> str:
    rows = f"{used:,}" if used == read else f"{used:,} of {read:,}"
    return rows if n == used else f"{rows}, with weights that sum to {n:,.10g}"


def weights_used(recipe: Recipe) -> str:
    if recipe.weights_are == "sampling":
        return f"{recipe.weights}, as sampling weights (scaled to a mean of 1)"
    return f"{recipe.weights}, as counts (a row of weight 3 is three rows)"


def fit_report(model: Fitted, whole: bool = False) -> Page:
    """Long tables are folded, unless the `whole` is wanted."""
    kind = "MAP" if model.prior else "Maximum-likelihood"
    yield title(f"{kind} fit of {model.target}{on_features(model)}")
    yield Facts(list(_choices(model)))
    yield ""
    if _leads_with_parameters(model):
        yield from _distribution(model, model.distribution, whole)
    else:
        yield from _estimates(model, whole)
        if labelled := [
            each
            for each in model.distribution
            if each.label and (model.recipe.features or model.groups)
        ]:
            yield ""
            yield from _distribution(model, labelled, whole)
    yield from group_tables(model, whole)
    if model.term_tests:
        yield ""
        yield from _term_tests(model.term_tests, whole)
    yield ""
    yield equivalence(model)
    yield ""
    yield Facts(list(quality(model)))
    yield from layout.notes(model.notes)


def on_features(model: Fitted) -> str:
    features = len({feature.name for feature in model.recipe.features})
    return f" on {counted(features, 'feature')}" if features else ""


def data_choices(model: Fitted) -> Iterator[tuple[str, str]]:
    """The head of the report, but for what it says of the prior and the errors."""
    return (fact for fact in _choices(model) if fact[0] not in ("prior", "lambda", "errors"))


def _choices(model: Fitted) -> Iterator[tuple[str, str]]:
    recipe, classes, prior = model.recipe, model.recipe.classes, model.prior
    target = model.target + " (the last column)" * ("target" in model.defaults)
    if model.likelihood.support.class_count == 2:
        target += f", the chance of {classes[1]} against {classes[0]}"
    elif model.likelihood.support.ordered:
        target += ", " + " < ".join(
            classes if len(classes) <= 8 else [*classes[:3], "...", classes[-1]]
        )
    elif classes:
        target += f", {len(classes)} classes"
    yield "target", target + (f", out of {recipe.trials}" if recipe.trials else "")
    yield "noise", _noise(model)
    if prior is not None:
        units = "standardised columns" if prior.standardized else "the columns' own units"
        exempt = f", except {listing(prior.unpenalized)}" if prior.unpenalized else ""
        yield "prior", f"{prior.name}{_settings(prior.settings)}, on {units}{exempt}"
        yield "lambda", f"{number(prior.strength)}, {_chosen_by(prior)}"
        if prior.tuning is not None and recipe.cluster is not None:
            yield "folds", f"each holds whole clusters of {recipe.cluster}"
    yield "rows", rows_used(model.rows.read, model.rows.used, model.rows.n)
    if recipe.where:
        yield "where", recipe.where
    yield from group_facts(model)
    if recipe.weights:
        yield "weights", weights_used(recipe)
    if recipe.offset:
        yield "offset", recipe.offset_name or ""
    if not _leads_with_parameters(model) and (references := records.references(model)):
        yield "reference", listing((f"{name} = {level}" for name, level in references.items()), 12)
    if errors := errors_used(model):
        yield "errors", errors


def _noise(model: Fitted) -> str:
    if "noise" in model.defaults:
        return f"{model.noise} (chosen from the target's values){_settings(model.settings)}"
    return model.noise + _settings(model.settings)


def _settings(settings: Mapping[str, float | str]) -> str:
    """Those that the parameters do not show."""
    return "".join(
        f", {name.replace('_', ' ')} {value}"
        for name, value in settings.items()
        if name not in ("sigma", "shape")
    )


def errors_used(model: Fitted) -> str | None:
    if (uncertainty := model.uncertainty) is None:
        return None
    text = ERRORS.get((uncertainty.kind, uncertainty.corrected))
    if uncertainty.kind == "model" and model.integration:
        text = "the model's own, with degrees of freedom for the number of levels"
    if uncertainty.clusters:
        fewer = " in the coarser" if model.recipe.second_cluster else ""
        by = listing(model.recipe.clusters)
        return f"{text}, by {by}: {uncertainty.clusters:,} clusters{fewer}"
    if uncertainty.contradiction is None:
        return text
    if uncertainty.kind in ("posterior", "model"):
        return f"{text}, which may mislead: {uncertainty.contradiction}"
    return f"{text}, since {uncertainty.contradiction}"


def _chosen_by(prior: PriorFit) -> str:
    if prior.scale_given:
        return f"from the prior's scale of {number(prior.scale)}, as you set it"
    if prior.tuning is None:
        return "by the greatest evidence" if prior.chosen_by == "evidence" else "as you set it"
    rule = ", one-standard-error rule" * (prior.chosen_by == "cv-1se")
    return f"by {prior.tuning.folds}-fold cross-validation (seed {prior.tuning.seed}{rule})"


def _leads_with_parameters(model: Fitted) -> bool:
    return bool(model.distribution) and not (
        model.recipe.features or model.groups or model.exponentiate
    )


def _distribution(model: Fitted, parameters: Sequence[Estimate], whole: bool) -> Page:
    rows = parameters if whole else folded(parameters)
    level = level_name(model)
    yield Grid(
        [
            GridColumn("parameter", list(map(records.parameter_name, rows)), "cyan", numeric=False),
            GridColumn("estimate", [_or_infinite(row.estimate, row) for row in rows], "bold"),
            GridColumn(f"{level} low", [number(row.ci_low, digits_for(row)) for row in rows]),
            GridColumn(
                f"{level} high", [_or_infinite(row.ci_high, row, digits_for(row)) for row in rows]
            ),
        ]
    )
    yield from left_out(len(parameters) - len(rows), "more")


def _or_infinite(value: float | None, parameter: Estimate, digits: int = 6) -> str:
    """A figure that is missing above a lower end that is not, has run to infinity."""
    return "infinite" if value is None and parameter.ci_low is not None else number(value, digits)


def level_name(model: Fitted) -> str:
    return f"{100 * model.level:.10g}%"


def _estimates(model: Fitted, whole: bool) -> Page:
    shown, zeros = list(model.estimates), []
    if model.prior and sum(estimate.estimate == 0 for estimate in shown) > MOST_ZEROS:
        zeros = [estimate for estimate in shown if estimate.estimate == 0]
        shown = [estimate for estimate in shown if estimate.estimate != 0]
    hidden: Counter[str] = Counter()
    if not whole:
        shown, hidden = fold_estimates(model, shown)
    level = level_name(model)
    middle = GridColumn("std error", [number(estimate.std_error, 3) for estimate in shown])
    ends = [(estimate.ci_low, estimate.ci_high) for estimate in shown]
    if model.exponentiate:
        ratios = [records.ratios(model, estimate) for estimate in shown]
        middle = GridColumn(model.likelihood.ratio or "", [number(r[0], 4) for r in ratios], "bold")
        ends = [(low, high) for _, low, high in ratios]
    digits = [4 if model.exponentiate else digits_for(estimate) for estimate in shown]
    low, high = ([number(e[side], d) for e, d in zip(ends, digits, strict=True)] for side in (0, 1))
    if shown:
        yield Grid(
            [
                GridColumn("class", class_labels(shown), "cyan", numeric=False),
                GridColumn("term", [estimate.term for estimate in shown], "cyan", numeric=False),
                GridColumn("estimate", [shown_value(e, digits_for(e) + 1) for e in shown], "bold"),
                middle,
                GridColumn(f"{level} low", low),
                GridColumn(f"{level} high", high),
                GridColumn("p-value", [p_value(estimate.p_value) for estimate in shown]),
            ]
        )
    parts = listing((f"{count:,} of {name}" for name, count in hidden.most_common()), 4)
    yield from left_out(
        hidden.total(),
        "more terms" if max(hidden.values(), default=0) < 2 else f"more terms ({parts})",
    )
    if model.exponentiate and model.recipe.basis_terms:
        yield Facts(
            [("", "A curve's columns have no ratios; mlecli effects --at gives the curve.")]
        )
    if zeros:
        names = (e.term if e.label is None else f"{e.label}:{e.term}" for e in zeros)
        yield Facts([(f"{len(zeros):,} weights are 0:", listing(names, 6))])


def class_labels(estimates: Sequence[Estimate]) -> list[str]:
    """Each on the first of its rows alone."""
    return [
        (label or "") if place == 0 else ""
        for label, group in groupby(estimates, lambda estimate: estimate.label)
        for place, _ in enumerate(group)
    ]


def fold_estimates(model: Fitted, estimates: list[Estimate]) -> tuple[list[Estimate], Counter[str]]:
    """Those to show, and how many are hidden of each feature. Long runs of levels go first."""
    if len(estimates) <= MOST_ROWS:
        return estimates, Counter()
    recipe = model.recipe
    feature_of = {term: feature.name for feature in recipe.features for term in feature.terms()}
    shown: list[Estimate] = []
    for _, run in groupby(estimates, lambda each: (each.label, feature_of.get(each.term))):
        levels = list(run)
        shown += levels if len(levels) <= MOST_LEVELS else levels[:FIRST_LEVELS]
    shown = list(folded(shown))
    hidden = Counter(feature_of.get(each.term, each.term) for each in estimates)
    return shown, hidden - Counter(feature_of.get(each.term, each.term) for each in shown)


def digits_for(estimate: Estimate) -> int:
    """Enough for the ends of an interval to differ from one another."""
    error = estimate.std_error or ((estimate.ci_high or 0) - (estimate.ci_low or 0)) / 4
    if not error or not estimate.estimate:
        return 5
    return min(max(len(f"{abs(estimate.estimate) / error:.0f}") + 2, 4), 15)


def shown_value(estimate: Estimate, digits: int = 4) -> str:
    if estimate.status == "diverges":
        return {1: "+inf", -1: "-inf"}.get(estimate.direction or 0, "undetermined")
    if estimate.status == "aliased":
        return "aliased"
    return number(estimate.estimate, digits)


def _term_tests(every: Sequence[Test], whole: bool) -> Page:
    tests = every if whole else folded(every)
    yield Grid(
        [
            GridColumn(
                f"{tests[0].method} test", [test.term for test in tests], "cyan", numeric=False
            ),
            GridColumn("df", [str(test.df) for test in tests]),
            GridColumn(tests[0].distribution, [number(test.statistic, 4) for test in tests]),
            GridColumn("p-value", [p_value(test.p_value) for test in tests]),
        ]
    )
    yield from left_out(len(every) - len(tests), "more tests")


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
        rows += [
            ("MAP = loss + lambda * penalty", "objective", total(model.objective)),
        ]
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
            if not (
                (model.recipe.features or model.groups) and name in ends
            ):  # Those have a table.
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
    if not _leads_with_parameters(model):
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
    if model.prior and has_posterior and not (model.uncertainty or model.update):
        yield "intervals", "none here; mlecli sample draws them from the whole posterior"
    solver = model.optimizer
    steps = counted(solver.iterations, "iteration")
    yield (
        "certified",
        f"optimality {solver.optimality:.0e} ({solver.name}, {steps})".replace("0e+00", "0"),
    )
