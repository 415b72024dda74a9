"""The report of a fit: what was fitted, the estimates, and the likelihood beside its loss."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from mlecli.errors import counted, listing
from mlecli.estimation.significance import Test
from mlecli.model.fitted import Fitted
from mlecli.model.parts import Estimate, PriorFit
from mlecli.priors import PRIORS
from mlecli.report import layout, records
from mlecli.report.layout import Column, Facts, Grid, Page, number, p_value, title, total

MOST_ZEROS = 5
METRICS = {"r2": "R²", "pseudo_r2": "pseudo-R²", "rmse": "RMSE", "mae": "MAE", "auc": "AUC"}
ERRORS = {
    "robust": "robust (HC1)",
    "clustered": "clustered (HC1)",
    "sandwich": "sandwich, with an estimated density",
    "posterior": "posterior standard deviations",
}


def loss_title(model: Fitted) -> str:
    loss = model.likelihood.loss_name.replace("_", " ").replace("s e", "s-e")
    return f"{model.noise.capitalize()} noise = {loss}"


def prior_title(fit: PriorFit) -> str:
    prior = PRIORS[fit.name]
    return f"{prior.name.capitalize()} prior = {prior.penalty_name}, {prior.nickname}"


def rows_used(read: int, used: int, n: float) -> str:
    rows = f"{used:,}" if used == read else f"{used:,} of {read:,}"
    return rows if n == used else f"{rows}, with weights that sum to {n:,.10g}"


def fit_report(model: Fitted) -> Page:
    features = len({feature.name for feature in model.recipe.features})
    on = f" on {counted(features, 'feature')}" if features else ""
    yield title(f"{'MAP' if model.prior else 'Maximum-likelihood'} fit of {model.target}{on}")
    yield Facts(list(_choices(model)))
    yield ""
    yield from _estimates(model)
    if model.term_tests:
        yield ""
        yield _term_tests(model.term_tests)
    yield ""
    yield _equivalence(model)
    yield ""
    yield Facts(list(_quality(model)))
    yield from layout.notes(model.notes)


def _choices(model: Fitted) -> Iterator[tuple[str, str]]:
    recipe, classes, prior = model.recipe, model.recipe.classes, model.prior
    target = model.target + " (the last column)" * ("target" in model.defaults)
    if classes and model.likelihood.outputs == 1:
        target += f", the chance of {classes[1]} against {classes[0]}"
    elif classes:
        target += f", {len(classes)} classes"
    yield "target", target + (f", out of {recipe.trials}" if recipe.trials else "")
    yield "noise", model.noise + " (chosen from the target's values)" * ("noise" in model.defaults)
    if prior is not None:
        units = "standardised columns" if prior.standardized else "the columns' own units"
        exempt = f", except {listing(prior.unpenalized)}" if prior.unpenalized else ""
        yield "prior", f"{prior.name}, on {units}{exempt}"
        yield "lambda", f"{number(prior.strength)}, {_chosen_by(prior)}"
    yield "rows", rows_used(model.rows.read, model.rows.used, model.rows.n)
    if recipe.offset:
        yield "offset", recipe.offset
    if references := records.references(model):
        yield "reference", listing((f"{name} = {level}" for name, level in references.items()), 30)
    if (uncertainty := model.uncertainty) and uncertainty.kind in ERRORS:
        by = f", by {recipe.cluster}: {uncertainty.clusters:,} clusters" * bool(
            uncertainty.clusters
        )
        yield "errors", ERRORS[uncertainty.kind] + by


def _chosen_by(prior: PriorFit) -> str:
    if prior.tuning is None:
        return "by the greatest evidence" if prior.chosen_by == "evidence" else "as you set it"
    rule = ", one-standard-error rule" * (prior.chosen_by == "cv-1se")
    return f"by {prior.tuning.folds}-fold cross-validation (seed {prior.tuning.seed}{rule})"


def _estimates(model: Fitted) -> Page:
    shown, zeros = list(model.estimates), []
    if model.prior and sum(estimate.estimate == 0 for estimate in shown) > MOST_ZEROS:
        zeros = [estimate for estimate in shown if estimate.estimate == 0]
        shown = [estimate for estimate in shown if estimate.estimate != 0]
    level = f"{100 * model.uncertainty.level:.10g}%" if model.uncertainty else ""
    labels = [
        (label or "") * (place == 0)
        for label, group in groupby(shown, lambda estimate: estimate.label)
        for place, _ in enumerate(group)
    ]
    middle = Column("std error", [number(estimate.std_error, 3) for estimate in shown])
    ends = [(estimate.ci_low, estimate.ci_high) for estimate in shown]
    if model.exponentiate:
        ratios = [number(records.exponential(estimate.estimate), 4) for estimate in shown]
        middle = Column(model.likelihood.ratio or "", ratios, "bold")
        ends = [(records.exponential(low), records.exponential(high)) for low, high in ends]
    digits = [4 if model.exponentiate else _digits(estimate) for estimate in shown]
    low, high = ([number(e[side], d) for e, d in zip(ends, digits, strict=True)] for side in (0, 1))
    if shown:
        yield Grid(
            [
                Column("class", labels, "cyan", numeric=False),
                Column("term", [estimate.term for estimate in shown], "cyan", numeric=False),
                Column("estimate", [shown_value(e, _digits(e) + 1) for e in shown], "bold"),
                middle,
                Column(f"{level} low", low),
                Column(f"{level} high", high),
                Column("p-value", [p_value(estimate.p_value) for estimate in shown]),
            ]
        )
    if zeros:
        names = (e.term if e.label is None else f"{e.label}:{e.term}" for e in zeros)
        yield Facts([(f"{len(zeros):,} weights are 0:", listing(names, 6))])


def _digits(estimate: Estimate) -> int:
    """Enough for the ends of an interval to differ from one another."""
    if not estimate.std_error or not estimate.estimate:
        return 5
    return min(max(len(f"{abs(estimate.estimate) / estimate.std_error:.0f}") + 2, 4), 15)


def shown_value(estimate: Estimate, digits: int = 4) -> str:
    if estimate.status == "diverges":
        return {1: "+inf", -1: "-inf"}.get(estimate.direction or 0, "undetermined")
    if estimate.status == "aliased":
        return "aliased"
    return number(estimate.estimate, digits)


def _term_tests(tests: Sequence[Test]) -> Grid:
    return Grid(
        [
            Column(f"{tests[0].method} test", [test.term for test in tests], "cyan", numeric=False),
            Column("df", [str(test.df) for test in tests]),
            Column(tests[0].distribution, [number(test.statistic, 4) for test in tests]),
            Column("p-value", [p_value(test.p_value) for test in tests]),
        ]
    )


def _equivalence(model: Fitted) -> Grid:
    rows = [
        (loss_title(model), "log-likelihood", total(model.log_likelihood)),
        ("", "loss", total(model.loss)),
    ]
    if (prior := model.prior) is not None:
        rows += [
            (prior_title(prior), "prior scale", number(prior.scale)),
            ("", "penalty", total(prior.penalty)),
            ("MAP = loss + lambda * penalty", "objective", total(model.objective)),
        ]
    titles, names, figures = zip(*rows, strict=True)
    return Grid(
        [
            Column("", titles, "magenta", numeric=False),
            Column("", names, "dim", numeric=False),
            Column("", figures, "bold"),
        ]
    )


def _quality(model: Fitted) -> Iterator[tuple[str, str]]:
    for name, value in model.parameters.items():
        if isinstance(value, dict):
            yield name, ", ".join(f"{label}: {number(p, 4)}" for label, p in value.items())
        else:
            yield (
                name,
                number(value)
                + ", as you set it" * ("scale" not in model.defaults and name != "mu"),
            )
    metrics = model.metrics.items() if model.recipe.features else ()
    figures = [f"{METRICS.get(k, k)} {number(v, 4)}" for k, v in metrics if v is not None]
    if model.aic is not None:
        figures += [f"AIC {total(model.aic)}", f"BIC {total(model.bic)}"]
    if model.prior and model.prior.log_evidence is not None:
        figures.append(f"log evidence {total(model.prior.log_evidence)}")
    if figures:
        yield "fit", ", ".join(figures)
    if (test := model.model_test) and test.statistic is not None:
        statistic = f"{test.distribution} {number(test.statistic, 4)} on {test.df:,} df"
        yield "vs intercept", f"{test.method} {statistic}, p-value {p_value(test.p_value)}"
    solver = model.optimizer
    steps = counted(solver.iterations, "iteration")
    yield (
        "certified",
        f"optimality {solver.optimality:.0e} ({solver.name}, {steps})".replace("0e+00", "0"),
    )
