"""The picture of a mixture: its density or its ellipses over the rows, and BIC by components."""

from functools import partial
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mlecli.arrays import Floats
from mlecli.errors import counted
from mlecli.mixtures.fitted_mixture import FittedMixture
from mlecli.mixtures.mixture_options import COVARIANCES
from mlecli.mixtures.starts import Points
from mlecli.report.plots.page import Poster
from mlecli.report.plots.style import FAINT, INK, SERIES, Panel, density_axes, legend, short
from mlecli.report.terminal.layout import total
from mlecli.report.terminal.mixture_screen import mixture_title, percent

HEIGHT = 4.2
ELLIPSE_SHARES = (0.5, 0.95)
MOST_BINS = 80
CURVE_POINTS, CURVE_REACH = 200, 4.0
"""Each component's curve has this many points, within so many standard deviations of its mean."""


def mixture_poster(model: FittedMixture, rows: Points) -> Poster:
    panels = [_density(model, rows) if len(model.columns) == 1 else _ellipses(model, rows)]
    if len(model.rivals) > 1:
        caption = "How far the best peak found for each falls behind the winner. Lower is better."
        panels.append(Panel("BIC by components", caption, partial(_paint_bic, model), HEIGHT))
    facts = [
        f"{model.covariance} covariance",
        counted(model.rows.used, "row"),
        f"log-likelihood {total(model.log_likelihood)}",
    ]
    return Poster(mixture_title(model), facts, [panels])


def _colour(component: int) -> str:
    return SERIES[component % len(SERIES)]


def _which_rows(model: FittedMixture, rows: Points) -> str:
    return "the rows" if len(rows.weight) == model.rows.used else "a sample of the rows"


def _density(model: FittedMixture, rows: Points) -> Panel:
    caption = f"The mixture and its components, over a histogram of {_which_rows(model, rows)}."
    return Panel("Density", caption, partial(_paint_density, model, rows), HEIGHT)


def _bin_edges(values: Floats) -> Floats:
    """Each bin spans the same number of steps, or rounded values would make a comb."""
    distinct = np.unique(values)
    step = np.diff(distinct).min(initial=np.ptp(values) or 1.0)
    width = step * np.ceil(np.ptp(values) / min(2 * len(values) ** 0.5, MOST_BINS) / step or 1)
    return np.asarray(distinct[0] - step / 2 + width * np.arange(np.ptp(values) // width + 2))


def _paint_density(model: FittedMixture, rows: Points, axes: Axes) -> None:
    heights, edges = np.histogram(rows.x[0], _bin_edges(rows.x[0]), weights=rows.weight)
    heights = heights / np.diff(edges) / rows.weight.sum()
    bars = axes.stairs(heights, edges, fill=True, color=FAINT, alpha=0.5)
    around = np.linspace(-CURVE_REACH, CURVE_REACH, CURVE_POINTS)
    near = [part.mean[0] + part.spreads[0] * around for part in model.components]
    x = np.sort(np.concatenate([*near, np.linspace(edges[0], edges[-1], CURVE_POINTS)]))
    terms = np.exp(model.gaussians.log_terms(x[None])[0])
    (curve,) = axes.plot(x, terms.sum(axis=0), color=INK, linewidth=2)
    for k, (part, term) in enumerate(zip(model.components, terms, strict=True)):
        axes.plot(x, term, color=_colour(k), linewidth=1.2)
        _label(axes, model, k, (part.mean[0], term.max() / 2))
    axes.set_xlabel(short(model.columns[0], 60))
    density_axes(axes, max(heights.max(), terms.sum(0).max()), [bars, curve], ["rows", "mixture"])


def _label(axes: Axes, model: FittedMixture, k: int, place: tuple[float, float]) -> None:
    box = {"boxstyle": "round,pad=0.25", "color": "white", "alpha": 0.8, "linewidth": 0}
    text = f"{k + 1}: {percent(model.components[k].weight)}"
    axes.annotate(text, place, ha="center", va="center", color=_colour(k), weight="bold", bbox=box)


def _clearest_pair(model: FittedMixture) -> list[int]:
    """The two columns in which the means differ most, beside the spread within components."""
    gaussians = model.gaussians
    within = np.einsum("k,kij->ij", gaussians.weights[0], gaussians.covariances[0])
    spread = np.sqrt(within.diagonal())
    within, means = (
        within / spread / spread[:, None],
        (gaussians.means[0] - model.single.mean) / spread,
    )
    between = (means.T * gaussians.weights[0]) @ means

    def clarity(pair: tuple[int, int]) -> float:
        both = np.ix_(pair, pair)
        return float(np.linalg.det(within[both] + between[both]) / np.linalg.det(within[both]))

    return list(max(combinations(range(len(spread)), 2), key=clarity))


def _ellipses(model: FittedMixture, rows: Points) -> Panel:
    inner, outer = (f"{share:.0%}" for share in ELLIPSE_SHARES)
    caption = (
        f"The ellipses hold {inner} and {outer} of each component. The points are "
        f"{_which_rows(model, rows)}, coloured by their likeliest component."
    )
    if len(model.columns) > 2 and model.k > 1:
        caption += f" Of the {len(model.columns)} columns, these two part the components best."
    return Panel("Components", caption, partial(_paint_ellipses, model, rows), HEIGHT)


def _paint_ellipses(model: FittedMixture, rows: Points, axes: Axes) -> None:
    pair, gaussians = _clearest_pair(model), model.gaussians
    labels = gaussians.log_terms(rows.x)[0].argmax(axis=0)
    size = np.clip(4_000 / len(labels), 3, 16)
    colours = [_colour(k) for k in labels.tolist()]
    axes.scatter(rows.x[pair[0]], rows.x[pair[1]], size, colours, alpha=0.45, linewidths=0)
    angles = np.linspace(0, 2 * np.pi, CURVE_POINTS)
    for k in range(model.k):
        centre = gaussians.means[0, k, pair]
        root = np.linalg.cholesky(gaussians.covariances[0, k][np.ix_(pair, pair)])
        for share, width in zip(ELLIPSE_SHARES, (1.6, 0.8), strict=True):
            circle = np.sqrt(-2 * np.log1p(-share)) * np.array([np.cos(angles), np.sin(angles)])
            across, up = centre[:, None] + root @ circle
            axes.plot(across, up, color=_colour(k), linewidth=width)
        _label(axes, model, k, (centre[0], centre[1]))
    axes.set_xlabel(short(model.columns[pair[0]], 60))
    axes.set_ylabel(short(model.columns[pair[1]], 50))


def _paint_bic(model: FittedMixture, axes: Axes) -> None:
    lines, names = [], []
    for place, form in enumerate(COVARIANCES):
        behind = {rival.k: rival.behind for rival in model.rivals if rival.covariance == form}
        if numbers := sorted(behind):
            gaps = np.array([behind[k] for k in numbers], dtype=float)
            lines += axes.plot(numbers, gaps, "o-", color=_colour(place), markersize=4)
            names.append(form)
    axes.plot(model.k, 0, "o", markersize=12, markerfacecolor="none", color=INK, clip_on=False)
    axes.set_yscale("symlog", linthresh=10)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set_ylim(-1, max(2 * max(rival.behind or 0 for rival in model.rivals), 10))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel("components")
    axes.set_ylabel("BIC, less the least")
    legend(axes, lines, names)
