"""The screen of `effects`."""

from collections.abc import Iterator, Sequence

from mlecli.model.effects.answers import Answered, Effect
from mlecli.model.fitted import Fitted
from mlecli.model.parts import Estimate
from mlecli.report.terminal import layout
from mlecli.report.terminal.head import errors_used, rows_used
from mlecli.report.terminal.layout import (
    Facts,
    Grid,
    GridColumn,
    Page,
    number,
    p_value,
    rounded_to,
    title,
)
from mlecli.report.terminal.term_tables import shown_value


def predicted(model: Fitted) -> str:
    """What the model's prediction is, to follow "the"."""
    support, recipe = model.likelihood.support, model.recipe
    if support.class_count == 2:
        is_condition = bool(recipe.target.expression.labels)
        return f"chance of {model.target}" + ("" if is_condition else f" = {recipe.classes[1]}")
    if support.labelled:
        return f"chance of each {model.target}"
    return (
        f"share {model.target} / {recipe.trials}"
        if support.has_trials
        else f"predicted {model.target}"
    )


def published(estimate: Estimate) -> str:
    return rounded_to(estimate.std_error, estimate.estimate) or shown_value(estimate)


def heading(answered: Answered) -> str:
    what = predicted(answered.model)
    return f"Average {what}" if answered.are_means else f"Average effects on the {what}"


def effects_report(answered: Answered, whole: bool = False) -> Page:
    shown = answered.effects if whole else layout.folded(answered.effects)
    yield title(heading(answered))
    yield Facts(list(_facts(answered)))
    yield ""
    yield Grid([*_asked(answered, shown), *_figures(answered, shown)])
    yield from layout.left_out(len(answered.effects) - len(shown), "more")
    yield from layout.notes(answered.notes)


def _facts(answered: Answered) -> Iterator[tuple[str, str]]:
    model, rows = answered.model, answered.rows
    kept = ", with the other columns as they are" if answered.set_columns else ""
    yield "rows", rows_used(rows.read, rows.used, rows.n) + kept
    if answered.where:
        yield "where", answered.where
    if answered.weighted:
        yield "weights", model.recipe.weights or ""
    if model.recipe.offset and model.recipe.offset not in (v.name for v in answered.set_columns):
        yield "offset", f"{model.recipe.offset_name}, each row's own"
    if model.draws is not None:
        yield "errors", f"from {len(model.draws.beta):,} draws of the posterior"
    elif any(effect.estimate.std_error is not None for effect in answered.effects):
        own = errors_used(model)
        yield "errors", "by the delta method" + (f"; {own}" if own else "")


def _asked(answered: Answered, shown: Sequence[Effect]) -> Iterator[GridColumn]:
    questions = [effect.question for effect in shown]
    # With a row for each class, what was asked stands on the first alone.
    first = [place == 0 or q is not questions[place - 1] for place, q in enumerate(questions)]

    def once(cells: list[str]) -> list[str]:
        return [cell if is_first else "" for cell, is_first in zip(cells, first, strict=True)]

    yield GridColumn("term", once([q.subject for q in questions]), "cyan", numeric=False)
    yield GridColumn("change", once([q.change for q in questions]), "dim", numeric=False)
    for place, variable in enumerate(answered.set_columns):
        cells = once([variable.spelt(q.at[place][1]) for q in questions])
        yield GridColumn(variable.name, cells, "cyan", not (variable.levels or variable.is_date))
    yield GridColumn("class", [e.estimate.label or "" for e in shown], "cyan", numeric=False)


def _figures(answered: Answered, shown: Sequence[Effect]) -> Iterator[GridColumn]:
    estimates, level = [effect.estimate for effect in shown], f"{100 * answered.level:.10g}%"
    yield GridColumn("estimate", list(map(published, estimates)), "bold")
    yield GridColumn("std error", [rounded_to(e.std_error, e.std_error) for e in estimates])
    yield GridColumn(f"{level} low", [rounded_to(e.std_error, e.ci_low) for e in estimates])
    yield GridColumn(f"{level} high", [rounded_to(e.std_error, e.ci_high) for e in estimates])
    yield GridColumn("p-value", [p_value(e.p_value) for e in estimates])
    yield GridColumn("P(> 0)", [number(e.p_positive, 3) for e in estimates])
