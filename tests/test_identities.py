"""Identities between fits: weights as repeats, two classes as bernoulli, no features."""

import numpy as np
import pytest
from support import (
    NOISES,
    PAIRS,
    assert_same,
    close,
    design,
    estimates,
    fit,
    log_densities,
    observed,
    simulate,
)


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
