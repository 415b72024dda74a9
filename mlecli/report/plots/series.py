"""Effects as curves with bands, for the pictures of `effects` and of a fit on one column."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from mlecli.arrays import Floats
from mlecli.model.effects.answers import Answered, Effect
from mlecli.model.effects.grid import Variable
from mlecli.report.plots.style import SERIES, legend, short

FEW_POINTS = 12
"""On a curve of no more than these, each is marked, since only they were computed."""
Series = dict[str, list[Effect]]


def intervals(answered: Answered, shape: str) -> str:
    if all(effect.estimate.ci_low is None for effect in answered.effects):
        return "No intervals: none would be valid for this fit."
    return f"{shape} are {100 * answered.level:.10g}% intervals, each for its own point."


def figures(effects: Sequence[Effect]) -> Floats:
    """The estimates and their two ends, NaN where there are none."""
    rows = [(e.estimate.estimate, e.estimate.ci_low, e.estimate.ci_high) for e in effects]
    return np.array(rows, dtype=np.float64).T


def on_axis(variable: Variable, values: Floats) -> Floats:
    return (values * 86_400).astype("datetime64[s]") if variable.is_date else values


def paint_series(along: Variable, series: Series, axes: Axes) -> None:
    lines = []
    for effects, colour in zip(series.values(), SERIES, strict=False):
        x = np.array([dict(effect.question.at)[along.name] for effect in effects])
        middle, low, high = figures(effects)[:, np.argsort(x)]
        x, marker = on_axis(along, np.sort(x)), "o" if len(x) <= FEW_POINTS else ""
        axes.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0)
        lines += axes.plot(x, middle, color=colour, linewidth=2, marker=marker, markersize=4)
    if any(series):
        legend(axes, lines, [short(name, 40) for name in series][: len(lines)], loc="best")
    axes.margins(x=0.015)
    axes.set_xlabel(short(along.name, 60))
