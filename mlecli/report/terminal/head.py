"""The head of a report: what was fitted, to which rows, and how."""

from collections.abc import Iterator, Mapping

from mlecli.design.recipe import Recipe
from mlecli.errors import listing
from mlecli.model.fitted import Fitted
from mlecli.model.parts import PriorFit
from mlecli.report import records
from mlecli.report.terminal.groups_screen import group_facts
from mlecli.report.terminal.layout import (
    number,
)

MOST_CLASSES = 8
ERRORS = {
    ("robust", False): "robust (HC1)",
    ("robust", True): "robust (HC3, Student's t)",
    ("clustered", False): "clustered (HC1)",
    ("clustered", True): "clustered (corrected for leverage, Student's t)",
    ("sandwich", False): "sandwich, with an estimated density",
    ("posterior", False): "posterior standard deviations",
}


def rows_used(read: int, used: int, n: float) -> str:
    rows = f"{used:,}" if used == read else f"{used:,} of {read:,}"
    return rows if n == used else f"{rows}, with weights that sum to {n:,.10g}"


def weights_used(recipe: Recipe) -> str:
    if recipe.weights_are == "sampling":
        return f"{recipe.weights}, as sampling weights (scaled to a mean of 1)"
    return f"{recipe.weights}, as counts (a row of weight 3 is three rows)"


def leads_with_parameters(model: Fitted) -> bool:
    return bool(model.distribution) and not (
        model.recipe.features or model.groups or model.exponentiate
    )


def data_choices(model: Fitted) -> Iterator[tuple[str, str]]:
    """The head of the report, but for what it says of the prior and the errors."""
    return (fact for fact in choices(model) if fact[0] not in ("prior", "lambda", "errors"))


def choices(model: Fitted) -> Iterator[tuple[str, str]]:
    recipe, classes, prior = model.recipe, model.recipe.classes, model.prior
    target = f"{model.target} (the last column)" if "target" in model.defaults else model.target
    if model.likelihood.support.class_count == 2:
        target += f", the chance of {classes[1]} against {classes[0]}"
    elif model.likelihood.support.ordered:
        shown = classes if len(classes) <= MOST_CLASSES else [*classes[:3], "...", classes[-1]]
        target += ", " + " < ".join(shown)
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
    if not leads_with_parameters(model) and (references := records.references(model)):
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
    if model.integration and any(each.df for each in model.estimates):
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
    rule = ", one-standard-error rule" if prior.chosen_by == "cv-1se" else ""
    return f"by {prior.tuning.folds}-fold cross-validation (seed {prior.tuning.seed}{rule})"
