"""Which noise, which prior?"""

import shlex

import numpy as np
import pytest
from support import (
    SMOOTH,
    cli,
    close,
    fit,
    notes,
    refusal,
    settings,
    simulate,
    sparse_truth,
    written,
)

import mlecli
from mlecli import BadInput


@pytest.mark.parametrize("noise", ["gaussian", "laplace"])
def test_it_finds_the_true_noise(noise):
    models = mlecli.compare(simulate(noise, 600), prior="none").models
    assert models.noise[0] == noise and set(models.noise) == {"gaussian", "laplace", "student"}
    close(models.difference, models.held_out_log_likelihood - models.held_out_log_likelihood[0])
    assert models.std_error[0] == 0 < models.std_error[2]


def test_it_finds_a_sparse_truth_and_reports_the_fits_own_figures():
    frame = sparse_truth("gaussian", 100, 40)
    models = mlecli.compare(frame, noise="gaussian").models.set_index("prior")
    assert list(models.index) == ["laplace", "gaussian", "none"]
    lasso, plain = fit(frame, "gaussian", "laplace", tune="cv"), fit(frame, "gaussian")
    close(models.loc["laplace", "lambda"], lasso.prior.strength)
    close(models.loc["none", ["aic", "bic"]], [plain.aic, plain.bic])
    assert list(models.nonzero) == [np.count_nonzero(lasso.coefficients.estimate[1:]), 40, 40]


@pytest.mark.parametrize("noise", SMOOTH)
def test_leave_one_out_equals_refitting_and_scoring(noise):
    frame = simulate(noise, 24, seed=4).drop(columns=["b", "c", "g"])
    models = mlecli.compare(frame, **settings(noise) | {"prior": "none", "folds": 24}).models
    scores = [fit(frame.drop(index=row), noise).score(frame.loc[[row]]) for row in frame.index]
    close(models.held_out_log_likelihood, sum(score.fit.log_likelihood for score in scores), 1e-4)


def test_rows_that_are_never_held_out_are_noted():
    frame = simulate("categorical", 60)
    frame.loc[0, "y"] = "boat"
    assert "1 row never held out" in notes(mlecli.compare(frame, prior="gaussian"))


def test_choosing_lambda_does_not_flatter_a_prior():
    frame = sparse_truth("bernoulli", 80, 20)
    figure = mlecli.compare(frame, prior="laplace").models.held_out_log_likelihood[0]
    assert figure < -80 * min(fit(frame, "bernoulli", "laplace", tune="cv").prior.tuning.means)


def test_a_density_is_never_ranked_against_a_mass():
    frame = simulate("poisson")
    comparison = mlecli.compare(frame, prior="none")
    assert set(comparison.models.noise) == {"poisson", "negative-binomial"}
    assert "density" in notes(comparison)
    assert "density" in refusal(BadInput, mlecli.compare, frame, noise="poisson,gaussian")


def test_a_candidate_with_no_estimate_is_noted_and_the_rest_are_ranked():
    comparison = mlecli.compare(simulate("bernoulli", 60).assign(y=lambda f: f.a > 0))
    assert set(comparison.models.prior) == {"gaussian", "laplace"}
    assert "separat" in notes(comparison)


@pytest.mark.parametrize("prior", ["none", "laplace"])
def test_the_winners_command_runs_and_gives_the_winner(tmp_path, prior):
    frame = simulate("poisson").rename(columns={"y": "it's y"})
    path = written(frame, tmp_path / "my data.csv")
    options = "-y", "it's y", "--drop", "c", "--no-standardize", "--seed", 4, "--prior", prior
    comparison = cli("compare", path, *options, "--format", "json").json
    report = cli(*shlex.split(comparison["command"])[1:], "--format", "json").json
    best = comparison["models"][0]
    assert (report["noise"], report["aic"]) == (best["noise"], best["aic"])
    assert (report["prior"] or {}).get("lambda") == best["lambda"]


@pytest.mark.parametrize(
    ("general", "simpler"), [("student", "gaussian"), ("negative-binomial", "poisson")]
)
def test_a_fit_at_its_limit_does_not_beat_that_limit(general, simpler):
    """Uniform counts have light tails, and these spread less than poisson ones."""
    frame = simulate("gaussian", 80).assign(y=np.random.default_rng(0).integers(4, 9, 80))
    compared = mlecli.compare(frame, target="y", noise=[general, simpler], prior="none")
    assert list(compared.models.noise) == [simpler, general]
    assert list(compared.models.difference) == [0, 0]
    assert f"runs to its limit, {simpler}" in notes(compared)
