"""The command line's options, the library's keywords and the option classes are one list."""

from dataclasses import fields
from inspect import signature
from typing import get_type_hints

import pytest

from mlecli import options
from mlecli.cli import compare, fit, inspect, score
from mlecli.cli import options as flags
from mlecli.likelihoods import LIKELIHOODS
from mlecli.priors import PRIORS
from mlecli.reading import ReadOptions

GROUPS = ReadOptions, options.ColumnOptions, options.PriorOptions, options.InferenceOptions


def test_the_keywords_are_the_fields_of_the_groups():
    declared = [item for group in GROUPS for item in get_type_hints(group).items()]
    assert dict(declared) == get_type_hints(options.FitKeywords)
    assert len(declared) == len(dict(declared))


@pytest.mark.parametrize(
    ("module", "keywords", "named"),
    [
        (fit, options.FitKeywords, {"noise"}),
        (compare, options.CompareKeywords, {"noise", "prior"}),
        (inspect, options.ColumnKeywords, set()),
        (score, options.ReadKeywords, {"missing"}),
    ],
)
def test_each_command_takes_the_keywords_of_its_library_call(module, keywords, named):
    own = {"context", "paths", "model", "form", "explain", "whole", "save", "plot"}
    taken = set(signature(module.command).parameters) - own
    assert taken == set(get_type_hints(keywords)) - {"diagnostics"} | named


def test_each_switch_turns_its_default_over():
    defaults = {field.name: field.default for group in GROUPS for field in fields(group)}
    switches = [name for name, option in flags.EVERY.items() if option.kind is bool]
    assert flags.keywords(dict.fromkeys(switches, True)) == {s: not defaults[s] for s in switches}
    assert flags.keywords(dict.fromkeys(switches, False)) == {}


def test_the_choices_are_the_registries():
    assert tuple(LIKELIHOODS) == flags.NOISES
    assert ("none", *PRIORS) == flags.PRIORS
    assert flags.EVERY["tune"].choices == options.TUNING_RULES
