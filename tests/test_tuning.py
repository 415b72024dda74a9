"""The prior's strength: from its scale, by cross-validation, and by the evidence."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from support import (
    PENALISED,
    SMOOTH,
    assert_optimal,
    close,
    design,
    estimates,
    fit,
    log_densities,
    notes,
    prior_units,
    refusal,
    row_losses,
    simulate,
    sparse_truth,
)

from mlecli import NoEstimate
from mlecli.rows.matrix import Matrix

LAWS = {"gaussian": stats.norm, "laplace": stats.laplace}
SCALED = [pair for pair in PENALISED if pair[0] in LAWS]


def log_posterior(model, scale):
    """Up to a constant, with the noise scale at its best for the model's weights."""
    cost = model.prior.penalty / (2 * scale**2 if model.prior.name == "gaussian" else scale)
    return model.log_likelihood - cost


@pytest.mark.parametrize(("noise", "prior"), PENALISED)
def test_lambda_follows_from_the_priors_scale(noise, prior):
    frame = simulate(noise)
    model = fit(frame, noise, prior, prior_scale=0.2)
    factor = {"gaussian": 2 * model.loss / 150, "laplace": model.loss / 150}.get(noise, 1)
    close(model.prior.strength, factor / (0.08 if prior == "gaussian" else 0.2))
    close(fit(frame, noise, prior, lambda_=model.prior.strength).prior.scale, 0.2, 1e-6)
    assert_optimal(frame, model)


@pytest.mark.parametrize(("noise", "prior"), SCALED)
def test_the_joint_maximum_is_the_higher_of_two_peaks(noise, prior):
    rng = np.random.default_rng(0)
    x = rng.normal(size=21)
    frame = pd.DataFrame({"x": x, "y": 10 * x + 0.1 * rng.normal(size=21)})
    scan = [fit(frame, noise, prior, lambda_=value) for value in np.geomspace(1e-4, 1e5, 30)]
    slopes = []
    for scale in (0.03, 0.08, 0.12, 0.5, 0.7, 1.5):
        model = fit(frame, noise, prior, prior_scale=scale)
        assert log_posterior(model, scale) >= max(log_posterior(m, scale) for m in scan) - 1e-6
        slopes.append(estimates(model)[1, 0])
    assert slopes[0] < 1 and slopes[-1] > 9


@pytest.mark.parametrize(("noise", "prior"), SCALED)
def test_data_that_can_be_fitted_exactly_have_no_joint_maximum(noise, prior):
    frame = sparse_truth(noise, 10, 20)
    message = refusal(NoEstimate, fit, frame, noise, prior, prior_scale=1)
    assert "--lambda" in message and "--sigma" in message


@pytest.mark.parametrize(("noise", "prior"), PENALISED)
def test_leave_one_out_equals_refitting(noise, prior):
    """With a fold for each row, the folds are known whatever the seed."""
    n = 15
    frame = sparse_truth(noise, n, 3, seed=2)
    more = {"standardize": False}
    curve = fit(frame, noise, prior, tune="cv", folds=n, **more).to_dict()["cross_validation"]
    best = int(np.argmin(curve["mean_loss"]))
    place = max(best, 10) if noise != "laplace" else len(curve["lambda"]) - 1
    losses = []
    for row in range(n):
        strength = curve["lambda"][place] * (n - 1) / n
        model = fit(frame.drop(index=row), noise, prior, lambda_=strength, **more)
        losses.append(row_losses(noise, frame, design(frame, model) @ estimates(model))[row])
    assert curve["mean_loss"][place] == pytest.approx(np.mean(losses), rel=1e-3, abs=1e-4)
    if noise in ("gaussian", "bernoulli", "categorical"):
        assert curve["std_error"][place] == pytest.approx(stats.sem(losses), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("prior", LAWS)
def test_the_rules_pick_from_the_curve_and_the_seed_picks_the_folds(prior):
    frame = sparse_truth("gaussian", 80, 20)
    model = fit(frame, "gaussian", prior, lambda_=None)
    curve = {key: np.array(v) for key, v in model.to_dict()["cross_validation"].items()}
    best = curve["mean_loss"].argmin()
    within = curve["mean_loss"] <= curve["mean_loss"][best] + curve["std_error"][best]
    cautious = fit(frame, "gaussian", prior, tune="cv-1se")
    assert (model.prior.chosen_by, model.prior.strength) == ("cv", curve["lambda"][best])
    assert (cautious.prior.chosen_by, cautious.prior.strength) == (
        "cv-1se",
        curve["lambda"][within][0],
    )
    assert 0 < best < len(within) - 1 and curve["folds"] == 10
    assert fit(frame, "gaussian", prior, tune="cv").to_dict() == model.to_dict()
    assert (
        fit(frame, "gaussian", prior, tune="cv", seed=1).prior.tuning.means
        != model.prior.tuning.means
    )


HARD = {
    "rare class": ("bernoulli", lambda f: f.assign(y=np.where(f.index < 2, "yes", "no"))),
    "class of one row": ("categorical", lambda f: f.assign(y=f.y.where(f.index > 0, "sail"))),
    "one positive": ("bernoulli", lambda f: f.assign(y=np.where(f.index < 1, "yes", "no"))),
    "one count": ("poisson", lambda f: f.assign(y=3 * (f.index == 0))),
    "one success": ("binomial", lambda f: f.assign(y=1 * (f.index == 0))),
    "rare level": ("bernoulli", lambda f: f.assign(g=f.g.where(f.index > 0, "rare"))),
    "constant within a fold": ("gaussian", lambda f: f.assign(once=1.0 * (f.index == 3))),
    "fewer rows than folds": ("gaussian", lambda f: f[:4]),
    "few labels": ("bernoulli", lambda f: f[:5].assign(y=[0, 1, 0, 1, 1])),
    "one row a class": ("bernoulli", lambda f: f[:2].assign(y=[0, 1])),
    "few rows, laplace noise": ("laplace", lambda f: f[:5]),
    "no noise": ("gaussian", lambda f: f.assign(y=f.a - f.c)),
    "separable": ("bernoulli", lambda f: f.assign(y=f.a > 0)),
}


@pytest.mark.parametrize("prior", LAWS)
@pytest.mark.parametrize("name", HARD)
def test_hard_situations_get_a_certified_answer(name, prior):
    noise, change = HARD[name]
    frame = change(simulate(noise, 50))
    model = fit(frame, noise, prior, tune="cv")
    assert np.isfinite(model.to_dict()["cross_validation"]["mean_loss"]).all()
    assert_optimal(frame, model)


@pytest.mark.parametrize("prior", LAWS)
def test_a_note_says_when_lambda_is_at_an_end(prior):
    unrelated = pd.DataFrame({"x": [0.0, 1] * 20, "y": np.repeat(np.arange(20.0), 2)})
    assert "strong end" in notes(fit(unrelated, "gaussian", prior, tune="cv"))
    apart = pd.DataFrame({"x": np.r_[-20:-10, 10:20], "y": [0] * 10 + [1] * 10})
    assert "weak end" in notes(fit(apart, "bernoulli", prior, tune="cv"))


@pytest.mark.parametrize("prior", LAWS)
@pytest.mark.parametrize("noise", ["gaussian", "bernoulli"])
def test_frequencies_get_the_lambda_of_their_repeats(noise, prior):
    frame = simulate(noise, 40).assign(w=[1, 2, 7, 25] * 10)
    repeated = frame.loc[frame.index.repeat(frame.w)].drop(columns="w")
    weighted = fit(frame, noise, prior, tune="cv", weights="w").prior.strength
    assert 1 / 3 < weighted / fit(repeated, noise, prior, tune="cv").prior.strength < 3


@pytest.mark.parametrize("prior", LAWS)
@pytest.mark.parametrize("noise", ["gaussian", "bernoulli"])
def test_wide_data_are_cross_validated(noise, prior):
    frame = sparse_truth(noise, 50, 310)
    assert_optimal(frame, fit(frame, noise, prior, tune="cv", folds=3))


@pytest.mark.parametrize(
    ("noise", "exempt"),
    [(noise, False) for noise in SMOOTH if noise != "categorical"] + [("gaussian", True)],
)
def test_the_evidence_equals_numerical_integration(noise, exempt):
    """One flat coefficient, with density 1 in the data's units, and one under the prior."""
    frame = simulate(noise, 200)
    more = {"sigma": 1.3} if noise == "gaussian" else {}
    columns = (
        {"features": "b,a", "unpenalized": "b", "intercept": False} if exempt else {"features": "a"}
    )
    model = fit(frame, noise, "gaussian", prior_scale=0.5, **columns, **more)
    table, x = model.coefficients, design(frame, model)
    grids = [np.linspace(-7, 7, 25) * row.std_error + row.estimate for row in table.itertuples()]
    points = np.stack(np.meshgrid(*grids, indexing="ij")).reshape(2, -1)
    stacked = frame.iloc[np.tile(frame.index, points.shape[1])]
    heights = log_densities(noise, stacked, (x @ points).T.reshape(-1, 1), 1.3)
    heights = heights.reshape(-1, len(frame)).sum(axis=1)
    heights += stats.norm.logpdf(points[1], scale=0.5 / prior_units(frame, model)[1])
    area = np.prod([grid[1] - grid[0] for grid in grids])
    expected = special.logsumexp(heights) + np.log(area)
    tolerance = 1e-7 if noise == "gaussian" else 0.02
    assert model.to_dict()["log_evidence"] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("columns", [5, 320])
def test_gaussian_evidence_is_the_marginal_density(columns):
    frame = sparse_truth("gaussian", 30, columns)
    x = stats.zscore(frame.drop(columns="y").to_numpy())
    law = stats.multivariate_normal(cov=0.2**2 * x @ x.T + 1.3**2 * np.eye(30))
    intercepts = np.linspace(-4, 4, 201)
    density = integrate.trapezoid(law.pdf(frame.y.to_numpy() - intercepts[:, None]), intercepts)
    model = fit(frame, "gaussian", "gaussian", prior_scale=0.2, sigma=1.3)
    close(model.to_dict()["log_evidence"], np.log(density))


def test_the_evidence_of_two_classes_is_bernoullis():
    """The flat prior is on the difference of the intercepts, and the weights differ by sqrt(2)."""
    frame = simulate("bernoulli")
    two = fit(frame, "categorical", "gaussian", prior_scale=0.5)
    one = fit(frame, "bernoulli", "gaussian", prior_scale=0.5 * np.sqrt(2))
    close(two.to_dict()["log_evidence"], one.to_dict()["log_evidence"])


@pytest.mark.parametrize(
    ("noise", "columns", "more"),
    [(noise, 8, {}) for noise in SMOOTH]
    + [("gaussian", 8, {"sigma": 2}), ("gaussian", 310, {"sigma": 1})],
    ids=str,
)
def test_tuning_by_evidence_finds_its_maximum(noise, columns, more):
    frame = sparse_truth(noise, 60, columns)
    model = fit(frame, noise, "gaussian", tune="evidence", **more)
    assert model.prior.chosen_by == "evidence"
    for factor in (0.01, 0.95, 1.05, 100):
        other = fit(frame, noise, "gaussian", lambda_=model.prior.strength * factor, **more)
        assert other.prior.log_evidence < model.prior.log_evidence


@pytest.mark.parametrize(("noise", "sd"), [("poisson", 0), ("gaussian", 1e-5), ("gaussian", 0.05)])
def test_the_evidence_is_followed_to_a_very_weak_prior(noise, sd):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 3))
    eta = x @ [0.5, -0.5, 0.5]
    y = rng.poisson(np.exp(20 + eta)) if noise == "poisson" else eta + rng.normal(0, sd, 500)
    model = fit(pd.DataFrame(x).add_prefix("x").assign(y=y), noise, "gaussian", tune="evidence")
    assert model.to_dict()["prior"]["scale"] == pytest.approx(0.5, rel=0.1)


def test_a_wide_lasso_of_many_classes_makes_no_gram_matrix_of_all_its_columns(monkeypatch):
    widths, grams = [], Matrix.grams
    monkeypatch.setattr(Matrix, "grams", lambda x, w: widths.append(x.width) or grams(x, w))
    x = np.random.default_rng(0).normal(size=(60, 900))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x[:, :6].argmax(axis=1))
    fit(frame, "categorical", "laplace", tune="cv", folds=3)
    assert 0 < max(widths) < 450
