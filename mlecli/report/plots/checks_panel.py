"""The panel that holds the likelihood to the data: residuals, or calibration."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.markers import CARETUPBASE

from mlecli.arrays import Floats
from mlecli.errors import counted
from mlecli.model.curves import Calibration
from mlecli.model.fitted import Fitted
from mlecli.report.plots.style import (
    BLUE,
    FAINT,
    ORANGE,
    PALE_BLUE,
    SERIES,
    Panel,
    density_axes,
    legend,
    message,
    short,
)
from mlecli.report.terminal.layout import number
from mlecli.workflows.diagnostics import Diagnostics, Residuals

FAINTEST = 0.012
"""A bar below this share of the highest would be missed, so it gets a mark."""


def panel(model: Fitted, diagnostics: Diagnostics) -> Panel:
    if not diagnostics.calibration:
        return _residuals(model, diagnostics.residuals)
    return calibration_panel(model, diagnostics.calibration, "fitted", 3.3)


def _residuals(model: Fitted, residuals: Residuals | None) -> Panel:
    if residuals is None:
        caption = "The fit passes through every point, so no noise is left to draw."
        return Panel("Residuals", caption, partial(message, "Every residual is 0"))
    own = {name: value for name, value in model.parameters.items() if isinstance(value, float)}
    scale = ", ".join(f"{name} = {number(value, 4)}" for name, value in own.items())
    caption = f"If the noise is {model.noise}, the bars follow the fitted density ({scale})."
    if len(_faint(residuals)):
        caption += " Triangles mark bars too low to see."
    if residuals.beyond:
        caption += f" Too far out to draw: {counted(residuals.beyond, 'observation')}."
    return Panel("Residuals", caption, partial(_paint_residuals, model, residuals))


def _faint(residuals: Residuals) -> Floats:
    """The middles of the bars that are hard to see."""
    middles, heights = (residuals.edges[:-1] + residuals.edges[1:]) / 2, residuals.heights
    return np.asarray(middles[(heights > 0) & (heights < FAINTEST * heights.max())])


def _paint_residuals(model: Fitted, residuals: Residuals, axes: Axes) -> None:
    edges, heights = residuals.edges, residuals.heights
    bars = axes.bar(edges[:-1], heights, np.diff(edges), align="edge", color=PALE_BLUE, ec="white")
    (curve,) = axes.plot(residuals.grid, residuals.density, color=ORANGE, linewidth=2)
    highest = max(heights.max(), residuals.density.max())
    faint = _faint(residuals)
    axes.plot(
        faint, 0 * faint, marker=CARETUPBASE, markersize=5, linestyle="", color=BLUE, zorder=3
    )
    density_axes(axes, highest, [bars[0], curve], ["residuals", f"fitted {model.noise} noise"])
    logged = "" if model.likelihood.link_function.in_target_units else "log "
    axes.set_xlabel(f"{logged}{short(model.target)}, observed less fitted")


def calibration_panel(
    model: Fitted, outputs: tuple[Calibration, ...], done: str, height: float
) -> Panel:
    names = model.recipe.classes[-len(outputs) :] or (model.target,)
    commonest = np.argsort([-each.size @ each.observed for each in outputs], kind="stable")
    shown = [
        (short(names[place], 20), outputs[place]) for place in sorted(commonest[: len(SERIES)])
    ]
    caption = (
        f"The rows that were {done}, in groups of like predictions. If the model is right, most "
        "bars (2 standard errors each way) cross the diagonal."
    )
    if all(len(each.size) == 1 for each in outputs):
        caption = "The rows make a single group of like predictions. Bars are 2 standard errors."
    if model.likelihood.link_function.in_target_units and not model.likelihood.quadratic:
        caption += " This model predicts a centre or a quantile, which may differ from the mean."
    if len(shown) < len(outputs):
        caption += f" The {len(shown)} commonest of {len(outputs):,} classes are shown."
    return Panel("Calibration", caption, partial(_paint_calibration, model, shown), height)


def _paint_calibration(model: Fitted, shown: list[tuple[str, Calibration]], axes: Axes) -> None:
    chances = not model.likelihood.support.plain_numbers
    signed = model.likelihood.link_function.in_target_units
    points, drawn = [], [] if signed else [0.0]
    for (_, each), colour in zip(shown, SERIES, strict=False):
        ends = each.observed + np.outer([-2, 2], each.error)
        low, high = ends.clip(-np.inf if signed else 0, 1 if chances else None)
        axes.vlines(each.predicted, low, high, color=colour, linewidth=1.6, alpha=0.45)
        points += axes.plot(each.predicted, each.observed, "o", color=colour, markersize=5)
        drawn += [*low, *high, *each.predicted]
    margin = 0.035 * (np.ptp(drawn) or 1.0)
    limits = min(drawn) - margin, max(drawn) + margin
    axes.plot(limits, limits, color=FAINT, linewidth=1, linestyle="--", zorder=1)
    axes.set(xlim=limits, ylim=limits)
    subject = f" of {shown[0][0]}"
    if len(shown) > 1:
        legend(axes, points, [name for name, _ in shown], loc="upper left", handletextpad=0.2)
        subject = ""
    axes.set_xlabel(f"predicted {'probability' if chances else 'mean'}{subject}")
    axes.set_ylabel(f"observed {'share' if chances else 'mean'}")
