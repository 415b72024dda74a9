"""Laplace noise on few tied rows is fitted and certified. Set MLECLI_EXAMPLES for a longer run."""

import os

import numpy as np
import pandas as pd
import pytest
from quantile_cases import TiedCase

import mlecli
from mlecli.rows import passes
from mlecli.solvers.quantile import near_rows

HARD = {
    113: "the only coefficient is 0, and not midway to the next row",
    930: "every target is 0",
    1097: "a faint lasso through every row, with a dual on its bound",
    1103: "a faint ridge, whose step along the face meets another row",
    6187: "a lasso's zero that the fit reaches without touching its row",
    40639: "the same, under an elastic net",
}


@pytest.mark.parametrize("seed", HARD, ids=HARD.get)
def test_a_hard_case(seed):
    TiedCase.drawn(seed).check()


@pytest.mark.parametrize("seed", range(100, 100 + int(os.environ.get("MLECLI_EXAMPLES", 100))))
def test_a_random_case(monkeypatch, seed):
    if seed % 2:  # Levels stay codes, and are eliminated, as they are in a large table.
        monkeypatch.setattr(passes, "WRITE_OUT_CELLS", 0)
    TiedCase.drawn(seed).check()


@pytest.mark.parametrize(("prior", "quantile"), [("laplace", 0.5), ("gaussian", 0.8)])
@pytest.mark.parametrize("step", [1e-9, 3.0])
def test_screening_rows_leaves_the_held_out_curve_as_it_is(monkeypatch, prior, quantile, step):
    random = np.random.default_rng(0)
    x = random.normal(size=(3, 2_500))
    y = step * np.rint((x[0] + random.laplace(size=2_500)) / step)
    table = pd.DataFrame({"a": x[0], "b": x[1], "c": x[2], "y": y})
    options = {"noise": "laplace", "prior": prior, "quantile": quantile, "folds": 3}
    screened = mlecli.fit(table, **options)
    monkeypatch.setattr(near_rows, "FEW_ROWS", np.inf)
    whole = mlecli.fit(table, **options)
    # Where one vertex is the optimum over a range of lambdas, either may choose any of them.
    assert screened.loss == pytest.approx(whole.loss, rel=1e-7)
    assert screened.prior.tuning.means == pytest.approx(whole.prior.tuning.means, rel=2e-5)
