"""Ill-conditioned designs against exact rational arithmetic; aliasing; perfect fits."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from support import (
    NOISES,
    assert_same,
    close,
    design,
    estimates,
    fit,
    notes,
    refusal,
    simulate,
    sparse_truth,
)

from mlecli import NoEstimate

RNG = np.random.default_rng(0)
U, V = RNG.uniform(size=(2, 40))
DESIGNS = {
    "degree 10": ({f"x{k}": (3 + 6 * U) ** k for k in range(1, 11)}, 1e-5),
    "timestamps": ({"t": np.rint(1.7e9 + 1e3 * U), "v": V}, 1e-9),
    "squared years": ({"t": np.rint(1990 + 30 * U), "t2": np.rint(1990 + 30 * U) ** 2}, 1e-8),
    "mean 1e9, spread 1": ({"u": 1e9 + U, "v": V - 1e9}, 1e-9),
    "1e-12 beside 1e12": ({"u": U * 1e-12, "v": V * 1e12}, 1e-10),
    "nearly equal": ({"u": U, "v": U + 1e-9 * V}, 1e-5),
}


def exact_least_squares(x, y):
    """Estimates and standard errors, by Gauss-Jordan elimination on fractions."""
    x, y = (np.frompyfunc(Fraction, 1, 1)(array) for array in (x, y))
    n, k = x.shape
    table = np.column_stack([x.T @ x, np.eye(k, dtype=int).astype(object), x.T @ y])
    for pivot in range(k):
        row = table[pivot] / table[pivot, pivot]
        table -= np.outer(table[:, pivot], row)
        table[pivot] = row
    variance = ((y - x @ table[:, -1]) ** 2).sum() / (n - k) * np.diag(table[:, k:-1])
    return table[:, -1].astype(float), np.sqrt(variance.astype(float))


@pytest.mark.parametrize("name", DESIGNS)
def test_least_squares_keeps_its_digits(name):
    columns, tolerance = DESIGNS[name]
    frame = pd.DataFrame(columns).assign(y=np.sin(5 * U) + V**2)
    model = fit(frame, "gaussian", se="model")
    beta, errors = exact_least_squares(design(frame, model), frame.y.to_numpy())
    np.testing.assert_allclose(model.coefficients.estimate, beta, rtol=tolerance)
    np.testing.assert_allclose(model.coefficients.std_error, errors, rtol=tolerance)


@pytest.mark.parametrize("noise", NOISES)
def test_raw_powers_fit_as_well_as_orthogonal_ones(noise):
    frame = simulate(noise, 300).drop(columns=["b", "c", "g"])
    t = np.tanh(frame.pop("a") / 2)
    raw = frame.assign(**{f"x{k}": (t + 4) ** k for k in range(1, 8)})
    tame = frame.assign(**{f"x{k}": np.cos(k * np.arccos(t)) for k in range(1, 8)})
    model = fit(raw, noise)
    assert set(model.coefficients.status) == {"ok"}
    close(model.loss, fit(tame, noise).loss, 1e-6)


ALIASES = {
    "copy": (lambda f: f.a, "multiple of a"),
    "rounded sum": (lambda f: 0.1 * f.a + f.b / 3, "combination of a and b"),
    "shifted": (lambda f: 1.8 * f.a + 32, "(intercept) and a"),
    "far shifted": (lambda f: f.a + 1e9, "(intercept) and a"),
    "indicator": (lambda f: (f.g == "p") * 1.0, "constant within the levels of g"),
    "constant": (lambda f: 0.1, "constant"),
    "zero": (lambda f: 0.0, "0 in every row"),
}


@pytest.mark.parametrize(
    ("noise", "alias"),
    [("gaussian", alias) for alias in ALIASES] + [(noise, "rounded sum") for noise in NOISES[1:]],
)
def test_the_later_column_is_aliased_and_the_rest_is_the_fit_without_it(noise, alias):
    frame, (make, cause) = simulate(noise, 151), ALIASES[alias]
    model, plain = fit(frame.assign(extra=make), noise), fit(frame, noise).to_dict()
    report = model.to_dict()
    extras = [row for row in report["coefficients"] if row["term"] == "extra"]
    assert {(row["status"], row["estimate"]) for row in extras} == {("aliased", None)}
    assert cause in notes(model)
    report["coefficients"] = [row for row in report["coefficients"] if row not in extras]
    assert_same(report, plain, 1e-6, ("optimizer", "notes"))


def test_nested_text_columns_are_aliased_and_tested_by_their_rank():
    frame = simulate("gaussian")
    frame["h"] = frame.g.where(frame.g != "r", np.where(frame.index % 2, "r1", "r2"))
    model = fit(frame, "gaussian", test_terms=True)
    assert list(model.coefficients.query("status == 'aliased'").term) == ["g[q]", "g[r]"]
    assert model.tests.set_index("term").df[["g", "h"]].tolist() == [0, 1]


@pytest.mark.parametrize("noise", ["gaussian", "laplace", "uniform"])
@pytest.mark.parametrize("slope", [0.3, 0])
def test_a_line_through_every_point(noise, slope):
    frame = pd.DataFrame({"x": U, "y": 0.7 + slope * U})
    model = fit(frame, noise)
    close(estimates(model)[:, 0], [0.7, slope], 1e-10)
    assert max(model.parameters.values()) < 1e-14
    assert model.coefficients.p_value.isna().all()
    assert [model.log_likelihood, model.aic, model.bic] == [None] * 3
    assert "every point" in repr(model) and "every point" in model.explain()


def test_tiny_noise_is_not_a_perfect_fit():
    model = fit(pd.DataFrame({"x": U, "y": 1 + U + 1e-11 * V}), "gaussian")
    noise = 1e-11 * (V - np.polyval(np.polyfit(U, V, 1), U))
    assert model.parameters["sigma"] == pytest.approx(noise.std(), rel=1e-3, abs=0)
    assert model.log_likelihood is not None


@pytest.mark.parametrize("columns", [11, 30, 400])
@pytest.mark.parametrize("noise", ["gaussian", "bernoulli", "categorical", "laplace", "uniform"])
def test_as_many_columns_as_rows_need_a_prior(noise, columns):
    assert "--prior" in refusal(NoEstimate, fit, sparse_truth(noise, 12, columns), noise)


@pytest.mark.parametrize(
    ("noise", "means"), [("poisson", [3, 5, 9]), ("binomial", [0.3, 0.5, 0.9])]
)
def test_a_saturated_table_is_fitted(noise, means):
    frame = pd.DataFrame({"g": list("pqr"), "m": 10, "y": [3, 5, 9]})
    close(fit(frame, noise, features="g").predict(frame).prediction, means)
