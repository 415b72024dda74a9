"""What every registered likelihood and prior must do. A new one is tested here with no edit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special
from statsmodels.tools.numdiff import approx_hess3
from support import assert_same, close

import mlecli
from mlecli.likelihoods import LIKELIHOODS, Response
from mlecli.priors import PRIORS
from mlecli.solvers.solver import solver_of

ROWS = 150
SMOOTH = [name for name, kind in LIKELIHOODS.items() if solver_of(kind).has_hessian]
PAIRS = [
    (noise, prior)
    for noise, kind in LIKELIHOODS.items()
    for prior in (None, *PRIORS)
    if kind.summed or prior is None
]


def table(noise):
    """Two columns, and the first of some untidy targets that the likelihood takes."""
    support, rng = LIKELIHOODS[noise].support, np.random.default_rng(7)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 2)), columns=["a", "b"])
    signal = 0.4 + 0.6 * frame.a.to_numpy() - 0.3 * frame.b.to_numpy()
    if support.labelled:
        cuts = np.linspace(-1, 1.5, (support.class_count or 4) - 1)
        return frame.assign(y=np.searchsorted(cuts, signal + rng.logistic(size=ROWS)))
    if support.has_trials:
        return frame.assign(
            m=(m := rng.integers(1, 9, ROWS)), y=rng.binomial(m, special.expit(signal))
        )
    claims = rng.poisson(np.exp(signal))
    targets = [
        signal + rng.standard_t(3, ROWS),
        rng.gamma(2.0 * claims),
        rng.gamma(3, np.exp(signal)),
        rng.poisson(rng.gamma(2, np.exp(signal))) * 1.0,
    ]
    return frame.assign(y=next(y for y in targets if not support.excludes(Response(y)).any()))


def fitted(frame, noise, prior=None, **more):
    given = {"trials": "m" if "m" in frame else None, "lambda_": prior and 2.0, "se": "model"}
    return mlecli.fit(
        frame,
        target="y",
        features="a,b",
        noise=noise,
        prior=prior,
        standardize=False,
        **given | more,
    )


def response_of(frame):
    return Response(frame.y.to_numpy(float), frame.m.to_numpy(float) if "m" in frame else None)


def log_densities(likelihood, eta, response):
    if likelihood.classes:
        return np.log(likelihood.expected(eta)[response.y.astype(int), np.arange(ROWS)])
    law = likelihood.law(eta, response)
    return (law.logpmf if hasattr(law, "logpmf") else law.logpdf)(response.y)


class Surface:
    """SciPy's log-likelihood over a vector of the weights, the shapes and the log of any scale."""

    def __init__(self, frame, model):
        self.model, self.response = model, response_of(frame)
        self.x = np.vstack([np.ones(ROWS), frame.a, frame.b])
        predictor, self.likelihood = model.predictor, model.likelihood
        self.beta = predictor.scaling.in_data_units(predictor.beta)
        self.beta[:, 0] += predictor.scaling.lift
        self.free = np.ones(self.beta.shape, dtype=bool)
        self.free[: self.likelihood.reference_outputs, : 1 if model.prior else None] = False
        scale = [np.log(self.likelihood.scale)] if self.likelihood.estimates_scale else []
        self.estimate = np.r_[self.beta[self.free], self.likelihood.shapes, scale]

    def parts(self, vector):
        beta, count = self.beta.copy(), self.free.sum()
        beta[self.free], rest = vector[:count], vector[count:]
        likelihood = self.likelihood.with_shapes(rest[: self.likelihood.shape_count])
        return beta, replace(
            likelihood, scale=np.exp(rest[-1])
        ) if likelihood.estimates_scale else likelihood

    def log_likelihood(self, vector):
        beta, likelihood = self.parts(vector)
        return log_densities(likelihood, beta @ self.x, self.response).sum()

    def depth(self, vector):
        """The negative log-posterior, at the prior's own scale."""
        weights, prior = self.parts(vector)[0][:, 1:], self.model.prior
        cost = 0.0
        if prior:
            l1, l2 = self.model.prior_of(prior).weights
            cost = prior.strength * (l1 * abs(weights).sum() + l2 * (weights**2).sum())
        with np.errstate(all="ignore"):
            depth = cost / self.likelihood.factor - self.log_likelihood(vector)
        return depth if np.isfinite(depth) else 1e10


@pytest.mark.parametrize(("noise", "prior"), PAIRS)
def test_the_fit_is_the_peak_of_scipys_density(noise, prior):
    frame = table(noise)
    model = fitted(frame, noise, prior)
    surface = Surface(frame, model)
    close(model.log_likelihood, surface.log_likelihood(surface.estimate), 1e-8)
    start = surface.estimate + np.random.default_rng(0).normal(0, 0.05, len(surface.estimate))
    for method, first in (("BFGS", start), ("Nelder-Mead", surface.estimate)):
        rival = optimize.minimize(surface.depth, first, method=method, options={"maxiter": 60})
        assert rival.fun > surface.depth(surface.estimate) - 1e-6
    if prior is None:
        close(model.aic, 2 * len(surface.estimate) - 2 * model.log_likelihood)


@pytest.mark.parametrize("noise", SMOOTH)
def test_the_errors_are_the_observed_informations(noise):
    frame = table(noise)
    model = fitted(frame, noise)
    surface = Surface(frame, model)
    variances = np.diag(np.linalg.inv(approx_hess3(surface.estimate, surface.depth, 1e-3)))
    errors = np.zeros(surface.beta.shape)
    errors[surface.free] = np.sqrt(
        variances[: surface.free.sum()] * ROWS / (model.uncertainty.freedom or ROWS)
    )
    slopes = model.coefficients.query("term != '(intercept)'").std_error
    close(slopes, errors[model.listed_outputs, 1:].ravel(), 1e-4)


@pytest.mark.parametrize("noise", SMOOTH)
def test_derivatives_match_finite_differences_and_fits_are_independent(noise):
    frame = table(noise)
    likelihood, response = fitted(frame, noise).likelihood, response_of(frame)
    eta = np.random.default_rng(1).normal(size=(likelihood.outputs, ROWS))
    deviance, slope = likelihood.deviance_and_slope(eta, response)
    for place, step in enumerate(1e-5 * np.eye(len(slope))):
        above, below = (
            likelihood.with_shapes(likelihood.shapes + move[len(eta) :]).deviance_and_slope(
                eta + move[: len(eta), None], response
            )
            for move in (step, -step)
        )
        earlier = np.arange(place + 1)
        curvature = likelihood.curvature(eta, response, (0 * earlier + place, earlier))
        assert slope[place] == pytest.approx((above[0] - below[0]) / 2e-5, 1e-5, 1e-7)
        assert curvature == pytest.approx((above[1] - below[1])[earlier] / 2e-5, 1e-4, 1e-5)
    both = likelihood.with_shapes(np.stack([likelihood.shapes] * 2))
    stacked = both.deviance_and_slope(np.stack([eta, 1e4 * eta]), response)
    close(stacked[0][0], deviance, 1e-13)
    assert np.isfinite(stacked[0]).all() and np.isfinite(stacked[1]).all()


@pytest.mark.parametrize(("noise", "prior"), PAIRS)
def test_a_model_is_saved_scored_and_explained(noise, prior, tmp_path):
    frame = table(noise)
    model = fitted(frame, noise, prior)
    model.save(tmp_path / "model.json")
    opened = mlecli.load(tmp_path / "model.json")
    assert opened.to_dict() == model.to_dict() and repr(opened) == repr(model)
    score = opened.score(frame).to_dict()
    close([score["log_likelihood"], score["loss"]["sum"]], [model.log_likelihood, model.loss])
    close(score["baseline"]["log_likelihood"], fitted(frame.assign(a=1, b=1), noise).log_likelihood)
    assert opened.predict(frame, interval=model.uncertainty is not None).notna().all(axis=None)
    assert f"{model.loss:.6g}"[:5] in opened.explain()


@pytest.mark.parametrize("more", [{}, {"se": "robust"}, {"se": None, "cluster": "site"}], ids=str)
@pytest.mark.parametrize("noise", SMOOTH)
def test_count_weights_are_repeated_rows(noise, more):
    frame = table(noise).assign(w=np.arange(ROWS) % 3, site=np.arange(ROWS) % 20)
    weighted = fitted(frame, noise, weights="w", **more)
    repeated = fitted(frame.loc[frame.index.repeat(frame.w)], noise, **more)
    assert_same(
        weighted.to_dict(), repeated.to_dict(), 1e-5, ("optimizer", "rows", "notes", "weights_are")
    )


@pytest.mark.parametrize(("noise", "prior"), [pair for pair in PAIRS if pair[1]])
def test_a_tuned_fit_is_the_fit_at_its_lambda(noise, prior):
    frame = table(noise)
    tuned = fitted(frame, noise, prior, lambda_=None, folds=3)
    again = fitted(frame, noise, prior, lambda_=tuned.prior.strength)
    close(tuned.objective, again.objective, 1e-6)


@pytest.mark.parametrize("name", PRIORS)
def test_a_penalty_is_minus_the_log_of_a_density(name):
    prior, rate = PRIORS[name].of(1.7, {}), 0.8
    l1, l2 = prior.weights

    def density(w):
        return np.exp(prior.log_normaliser(rate) - rate * (l1 * w + l2 * w * w))

    close(2 * integrate.quad(density, 0, np.inf)[0], 1)
    if (scale := prior.scale(rate)) is not None:
        close(prior.rate(scale), rate, 1e-12)
