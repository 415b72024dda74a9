"""Each option is declared once, and the command line is made from the declarations."""

from dataclasses import fields

import pytest
from support import SAMPLES, cli

import mlecli
from mlecli.cli import flags
from mlecli.options import Options

GROUPS = [member.type for member in fields(Options)]
DECLARED = {name: each for group in GROUPS for name, each in flags.of(group).items()}


@pytest.fixture
def received(monkeypatch):
    calls = []

    def fit(source, **keywords):
        calls.append(keywords)
        raise mlecli.BadInput("stopped")

    monkeypatch.setattr(mlecli, "fit", fit, raising=False)
    return lambda *words: cli("fit", SAMPLES / "rents.csv", *words) and calls.pop()


def test_no_two_groups_share_a_keyword():
    names = [member.name for group in GROUPS for member in fields(group)]
    assert len(names) == len(set(names))


def test_every_declared_option_reaches_the_library_and_no_other(received):
    assert received() == {"diagnostics": False, "brief": True}
    defaults = {member.name: member.default for group in GROUPS for member in fields(group)}
    for name, declared in DECLARED.items():
        flag = declared.flags.split()[0]
        if not declared.metavar:
            assert received(flag)[name] is not defaults[name]
        elif declared.kind is list:
            assert list(received(flag, "3", flag, "4")[name]) == ["3", "4"]
        else:
            assert received(flag, "3")[name] == declared.kind("3")
