"""A picture of a posterior: each quantity over its prior, ranks, and simulated targets."""

from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from mlecli.errors import counted
from mlecli.model.draws import Sampling
from mlecli.model.fitted import Fitted
from mlecli.report.plots.page import Poster
from mlecli.report.plots.style import (
    BLUE,
    FAINT,
    GREEN,
    GRID,
    INK,
    ORANGE,
    PALE_BLUE,
    Panel,
    density_axes,
    legend,
    short,
)
from mlecli.report.terminal.layout import number
from mlecli.report.terminal.screen import loss_title
from mlecli.report.terminal.term_tables import level_name
from mlecli.sampling.pictured import Marginal, Pictured, Replicas

PANELS_A_ROW = 4
BINS, RANK_POINTS, MOST_BARS = 36, 100, 25
SHOWN = 0.002, 0.998
"""The quantiles between which draws and targets are drawn."""
BAND = 3.3
"""In standard errors: independent draws keep nearly all of the chains' curves within it."""


def posterior_poster(model: Fitted, sampling: Sampling, pictured: Pictured) -> Poster:
    marginals = [_marginal(model, each) for each in pictured.marginals]
    rows = np.array_split(np.arange(len(marginals)), -(-len(marginals) // PANELS_A_ROW))
    facts = [
        loss_title(model),
        counted(model.rows.used, "row"),
        f"{sampling.draws:,} draws, R-hat {sampling.r_hat:.3f}",
    ]
    if len(marginals) < pictured.count:
        facts.append(f"{len(marginals)} of {pictured.count:,} quantities")
    checks = [_ranks(pictured.marginals, sampling), _targets(model, pictured.replicas)]
    panels = [[marginals[place] for place in row] for row in rows]
    return Poster(f"Posterior of {short(model.target, 50)}", facts, [*panels, checks])


def _marginal(model: Fitted, marginal: Marginal) -> Panel:
    ends = np.quantile(marginal.draws, [(1 - model.level) / 2, (1 + model.level) / 2])
    caption = f"{level_name(model)}: {number(ends[0], 3)} to {number(ends[1], 3)}"
    return Panel(short(marginal.name, 28), caption, partial(_paint_marginal, marginal), 1.35)


def _paint_marginal(marginal: Marginal, axes: Axes) -> None:
    low, lower, upper, high = np.quantile(marginal.draws, [SHOWN[0], 0.25, 0.75, SHOWN[1]])
    high = min(high, upper + 6 * (upper - lower))  # A shape's tail can be endless.
    counts, edges = np.histogram(marginal.draws, BINS, (low, high))
    heights = counts / (marginal.draws.size * np.diff(edges))
    shown: dict[str, Artist] = {
        "posterior": axes.stairs(heights, edges, fill=True, color=PALE_BLUE)
    }
    if marginal.prior is not None:
        (shown["prior"],) = axes.plot(*marginal.prior, color=GREEN, linewidth=1.6)
    elif marginal.flat:
        shown["flat prior"] = axes.axhline(0.06 * heights.max(), color=GREEN, linestyle=":")
    density_axes(axes, 1.15 * heights.max(), [*shown.values()], [*shown])
    axes.set_xlim(low - (high - low) / 8, high + (high - low) / 8)
    axes.locator_params(axis="x", nbins=4)


def _rank_curves(marginal: Marginal) -> np.ndarray:
    """(points, chains): the share of a chain's draws below each quantile of all, less its due."""
    shares = np.linspace(0, 1, RANK_POINTS)
    below = marginal.draws <= np.quantile(marginal.draws, shares)[:, None, None]
    return np.asarray(below.mean(axis=1) - shares[:, None])


def _ranks(marginals: list[Marginal], sampling: Sampling) -> Panel:
    worst = max(marginals, key=lambda each: float(np.abs(_rank_curves(each)).max()))
    caption = (
        f"For {short(worst.name)}, on which the chains agree least of those above. Each line is a "
        "chain's share of draws below a rank, less the share expected. Chains that have mixed "
        "wander about 0, mostly inside the band."
    )
    each_chain = min(sampling.ess_bulk, sampling.draws) / sampling.chains
    return Panel("Ranks of the chains", caption, partial(_paint_ranks, worst, each_chain))


def _paint_ranks(marginal: Marginal, effective: float, axes: Axes) -> None:
    shares = np.linspace(0, 1, RANK_POINTS)
    reach = BAND * np.sqrt(shares * (1 - shares) / effective)
    axes.fill_between(shares, -reach, reach, color=GRID, linewidth=0)
    axes.plot(shares, _rank_curves(marginal), linewidth=1.1)
    axes.margins(x=0)
    axes.grid(False)
    axes.set_xlabel("rank among the draws of all chains")


def _targets(model: Fitted, replicas: Replicas) -> Panel:
    caption = (
        f"The model simulates the target {len(replicas.simulated)} times, each from another draw. "
        "If it is right, the data look like one more of those."
    )
    if len(replicas.observed) < model.rows.used:
        caption += f" On a sample of {len(replicas.observed):,} rows."
    paint = _paint_labels if model.recipe.classes else _paint_numbers
    return Panel("Simulated and observed targets", caption, partial(paint, model, replicas))


def _paint_labels(model: Fitted, replicas: Replicas, axes: Axes) -> None:
    classes = model.recipe.classes
    every = np.vstack([replicas.observed, replicas.simulated]).astype(np.intp)
    shares = np.array([np.bincount(row, minlength=len(classes)) / len(row) for row in every])
    shown = np.sort(np.argsort(-shares[0], stable=True)[:MOST_BARS])
    places = np.arange(len(shown))
    scatter = np.linspace(-0.2, 0.2, len(shares) - 1)[:, None] + places
    (dots,) = axes.plot(scatter.ravel(), shares[1:, shown].ravel(), ".", color=BLUE, alpha=0.4)
    marks = axes.hlines(shares[0, shown], places - 0.3, places + 0.3, color=ORANGE, linewidth=2.5)
    axes.set_xticks(places, [short(classes[k], 14) for k in shown], rotation=45 * (len(shown) > 6))
    axes.set_ylim(0, 1.25 * shares.max())
    axes.set_ylabel("share of the rows")
    legend(axes, [dots, marks], ["simulated", "observed"], loc="upper center", ncols=2)


def _paint_numbers(model: Fitted, replicas: Replicas, axes: Axes) -> None:
    ends = np.array([np.quantile(each, SHOWN) for each in (replicas.observed, replicas.simulated)])
    low, high = ends[:, 0].min(), ends[:, 1].max()
    bins = int(np.clip(2 * len(replicas.observed) ** 0.4, 8, BINS))
    edges = np.linspace(low, high, bins + 1)
    if not (replicas.simulated % 1).any():  # Every bin must hold as many whole numbers.
        width = np.ceil((high - low + 1) / bins)
        edges = np.arange(np.floor(low) - 0.5, high + width, width)
    middles = (edges[:-1] + edges[1:]) / 2
    simulated = np.array([np.histogram(row, edges)[0] for row in replicas.simulated])
    observed = np.histogram(replicas.observed, edges)[0]
    lines = axes.plot(middles, simulated.T, color=FAINT, linewidth=0.6)
    (data,) = axes.plot(middles, observed, "o-", color=INK, linewidth=1.8, markersize=3.5)
    highest = max(simulated.max(), observed.max())
    density_axes(axes, highest, [lines[0], data], ["simulated", "observed"])
    axes.set_xlabel(short(model.target))
