"""Separation among levels that stay codes, as thousands do, under the independent checker."""

import os

import numpy as np
import pytest
from random_cases import Case
from test_random_designs import check

from mlecli.rows import passes
from mlecli.solvers import many_levels


@pytest.mark.parametrize("noise", ["bernoulli", "binomial", "poisson", "categorical"])
def test_a_limit_among_coded_levels_is_the_true_one(monkeypatch, noise):
    monkeypatch.setattr(passes, "WRITE_OUT_CELLS", 0)
    monkeypatch.setattr(many_levels, "are_many", lambda *_: True)
    random, outcomes = np.random.default_rng(0), []
    for seed in range(int(os.environ.get("MLECLI_EXAMPLES", 12))):
        rows, columns, signal = (
            random.choice(each) for each in ([15, 40], [1, 2], [1.0, 3.0, 8.0])
        )
        switches = map(bool, random.random(4) < [0.2, 0.5, 0.3, 0.7])
        outcomes.append(check(Case(noise, "none", {}, rows, columns, 5, signal, *switches, seed)))
    assert "a limit" in outcomes
