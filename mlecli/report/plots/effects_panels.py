"""The picture of `effects`: curves along a column that `--at` sets, or else dots with bars."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mlecli.errors import counted
from mlecli.model.effects.answers import Answered, Effect, spelt
from mlecli.model.effects.grid import Variable
from mlecli.report.plots.page import Poster
from mlecli.report.plots.series import Series, figures, intervals, paint_series
from mlecli.report.plots.style import BLUE, FAINT, SERIES, Panel, short, term_name
from mlecli.report.terminal.effects_screen import heading, predicted, published
from mlecli.report.terminal.screen import loss_title

MOST_DOTS, MOST_PANELS = 40, 6


def effects_poster(answered: Answered) -> Poster:
    facts = [loss_title(answered.model), f"averaged over {counted(answered.rows.used, 'row')}"]
    if answered.where:
        facts.append(f"where {short(answered.where, 60)}")
    panels = _curves(answered) or [_dots(answered)]
    rows = [panels[start : start + 2] for start in range(0, len(panels), 2)]
    return Poster(short(heading(answered), 80), facts, rows)


def _curves(answered: Answered) -> list[Panel]:
    """A panel for each term, along the number that takes the most values, if any takes several."""
    settings = [dict(effect.question.at) for effect in answered.effects]
    numbers = [v for v in answered.set_columns if v.is_continuous]
    counts = {v: len({setting[v.name] for setting in settings}) for v in numbers}
    if max(counts.values(), default=0) < 2:
        return []
    along, by_term = max(counts, key=counts.__getitem__), dict[str, Series]()
    for effect in answered.effects:
        others = tuple(pair for pair in effect.question.at if pair[0] != along.name)
        name = ", ".join(filter(None, [effect.estimate.label, spelt(others, answered.variables)]))
        term = " ".join(filter(None, [effect.question.subject, effect.question.change]))
        by_term.setdefault(term, {}).setdefault(name, []).append(effect)
    panels = []
    for term, series in list(by_term.items())[:MOST_PANELS]:
        caption = f"Every row is given each value of {short(along.name)} in turn. "
        caption += intervals(answered, "Bands")
        if len(series) > len(SERIES):
            caption += f" The first {len(SERIES)} of {len(series):,} curves are shown."
        if len(by_term) > MOST_PANELS:
            caption += f" The first {MOST_PANELS} of {len(by_term):,} terms have a panel."
        axis = ("change in the " if term else "") + short(predicted(answered.model), 40)
        paint = partial(_paint_curves, along, series, axis, bool(term))
        height = 4.2 if len(by_term) == 1 else 3.0
        panels.append(Panel(short(term or f"By {along.name}", 60), caption, paint, height))
    return panels


def _paint_curves(along: Variable, series: Series, axis: str, from_zero: bool, axes: Axes) -> None:
    if from_zero:
        axes.axhline(0, color=FAINT, linewidth=1)
    paint_series(along, series, axes)
    axes.set_ylabel(axis)


def _dots(answered: Answered) -> Panel:
    shown, caption = answered.effects[:MOST_DOTS], intervals(answered, "Bars")
    if len(shown) < len(answered.effects):
        caption += f" The first {len(shown)} of {len(answered.effects):,} are shown."
    if not answered.are_means:
        caption += " A slope is per unit of its own column. For a curve, give --at and a column."
    paint = partial(_paint_dots, answered, shown)
    title = "Means" if answered.are_means else "Effects"
    return Panel(title, caption, paint, max(0.24 * len(shown), 1.6))


def _paint_dots(answered: Answered, shown: Sequence[Effect], axes: Axes) -> None:
    middle, low, high = figures(shown)
    places = np.arange(len(shown))
    if not answered.are_means:
        axes.axvline(0, color=FAINT, linewidth=1)
    axes.hlines(places, low, high, color=BLUE, linewidth=2, alpha=0.55)
    axes.plot(middle, places, "o", color=BLUE, markersize=5.5)
    names = [f"{e.estimate.term} {e.question.change}".strip() for e in shown]
    axes.set_yticks(
        places,
        [term_name(name, e.estimate.label, 50) for name, e in zip(names, shown, strict=True)],
    )
    axes.set_ylim(len(shown) - 0.4, -0.6)
    right = axes.secondary_yaxis("right")
    right.set_ticks(places, [published(effect.estimate) for effect in shown])
    for side in axes, right:
        side.tick_params(axis="y", length=0, pad=6)
    right.spines["right"].set_visible(False)
    axes.spines["left"].set_visible(False)
    axes.set_xlabel(
        ("" if answered.are_means else "change in the ") + short(predicted(answered.model), 60)
    )
