"""Tables and paragraphs for the screen. No number is ever cut short, and users' text stays text."""

import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from rich import box
from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

Page = Iterable[RenderableType]
NARROWEST = 40
STEP_LABEL = 14
GAP = 2
MOST_DECIMALS = 7
MOST_ROWS, FIRST_ROWS = 40, 30
"""A table with more rows than the first is folded to the second."""
T = TypeVar("T")


def visible(text: str) -> str:
    """Control characters are written out, so that a terminal shows them and does not obey them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else ascii(c)[1:-1] for c in text)


def number(value: float | None, digits: int = 6) -> str:
    """To `digits` significant digits, but with every digit before the point."""
    if value is None:
        return ""
    if 10 ** (digits - 2) <= abs(value) < 1e12:
        return f"{value:.{max(digits - 1 - int(math.log10(abs(value))), 0)}f}"
    return f"{value + 0.0:.{digits}g}"


def rounded_to(error: float | None, value: float | None) -> str:
    """To the decimal place of the error's second digit, as figures are published."""
    if value is None or not error:
        return number(value, 4)
    decimals = 1 - math.floor(math.log10(error))
    if decimals > MOST_DECIMALS or abs(value) >= 1e12:
        return number(value, min(max(len(f"{abs(value) / error:.0f}") + 1, 2), 15))
    return f"{value:.{max(decimals, 0)}f}"


def total(value: float | None) -> str:
    """A sum over rows, in which a difference of 0.01 can matter however large it is."""
    if value is None:
        return "infinite"
    return f"{value:.2f}" if 1e3 <= abs(value) < 1e12 else number(value)


def p_value(value: float | None) -> str:
    if value is None:
        return ""
    return "<1e-300" if value < 1e-300 else f"{value:.1e}" if value < 1e-3 else f"{value:.3f}"


def title(text: str) -> Text:
    return Text(visible(text), style="bold")


@dataclass(frozen=True)
class GridColumn:
    heading: str
    cells: Sequence[str]
    style: str = ""
    numeric: bool = True

    def lines(self) -> list[str]:
        """Numbers are aligned at the decimal point."""
        if not self.numeric:
            return [visible(cell) for cell in self.cells]
        # A word, such as "aliased", stands at the right and takes no part in that.
        parts = [
            cell.partition("." if "." in cell else "e-" if "e-" in cell else "e+")
            for cell in self.cells
            if not cell.isalpha()
        ]
        before = max((len(whole) for whole, _, _ in parts), default=0)
        after = max((len(point + rest) for _, point, rest in parts), default=0)
        aligned = (
            whole.rjust(before) + (point + rest).ljust(after) for whole, point, rest in parts
        )
        return [cell if cell.isalpha() else next(aligned) for cell in self.cells]


@dataclass(frozen=True)
class Grid:
    """A table as wide as it needs to be. On a terminal, long names fold; numbers never do."""

    columns: Sequence[GridColumn]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = [column for column in self.columns if any(column.cells)]
        headings = [visible(column.heading) for column in columns]
        cells = [column.lines() for column in columns]
        widths = [max(map(cell_len, [h, *lines])) for h, lines in zip(headings, cells, strict=True)]
        over = sum(widths) + GAP * len(widths) - options.max_width
        texts = [place for place, column in enumerate(columns) if not column.numeric]
        if over > 0 and texts and console.is_terminal:
            widest = max(texts, key=widths.__getitem__)
            widths[widest] = max(widths[widest] - over, min(widths[widest], 16))
            cells = _folded(cells, widest, widths[widest])
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
        body: list[list[Segment]] = []
        for column, heading, lines, width in zip(columns, headings, cells, widths, strict=True):
            table.add_column(
                Text(heading), justify="right" if column.numeric else "left", width=width
            )
            style, gap = console.get_style(column.style or "none"), " " * (GAP if body else 1)
            padded = (
                line.rjust(width) if column.numeric else set_cell_size(line, width)
                for line in lines
            )
            body.append([Segment(gap + line, style) for line in padded])
        if any(headings):
            yield from console.render(table, options.update(width=sum(widths) + GAP * len(widths)))
        # A Table would measure and crop each cell again, which for 10,000 rows takes a second.
        for row in zip(*body, strict=True):
            yield from (*row, Segment.line())


def _folded(cells: list[list[str]], place: int, width: int) -> list[list[str]]:
    folded: list[list[str]] = [[] for _ in cells]
    for row in zip(*cells, strict=True):
        pieces = chop_cells(row[place], width) or [""]
        for index, lines in enumerate(folded):
            lines += pieces if index == place else [row[index], *[""] * (len(pieces) - 1)]
    return folded


@dataclass(frozen=True)
class Facts:
    """Labels, each with a text that wraps beside it."""

    rows: Sequence[tuple[str, str]]
    style: str = "dim"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        indent = max((len(label) for label, _ in self.rows), default=0) + GAP + 1
        for label, text in self.rows:
            width = max(options.max_width - indent, 24)
            lines = textwrap.wrap(
                visible(text), width, break_long_words=False, break_on_hyphens=False
            )
            for line in lines or [""]:
                yield Segment(f" {label}".ljust(indent), console.get_style(self.style))
                yield Segment(line + "\n")
                label = ""


def step_facts(lines: Iterable[tuple[str, str]]) -> Facts:
    """The steps of a derivation, whose texts line up from one section to the next."""
    return Facts([(label.ljust(STEP_LABEL), text) for label, text in lines])


def folded(rows: Sequence[T]) -> Sequence[T]:
    return rows if len(rows) <= MOST_ROWS else rows[:FIRST_ROWS]


def left_out(count: int, what: str) -> Page:
    if count:
        yield Facts([("…", f"{count:,} {what}; --all shows them")])


def notes(lines: Sequence[str]) -> Page:
    if lines:
        yield ""
        yield Facts([("note", line) for line in lines], "yellow")


def unwrapped(text: str) -> RenderableType:
    """A line that must survive being copied, such as a command."""
    return Segments([Segment(f" {visible(text)}\n")])


def show(page: Page, console: Console) -> None:
    console.width = max(console.width, NARROWEST)
    with console.capture() as captured:
        for part in page:
            console.print(part, crop=False)
    console.file.write("".join(line.rstrip(" ") + "\n" for line in captured.get().splitlines()))


def as_text(page: Page) -> str:
    file = io.StringIO()
    show(page, Console(file=file, width=80, force_terminal=False, force_jupyter=False))
    return file.getvalue().rstrip("\n")
