"""The panel of a fit on one column: the rows, and the curve through them."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mlecli.arrays import Floats
from mlecli.model.curves import group_count
from mlecli.model.effects.fitted_curve import CURVE_ROWS, FittedCurve
from mlecli.report.plots.series import Series, figures, intervals, on_axis, paint_series
from mlecli.report.plots.style import MUTED, SERIES, Panel, legend, short
from mlecli.report.terminal.effects_screen import predicted
from mlecli.rows.matrix import group_sums

MOST_DOTS = 2_500
CROWD = 0.36
"""The width over which a level's rows are spread, as a share of the distance between levels."""
CLASS_GAP = 0.1


def panel(curve: FittedCurve) -> Panel:
    model, (along,) = curve.means.model, curve.means.set_columns
    series: Series = {}
    for effect in curve.means.effects:
        series.setdefault(effect.estimate.label or "", []).append(effect)
    if not model.recipe.classes:
        caption = "Each grey dot is a row"
        caption += f", of a sample of {MOST_DOTS:,}." if len(curve.x) > MOST_DOTS else "."
    else:
        caption = "Rings are the shares observed in groups of rows"
        caption += f", of about {CURVE_ROWS:,} sampled." if model.rows.used > CURVE_ROWS else "."
    if model.recipe.offset and model.likelihood.link_function.of_rates:
        caption += " Rows are scaled to the mean exposure."
    elif model.recipe.offset:
        caption += " The fit is averaged over the rows' offsets."
    caption += " " + intervals(curve.means, "Bars" if along.levels else "Bands")
    if len(series) > len(SERIES):
        caption += f" The first {len(SERIES)} of {len(series):,} classes are shown."
    return Panel("Data and fit", caption, partial(_paint, curve, series), 3.6)


def _paint(curve: FittedCurve, series: Series, axes: Axes) -> None:
    model, (along,) = curve.means.model, curve.means.set_columns
    if classes := len(model.recipe.classes):
        # Of two labels, only the later has a curve.
        for place, colour in zip(range(classes - len(series), classes), SERIES, strict=False):
            x, shares = _shares(curve, curve.y == place, bool(along.levels))
            if along.levels:
                x += _beside(place - classes + len(series), len(series))
            axes.plot(
                on_axis(along, x),
                shares,
                "o",
                color=colour,
                markerfacecolor="none",
                markersize=9 if along.levels else 6,
            )
    else:
        random = np.random.default_rng(0)
        rows = random.permutation(len(curve.x))[:MOST_DOTS]
        x = curve.x[rows] + (CROWD * (random.random(len(rows)) - 0.5) if along.levels else 0)
        opacity = float(np.clip(8 / np.sqrt(len(rows)), 0.15, 0.7))
        axes.plot(
            on_axis(along, x),
            curve.y[rows],
            ".",
            color=MUTED,
            alpha=opacity,
            markeredgewidth=0,
            markersize=8,
        )
    if along.levels:
        _paint_levels(along.levels, series, axes)
        axes.set_xlabel(short(along.name, 60))
    else:
        paint_series(along, series, axes)
    axes.set_ylabel(short(predicted(model).removeprefix("predicted "), 40))


def _shares(curve: FittedCurve, outcome: Floats, by_level: bool) -> Floats:
    """The mean x and outcome: of each level or value if they are few, else of equal groups."""
    distinct, groups = np.unique(curve.x, return_inverse=True)
    if not by_level and len(distinct) > (count := 2 * group_count(len(curve.x) / 4)):
        groups = np.searchsorted(np.quantile(curve.x, np.arange(1, count) / count), curve.x)
    values = np.array([np.ones(len(outcome)), curve.x, outcome]) * curve.weight
    sums = group_sums(groups, values, groups.max() + 1)
    return np.asarray(sums[1:, sums[0] > 0] / sums[0, sums[0] > 0])


def _beside(number: int, count: int) -> float:
    """How far from its level a class's mark stands."""
    return CLASS_GAP * (number - (min(count, len(SERIES)) - 1) / 2)


def _paint_levels(levels: tuple[str, ...], series: Series, axes: Axes) -> None:
    marks = []
    for number, (effects, colour) in enumerate(zip(series.values(), SERIES, strict=False)):
        middle, low, high = figures(effects)
        x = np.arange(len(levels)) + _beside(number, len(series))
        axes.vlines(x, low, high, color=colour, linewidth=2.5, alpha=0.55)
        marks += axes.plot(x, middle, "o", color=colour, markersize=6)
    if len(series) > 1:
        legend(axes, marks, [short(name, 20) for name in series][: len(marks)], loc="best")
    names = [short(level, 16) for level in levels]
    axes.set_xticks(range(len(levels)), names, rotation=30 if len(levels) > 10 else 0)
    axes.grid(False, axis="x")
