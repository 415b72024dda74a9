"""Laplace noise on few tied rows is fitted and certified. Set MLECLI_EXAMPLES for a longer run."""

import os

import pytest
from quantile_cases import TiedCase

HARD = {
    113: "the only coefficient is 0, and not midway to the next row",
    930: "every target is 0",
    1097: "a faint lasso through every row, with a dual on its bound",
    1103: "a faint ridge, whose step along the face meets another row",
}


@pytest.mark.parametrize("seed", HARD, ids=HARD.get)
def test_a_hard_case(seed):
    TiedCase.drawn(seed).check()


@pytest.mark.parametrize("seed", range(100, 100 + int(os.environ.get("MLECLI_EXAMPLES", 100))))
def test_a_random_case(seed):
    TiedCase.drawn(seed).check()
