"""The panels of random effects: the levels in order, each with its interval."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mlecli.design.recipe import INTERCEPT, Grouping
from mlecli.errors import counted
from mlecli.model.fitted import Fitted
from mlecli.model.level_effects import LevelEffects
from mlecli.report.group_records import each_group
from mlecli.report.plots.style import BLUE, FAINT, GRID, Panel, message, short
from mlecli.report.terminal.layout import number
from mlecli.tails import critical_value

MOST_PANELS, IN_A_ROW = 6, 2
MOST_NAMED, MOST_DRAWN = 30, 300
LEVEL_HEIGHT = 0.16
"""In inches."""


def level_panels(model: Fitted) -> list[list[Panel]]:
    panels = [
        _panel(grouping, levels, term, model.level)
        for grouping, levels in each_group(model)
        for term in range(len(levels.covariance))
    ][:MOST_PANELS]
    return [panels[start : start + IN_A_ROW] for start in range(0, len(panels), IN_A_ROW)]


def _panel(grouping: Grouping, levels: LevelEffects, term: int, level: float) -> Panel:
    name, count, spread = short(grouping.name), grouping.count, float(levels.spreads[term])
    what = "" if grouping.terms == [INTERCEPT] else f": {short(grouping.terms[term])}"
    if not spread:
        return Panel(f"Levels of {name}{what}", "", partial(message, "Their spread is 0."))
    caption = (
        f"The effects of {counted(count, 'level')}, with {100 * level:.10g}% intervals given the "
        f"weights. The band is their prior: 0, give or take a spread of {number(spread, 4)}."
    )
    if count > MOST_DRAWN:
        caption += f" {MOST_DRAWN} are drawn, evenly by rank."
    height = max(LEVEL_HEIGHT * count * (count <= MOST_NAMED), Panel.height)
    paint = partial(_paint, grouping, levels, term, critical_value(level, None))
    return Panel(f"Levels of {name}{what}", caption, paint, height)


def _paint(
    grouping: Grouping, levels: LevelEffects, term: int, critical: float, axes: Axes
) -> None:
    count, spread = grouping.count, levels.spreads[term]
    ranks = np.linspace(0, count - 1, min(count, MOST_DRAWN)).round().astype(np.intp)
    shown = np.argsort(levels.values[term], kind="stable")[ranks]
    values, reach = levels.values[term, shown], critical * levels.errors[term, shown]
    named = count <= MOST_NAMED
    axes.axvspan(-spread, spread, color=GRID, linewidth=0)
    axes.axvline(0, color=FAINT, linewidth=1)
    axes.hlines(
        ranks + 1, values - reach, values + reach, BLUE, linewidth=2 if named else 0.7, alpha=0.5
    )
    axes.plot(values, ranks + 1, "o", color=BLUE, markersize=4.5 if named else 1.5)
    if named:
        axes.set_yticks(ranks + 1, [short(grouping.level_name(level), 22) for level in shown])
        axes.tick_params(axis="y", length=0)
    else:
        axes.set_ylabel("rank")
    axes.grid(False)
    axes.set_xlabel(
        "effect on the linear predictor"
        if grouping.terms[term] == INTERCEPT
        else "effect on the slope"
    )
