"""Any report as Markdown, LaTeX or HTML, from the same parts that make its screen.

Users' text stays text in each: nothing in a name or a label can act as markup.
"""

import html
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from mlecli.report.terminal.layout import Facts, Grid, GridColumn, Page, as_text, visible

MARKDOWN_SPECIAL = re.compile(r"[\\`*<>|&~$^#@{]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]")
"""An underscore inside a word is plain text. So are square brackets, unless a link follows them;
escaped, they would be mathematics to R Markdown."""
LATEX_SPECIAL = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        # At the start of a row, these would be taken as options of the line break before it.
        **{mark: f"{{{mark}}}" for mark in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r'\texttt{"}',  # The default encoding has it in no other font.
    }
)
FIGURE_SPACE = "\u2007"
"""As wide as a digit."""


class Markup(ABC):
    def document(self, page: Page) -> str:
        return "\n\n".join(self._blocks(page)) + "\n"

    def _blocks(self, page: Page) -> Iterator[str]:
        for part in page:
            if isinstance(part, Grid):
                if columns := [column for column in part.columns if any(column.cells)]:
                    yield self.table(columns)
            elif isinstance(part, Facts):
                if part.rows:
                    yield self.facts([(visible(a.strip()), visible(b)) for a, b in part.rows])
            elif isinstance(part, Text):
                yield self.title(part.plain)
            elif text := as_text([part]).strip():
                yield self.verbatim(text.splitlines())

    @abstractmethod
    def table(self, columns: Sequence[GridColumn]) -> str: ...
    @abstractmethod
    def facts(self, rows: Sequence[tuple[str, str]]) -> str: ...
    @abstractmethod
    def title(self, text: str) -> str: ...
    @abstractmethod
    def verbatim(self, lines: Sequence[str]) -> str: ...


def _aligned(columns: Sequence[GridColumn], cells: Sequence[Sequence[str]]) -> list[list[str]]:
    """The rows, with each column padded to one width, so that the source reads as a table too."""
    padded = []
    for column, texts in zip(columns, cells, strict=True):
        width = max(3, *map(cell_len, texts))
        padded.append(
            [t.rjust(width) if column.numeric else set_cell_size(t, width) for t in texts]
        )
    return [list(row) for row in zip(*padded, strict=True)]


class Markdown(Markup):
    """GitHub's, which pandoc and Quarto read as well."""

    def table(self, columns: Sequence[GridColumn]) -> str:
        cells = [[self._escaped(text) for text in (c.heading, *c.cells)] for c in columns]
        headings, *rows = _aligned(columns, cells)
        rules = [
            "-" * (cell_len(heading) - 1) + (":" if column.numeric else "-")
            for column, heading in zip(columns, headings, strict=True)
        ]
        return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rules, *rows))

    def facts(self, rows: Sequence[tuple[str, str]]) -> str:
        return "\n".join(
            f"- **{self._escaped(label.rstrip(':'))}:** {self._escaped(text)}"
            if label
            else f"  {self._escaped(text)}"
            for label, text in rows
        )

    def title(self, text: str) -> str:
        return f"**{self._escaped(text)}**"

    def verbatim(self, lines: Sequence[str]) -> str:
        # A fence, unlike an indent, does not become part of a list that comes before it.
        fence = "`" * max([2, *(len(run) for line in lines for run in re.findall("`+", line))])
        return "\n".join([f"`{fence}", *lines, f"`{fence}"])

    def _escaped(self, text: str) -> str:
        return MARKDOWN_SPECIAL.sub(r"\\\g<0>", visible(text))


class Latex(Markup):
    """Tables for the booktabs package. All else is a comment, from which to write a caption."""

    def table(self, columns: Sequence[GridColumn]) -> str:
        if not any(column.heading for column in columns):
            return self.verbatim(as_text([Grid(columns)]).splitlines())
        cells = [[self._escaped(c.heading), *self._cells(c)] for c in columns]
        headings, *rows = (" & ".join(row) + r" \\" for row in _aligned(columns, cells))
        sides = "".join("r" if column.numeric else "l" for column in columns)
        top = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", headings, r"\midrule"]
        return "\n".join([*top, *rows, r"\bottomrule", r"\end{tabular}"])

    def facts(self, rows: Sequence[tuple[str, str]]) -> str:
        return self.verbatim([f"{label}: {text}" if label else text for label, text in rows])

    def title(self, text: str) -> str:
        return self.verbatim([text])

    def verbatim(self, lines: Sequence[str]) -> str:
        return "\n".join(f"% {line}" for line in lines)

    def _cells(self, column: GridColumn) -> Iterator[str]:
        """Numbers get a true minus sign, and stay aligned at the decimal point."""
        for line in column.lines():
            text, padding = self._escaped(line.strip()), len(line) - len(line.rstrip())
            if column.numeric and text:
                text = re.sub(r"(?<![a-zA-Z])-(?=[\d.]|inf)", "$-$", text)
                text += rf"\phantom{{{'0' * padding}}}" if padding else ""
            yield text

    def _escaped(self, text: str) -> str:
        """Doubled hyphens, quotes and commas are parted, or they would be set as one sign."""
        return re.sub(r"([-',])(?=\1)", r"\1{}", visible(text).translate(LATEX_SPECIAL))


class Html(Markup):
    """A fragment, with just the styles that alignment needs. A notebook adds its own."""

    def table(self, columns: Sequence[GridColumn]) -> str:
        cells = [
            [
                self._cell("th", column.heading, column.numeric),
                *(self._cell("td", line, column.numeric) for line in column.lines()),
            ]
            for column in columns
        ]
        headings, *rows = (f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True))
        head = [f"<thead>{headings}</thead>"] if any(c.heading for c in columns) else []
        start = '<table style="font-variant-numeric: tabular-nums">'
        return "\n".join([start, *head, "<tbody>", *rows, "</tbody>", "</table>"])

    def facts(self, rows: Sequence[tuple[str, str]]) -> str:
        lines = (f"<b>{self._escaped(label)}</b> {self._escaped(text)}" for label, text in rows)
        return "<p>" + "<br>\n".join(lines) + "</p>"

    def title(self, text: str) -> str:
        return f"<h4>{self._escaped(text)}</h4>"

    def verbatim(self, lines: Sequence[str]) -> str:
        return "<pre>" + html.escape("\n".join(lines)) + "</pre>"

    def _cell(self, tag: str, text: str, numeric: bool) -> str:
        """A number's padding on the right keeps it aligned at the decimal point."""
        content = self._escaped(text.strip())
        if numeric and content:
            content += FIGURE_SPACE * (len(text) - len(text.rstrip()))
        return f'<{tag} style="text-align: {"right" if numeric else "left"}">{content}</{tag}>'

    def _escaped(self, text: str) -> str:
        """A notebook sets what lies between two dollar signs as mathematics, if in one element."""
        return html.escape(visible(text)).replace("$", "<span>$</span>")


MARKUPS: dict[str, Markup] = {"markdown": Markdown(), "latex": Latex(), "html": Html()}
