"""The docs are true: their commands run and print what is shown, and no option is left out."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import SAMPLES, cli
from typer.main import get_command

from mlecli.cli.app import app

ROOT = SAMPLES.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DECIMAL = re.compile(r"-?\d+\.\d+")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def shell(command):
    done = subprocess.run(["sh", "-ec", command], capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and "error" not in done.stderr, done.stderr
    return done.stdout


def steady(screen):
    """The words and the decimals, less the certificate, which is rounding."""
    screen = re.sub(r"optimality .*", "", screen)
    return DECIMAL.sub("#", screen).split(), [float(n) for n in DECIMAL.findall(screen)]


@pytest.mark.parametrize(
    "name",
    [
        "README.md",
        "docs/idea.md",
        "docs/tutorial.md",
        "docs/mixtures.md",
        "docs/posterior.md",
        "docs/groups.md",
    ],
)
def test_commands_print_what_is_shown(scratch, name):
    shown = blocks(ROOT / name, "console")
    assert shown
    for block in shown:
        command, _, screen = block.partition("\n")
        (words, numbers), expected = steady(shell(command.removeprefix("$ "))), steady(screen)
        assert (words, numbers) == (expected[0], pytest.approx(expected[1], 1e-4, 0.015)), command


def test_other_commands_run(scratch):
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [line for line in lines if re.search(r"(^|\| )mlecli ", line)]
    assert len(commands) > 2
    for command in commands:
        assert shell(command if shutil.which("jq") else command.partition("| jq")[0])


def test_the_library_example_runs(scratch, capsys):
    (example,) = blocks(ROOT / "docs/python.md", "python")
    exec(example, {})
    assert "MAP fit of rent" in capsys.readouterr().out


def test_every_option_and_json_key_is_documented():
    text = "".join(page.read_text() for page in PAGES[1:])
    commands = get_command(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    flags = sorted(flag for flag in flags if flag.startswith("-"))
    keys = cli("fit", SAMPLES / "rents.csv", "--format", "json").json
    assert [name for name in [*flags, *keys] if not re.search(f"`{name}[` ]", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [heading.replace(" ", "-") for heading in headings], anchor
