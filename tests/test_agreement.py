"""Estimates, errors, tests, predictions and scores, beside statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn import metrics
from support import (
    NOISES,
    SMOOTH,
    close,
    design,
    estimates,
    fit,
    log_densities,
    mean,
    observed,
    respond,
    row_losses,
    simulate,
)

from mlecli.solvers.newton import class_blocks
from mlecli.solvers.posterior import Posterior


def peer(noise, frame, x, offset=None, **covariance):
    y = observed(noise, frame)
    if noise == "gaussian":
        return sm.OLS(y[:, 0] - (0 if offset is None else offset), x).fit(use_t=True, **covariance)
    if noise == "categorical":
        return sm.MNLogit(y.argmax(axis=1), x).fit(disp=0, tol=1e-13, **covariance)
    y = np.column_stack([y, frame.m - frame.y]) if noise == "binomial" else y[:, 0]
    family = sm.families.Poisson() if noise == "poisson" else sm.families.Binomial()
    return sm.GLM(y, x, family, offset).fit(tol=1e-13, **covariance)


def flat(values):
    return np.asarray(values).T.ravel()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("noise", SMOOTH)
def test_the_table_of_estimates(noise, intercept):
    frame = simulate(noise)
    offset = None if noise == "categorical" else np.linspace(0, 1, len(frame))
    roles = {"features": "a,b,c,g", "offset": None if offset is None else "o"}
    model = fit(frame.assign(o=offset), noise, level=0.9, se="model", intercept=intercept, **roles)
    table, theirs = model.coefficients, peer(noise, frame, design(frame, model), offset)
    close(table.estimate, flat(theirs.params))
    close(table.std_error, flat(theirs.bse), 1e-6)
    close(table.p_value, flat(theirs.pvalues), 1e-5)
    close(table[["ci_low", "ci_high"]], theirs.conf_int(0.1).reshape(-1, 2), 1e-5)
    count = len(table) + (noise == "gaussian")
    criteria = -2 * theirs.llf + count * np.array([2, np.log(len(frame))])
    close([model.log_likelihood, model.aic, model.bic], [theirs.llf, *criteria])


@pytest.mark.parametrize("noise", ["bernoulli", "categorical", "poisson"])
def test_errors_come_from_the_optimum_however_long_an_old_hessian_is_kept(noise, monkeypatch):
    monkeypatch.setattr(Posterior, "hessian_price", lambda self, size: 1e9)
    rng = np.random.default_rng(1)
    x = rng.standard_t(6, size=(1500, 40))
    eta = x[:, :4].sum(axis=1) * (0.5 if noise == "poisson" else 3)
    frame = pd.DataFrame(x).add_prefix("x").assign(**respond(noise, eta, rng))
    model = fit(frame, noise)
    theirs = peer(noise, frame, design(frame, model))
    close(model.coefficients.estimate, flat(theirs.params))
    close(model.coefficients.std_error, flat(theirs.bse), 1e-6)


@pytest.mark.parametrize("prior", [None, "gaussian"])
def test_the_stand_in_hessian_of_many_classes_changes_no_result(prior, monkeypatch):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(1501, 5))
    labels = (x @ rng.normal(size=(5, 25)) / 2 + rng.gumbel(size=(1501, 25))).argmax(axis=1)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=labels)
    more, tables = {"unpenalized": "x1"} if prior else {}, []
    for price in (0, np.inf):
        monkeypatch.setattr(class_blocks, "LEAST_PRICE", price)
        tables.append(fit(frame, "categorical", prior, **more).coefficients)
    pd.testing.assert_frame_equal(*tables, rtol=1e-6)


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("noise", SMOOTH)
def test_robust_and_clustered_errors_are_hc1(noise, clustered):
    frame = simulate(noise)
    n, groups = len(frame), np.arange(len(frame)) % 13
    asked = {"se": "robust", "cluster": "site" if clustered else None}
    model = fit(frame.assign(site=groups), noise, features="a,b,c,g", **asked)
    table, x = model.coefficients, design(frame, model)
    kind = {"cov_type": "cluster", "cov_kwds": {"groups": groups, "use_correction": False}}
    theirs = peer(noise, frame, x, **(kind if clustered else {"cov_type": "HC0"}))
    correction = (13 / 12 * (n - 1) if clustered else n) / (n - len(table))
    errors = flat(theirs.bse) * np.sqrt(correction)
    law = stats.t(12 if clustered else n - len(table)) if noise == "gaussian" else stats.norm
    close(table.std_error, errors, 1e-6)
    close(table.p_value, 2 * law.sf(np.abs(table.estimate / errors)), 1e-5)
    close(table.ci_high - table.estimate, law.ppf(0.975) * errors, 1e-6)


@pytest.mark.parametrize("noise", SMOOTH)
def test_terms_are_tested_as_by_refitting_without_them(noise):
    frame = simulate(noise)
    model = fit(frame, noise, test_terms=True)
    x, tests = design(frame, model), model.tests.set_index("term")
    full = peer(noise, frame, x)
    dropped = {"(all features)": [1, 2, 3, 4, 5], "a": [1], "b": [2], "c": [3], "g": [4, 5]}
    assert list(tests.index) == list(dropped)
    for term, columns in dropped.items():
        smaller = peer(noise, frame, np.delete(x, columns, axis=1))
        df, ratio = full.params.size - smaller.params.size, 2 * (full.llf - smaller.llf)
        expected = ratio, stats.chi2.sf(ratio, df), df
        if noise == "gaussian":
            expected = full.compare_f_test(smaller)
        close(tests.loc[term, ["statistic", "p_value", "df"]], expected, 1e-6)


def test_robust_errors_bring_wald_tests():
    frame = simulate("gaussian")
    model = fit(frame, "gaussian", se="robust", test_terms=True)
    theirs = peer("gaussian", frame, design(frame, model), cov_type="HC1")
    level = theirs.f_test(np.eye(6)[4:])
    expected = [[theirs.fvalue, theirs.f_pvalue], [level.fvalue, level.pvalue]]
    close(model.tests.iloc[[0, -1]][["statistic", "p_value"]], expected, 1e-6)


def test_a_fixed_sigma_gives_normal_intervals_and_one_parameter_fewer():
    frame = simulate("gaussian")
    model = fit(frame, "gaussian", sigma=2)
    x, table = design(frame, model), model.coefficients
    close(table.std_error, 2 * np.sqrt(np.diag(np.linalg.inv(x.T @ x))))
    close(table.ci_high - table.estimate, stats.norm.ppf(0.975) * table.std_error)
    close(model.log_likelihood, log_densities("gaussian", frame, x @ estimates(model), 2).sum())
    close(model.aic, 12 - 2 * model.log_likelihood)


def test_laplace_noise_is_median_regression():
    frame = simulate("gaussian", 4001)
    model = fit(frame, "laplace")
    theirs = sm.QuantReg(frame.y, design(frame, model)).fit(p_tol=1e-9, max_iter=5000)
    close(model.loss, np.abs(theirs.resid).sum())
    close(model.coefficients.std_error, theirs.bse, 0.15)


@pytest.mark.parametrize("noise", ["bernoulli", "categorical", "binomial", "poisson"])
def test_ratios_are_exponentials(noise):
    table = fit(simulate(noise), noise, exponentiate=True).coefficients
    ratios = table[["ratio", "ratio_low", "ratio_high"]]
    close(ratios, np.exp(table[["estimate", "ci_low", "ci_high"]]))


@pytest.mark.parametrize(
    ("noise", "ours", "theirs"),
    [
        ("gaussian", "prediction lower upper", "mean obs_ci_lower obs_ci_upper"),
        ("bernoulli", "p[yes] lower[yes] upper[yes]", "mean mean_ci_lower mean_ci_upper"),
        ("binomial", "prediction lower upper", "mean mean_ci_lower mean_ci_upper"),
        ("poisson", "prediction lower upper", "mean mean_ci_lower mean_ci_upper"),
    ],
)
def test_predictions_and_their_intervals(noise, ours, theirs):
    frame, new = simulate(noise), simulate(noise, 30, seed=1)
    model = fit(frame, noise)
    got = model.predict(new.drop(columns="y"), interval=True, level=0.8)
    expected = peer(noise, frame, design(frame, model)).get_prediction(design(new, model))
    close(got[ours.split()], expected.summary_frame(0.2)[theirs.split()], 1e-6)


def test_intervals_of_two_classes_are_bernoullis():
    frame = simulate("bernoulli")
    two, one = (fit(frame, n).predict(frame, interval=True) for n in ("categorical", "bernoulli"))
    assert list(two.prediction) == list(one.prediction)
    close(two.iloc[:, 1:], one.iloc[:, 1:])


@pytest.mark.parametrize("noise", NOISES)
def test_scores_on_new_rows(noise):
    frame = simulate(noise)
    new = frame[:60] if noise == "uniform" else simulate(noise, 60, seed=1)
    model, bare = fit(frame, noise), fit(frame, noise, features="")
    score = model.score(new).to_dict()
    for fitted, figures in [(bare, score["baseline"]), (model, score)]:
        eta = design(new, fitted) @ estimates(fitted)
        scale, losses = [*fitted.parameters.values(), None][0], row_losses(noise, new, eta)
        close(figures["log_likelihood"], log_densities(noise, new, eta, scale).sum())
        close(figures["loss"]["sum"], losses.max() if noise == "uniform" else losses.sum())
    got, centre = score["metrics"], mean(noise, eta)
    if noise in ("bernoulli", "categorical"):
        labels = model.predict(new).prediction
        table = [list(row.values()) for row in got["confusion"].values()]
        assert table == metrics.confusion_matrix(new.y, labels).tolist()
        close(got["accuracy"], metrics.accuracy_score(new.y, labels))
        if noise == "bernoulli":
            close(got["auc"], metrics.roc_auc_score(new.y, centre))
    else:
        measures = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
        expected = [measure(new.y, centre[:, 0] * new.get("m", 1)) for measure in measures]
        close([got["rmse"], got["mae"], got["r2"]], expected)


def test_auc_counts_a_tie_as_a_half():
    frame = simulate("bernoulli")
    model = fit(frame, "bernoulli", features="g")
    expected = metrics.roc_auc_score(frame.y, model.predict(frame)["p[yes]"])
    close(model.score(frame).metrics["auc"], expected)


def test_a_rare_level_leaves_the_other_laplace_errors_alone():
    frame = simulate("laplace", 3001)
    rare = frame.head(2).assign(g="z", y=[5.0, -5.0])
    before, after = (
        fit(f, "laplace", se="model").coefficients for f in (frame, pd.concat([frame, rare]))
    )
    close(after.std_error[:-1], before.std_error, 0.02)
    assert 0.5 < after.std_error.iloc[-1] < 1.5  # Two rows of Laplace noise: about 1 / sqrt(2).


def test_what_all_classes_share_has_just_its_prior_variance():
    frame = simulate("categorical").assign(b=lambda f: f.b + 300)
    model = fit(frame, "categorical", "gaussian", lambda_=1e-8, intercept=False, features="a,b")
    table = model.coefficients.groupby("term")
    assert table.estimate.sum().abs().max() < 1e-10
    close(table.std_error.mean(), (2 * 1e-8 * 3 * frame[["a", "b"]].var(ddof=0)) ** -0.5, 1e-4)
