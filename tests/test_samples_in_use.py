"""A sampled posterior: its report, its files, and its predictions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from pandas.testing import assert_frame_equal
from scipy import special, stats
from support import SAMPLES, cli, refusal, settings, simulate, written
from test_streaming import tiny_blocks, untidy

import mlecli
from mlecli import BadInput

QUICK = "--ess", 100


def test_the_json_summarises_the_draws_that_are_written(tmp_path):
    command = "sample", SAMPLES / "churn.csv", "--level", 0.8, "--format", "json"
    report = cli(*command, "--draws", tmp_path / "draws.csv").json
    draws, sampler = pd.read_csv(tmp_path / "draws.csv"), report["sampler"]
    assert (len(draws), draws.chain.nunique()) == (sampler["draws"], sampler["chains"])
    for row in report["coefficients"]:
        values = draws[row["term"]]
        expected = [values.mean(), values.std(), *values.quantile([0.1, 0.9]), (values > 0).mean()]
        keys = "estimate", "std_error", "ci_low", "ci_high", "p_positive"
        assert [row[key] for key in keys] == pytest.approx(expected) and row["p_value"] is None
    series = draws.iloc[:, 2:].to_numpy().T.reshape(-1, sampler["chains"], draws.draw.nunique())
    assert (
        sampler["r_hat"] == pytest.approx(array_stats.rhat(series).max())
        and sampler["r_hat"] <= 1.01
    )
    assert sampler["ess_bulk"] == pytest.approx(array_stats.ess(series).min())
    assert min(sampler["ess_bulk"], sampler["ess_tail"]) >= 1000
    assert cli(*command, "--draws", tmp_path / "draws.parquet").json == report
    assert_frame_equal(pd.read_parquet(tmp_path / "draws.parquet"), draws)
    assert cli(*command, "--seed", 1).json["coefficients"] != report["coefficients"]


def test_a_lassos_zeros_belong_to_its_mode():
    options = "--prior", "laplace", "--lambda", 40
    assert "mlecli sample" in cli("fit", SAMPLES / "sparse.csv", *options).out
    screen = cli("sample", SAMPLES / "sparse.csv", *options, *QUICK, "--explain").out
    for words in ("at 0; no draw does", "sigma: exponential", "intercept: flat", "0 divergences"):
        assert words in " ".join(screen.split())
    assert max(map(len, screen.splitlines())) <= 80


def test_draws_overwrite_nothing_but_draws(tmp_path):
    frame = simulate("gaussian", 20).rename(columns={"a": "=cmd", "b": "sigma", "c": "chain"})
    data = written(frame, tmp_path / "data.csv")
    frame.to_parquet(other := tmp_path / "other.parquet")
    for path, words in ((data, "lost"), (other, "lost"), (tmp_path / "draws.txt", ".parquet")):
        outcome = cli("sample", data, "--draws", path)
        assert outcome.status == 2 and words in outcome.err
    same = tmp_path / "draws.csv"
    assert "own name" in cli("sample", data, "--draws", same, "--save", same).err
    for path in (same, same, tmp_path / "draws.parquet", tmp_path / "draws.parquet"):
        assert cli("sample", data, *QUICK, "--draws", path).status == 0
    header = "chain,draw,(intercept),'=cmd,sigma,chain_,g[q],g[r],sigma_"
    assert same.read_text().splitlines()[0] == header


def test_predictions_and_scores_are_those_of_the_exact_predictive_distribution():
    frame, new = simulate("gaussian", 8)[["a", "y"]], pd.DataFrame({"a": [0, 3.0], "y": [1, 2.0]})
    sample = mlecli.sample(frame, sigma=0.5, ess=3000)
    x, rows = np.c_[np.ones(8), frame.a], np.c_[np.ones(2), new.a]
    inverse = np.linalg.inv(x.T @ x)
    spread = 0.5 * np.sqrt(1 + np.vecdot(rows @ inverse, rows))
    exact = stats.norm(rows @ inverse @ x.T @ frame.y, spread)
    predicted = sample.predict(new, interval=True).to_numpy()
    expected = np.c_[exact.mean(), *exact.interval(0.95)]
    assert (np.abs(predicted - expected) < 0.2 * spread[:, None]).all()
    score = sample.score(new).to_dict()["log_likelihood"]
    assert score == pytest.approx(exact.logpdf(new.y).sum(), abs=0.15)
    assert_frame_equal(
        sample.predict(new[1:], interval=True), sample.predict(new, interval=True)[1:]
    )


def test_counts_are_predicted_with_the_doubt_about_their_rate():
    frame = pd.DataFrame({"y": [9, 14]})
    predicted = mlecli.sample(frame, noise="poisson").predict(frame, interval=True).iloc[0]
    exact = stats.nbinom(23, 2 / 3)
    assert predicted.prediction == pytest.approx(exact.mean(), abs=0.3)
    assert [predicted.lower, predicted.upper] == pytest.approx(exact.interval(0.95), abs=1)


def test_a_labels_chance_is_its_mean_over_the_draws():
    frame = simulate("bernoulli", 20)[["a", "y"]]
    sample, far = mlecli.sample(frame), pd.DataFrame({"a": [2.5]})
    chances = special.expit(sample.posterior["(intercept)"] + 2.5 * sample.posterior.a)
    predicted = sample.predict(far, interval=True).iloc[0]
    assert predicted["p[yes]"] == pytest.approx(chances.mean(), abs=0.015)
    assert predicted["lower[yes]"] == pytest.approx(chances.quantile(0.025), abs=0.07)


@pytest.mark.parametrize(
    "family, noise",
    [
        ("categorical", "categorical"),
        ("binomial", "binomial"),
        ("poisson", "ordinal"),
        ("gaussian", "student"),
    ],
)
def test_a_saved_sample_is_the_sample(tmp_path, family, noise):
    frame = simulate(family, 60)
    keywords = settings(noise, "gaussian", prior_scale=1.0, features="a,g")
    sample = mlecli.sample(frame, **keywords, ess=100, loo=True)
    sample.save(path := tmp_path / "model.json")
    opened = mlecli.load(path)
    assert (repr(opened), opened.explain()) == (repr(sample), sample.explain())
    assert cli("show", path, "--format", "json").json == sample.to_dict()
    assert_frame_equal(opened.predict(frame, interval=True), sample.predict(frame, interval=True))
    loo, within = sample.to_dict()["loo"], opened.score(frame).to_dict()["log_likelihood"]
    assert within == pytest.approx(loo["log_likelihood"] + loo["effective_parameters"], abs=0.5)
    saved = json.loads(path.read_text())
    saved["model"]["draws"]["scales"].pop()
    path.write_text(json.dumps(saved))
    assert "damaged" in refusal(BadInput, mlecli.load, path)


@pytest.mark.parametrize("name, prior", [("rents", "laplace"), ("coin", "beta")])
def test_the_picture_has_its_panels(tmp_path, name, prior):
    path = tmp_path / "posterior.svg"
    assert (
        cli("sample", SAMPLES / f"{name}.csv", "--prior", prior, *QUICK, "--plot", path).status == 0
    )
    for words in (">prior<", ">posterior<", "Ranks of the chains", ">simulated<", ">observed<"):
        assert words in path.read_text()


def test_a_level_is_predicted_with_its_own_effect_and_a_new_one_with_the_prior(tmp_path):
    rng = np.random.default_rng(0)
    g, x = np.arange(400) % 20, rng.normal(size=400)
    y = 2 * rng.normal(size=20)[g] + x * rng.normal(size=20)[g] + rng.normal(size=400)
    frame, formula = pd.DataFrame({"g": g, "x": x + 3, "y": y}), "y ~ x + (1 + x | g)"
    sample, fit = mlecli.sample(frame, formula=formula), mlecli.fit(frame, formula=formula)
    assert list(sample.coefficients["map"]) == list(fit.coefficients.estimate)
    groups, draws = sample.to_dict()["groups"]["g"], sample.posterior
    assert groups["sd"]["x"] == pytest.approx(draws["sd[g: x]"].mean())
    correlation = groups["correlations"]["x"]["(intercept)"]
    assert correlation == pytest.approx(draws["cor[g: (intercept), x]"].mean())
    sample.save(tmp_path / "model.json")
    opened, new = mlecli.load(tmp_path / "model.json"), pd.DataFrame({"g": [3, 99], "x": 4.0})
    assert repr(opened) == repr(sample)
    with pytest.warns(UserWarning, match="new"):
        ours, theirs = (each.predict(new, interval=True).to_numpy() for each in (opened, fit))
    assert (np.abs(ours - theirs) < 0.1 * (theirs[:, 2:] - theirs[:, 1:2])).all()
    (slope,) = opened.effects(frame).to_dict()["effects"]
    assert slope["estimate"] == pytest.approx(sample.coefficients.estimate[1], abs=0.1)
    (mean,) = opened.effects(frame, at="x=3").to_dict()["effects"]
    assert mean["std_error"] == pytest.approx(400**-0.5, rel=0.3)


@pytest.mark.parametrize("name", ["sampled", "die", "mean"])
def test_saved_posteriors_of_this_format_still_predict(name):
    path = Path(__file__).parent / "saved_models" / "v2" / "posteriors" / f"{name}.json"
    expected = pd.read_csv(path.with_suffix(".predicted.csv"))
    interval = ["--interval"] * expected.columns[-1].startswith("upper")
    got = cli("predict", path, path.with_name("rows.csv"), *interval).csv
    assert_frame_equal(got[expected.columns], expected, rtol=1e-10)
    assert "Bayes' rule" in cli("show", path, "--explain").out


def test_rows_on_disk_and_in_other_processes_give_the_same_posterior(tmp_path):
    path = written(untidy("poisson"), tmp_path / "data.csv")
    keywords = {"noise": "poisson", "formula": "y ~ a", "weights": "w", "ess": 100, "loo": True}
    whole = mlecli.sample(path, **keywords)
    with tiny_blocks(6000) as small:
        streamed = mlecli.sample(path, **keywords, **small)
    ours, theirs = streamed.coefficients, whole.coefficients
    assert ((ours.estimate - theirs.estimate).abs() < 0.25 * theirs.std_error).all()
    ours, theirs = (each.to_dict()["loo"]["log_likelihood"] for each in (streamed, whole))
    assert ours == pytest.approx(theirs, abs=1)
