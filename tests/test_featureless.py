"""Priors for a coin, a die and a mean, against the textbook's formulas and plain integration."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats
from support import SAMPLES, cli, refusal, written

import mlecli
from mlecli import BadInput

VALUES = np.array([4.1, 5.3, 4.8, 6.0, 5.5])


def column(values):
    return pd.DataFrame({"y": values})


def first(model):
    return model.to_dict()["update"]["parameters"][0]


def test_a_coin_is_conjugate():
    model = mlecli.fit(column(["yes"] * 7 + ["no"] * 3), prior="beta", prior_counts=(3, 5))
    report, row, exact = model.to_dict(), first(model), stats.beta(10, 8)
    assert report["parameters"]["p"] == row["map"] == pytest.approx(9 / 16)
    keys = "prior_mean", "mle", "mean", "std_dev", "ci_low", "ci_high"
    expected = [3 / 8, 0.7, exact.mean(), exact.std(), *exact.interval(0.95)]
    assert [row[key] for key in keys] == pytest.approx(expected)
    evidence = integrate.quad(lambda p: p**7 * (1 - p) ** 3 * stats.beta.pdf(p, 3, 5), 0, 1)[0]
    assert report["log_evidence"] == pytest.approx(np.log(evidence))
    assert report["log_likelihood"] == pytest.approx(7 * np.log(9 / 16) + 3 * np.log(7 / 16))
    smoothed = mlecli.fit(column(["yes"] * 9 + ["no"] * 7))
    assert report["objective"] == pytest.approx(smoothed.loss)
    for figure in ("estimate", "std_error"):
        assert model.coefficients[figure][0] == pytest.approx(smoothed.coefficients[figure][0])


@pytest.mark.parametrize(
    "label, keywords, p",
    [
        ("heads", {}, 11),
        (1, {}, 11),
        (0, {}, 1),
        ("no", {}, 1),
        ("tails", {"positive": "heads"}, 1),
        (4, {"trials": "m"}, 41 / 42 * 12),
    ],
)
def test_ten_heads_in_ten(label, keywords, p):
    frame = column([label] * 10).assign(m=4)
    model = mlecli.fit(frame, target="y", features="", prior="beta", **keywords)
    assert model.parameters["p"] == pytest.approx(p / 12)


def test_the_refusal_of_ten_heads_names_the_prior():
    assert "--prior beta" in refusal(mlecli.NoEstimate, mlecli.fit, column(["heads"] * 10))


def test_a_flat_beta_leaves_the_mode_at_the_edge_and_gives_the_rule_of_succession(tmp_path):
    frame = column(["yes"] * 10)
    mlecli.fit(frame, prior="beta", prior_counts=1).save(tmp_path / "coin.json")
    model = mlecli.load(tmp_path / "coin.json")
    assert (first(model)["map"], first(model)["mean"]) == (1, pytest.approx(11 / 12))
    assert model.predict(frame)["p[yes]"][0] == 1 and "Beta(11, 1)" in model.explain()


def test_trials_keep_their_binomial_coefficients_in_the_evidence():
    frame = pd.DataFrame({"m": [10], "y": [7]})
    model = mlecli.fit(frame, trials="m", prior="beta", prior_counts="2,3", link="probit")
    assert model.prior.log_evidence == pytest.approx(stats.betabinom.logpmf(7, 10, 2, 3))
    assert model.predict(frame).prediction[0] == pytest.approx(8 / 13)


def test_a_die_is_smoothed_and_its_sample_agrees(tmp_path):
    frame = pd.DataFrame({"w": [5, 1, 2], "y": [1, 2, 3]})
    path = written(frame, tmp_path / "die.csv")
    options = (
        "--weights",
        "w",
        "--prior",
        "dirichlet",
        "--prior-counts",
        "2,3,4",
        "--format",
        "json",
    )
    report = cli("fit", path, *options, "--save", tmp_path / "die.json", "--explain").json
    assert report["parameters"]["p"] == pytest.approx({"1": 6 / 14, "2": 3 / 14, "3": 5 / 14})
    orders = stats.multinomial.logpmf([5, 1, 2], 8, [1 / 3] * 3) + 8 * np.log(3)
    exact = stats.dirichlet_multinomial.logpmf([5, 1, 2], [2, 3, 4], 8)
    assert report["log_evidence"] == pytest.approx(exact - orders)
    assert cli("predict", tmp_path / "die.json", path).csv["p[2]"][0] == pytest.approx(3 / 14)
    score = cli("score", tmp_path / "die.json", path, "--format", "json").json
    assert score["log_likelihood"] == pytest.approx(report["log_likelihood"])
    sampled = cli("sample", path, *options).json["parameters"]["p"]
    assert sampled == pytest.approx({"1": 7 / 17, "2": 4 / 17, "3": 6 / 17}, abs=0.012)


@pytest.mark.parametrize("values", [VALUES, VALUES[:1]])
def test_a_normal_mean_is_conjugate(values):
    keywords = {"prior": "gaussian", "prior_mean": 3, "prior_scale": 0.5, "sigma": 0.8}
    model, n = mlecli.fit(column(values), noise="gaussian", **keywords), len(values)
    precision = n / 0.64 + 4
    exact = stats.norm((values.sum() / 0.64 + 12) / precision, precision**-0.5)
    row = first(model)
    assert model.parameters["mu"] == pytest.approx(exact.mean()) == row["mean"]
    assert [row["mle"], row["ci_low"]] == pytest.approx([values.mean(), exact.ppf(0.025)])
    marginal = stats.multivariate_normal([3] * n, 0.64 * np.eye(n) + 0.25)
    assert model.prior.log_evidence == pytest.approx(marginal.logpdf(values))
    sampled = mlecli.sample(column(values), noise="gaussian", **keywords)
    assert sampled.parameters["mu"] == pytest.approx(exact.mean(), abs=0.13 * exact.std())


@pytest.mark.parametrize("noise, prior", [("gaussian", "laplace"), ("laplace", "gaussian")])
def test_another_mean_is_the_joint_peak_and_is_integrated(noise, prior):
    model = mlecli.fit(column(VALUES), noise=noise, prior=prior, prior_mean=4.5, prior_scale=0.3)
    laws = {"gaussian": stats.norm, "laplace": stats.laplace}

    def joint(mu, scale):
        return laws[noise].pdf(VALUES[:, None], mu, scale).prod(axis=0) * laws[prior].pdf(
            mu, 4.5, 0.3
        )

    scale, row = model.likelihood.scale, first(model)
    best = optimize.minimize(lambda v: -np.log(joint(*v)[0]), [5, 1], method="Nelder-Mead")
    assert joint(row["map"], scale)[0] >= np.exp(-best.fun) * (1 - 1e-9)
    grid = np.linspace(0, 10, 200_001)
    density = joint(grid, scale)
    assert model.prior.log_evidence == pytest.approx(np.log(np.trapezoid(density, grid)), abs=1e-5)
    assert row["mean"] == pytest.approx(np.average(grid, weights=density), abs=1e-5)
    assert density[grid < row["ci_high"]].sum() / density.sum() == pytest.approx(0.975, abs=1e-4)
    assert "fine grid" in " ".join(model.explain().split())


@pytest.mark.parametrize(
    "keywords, words",
    [
        ({"prior": "beta", "features": "x"}, "--features ''"),
        ({"prior": "beta", "prior_counts": "0.5,2"}, "from 1"),
        ({"prior": "beta", "prior_counts": "two"}, "from 1"),
        ({"prior": "beta", "prior_counts": (2, 2, 2)}, "3 counts for 2"),
        ({"prior": "beta", "prior_scale": 1}, "--prior-counts"),
        ({"prior": "beta", "noise": "poisson"}, "does not suit"),
        ({"prior": "beta", "exponentiate": True}, "--exponentiate"),
        ({"prior": "beta", "offset": "x"}, "offset"),
        ({"prior": "gaussian", "prior_counts": 2}, "--prior beta"),
        ({"prior": "gaussian", "prior_mean": 1}, "--prior-scale"),
        ({"prior": "gaussian", "prior_mean": 1, "prior_scale": 1}, "bernoulli"),
        ({"prior": "gaussian", "prior_mean": 1, "prior_scale": 1, "features": "x"}, "no features"),
        ({"prior": "gaussian", "prior_scale": 1}, "no features"),
    ],
)
def test_what_does_not_suit_is_refused(keywords, words):
    frame = column([0, 1, 1, 0, 1]).assign(x=VALUES)
    assert words in refusal(
        BadInput, mlecli.fit, frame, **{"target": "y", "features": ""} | keywords
    )


@pytest.mark.parametrize(
    "name, options, curves",
    [
        ("coin", [], ["likelihood"]),
        ("coin", ["--prior", "beta"], ["prior", "likelihood", "posterior"]),
        ("rents", ["--prior", "laplace", "--prior-mean", 900, "--prior-scale", 20], ["posterior"]),
    ],
)
def test_the_picture_has_the_curves(tmp_path, name, options, curves):
    path = tmp_path / "fit.svg"
    assert cli("fit", SAMPLES / f"{name}.csv", "-x", "", *options, "--plot", path).status == 0
    assert all(f">{curve}<" in path.read_text() for curve in curves)


@pytest.mark.parametrize("noise", ["gaussian", "lognormal", "gamma", "poisson"])
def test_a_likelihoods_curve_peaks_at_the_estimate(noise):
    model = mlecli.fit(column([3, 9, 4, 1, 7]), noise=noise, diagnostics=True)
    (curve,) = model.diagnostics.bayes
    peak = curve.grid[curve.likelihood.argmax()]
    assert peak == pytest.approx(model.parameters[curve.name], rel=0.01)
