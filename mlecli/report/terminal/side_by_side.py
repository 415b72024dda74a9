"""Several models in one table: a row for each term or reference level, then each fit's figures."""

from collections.abc import Iterator, Mapping

import numpy as np

from mlecli.errors import listing
from mlecli.model.fitted import Fitted
from mlecli.model.parts import Estimate
from mlecli.report.group_records import each_group
from mlecli.report.records import exponential
from mlecli.report.terminal import layout
from mlecli.report.terminal.effects_screen import published
from mlecli.report.terminal.head import errors_used
from mlecli.report.terminal.layout import Facts, Grid, GridColumn, Page, number, title, total
from mlecli.report.terminal.screen import METRICS
from mlecli.report.terminal.term_tables import shown_value

Key = tuple[str | None, str, str]
"""A row's class, feature and term."""
Cells = tuple[str, str]
"""A figure, and its error or interval."""


def side_by_side_report(models: Mapping[str, Fitted], whole: bool = False) -> Page:
    ratios = all(model.exponentiate for model in models.values())
    terms = [dict(_terms(model, ratios)) for model in models.values()]
    figures = [dict(_figures(model)) for model in models.values()]
    keys = _in_order([key for own in terms for key in own])
    shown = keys if whole else layout.folded(keys)
    names = _in_last_order([name for own in figures for name in own])
    targets = dict.fromkeys(model.target for model in models.values())
    yield title(f"Models of {listing(targets)}")
    yield Facts([(name, _described(model, ratios)) for name, model in models.items()])
    yield ""
    classes = [key[0] or "" for key in shown]
    classes = [c if c not in classes[:place] else "" for place, c in enumerate(classes)]
    blank = [""] * (len(names) + 1)
    columns = [
        GridColumn("class", [*classes, *blank], "cyan", numeric=False),
        GridColumn("term", [*(key[2] for key in shown), "", *names], "cyan", numeric=False),
    ]
    for name, own, whole_fit in zip(models, terms, figures, strict=True):
        values, doubts = zip(*(own.get(key, ("", "")) for key in shown), strict=True)
        below = [whole_fit.get(figure, "") for figure in names]
        columns.append(GridColumn(name, [*values, "", *below], "bold"))
        columns.append(GridColumn("", [*doubts, *blank], numeric=False))
    yield Grid(columns)
    yield from layout.left_out(len(keys) - len(shown), "more terms")
    yield from layout.notes(side_by_side_notes(models))


def side_by_side_notes(models: Mapping[str, Fitted]) -> list[str]:
    """Each model's own, said once, after a warning if their likelihoods are of different things."""
    by_note: dict[str, list[str]] = {}
    for name, model in models.items():
        for note in model.notes:
            by_note.setdefault(note, []).append(name)
    notes = [
        note if len(names) == len(models) else f"{listing(names)}: {note}"
        for note, names in by_note.items()
    ]
    differences: dict[str, set[object]] = {
        "targets": {model.target for model in models.values()},
        "rows": {(model.rows.used, model.rows.n, model.recipe.where) for model in models.values()},
        "kinds of likelihood": set(map(_measure, models.values())),
    }
    if differing := [what for what, kinds in differences.items() if len(kinds) > 1]:
        notes.insert(
            0, f"The {listing(differing)} differ, so log-likelihood, AIC and BIC do not compare"
        )
    return notes


def _measure(model: Fitted) -> tuple[str, frozenset[str] | None]:
    """What its likelihood is of. A restricted one is of what the model's own terms leave."""
    restricted = model.integration == "REML"
    return model.likelihood.support.measure, frozenset(model.recipe.terms) if restricted else None


def _described(model: Fitted, ratios: bool) -> str:
    recipe, prior = model.recipe, model.prior
    modelled = f" = {recipe.classes[1]}" if model.likelihood.support.class_count == 2 else ""
    parts = [f"{model.target}{modelled}", f"{model.noise} noise"]
    parts += [f"{name} {value}" for name, value in model.settings.items()]
    if model.integration is not None:
        parts.append(f"by {model.integration}")
    if prior is not None:
        parts.append(f"{prior.name} prior")
    if model.listed_outputs.start:
        parts.append(f"against the class {recipe.classes[0]}")
    roles = {"offset": recipe.offset_name, "weights": recipe.weights, "where": recipe.where}
    parts += [f"{role} {text}" for role, text in roles.items() if text]
    shown = f"{model.likelihood.ratio}s" if ratios else "estimates"
    if model.uncertainty is not None:
        shown += f" ({100 * model.level:.10g}% intervals)" if ratios else " (standard errors)"
    return "; ".join(filter(None, [", ".join(parts), shown, errors_used(model)]))


def _terms(model: Fitted, ratios: bool) -> Iterator[tuple[Key, Cells]]:
    recipe = model.recipe
    features = {term: feature for feature in recipe.features for term in feature.terms()}
    for estimate in model.estimates:
        label, term, feature = estimate.label, estimate.term, features.get(estimate.term)
        name = feature.name if feature else ""
        if feature and not feature.parts[1:] and feature.factors and feature.factors[0].reduced:
            yield (label, name, f"{name}[{feature.factors[0].levels[0]}]"), ("reference", "")
        if ratios and term in recipe.basis_terms:
            yield (label, name, name), ("included", "")
        else:
            yield (label, name, term), _ratio(estimate) if ratios else _estimate(estimate)


def _estimate(estimate: Estimate) -> Cells:
    error = layout.rounded_to(estimate.std_error, estimate.std_error)
    return published(estimate), error and f"({error})"


def _ratio(estimate: Estimate) -> Cells:
    if estimate.estimate is None:
        return "0" if estimate.direction == -1 else shown_value(estimate), ""
    # Enough digits for the ends to differ, as they barely do for a slope per small unit.
    figures = [exponential(v) for v in (estimate.estimate, estimate.ci_low, estimate.ci_high)]
    digits = next((d for d in range(3, 8) if len({number(v, d) for v in figures}) == 3), 3)
    ratio, low, high = (_with_zeros(value, digits) for value in figures)
    return ratio, "" if estimate.ci_low is None else f"({low}, {high})"


def _with_zeros(value: float | None, digits: int) -> str:
    if value is None:
        return "inf"
    return number(value, digits) if value >= 10 ** (digits - 1) else f"{value:#.{digits}g}"


def _figures(model: Fitted) -> Iterator[tuple[str, str]]:
    for name, value in model.parameters.items():
        for label, each in value.items() if isinstance(value, dict) else [("", value)]:
            yield f"{name}[{label}]" if label else name, number(each, 4) or "infinite"
    for grouping, levels in each_group(model):
        kind = "absorbed" if grouping.absorbed else "random"
        yield f"{grouping.name}: {kind} levels", f"{np.count_nonzero(levels.rows):,}"
        for place, term in enumerate(() if grouping.absorbed else grouping.terms):
            yield f"{grouping.name}: sd of {term}", number(float(levels.spreads[place]), 4)
    if model.prior is not None:
        yield "lambda", number(model.prior.strength, 4)
    yield "rows", f"{model.rows.used:,}"
    sums = {"log-likelihood": model.log_likelihood, "AIC": model.aic, "BIC": model.bic}
    yield from ((name, total(value)) for name, value in sums.items() if value is not None)
    for name in "r2", "pseudo_r2":
        if model.metrics.get(name) is not None:
            yield METRICS[name], number(model.metrics[name], 3)


def _in_order(keys: list[Key]) -> list[Key]:
    """As they first come, with each class and each feature kept together."""
    first: dict[tuple[str | None, ...], int] = {}
    for key in keys:
        for length in 1, 2, 3:
            first.setdefault(key[:length], len(first))
    return sorted(set(keys), key=lambda key: [first[key[:length]] for length in (1, 2, 3)])


def _in_last_order(names: list[str]) -> list[str]:
    """The models' own parameters, and then the figures that any fit has."""
    usual = ["rows", "log-likelihood", "AIC", "BIC", METRICS["r2"], METRICS["pseudo_r2"]]
    own = [name for name in dict.fromkeys(names) if name not in usual]
    return [*own, *(name for name in usual if name in names)]
