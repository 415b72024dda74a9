"""What every likelihood and every prior must provide."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import (
    NOISES,
    PAIRS,
    SMOOTH,
    assert_same,
    close,
    design,
    estimates,
    fit,
    log_densities,
    observed,
    row_losses,
    simulate,
)

from mlecli.likelihoods import LIKELIHOODS, Response
from mlecli.priors import PRIORS


def case(noise):
    """A likelihood, its rows as a frame and as a response, and an eta of (outputs, rows)."""
    frame = simulate(noise, 40)
    kind = LIKELIHOODS[noise]
    y, classes = pd.factorize(frame.y, sort=True) if kind.labelled else (frame.y, ())
    likelihood = kind(tuple(classes))
    trials = frame.m.to_numpy(float) if kind.has_trials else None
    eta = np.random.default_rng(1).normal(size=(likelihood.outputs, len(frame)))
    return likelihood, frame, Response(np.asarray(y, dtype=float), trials), eta


def test_these_tests_cover_every_registered_model():
    assert list(LIKELIHOODS) == NOISES
    assert {prior for _, prior in PAIRS} == {None, *PRIORS}


@pytest.mark.parametrize("noise", NOISES)
def test_loss_and_density_are_scipys(noise):
    likelihood, frame, response, eta = case(noise)
    excess = likelihood.excess(eta, response)
    close(excess + likelihood.least_loss(response), row_losses(noise, frame, eta.T), 1e-11)
    total = float(likelihood.total(excess, np.ones(len(frame))))
    value = likelihood.log_likelihood(total, len(frame), 7.5)
    value += likelihood.best_log_likelihood(response).sum()
    close(value, log_densities(noise, frame, eta.T, 7.5).sum(), 1e-11)
    assert (excess >= 0).all()


@pytest.mark.parametrize("noise", SMOOTH)
def test_derivatives_match_finite_differences(noise):
    likelihood, _, response, eta = case(noise)
    outputs = np.arange(len(eta))
    for output, step in enumerate(1e-5 * np.eye(len(eta))[..., None]):
        above, below = (likelihood.excess_and_slope(eta + s, response) for s in (step, -step))
        slope = likelihood.excess_and_slope(eta, response)[1][output]
        curvature = likelihood.curvature(eta, response, (outputs, outputs * 0 + output))
        close(slope, (above[0] - below[0]) / 2e-5, 1e-6)
        close(curvature, (above[1] - below[1]) / 2e-5, 1e-6)


@pytest.mark.parametrize("noise", SMOOTH)
def test_extreme_predictors_stay_finite_and_leading_axes_are_separate_fits(noise):
    likelihood, _, response, eta = case(noise)
    stacked = np.stack([eta, 1e4 * eta])
    excess, slope = likelihood.excess_and_slope(stacked, response)
    assert np.isfinite(excess).all() and np.isfinite(slope).all()
    close(excess[0], likelihood.excess(eta, response), 1e-14)
    close(likelihood.mean(likelihood.link(likelihood.mean(eta))), likelihood.mean(eta))


@pytest.mark.parametrize(("name", "law"), [("gaussian", stats.norm), ("laplace", stats.laplace)])
def test_a_penalty_is_minus_the_log_prior(name, law):
    prior, scale, factor = PRIORS[name], 0.7, 3.0
    w, unit = np.array([-2, 0, 0.3]), np.array([1, 2, 5.0])
    (l1, l2), strength = prior.weights(unit), prior.strength(scale, factor)
    cost = strength * (l1 * np.abs(w) + l2 * w**2) / factor
    close(prior.log_normaliser(scale) - cost, law.logpdf(unit * w, scale=scale), 1e-12)
    close(prior.scale(strength, factor), scale, 1e-12)


@pytest.mark.parametrize(("noise", "prior"), PAIRS)
def test_the_reported_log_likelihood_is_complete(noise, prior):
    frame = simulate(noise)
    model = fit(frame, noise, prior)
    eta, scale = design(frame, model) @ estimates(model), [*model.parameters.values(), None][0]
    close(model.log_likelihood, log_densities(noise, frame, eta, scale).sum(), 1e-9)


@pytest.mark.parametrize(
    ("noise", "prior", "more"),
    [(*pair, {}) for pair in PAIRS]
    + [(noise, None, {"se": "robust", "test_terms": True}) for noise in NOISES[:-1]]
    + [(noise, None, {"cluster": "site", "test_terms": True}) for noise in NOISES[:-1]]
    + [
        ("gaussian", "laplace", {"prior_scale": 0.2}),
        ("poisson", "gaussian", {"tune": "evidence"}),
    ],
    ids=str,
)
def test_weights_are_repeats_in_every_figure(noise, prior, more):
    frame = simulate(noise, 100)
    frame = frame.assign(w=np.random.default_rng(2).integers(0, 4, 100), site=frame.index % 17)
    repeated = frame.loc[frame.index.repeat(frame.w)]
    more = more | {"features": "a,b,c,g"}
    weighted = fit(frame, noise, prior, weights="w", **more)
    plain = fit(repeated, noise, prior, **more)
    unlike = ("optimizer", "rows", "notes", "weights_are")
    assert_same(weighted.to_dict(), plain.to_dict(), 1e-6, unlike)
    assert_same(weighted.score(frame).to_dict(), plain.score(repeated).to_dict(), 1e-6, unlike)
    assert weighted.to_dict()["rows"]["used"] == (frame.w > 0).sum()


@pytest.mark.parametrize("more", [{}, {"se": "robust"}, {"test_terms": True}], ids=str)
@pytest.mark.parametrize("noise", ["categorical", "binomial"])
def test_two_classes_and_single_trials_equal_bernoulli(noise, more):
    frame = simulate("bernoulli")
    frame["y"] = (frame.y == "yes").astype(int)
    other = fit(frame.assign(m=1) if noise == "binomial" else frame, noise, **more).to_dict()
    expected = fit(frame, "bernoulli", **more).to_dict()
    for key in ("coefficients", "log_likelihood", "aic", "bic", "tests"):
        assert_same(other[key], expected[key], 1e-7, ("class",))


@pytest.mark.parametrize(("prior", "strength"), [("gaussian", 1.5), ("laplace", 3.0)])
def test_two_classes_under_a_prior_share_bernoullis_weights(prior, strength):
    frame = simulate("bernoulli").drop(columns="g")
    both = estimates(fit(frame, "categorical", prior))
    one = estimates(fit(frame, "bernoulli", prior, lambda_=strength))
    close(both[:, 1] - both[:, 0], one[:, 0])
    close(both[0].sum(), 0)


@pytest.mark.parametrize("noise", NOISES)
def test_with_no_features_the_distribution_itself_is_fitted(noise):
    frame = simulate(noise)
    y = observed(noise, frame)
    expected = {
        "gaussian": {"mu": y.mean(), "sigma": y.std()},
        "bernoulli": {"p": y.mean()},
        "categorical": {"p": frame.y.value_counts(normalize=True).sort_index().to_dict()},
        "binomial": {"p": y.mean() / np.mean(frame.get("m", 1))},
        "poisson": {"rate": y.mean()},
        "laplace": {"mu": np.median(y), "b": np.abs(y - np.median(y)).mean()},
        "uniform": {"low": y.min(), "high": y.max(), "half_width": np.ptp(y) / 2},
    }[noise]
    parameters = fit(frame, noise, features="").parameters
    assert_same(dict(sorted(parameters.items())), dict(sorted(expected.items())))
