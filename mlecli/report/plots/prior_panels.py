"""The panels about a prior: the lambda path, cross-validation, and one weight's posterior."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from mlecli.arrays import Floats
from mlecli.model.fitted import Fitted
from mlecli.model.parts import HeldOutCurve, PriorFit
from mlecli.report.plots.estimates_panel import AXIS
from mlecli.report.plots.style import (
    BLUE,
    FAINT,
    GREEN,
    INK,
    ORANGE,
    PALE_BLUE,
    SERIES,
    Panel,
    density_axes,
    term_name,
)
from mlecli.report.terminal.layout import number
from mlecli.workflows.diagnostics import Belief, Diagnostics, Traces

RULES = {
    "cv": "The lowest point sets lambda.",
    "cv-1se": "Lambda is the strongest within a standard error of the lowest point.",
}
CURVES: dict[str, dict[str, Any]] = {
    "prior": {"color": GREEN, "linewidth": 1.6, "zorder": 3},
    "likelihood": {"color": ORANGE, "linewidth": 1.6, "zorder": 3, "linestyle": "--"},
    "posterior": {"color": BLUE, "linewidth": 2},
}
NAME_GAP = 0.065
"""Between the names beside the path, as a share of its height."""


def panels(model: Fitted, diagnostics: Diagnostics) -> list[Panel]:
    prior, traces = model.prior, diagnostics.traces
    if prior is None or traces is None:
        return []
    made = [_path(model, prior, traces)]
    if prior.tuning is not None:
        made.append(_tuning(model, prior, prior.tuning))
    if diagnostics.belief is not None:
        made.append(_belief(_name(model, traces, 0, 30), diagnostics.belief))
    return made


def _name(model: Fitted, traces: Traces, trace: int, most: int) -> str:
    output, column = traces.places[trace]
    label = model.likelihood.output_labels[output]
    return term_name(model.recipe.terms[column], label, most)


def _path(model: Fitted, prior: PriorFit, traces: Traces) -> Panel:
    caption = "Each line is a weight, refitted at each lambda."
    if len(traces.places) < prior.weights:
        caption += f" The {len(traces.places)} largest of {prior.weights:,} are shown."
    if traces.rows < model.rows.used:
        caption += f" Traced on a sample of {traces.rows:,} rows, so it is approximate."
    fitted = traces.values[np.argmin(np.abs(traces.strengths - prior.strength))]
    named = min(np.count_nonzero(fitted) or len(fitted), len(SERIES))
    names = [_name(model, traces, trace, 18) for trace in range(named)]
    return Panel("Lambda path", caption, partial(_paint_path, traces, names, prior.strength))


def _paint_path(traces: Traces, names: list[str], chosen: float, axes: Axes) -> None:
    axes.plot(traces.strengths, traces.values[:, len(names) :], color=FAINT, linewidth=0.7)
    for trace, colour in enumerate(SERIES[: len(names)]):
        axes.plot(traces.strengths, traces.values[:, trace], color=colour, linewidth=1.8)
    _lambda_axis(axes, chosen)
    axes.set_ylabel("weight × standard deviation")  # noqa: RUF001
    low, high = axes.get_ylim()
    heights = _apart((traces.values[-1, : len(names)] - low) / (high - low))
    for name, height, colour in zip(names, heights, SERIES, strict=False):
        axes.text(1.02, height, name, color=colour, va="center", transform=axes.transAxes)


def _apart(wanted: Floats) -> Floats:
    """Heights from 0 to 1 near those wanted, in the same order, with room for a name at each."""
    order, steps = np.argsort(wanted), NAME_GAP * np.arange(len(wanted))
    heights = np.empty(len(wanted))
    heights[order] = np.minimum(np.maximum.accumulate(wanted[order] - steps), 1 - steps[-1]) + steps
    return heights


def _lambda_axis(axes: Axes, chosen: float) -> None:
    axes.set_xscale("log")
    axes.margins(x=0.01)
    axes.axvline(chosen, color=INK, linewidth=1, linestyle="--")
    axes.invert_xaxis()
    strong, weak = axes.get_xlim()
    axes.xaxis.set_major_locator(
        LogLocator(subs=(1,) if strong > 40 * weak else (1, 2, 5), numticks=6)
    )
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(which="minor", length=0)
    axes.set_xlabel(f"lambda, strong to weak (dashed: {number(chosen, 4)})")


def _tuning(model: Fitted, prior: PriorFit, tuning: HeldOutCurve) -> Panel:
    caption = (
        f"The loss on held-out rows over {tuning.folds} folds, with a band of one standard error. "
        + RULES[prior.chosen_by]
    )
    loss = f"mean {model.likelihood.loss_name.replace('_', ' ')}"
    return Panel("Cross-validation", caption, partial(_paint_tuning, tuning, prior.strength, loss))


def _paint_tuning(tuning: HeldOutCurve, chosen: float, loss: str, axes: Axes) -> None:
    strengths, means, errors = np.array([tuning.strengths, tuning.means, tuning.errors])
    axes.fill_between(strengths, means - errors, means + errors, color=PALE_BLUE, alpha=0.6, lw=0)
    axes.plot(strengths, means, color=BLUE, linewidth=1.8)
    axes.plot(chosen, means[np.argmin(np.abs(strengths - chosen))], "o", color=ORANGE, zorder=3)
    _lambda_axis(axes, chosen)
    axes.set_ylabel(loss)


def _belief(name: str, belief: Belief) -> Panel:
    caption = (
        f"For {name}, with all else held at its estimate: a slice, which can be narrower than "
        "the marginal posterior. Each curve is scaled to the same height."
    )
    if not belief.grid[0] <= 0 <= belief.grid[-1]:
        caption += " The prior peaks at 0, out of view."
    return Panel("Prior, likelihood and posterior", caption, partial(_paint_belief, belief))


def paint_curves(grid: Floats, heights: dict[str, Floats], peak: float, axes: Axes) -> None:
    """Curves that each reach 1. The last is filled, and its `peak` marked."""
    last = [*heights][-1]
    axes.fill_between(grid, heights[last], color=PALE_BLUE, alpha=0.6, linewidth=0)
    lines = [axes.plot(grid, each, **CURVES[name])[0] for name, each in heights.items()]
    axes.plot(peak, 1, "o", color=CURVES[last]["color"], markersize=5, zorder=4)
    density_axes(axes, 1, lines, [*heights])
    axes.locator_params(axis="x", nbins=6)


def _paint_belief(belief: Belief, axes: Axes) -> None:
    paint_curves(
        belief.grid, {name: getattr(belief, name) for name in CURVES}, belief.estimate, axes
    )
    axes.set_xlabel(AXIS)
