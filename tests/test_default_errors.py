"""Which errors a fit gets with no option, and their values, written out again with NumPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from support import cli, close, design, fit, notes, simulate, written

import mlecli


def fanned(n=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=n)
    return pd.DataFrame({"x": x, "z": rng.normal(size=n), "y": 1 + x + x * rng.normal(size=n)})


def clustered(count, size=20, seed=0):
    rng = np.random.default_rng(seed)
    site = np.arange(count).repeat(size)
    x = rng.normal(size=len(site)) + rng.normal(size=count)[site]
    y = x + rng.normal(size=count)[site] + rng.normal(size=len(site))
    return pd.DataFrame({"site": site, "x": x, "y": y})


def uncertainty(model):
    return model.to_dict()["uncertainty"]


@pytest.mark.parametrize("noise", ["gaussian", "binomial", "poisson", "laplace"])
def test_data_that_suit_the_model_keep_its_errors(noise):
    models = [fit(simulate(noise, 80, seed), noise) for seed in range(60)]
    assert sum(uncertainty(model)["contradiction"] is None for model in models) >= 57


def test_a_growing_spread_brings_hc3_and_says_why():
    frame = fanned()
    model = fit(frame, "gaussian")
    table, x = model.coefficients, design(frame, model)
    # The floor under each row's variance adds a little to HC3.
    ratio = table.std_error / sm.OLS(frame.y, x).fit(cov_type="HC3").bse.to_numpy()
    assert (ratio >= 1).all() and (ratio < 1.02).all()
    influence, leverage = np.linalg.pinv(x), np.diag(x @ np.linalg.pinv(x))
    df = (influence**2).sum(axis=1) ** 2 / (influence**4 / (1 - leverage)).sum(axis=1)
    close(table.df, df)
    close(table.p_value, 2 * stats.t.sf(abs(table.estimate / table.std_error), df))
    assert "since the spread grows with x (p" in " ".join(repr(model).split())
    assert list(model.tests.method) == ["Wald"]
    assert uncertainty(fit(frame, "gaussian", se="model"))["kind"] == "model"


@pytest.mark.parametrize("noise", ["poisson", "binomial"])
def test_overdispersed_counts_bring_robust_errors_and_the_dispersion(noise):
    frame = simulate(noise, 400)
    frame[["y", "m"] if noise == "binomial" else "y"] *= 9
    model, trusting = fit(frame, noise), fit(frame, noise, se="model")
    close((model.coefficients.std_error / trusting.coefficients.std_error).median(), 3, 0.15)
    assert 7 < float(uncertainty(model)["contradiction"].split()[3]) < 11


def test_under_a_prior_the_errors_stay_and_the_head_objects():
    frame = fanned()
    model, trusting = (fit(frame, "gaussian", "gaussian", se=se) for se in (None, "model"))
    close(model.coefficients.std_error, trusting.coefficients.std_error)
    assert "may mislead: the spread grows with x" in " ".join(repr(model).split())


def test_the_median_under_a_growing_spread():
    frame = fanned(4000)
    x = np.c_[np.ones(len(frame)), frame.x, frame.z]
    bread = np.linalg.inv(x.T * (2 * stats.norm.pdf(0) / frame.x.to_numpy()) @ x)
    true = np.sqrt(np.diag(bread @ x.T @ x @ bread))
    close(fit(frame, "laplace").coefficients.std_error[1], true[1], 0.15)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_rare_level_never_looks_certain(rows):
    frame = fanned().assign(g="common")
    frame.loc[: rows - 1, ["g", "x", "z", "y"]] = "rare", 1.0, 0.0, 2.0
    table = fit(frame, "gaussian").coefficients.set_index("term")
    assert table.std_error["g[rare]"] > 0.8 / rows


def test_hc1_gives_no_error_for_a_level_of_one_row():
    frame = simulate("gaussian")
    frame.loc[0, "g"] = "z"
    model = fit(frame, "gaussian", se="robust")
    assert list(model.coefficients.std_error.isna()) == [False] * 6 + [True]
    assert "No standard error for g[z]" in notes(model)


def test_count_weights_are_repeats_under_robust_errors():
    frame = fanned().assign(w=lambda f: 1 + f.index % 3)
    weighted = fit(frame, "gaussian", weights="w")
    repeated = fit(frame.loc[frame.index.repeat(frame.w)], "gaussian", drop="w")
    assert uncertainty(weighted)["corrected"]
    pd.testing.assert_frame_equal(weighted.coefficients, repeated.coefficients, rtol=1e-8)


def test_clusters_of_a_mean_give_the_t_test_of_their_means():
    frame = clustered(5)
    table = fit(frame, "gaussian", features="", cluster="site").coefficients
    means = frame.groupby("site").y.mean()
    close(table[["std_error", "df"]].iloc[0], [means.sem(), 4], 1e-6)


@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
def test_clustered_errors_are_near_cr2(noise):
    frame = clustered(8)
    if noise == "poisson":
        frame["y"] = np.random.default_rng(1).poisson(np.exp(frame.y / 3))
    model = fit(frame, noise, cluster="site")
    x = design(frame, model)
    eta = x @ model.coefficients.estimate
    mean = np.exp(eta) if noise == "poisson" else eta
    root = np.sqrt(mean if noise == "poisson" else np.ones(len(x)))
    x, residual, moves = x * root[:, None], (frame.y.to_numpy() - mean) / root, []
    for rows in frame.groupby("site").indices.values():
        values, vectors = np.linalg.eigh(np.eye(len(rows)) - x[rows] @ np.linalg.pinv(x)[:, rows])
        moves.append(
            np.linalg.pinv(x)[:, rows] @ (vectors / values**0.5) @ vectors.T @ residual[rows]
        )
    close(model.coefficients.std_error, np.linalg.norm(moves, axis=0), 0.05)


@pytest.mark.parametrize("se", [None, "robust"])
def test_one_treated_cluster_has_no_error(se):
    for count in (2, 12):
        frame = clustered(count).assign(treated=lambda f: 1 * (f.site == 0))
        model = fit(frame, "gaussian", features="treated", cluster="site", se=se)
        assert model.coefficients[["std_error", "p_value", "ci_low"]].iloc[1].isna().all()
        assert "a single cluster of site" in notes(model) and model.tests.p_value.isna().all()


@pytest.mark.parametrize("noise", ["gaussian", "laplace"])
def test_a_level_for_each_cluster_leaves_the_slope_its_error(noise):
    frame = clustered(40, 8).assign(firm=lambda f: "f" + f.site.astype(str))
    model = fit(frame, noise, features="x,firm", cluster="site")
    errors = model.coefficients.std_error
    assert 0.04 < errors[1] < 0.13 and errors.drop(1).isna().all()
    assert "40 restrictions and 40 clusters" in notes(model)


def test_sampling_weights_have_no_unit_no_aic_and_robust_errors():
    frame = simulate("gaussian").assign(w=np.random.default_rng(5).lognormal(size=150))
    model, scaled = (fit(frame.assign(w=frame.w * k), "gaussian", weights="w") for k in (1, 1e3))
    pd.testing.assert_frame_equal(model.coefficients, scaled.coefficients, rtol=1e-8)
    assert model.aic is None and uncertainty(model)["kind"] == "robust"
    theirs = sm.WLS(frame.y, design(frame, model), frame.w).fit(cov_type="HC1")
    close(fit(frame, "gaussian", weights="w", se="robust").coefficients.std_error, theirs.bse)
    assert "as sampling weights" in repr(model)
    assert fit(frame, "gaussian", "gaussian", weights="w").coefficients.std_error.isna().all()


def test_a_lasso_with_large_sampling_weights_still_selects():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 40))).add_prefix("x")
    frame = frame.assign(w=rng.uniform(500, 2000, 200), y=frame.x0 + rng.normal(size=200))
    model = mlecli.fit(frame, weights="w", prior="laplace", tune="cv-1se")
    assert 1 <= np.count_nonzero(model.coefficients.estimate[1:]) <= 8


def test_an_option_given_twice_is_refused(tmp_path):
    path = written(fanned(), tmp_path / "a.csv")
    outcome = cli("fit", path, "--formula", "y ~ x", "--formula", "y ~ z")
    assert outcome.status == 2 and "--formula is given 2 times" in outcome.err
