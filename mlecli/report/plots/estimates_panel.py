"""The panel of estimates and their intervals. Each dot stands at the figure printed beside it.

So that the dots compare, a number's weight is per the power of ten nearest its standard deviation.
"""

import math
from dataclasses import dataclass
from functools import partial

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from mlecli.arrays import Floats
from mlecli.design.expressions import MISSING
from mlecli.design.recipe import INTERCEPT
from mlecli.errors import counted, listing
from mlecli.model.fitted import Fitted
from mlecli.model.parts import Estimate
from mlecli.report.plots.style import (
    BLUE,
    FAINT,
    INK,
    MUTED,
    ORANGE,
    Panel,
    inches,
    short,
    term_name,
)
from mlecli.report.terminal.layout import number
from mlecli.report.terminal.term_tables import shown_value

MOST_TERMS = 20
MOST_MARKED = 5
"""The places kept for terms with no finite estimate, when not all terms can be shown."""
FEWEST_PLACES = 5
TERM_HEIGHT, NAME_WIDTH = 0.185, 2.2
"""In inches."""
AXIS = "weight × standard deviation of its column"  # noqa: RUF001
UNIT_OPERATIONS = (MISSING, "spline", "natural spline")
"""Their values have no units."""
LARGEST_LOG = 200.0


@dataclass(frozen=True)
class Term:
    estimate: Estimate
    spread: float
    unit: float
    """The change in its column that the dot is the effect of."""
    as_ratio: bool

    @property
    def size(self) -> float:
        return abs(self.estimate.estimate or 0.0) * self.spread

    def drawn(self, weight: float) -> float:
        value = weight * self.unit
        return math.exp(min(max(value, -LARGEST_LOG), LARGEST_LOG)) if self.as_ratio else value

    @property
    def figure(self) -> str:
        weight = self.estimate.estimate
        if weight is None:
            return (
                "0"
                if self.as_ratio and self.estimate.direction == -1
                else shown_value(self.estimate)
            )
        return number(self.drawn(weight), 4)


def panel(model: Fitted, spread: Floats) -> Panel:
    recipe, ratio = model.recipe, model.likelihood.ratio
    features = recipe.width > recipe.intercept
    intercepts = tuple(each for each in model.estimates if features and each.term == INTERCEPT)
    weights = [each for each in model.estimates if not features or each.term != INTERCEPT]
    plain = [each for each in weights if each.term not in recipe.basis_terms]
    as_ratio = model.exponentiate and bool(plain)
    spreads = dict(zip(recipe.terms, spread, strict=True))
    units = _units(model, spreads)
    terms = [
        Term(each, spreads[each.term], units.get(each.term, 1.0), as_ratio)
        for each in (plain if as_ratio else weights)
    ]
    shown = _chosen(terms)
    caption = [_intervals(model), _selection(terms, shown)]
    if as_ratio and len(plain) < len(weights):
        caption.append("A curve's columns have no ratios, and are left out.")
    if features:
        if any(term.unit != 1 for term in shown):
            caption.append("A number's step is the power of ten nearest its standard deviation.")
        caption.append(_intercepts(intercepts))
    else:
        usual = {
            name: value for name, value in model.parameters.items() if isinstance(value, float)
        }
        caption += [f"Fitted {name}: {number(value, 4)}." for name, value in usual.items()]
    axis = (ratio or "estimate") if features else (ratio or "estimate").removesuffix(" ratio")
    axis = f"log {axis}" if ratio and not as_ratio else axis
    height = max(TERM_HEIGHT * len(shown), Panel.height)
    return Panel("Estimates", " ".join(caption), partial(_paint, shown, axis, features), height)


def _units(model: Fitted, spreads: dict[str, float]) -> dict[str, float]:
    """Of the terms that hold a number, other than one that runs from 0 to 1."""
    ranges = model.training.ranges if model.training else {}
    return {
        term: 10.0 ** round(math.log10(spreads[term] or 1.0))
        for feature in model.recipe.features
        if any(
            ranges.get(n.name) != (0, 1) and n.expression.operation not in UNIT_OPERATIONS
            for n in feature.numbers
        )
        for term in feature.terms()
    }


def _chosen(terms: list[Term]) -> list[Term]:
    """All in the report's order, or else the largest first."""
    if len(terms) <= MOST_TERMS:
        return terms
    marked = [term for term in terms if term.estimate.status != "ok"]
    marked.sort(key=lambda term: term.estimate.status == "aliased")
    finite = sorted((t for t in terms if t.estimate.status == "ok"), key=lambda term: -term.size)
    marked = marked[: max(MOST_MARKED, MOST_TERMS - len(finite))]
    return finite[: MOST_TERMS - len(marked)] + marked


def _intervals(model: Fitted) -> str:
    if model.uncertainty is None:
        return "No intervals: none would be valid for this fit."
    kind = "posterior" if model.uncertainty.kind == "posterior" else "confidence"
    return f"Bars are {100 * model.uncertainty.level:.10g}% {kind} intervals."


def _selection(terms: list[Term], shown: list[Term]) -> str:
    sentences = []
    if len(shown) < len(terms):
        finite = sum(term.estimate.status == "ok" for term in shown)
        text = f"The {finite} largest of {counted(len(terms), 'weight')} are shown"
        if marked := sum(term.estimate.status != "ok" for term in terms):
            text += f", and {len(shown) - finite} of the {marked:,} with no finite estimate"
        sentences.append(f"{text}.")
    if zeros := sum(term.estimate.estimate == 0 for term in terms):
        sentences.append(f"Weights at exactly 0: {zeros:,} of {len(terms):,}.")
    return " ".join(sentences)


def _intercepts(intercepts: tuple[Estimate, ...]) -> str:
    figures = [shown_value(e) + (f" ({short(e.label, 13)})" if e.label else "") for e in intercepts]
    return f"Intercept{'s' * (len(figures) > 1)}: {listing(figures, 4)}." if figures else ""


def _paint(terms: list[Term], axis: str, from_zero: bool, axes: Axes) -> None:
    as_ratios = any(term.as_ratio for term in terms)
    if as_ratios:
        axes.set_xscale("log")
    if from_zero:
        axes.axvline(1 if as_ratios else 0, color=FAINT, linewidth=1)
    for place, term in enumerate(terms):
        if term.estimate.estimate is None:
            _mark(axes, place, term.estimate)
        else:
            _point(axes, place, term, from_zero)
    for most in 36, 28, 22, 16:
        names = [
            term_name(term.estimate.term, term.estimate.label, most)
            + ("" if term.unit == 1 else f", per {term.unit:g}")
            for term in terms
        ]
        axes.set_yticks(range(len(terms)), names)
        if max(map(inches, axes.get_yticklabels())) <= NAME_WIDTH:
            break
    for place, (term, name) in enumerate(zip(terms, axes.get_yticklabels(), strict=True)):
        colour = INK if term.size else ORANGE if term.estimate.status == "diverges" else MUTED
        name.set_color(colour)
        axes.annotate(
            term.figure,
            (1, place),
            xycoords=axes.get_yaxis_transform(),
            xytext=(8, 0),
            textcoords="offset points",
            va="center_baseline",
            color=colour,
        )
    spare = max(FEWEST_PLACES - len(terms), 0) / 2 + 0.6
    axes.set_ylim(len(terms) - 1 + spare, -spare)
    axes.margins(x=0.08)
    if as_ratios:
        _ratio_ticks(axes)
    else:
        axes.locator_params(axis="x", nbins=5)
    axes.tick_params(axis="y", length=0, pad=6)
    axes.grid(False, axis="x")
    axes.spines["left"].set_visible(False)
    axes.set_xlabel(axis)


def _ratio_ticks(axes: Axes) -> None:
    low, high = axes.get_xlim()
    steps = (1, 2, 5) if high < 300 * low else (1,)
    axes.xaxis.set_major_locator(
        MaxNLocator(5) if high < 6 * low else LogLocator(subs=steps, numticks=8)
    )
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def _point(axes: Axes, place: int, term: Term, from_zero: bool) -> None:
    estimate, weight = term.estimate, term.estimate.estimate or 0.0
    value = term.drawn(weight)
    if estimate.ci_low is not None and estimate.ci_high is not None:
        ends = term.drawn(estimate.ci_low), term.drawn(estimate.ci_high)
        axes.plot(ends, [place, place], color=BLUE, linewidth=2, alpha=0.55)
    elif from_zero:
        axes.plot([term.drawn(0), value], [place, place], color=FAINT, linewidth=1, linestyle=":")
    edge, face = (BLUE, BLUE) if weight else (MUTED, "white")
    axes.plot(value, place, "o", color=edge, markerfacecolor=face, markersize=5.5 if weight else 4)


def _mark(axes: Axes, place: int, estimate: Estimate) -> None:
    """An arrowhead at each edge that a term may run off to, and a word for why it has no point."""
    across, diverges = axes.get_yaxis_transform(), estimate.status == "diverges"
    for direction, edge, arrow in (-1, 0.012, "<"), (1, 0.988, ">"):
        if diverges and estimate.direction in (direction, None):
            axes.plot(edge, place, arrow, color=ORANGE, transform=across, scalex=False)
    edge, side = {1: (0.95, "right"), -1: (0.05, "left")}.get(
        estimate.direction or 0, (0.5, "center")
    )
    axes.text(
        edge,
        place,
        "diverges" if diverges else "left out of the fit",
        transform=across,
        ha=side,
        va="center",
        size=8,
        style="italic",
        color=ORANGE if diverges else MUTED,
        bbox={"facecolor": "white", "edgecolor": "none", "pad": 1.5},
    )
