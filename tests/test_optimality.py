"""Every fit meets its optimality conditions, as checked by `support.assert_optimal`."""

import numpy as np
import pytest
from support import (
    NOISES,
    PAIRS,
    PENALISED,
    SMOOTH,
    assert_optimal,
    close,
    design,
    estimates,
    fit,
    loss_hessian,
    notes,
    prior_units,
    simulate,
    sparse_truth,
    terms,
)


@pytest.mark.parametrize("variant", ["plain", "no intercept", "weights and offset"])
@pytest.mark.parametrize(("noise", "prior"), PAIRS)
def test_every_pair(noise, prior, variant):
    frame, roles = simulate(noise), {}
    if variant == "weights and offset":
        rng = np.random.default_rng(3)
        frame = frame.assign(w=rng.uniform(0.1, 3, len(frame)), o=rng.normal(1, 0.3, len(frame)))
        roles = {"weights": "w"} | ({} if noise == "categorical" else {"offset": "o"})
    model = fit(
        frame,
        noise,
        prior,
        features="a,b,c,g",
        intercept=variant != "no intercept",
        weights_are="counts" if roles else None,
        **roles,
    )
    assert_optimal(frame, model, **roles)
    assert model.optimizer.optimality < 1e-7


@pytest.mark.parametrize("units", [{"standardize": False}, {"unpenalized": ["c", "g"]}], ids=str)
@pytest.mark.parametrize(("noise", "prior"), PENALISED)
def test_the_priors_units_and_exemptions(noise, prior, units):
    frame = simulate(noise)
    assert_optimal(frame, fit(frame, noise, prior, lambda_=20, **units), **units)


@pytest.mark.parametrize("noise", NOISES[:-1])
def test_an_overwhelming_lasso_leaves_the_fit_of_the_exempt_columns(noise):
    frame = simulate(noise, 151)
    model = fit(frame, noise, "laplace", lambda_=1e6, unpenalized="a")
    assert not estimates(model)[2:].any()
    close(model.loss, fit(frame, noise, features="a").loss)


@pytest.mark.parametrize("strength", [1e-6, 1e5])
@pytest.mark.parametrize(("noise", "prior"), PENALISED)
def test_very_weak_and_very_strong_priors(noise, prior, strength):
    frame = simulate(noise, 101)
    assert_optimal(frame, fit(frame, noise, prior, lambda_=strength))


@pytest.mark.parametrize("jitter", [0, 1e-2, 1e-7])
@pytest.mark.parametrize(("noise", "prior"), PENALISED)
def test_duplicate_and_nearly_duplicate_columns(noise, prior, jitter):
    frame = simulate(noise)
    frame["twin"] = frame.a + jitter * np.random.default_rng(4).normal(size=len(frame))
    assert_optimal(frame, fit(frame, noise, prior))


@pytest.mark.parametrize("prior", [None, "gaussian", "laplace"])
def test_laplace_noise_with_many_ties(prior):
    frame = simulate("laplace", 300).round()
    assert_optimal(frame, fit(frame, "laplace", prior))


@pytest.mark.parametrize(("noise", "prior"), [pair for pair in PAIRS if pair[0] not in SMOOTH])
def test_enough_rows_to_be_screened(noise, prior):
    frame = simulate(noise, 12_000)
    assert_optimal(frame, fit(frame, noise, prior))


@pytest.mark.parametrize(("noise", "prior"), PENALISED)
def test_more_columns_than_rows(noise, prior):
    frame = sparse_truth(noise, 40, 320)
    model = fit(frame, noise, prior, unpenalized="x5")
    assert_optimal(frame, model, unpenalized=["x5"])
    assert prior == "gaussian" or (np.count_nonzero(estimates(model), axis=0) <= 40).all()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("columns", [5, 310])
@pytest.mark.parametrize("noise", SMOOTH)
def test_posterior_errors_are_from_the_inverse_hessian(noise, columns, intercept):
    frame = sparse_truth(noise, 40, columns).assign(g=list("pqrr") * 10)
    model = fit(frame, noise, "gaussian", intercept=intercept)
    x, beta = design(frame, model), estimates(model)
    outputs, units = beta.shape[1], prior_units(frame, model)
    hessian = loss_hessian(noise, frame, x, x @ beta) + np.diag(np.tile(6 * units**2, outputs))
    factor = 2 * model.parameters["sigma"] ** 2 if noise == "gaussian" else 1
    # Class intercepts sum to 0: add curvature along their sum, then take its variance away.
    along = np.tile(units == 0, outputs) * (outputs > 1) / np.sqrt(outputs)
    covariance = np.linalg.inv(hessian + np.outer(along, along)) - np.outer(along, along)
    close(model.coefficients.std_error, np.sqrt(factor * np.diag(covariance)), 1e-6)
    assert model.coefficients.p_value.isna().all()


@pytest.mark.parametrize(
    ("noise", "prior"), [pair for pair in PAIRS if "laplace" in pair and pair[1]] + [PAIRS[6]]
)
def test_a_figure_that_is_not_valid_is_not_given(noise, prior):
    table = fit(simulate(noise), noise, prior).coefficients
    assert table[["std_error", "ci_low", "ci_high", "p_value"]].isna().all(axis=None)


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_text_and_constant_columns_under_a_prior(prior):
    frame = simulate("gaussian").assign(two=["u", "v", "v"] * 50, same=7.0)
    model = fit(frame, "gaussian", prior)
    assert terms(model)[4:] == ["g[p]", "g[q]", "g[r]", "two[v]", "same"]
    assert estimates(model)[-1] == 0 and "same" in notes(model)
    assert_optimal(frame, model)
