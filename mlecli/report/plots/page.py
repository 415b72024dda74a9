"""The page: a heading, the fit's own panels, and under a prior a second row about that."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from mlecli.errors import counted
from mlecli.model.fitted import Fitted
from mlecli.report.plots import checks_panel, curve_panel, estimates_panel, prior_panels
from mlecli.report.plots.bayes_panels import bayes_rows
from mlecli.report.plots.levels_panel import level_panels
from mlecli.report.plots.style import MUTED, Panel, inches, short, styled
from mlecli.report.terminal.layout import number, total
from mlecli.report.terminal.screen import loss_title, prior_title
from mlecli.workflows.diagnostics import Diagnostics

DOTS_PER_INCH = 105
# Lengths are in inches.
WIDTH, MARGIN, GUTTER = 13.0, 0.45, 0.45
HEADING, TITLE, LINE, FOOT = 1.15, 0.42, 0.165, 0.85
CAPTION = {"size": 8.5, "color": MUTED, "linespacing": 1.35}


@dataclass(frozen=True)
class Poster:
    heading: str
    facts: Sequence[str]
    rows: Sequence[Sequence[Panel]]


def render(poster: Callable[[], Poster], form: str, metadata: dict[str, None]) -> bytes:
    file = io.BytesIO()
    with styled():
        _page(poster()).savefig(file, format=form, metadata=metadata)
    return file.getvalue()


def fit_poster(model: Fitted, diagnostics: Diagnostics) -> Poster:
    rows = bayes_rows(diagnostics.bayes)
    if diagnostics.curve:
        rows.append([curve_panel.panel(diagnostics.curve)])
    if model.update is None:
        estimates = [estimates_panel.panel(model, diagnostics.spread)] if model.estimates else []
        rows.append([*estimates, checks_panel.panel(model, diagnostics)])
        rows += [*level_panels(model), prior_panels.panels(model, diagnostics)]
    kind = "MAP" if model.prior else "Maximum-likelihood"
    return Poster(f"{kind} fit of {short(model.target, 50)}", _facts(model), rows)


def _page(poster: Poster) -> Figure:
    figure = Figure(dpi=DOTS_PER_INCH)
    FigureCanvasAgg(figure)
    laid = [_Row(figure, panels) for panels in poster.rows if panels]
    top = sum(row.height for row in laid)
    figure.set_size_inches(WIDTH, top + HEADING)
    _write(figure, MARGIN, top + 0.8, poster.heading, size=16, weight="bold")
    _write(figure, MARGIN, top + 0.46, "   ·   ".join(poster.facts), size=10, color=MUTED)
    for row in laid:
        row.paint(top)
        top -= row.height
    return figure


def _facts(model: Fitted) -> list[str]:
    facts = [loss_title(model)]
    if model.update:
        facts += [f"prior {model.update.prior}", f"posterior {model.update.posterior}"]
    elif model.prior:
        facts += [prior_title(model.prior), f"lambda {number(model.prior.strength, 4)}"]
    facts.append(counted(model.rows.used, "row"))
    return [*facts, f"log-likelihood {total(model.log_likelihood)}"]


def _write(figure: Figure, left: float, top: float, text: str, **look: object) -> None:
    figure.text(left, top, text, None, va="top", transform=figure.dpi_scale_trans, **look)


class _Row:
    """Panels side by side, with their axes level however long their captions are."""

    def __init__(self, figure: Figure, panels: Sequence[Panel]) -> None:
        self.figure, self.panels = figure, panels
        self.width = (WIDTH - 2 * MARGIN + GUTTER) / len(panels) - GUTTER
        self.captions = [self._wrapped(panel.caption) for panel in panels]
        self.above = TITLE + LINE * max(map(len, self.captions))
        self.tall = max(panel.height for panel in panels)
        self.height = self.above + self.tall + FOOT

    def _wrapped(self, caption: str) -> list[str]:
        lines, ruler = [""], self.figure.text(0, 0, "", CAPTION)
        room = self.width
        for word in caption.split():
            ruler.set_text(f"{word} ")
            if (length := inches(ruler)) > room:
                lines, room = [*lines, ""], self.width
            lines[-1], room = f"{lines[-1]} {word}".lstrip(), room - length
        ruler.remove()
        return lines

    def paint(self, top: float) -> None:
        for place, (panel, caption) in enumerate(zip(self.panels, self.captions, strict=True)):
            left = MARGIN + place * (self.width + GUTTER)
            _write(self.figure, left, top, panel.title, size=11.5, weight="bold")
            _write(self.figure, left, top - 0.26, "\n".join(caption), **CAPTION)
            self._fit_axes(panel, left, top - self.above - self.tall)

    def _fit_axes(self, panel: Panel, left: float, bottom: float) -> None:
        """Paint the axes, then narrow them by as much as their labels stick out."""
        page_height, dpi = self.figure.get_figheight(), self.figure.dpi

        def box(start: float, width: float) -> tuple[float, float, float, float]:
            return start / WIDTH, bottom / page_height, width / WIDTH, self.tall / page_height

        axes = self.figure.add_axes(box(left, self.width))
        panel.paint(axes)
        inner, outer = axes.bbox, axes.get_tightbbox(for_layout_only=True) or axes.bbox
        before, after = (inner.x0 - outer.x0) / dpi, (outer.x1 - inner.x1) / dpi
        axes.set_position(box(left + before, max(self.width - before - after, 1.0)))
