"""What the panels of a picture share: colours, type, and how names and numbers are written."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from matplotlib import font_manager, style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text
from rich.cells import cell_len, chop_cells

from mlecli.report.terminal.layout import visible

INK, MUTED, FAINT, GRID = "#1f2933", "#616e7c", "#b8c2cc", "#eceff2"
BLUE, ORANGE, GREEN = "#1769aa", "#d9620f", "#12886b"
PALE_BLUE = "#bcd7ec"
SERIES = (BLUE, ORANGE, GREEN, "#a8509b", "#b58900", "#3fa7d6")
FALLBACK_FONTS = ("Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS")


@dataclass(frozen=True)
class Panel:
    title: str
    caption: str
    paint: Callable[[Axes], None]
    height: float = 2.7
    """The least that its axes need, in inches."""


def styled() -> AbstractContextManager[None]:
    """Our settings, whatever the user's are. Text is never read as mathematics."""
    installed = font_manager.get_font_names()
    settings: dict[str, Any] = {
        "text.parse_math": False,
        "font.family": ["sans-serif", *(name for name in FALLBACK_FONTS if name in installed)],
        "font.size": 9,
        "text.color": INK,
        "axes.labelcolor": MUTED,
        "axes.edgecolor": FAINT,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.formatter.limits": (-4, 6),
        "grid.color": GRID,
        "xtick.color": FAINT,
        "ytick.color": FAINT,
        "xtick.labelcolor": MUTED,
        "ytick.labelcolor": MUTED,
        "legend.frameon": False,
        "legend.handlelength": 1.5,
        "svg.fonttype": "none",
        "svg.hashsalt": "mlecli",
        "pdf.fonttype": 42,
    }
    return style.context(["default", settings])


def short(text: str, most: int = 30) -> str:
    """A user's name on one line. A long one loses its middle, as levels differ at the end."""
    text = visible(text)
    if cell_len(text) <= most:
        return text
    half = (most - 1) // 2
    return f"{chop_cells(text, half)[0]}…{chop_cells(text[::-1], half)[0][::-1]}"


def term_name(term: str, label: str | None, most: int) -> str:
    prefix = "" if label is None else f"{short(label, most // 2 - 2)}: "
    return prefix + short(term, most - cell_len(prefix))


def inches(text: Text) -> float:
    """How wide a text is."""
    assert text.figure is not None
    return text.get_window_extent().width / text.figure.dpi


def legend(axes: Axes, handles: Sequence[Artist], names: Sequence[str], **where: Any) -> None:
    """Names are set afterwards, as matplotlib hides those that start with an underscore."""
    made = axes.legend(handles, ["name"] * len(names), **where)
    for text, name in zip(made.get_texts(), names, strict=True):
        text.set_text(name)


def density_axes(
    axes: Axes, highest: float, handles: Sequence[Artist], names: Sequence[str]
) -> None:
    """Curves that stand on the axis, with their legend in a row above them."""
    axes.set_ylim(0, 1.18 * highest)
    axes.set_yticks([])
    axes.margins(x=0)
    axes.grid(False)
    axes.spines["left"].set_visible(False)
    legend(axes, handles, names, loc="upper center", ncols=len(names), borderaxespad=0)


def message(text: str, axes: Axes) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, text, ha="center", va="center", color=MUTED, size=11)
