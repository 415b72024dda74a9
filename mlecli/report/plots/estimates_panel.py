"""The panel of estimates and their intervals, on a scale that compares across columns."""

from dataclasses import dataclass
from functools import partial

from matplotlib.axes import Axes

from mlecli.arrays import Floats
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
from mlecli.report.terminal.screen import shown_value

MOST_TERMS = 20
MOST_MARKED = 5
"""The places kept for terms with no finite estimate, when not all terms can be shown."""
FEWEST_PLACES = 5
TERM_HEIGHT, NAME_WIDTH = 0.185, 2.2
"""In inches."""
AXIS = "weight × standard deviation of its column"  # noqa: RUF001


@dataclass(frozen=True)
class Term:
    estimate: Estimate
    spread: float

    @property
    def size(self) -> float:
        return abs(self.estimate.estimate or 0.0) * self.spread


def panel(model: Fitted, spread: Floats) -> Panel:
    width, features = model.recipe.width, model.recipe.width > model.recipe.intercept
    spreads = dict(zip(model.recipe.terms, spread, strict=True))
    listed = features and INTERCEPT in model.listed_terms[:1]
    intercepts = model.estimates[::width] if listed else ()
    terms = [Term(each, spreads[each.term]) for each in model.estimates]
    if intercepts:
        del terms[::width]
    shown = _chosen(terms)
    caption = [_intervals(model), _selection(terms, shown)]
    if features:
        levels = any(feature.stays_codes for feature in model.recipe.features)
        caption.append("Indicators of three or more levels are not rescaled." * levels)
        caption.append("The numbers on the right are in the data's own units.")
        caption.append(_intercepts(intercepts))
    else:
        usual = {
            name: value for name, value in model.parameters.items() if isinstance(value, float)
        }
        caption += [f"Fitted {name}: {number(value, 4)}." for name, value in usual.items()]
    ratio = model.likelihood.ratio
    axis = AXIS if features else f"log {ratio.removesuffix(' ratio')}" if ratio else "estimate"
    height = max(TERM_HEIGHT * len(shown), Panel.height)
    return Panel("Estimates", " ".join(caption), partial(_paint, shown, axis, features), height)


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
    if from_zero:
        axes.axvline(0, color=FAINT, linewidth=1)
    for place, term in enumerate(terms):
        if term.estimate.estimate is None:
            _mark(axes, place, term.estimate)
        else:
            _point(axes, place, term, from_zero)
    for most in 36, 28, 22, 16:
        names = [term_name(term.estimate.term, term.estimate.label, most) for term in terms]
        axes.set_yticks(range(len(terms)), names)
        if max(map(inches, axes.get_yticklabels())) <= NAME_WIDTH:
            break
    for place, (term, name) in enumerate(zip(terms, axes.get_yticklabels(), strict=True)):
        colour = INK if term.size else ORANGE if term.estimate.status == "diverges" else MUTED
        name.set_color(colour)
        axes.annotate(
            shown_value(term.estimate),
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
    axes.locator_params(axis="x", nbins=5)
    axes.tick_params(axis="y", length=0, pad=6)
    axes.grid(False, axis="x")
    axes.spines["left"].set_visible(False)
    axes.set_xlabel(axis)


def _point(axes: Axes, place: int, term: Term, from_zero: bool) -> None:
    estimate, value = term.estimate, (term.estimate.estimate or 0.0) * term.spread
    if estimate.ci_low is not None and estimate.ci_high is not None:
        ends = estimate.ci_low * term.spread, estimate.ci_high * term.spread
        axes.plot(ends, [place, place], color=BLUE, linewidth=2, alpha=0.55)
    elif from_zero:
        axes.plot([0, value], [place, place], color=FAINT, linewidth=1, linestyle=":")
    edge, face = (BLUE, BLUE) if value else (MUTED, "white")
    axes.plot(value, place, "o", color=edge, markerfacecolor=face, markersize=5.5 if value else 4)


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
