"""The panels of a fit with no features: a parameter's likelihood, and any prior and posterior."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mlecli.featureless.bayes_curves import BayesCurves
from mlecli.report.plots.prior_panels import paint_curves
from mlecli.report.plots.style import Panel, short

PANELS_A_ROW = 3


def bayes_rows(every: Sequence[BayesCurves]) -> list[list[Panel]]:
    panels = [_panel(curves) for curves in every]
    return [panels[at : at + PANELS_A_ROW] for at in range(0, len(panels), PANELS_A_ROW)]


def _panel(curves: BayesCurves) -> Panel:
    name = short(curves.name, 24)
    if curves.prior is None:
        caption = "How probable the data are at each value. The peak is the estimate."
        return Panel(f"Likelihood of {name}", caption, partial(_paint, curves))
    caption = "The posterior is the prior times the likelihood. Each is scaled to the same height."
    return Panel(f"Bayes' rule for {name}", caption, partial(_paint, curves))


def _paint(curves: BayesCurves, axes: Axes) -> None:
    logarithms = {
        "prior": curves.prior,
        "likelihood": curves.likelihood,
        "posterior": curves.posterior,
    }
    heights = {name: np.exp(v - v.max()) for name, v in logarithms.items() if v is not None}
    last = [*heights.values()][-1]
    paint_curves(curves.grid, heights, float(curves.grid[last.argmax()]), axes)
    axes.set_xlabel(short(curves.name))
