"""Reports as Markdown, LaTeX and HTML: the same cells as the screen, and names that stay text."""

import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support import SAMPLES, cli, fit, simulate, sparse_truth, written

import mlecli

NAMES = ["a|b", "*c* _d_ `e`", "<b>&amp;</b>", "[f](g) $h$", "\\input{i} 5% ~#^", "j--k\x07"]


def tables(page):
    """The cells of each table in some HTML."""
    root = ElementTree.fromstring(f"<div>{page.replace('<br>', '')}</div>")
    assert not root.findall(".//td/*[.!='$']")
    return [
        [["".join(cell.itertext()).strip() for cell in row] for row in table.iter("tr")]
        for table in root.iter("table")
    ]


def rendered(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


@pytest.fixture(scope="module")
def awkward():
    frame = sparse_truth("gaussian", 40, len(NAMES))
    return fit(frame.set_axis([*NAMES, "y"], axis=1), "gaussian")


def test_markdown_and_html_hold_the_names_and_the_screens_figures(awkward):
    estimates = tables(awkward._repr_html_())[0]
    assert tables(rendered(awkward.to_markdown()))[0] == estimates
    assert [row[0] for row in estimates[2:]] == [*NAMES[:-1], "j--k\\x07"]
    screen = [line.split() for line in repr(awkward).splitlines()]
    assert all(" ".join(row).split() in screen for row in estimates)


def test_latex_escapes_names(awkward):
    lines = [line for line in awkward.to_latex().splitlines() if line and line[0] != "%"]
    assert lines[:2] == [r"\begin{tabular}{lrrrrr}", r"\toprule"] and lines[-1] == r"\end{tabular}"
    rows = [re.split(r"(?<!\\)&", line) for line in lines[5:-2]]
    assert {len(row) for row in rows} == {6}
    assert [row[0].strip() for row in rows] == [
        r"a\textbar{}b",
        r"{*}c{*} \_d\_ \textasciigrave{}e\textasciigrave{}",
        r"\textless{}b\textgreater{}\&amp;\textless{}/b\textgreater{}",
        r"{[}f{]}(g) \$h\$",
        r"\textbackslash{}input\{i\} 5\% \textasciitilde{}\#\textasciicircum{}",
        r"j-{}-k\textbackslash{}x07",
    ]
    assert rows[1][1].strip().startswith("$-$")


def test_a_table_to_paste_is_never_folded(tmp_path):
    path = written(sparse_truth("gaussian", 90, 50), tmp_path / "wide.csv")
    assert len(tables(cli("fit", path, "--format", "html").out)[0]) == 52


def test_every_command_and_result_has_them(tmp_path):
    rents, model = SAMPLES / "rents.csv", tmp_path / "model.json"
    for command, heading in [
        (["fit", rents, "--save", model, "--explain"], "estimate"),
        (["show", model], "estimate"),
        (["score", model, rents], "model"),
        (["inspect", rents], "role"),
        (["compare", rents, "--prior", "none"], "held out"),
    ]:
        assert heading in tables(rendered(cli(*command, "--format", "markdown").out))[0][0]
    latex = cli("show", model, "--format", "latex")
    assert "listing left out" in latex.err and "\\midrule" in latex.out
    frame = simulate("gaussian")
    results = [mlecli.inspect(frame), mlecli.compare(frame, prior="none")]
    for result in [*results, fit(frame, "gaussian").score(frame)]:
        assert tables(result._repr_html_())[0][1][0] in repr(result)
