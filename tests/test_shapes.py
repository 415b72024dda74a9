"""Likelihoods with a shape, where peers fail: at limits, in far tails, and with several peaks."""

import math
from decimal import Decimal, getcontext

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from densities import log_density, loss_factor
from scipy import optimize, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_hess3
from support import cli, close, notes, refusal, written

import mlecli
from mlecli import BadInput, NoEstimate
from mlecli.likelihoods import LIKELIHOODS, Response

LEVELS = np.array(["poor", "fair", "good", "great"])
SKEWED = ["negative-binomial", "gamma", "tweedie", "lognormal"]


def table(noise, n=300, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n))
    eta = 1 + 0.6 * a - 0.3 * b
    mu = np.exp(eta)
    y = {
        "negative-binomial": lambda: rng.poisson(rng.gamma(2, mu / 2)),
        "gamma": lambda: rng.gamma(2, mu / 2),
        "tweedie": lambda: rng.gamma(rng.poisson(np.sqrt(mu)), np.sqrt(mu)),
        "lognormal": lambda: rng.lognormal(eta, 0.7),
        "student": lambda: eta + rng.standard_t(3, n),
        "ordinal": lambda: np.searchsorted([0, 1, 2], eta + rng.logistic(size=n)),
        "gaussian": lambda: eta + rng.normal(size=n),
    }[noise]()
    return pd.DataFrame({"a": a, "b": b, "y": y})


def weights(model):
    return model.coefficients.estimate.to_numpy()


def test_counts_with_no_extra_spread_are_the_poisson_limit():
    frame = table("gamma")
    frame["y"] = np.random.default_rng(1).binomial(12, 1 / (1 + np.exp(-frame.a / 3)))
    model, limit = (
        mlecli.fit(frame, noise=n, se="model") for n in ("negative-binomial", "poisson")
    )
    assert model.parameters["theta"] is None and "--noise poisson" in notes(model)
    close(model.log_likelihood, limit.log_likelihood, 1e-12)
    close(
        model.coefficients[["estimate", "std_error"]], limit.coefficients[["estimate", "std_error"]]
    )
    low, high = model.to_dict()["parameter_intervals"]["theta"]
    assert low > 10 and high is None and "infinite" in repr(model)


def test_light_tails_are_the_gaussian_limit_and_the_heaviest_stop_at_one_df():
    frame = table("gaussian")
    rng = np.random.default_rng(1)
    light = frame.assign(y=frame.a + rng.uniform(size=300))
    model, limit = mlecli.fit(light, noise="student"), mlecli.fit(light)
    assert model.parameters["df"] is None and "--noise gaussian" in notes(model)
    close([*weights(model), model.log_likelihood], [*weights(limit), limit.log_likelihood])
    heavy = mlecli.fit(frame.assign(y=frame.a + rng.standard_t(0.5, 300)), noise="student")
    assert heavy.parameters["df"] == 1 and "at its least" in notes(heavy)


def log_gamma(x):
    """Stirling's series, in 60 digits, for x above a million."""
    return (x - Decimal("0.5")) * x.ln() - x + Decimal(2 * math.pi).ln() / 2 + 1 / (12 * x)


@pytest.mark.parametrize("theta", [1e7, 1e8])
def test_huge_counts_and_a_huge_theta_keep_their_digits(theta):
    getcontext().prec = 60
    rng = np.random.default_rng(2)
    x = rng.normal(size=60)
    y = rng.poisson(rng.gamma(theta, 1e9 * np.exp(x / 2) / theta))
    model = mlecli.fit(pd.DataFrame({"x": x, "y": y}), noise="negative-binomial")

    def log_likelihood(size):
        size, total = Decimal(size), 0
        for count, mu in zip(y.tolist(), np.exp(weights(model) @ [x**0, x]), strict=True):
            count, mu = Decimal(count), Decimal(mu)
            total += log_gamma(count + size) - log_gamma(size) - log_gamma(count + 1)
            total += size * (size / (size + mu)).ln() + count * (mu / (size + mu)).ln()
        return total

    fitted = model.parameters["theta"]
    close(model.log_likelihood, log_likelihood(fitted), 1e-11)
    assert log_likelihood(fitted) > max(log_likelihood(fitted * k) for k in (0.99999, 1.00001))


@pytest.mark.parametrize("noise", [*SKEWED[1:], "student"])
@pytest.mark.parametrize("unit", [1e-9, 1e12])
@pytest.mark.parametrize("prior", [{}, {"prior": "laplace", "folds": 3}], ids=["flat", "tuned"])
def test_the_targets_unit_changes_no_prediction(noise, unit, prior):
    """Where the held-out loss is flat, rounding may pick the next lambda."""
    frame = table(noise, 120)
    model, scaled = (
        mlecli.fit(frame.assign(y=k * frame.y), noise=noise, **prior) for k in (1, unit)
    )
    close(scaled.predict(frame) / unit, model.predict(frame), 0.03 if prior else 1e-7)


def contaminated(seed, n=60):
    """A third of the rows lie together, far out in x, and pull least squares and the median."""
    rng = np.random.default_rng(seed)
    x = np.r_[rng.normal(size=n - n // 3), rng.normal(8, 0.5, n // 3)]
    y = np.r_[2 * x[: n - n // 3], np.full(n // 3, -10)] + rng.normal(0, 0.1, n)
    return pd.DataFrame({"x": x, "y": y})


@pytest.mark.parametrize(("seed", "n"), [(0, 60), (1, 60), (2, 6000)])
def test_student_noise_finds_the_highest_of_several_peaks(seed, n):
    frame = contaminated(seed, n)
    model = mlecli.fit(frame, noise="student")

    def depth(v):
        return -stats.t.logpdf(frame.y, 1 + v[3] ** 2, v[0] + v[1] * frame.x, np.exp(v[2])).sum()

    starts = [0, 2, -2, 0.3], [0, -1, 1, 2], [-1, -1.2, 0, 0.3]
    peaks = [-optimize.minimize(depth, start).fun for start in starts]
    assert max(peaks) - min(peaks) > 1
    close(model.log_likelihood, max(peaks), 1e-6)


@pytest.mark.parametrize("n", [40, 4000])
@pytest.mark.parametrize(
    "prior", [{}, {"prior": "gaussian", "lambda_": 1.0}], ids=["flat", "ridge"]
)
def test_most_rows_on_one_line_leave_student_noise_no_maximum(n, prior):
    frame = table("student", n)
    frame["y"] = frame.y.where(frame.index % 5 > 2, 3 + 2 * frame.a)
    assert "no maximum" in refusal(NoEstimate, mlecli.fit, frame, noise="student", **prior)
    assert mlecli.fit(frame, noise="student", shape=4, **prior).parameters["sigma"] > 0.1


def test_one_wild_value_does_not_move_a_tuned_student_fit():
    frame = table("student")
    wild = frame.assign(y=frame.y.where(frame.index > 0, 1e12))
    model = mlecli.fit(wild, noise="student", prior="gaussian", folds=3)
    assert np.abs(weights(model) - [1, 0.6, -0.3]).max() < 0.2


def test_tweedie_on_counts_names_the_remedies_and_they_work():
    frame = table("gamma").assign(y=lambda f: np.random.default_rng(0).poisson(np.exp(f.a)))
    message = refusal(NoEstimate, mlecli.fit, frame, noise="tweedie")
    assert "--shape" in message and "negative-binomial" in message
    assert mlecli.fit(frame, noise="tweedie", shape=1.5).parameters["power"] == 1.5


def test_tweedie_on_rounded_amounts_takes_the_peak_inside():
    frame = table("tweedie").assign(y=lambda f: np.ceil(2 * f.y))
    model = mlecli.fit(frame, noise="tweedie")
    power = model.parameters["power"]
    rivals = [mlecli.fit(frame, noise="tweedie", shape=power + d) for d in (-0.02, 0.02)]
    assert 1.2 < power < 1.8 and all(r.log_likelihood < model.log_likelihood for r in rivals)


@pytest.mark.parametrize("dispersion", [1e-5, 0.05, 30])
@pytest.mark.parametrize("power", [1.06, 1.5, 1.94])
def test_tweedies_series_is_the_mixture_summed_term_by_term(dispersion, power):
    likelihood = LIKELIHOODS["tweedie"].of((), {"shape": power})
    likelihood = likelihood.with_shapes(np.log([dispersion]))
    y, eta = np.array([0, 1e-3, 0.4, 1, 1.01, 9]), np.zeros((1, 6))
    ours = likelihood.best_log_likelihood(Response(y)) - likelihood.deviance(eta, Response(y))
    close(ours, log_density("tweedie", y, eta[0], {"dispersion": dispersion, "power": power}), 1e-7)


def test_a_power_of_one_is_quasi_poisson(tmp_path):
    frame = table("tweedie").assign(y=lambda f: f.y / 7)
    model = mlecli.fit(frame, noise="tweedie", shape=1, se="robust")
    x = sm.add_constant(frame[["a", "b"]])
    peer = sm.GLM(frame.y, x, sm.families.Poisson()).fit(cov_type="HC0", tol=1e-12)
    close(weights(model), peer.params)
    close(model.coefficients.std_error, peer.bse * np.sqrt(300 / 297), 1e-6)
    assert model.log_likelihood is None and model.aic is None
    assert mlecli.fit(frame, noise="tweedie", shape=1).uncertainty.kind == "robust"
    assert "a loss alone" in refusal(
        BadInput, mlecli.fit, frame, noise="tweedie", shape=1, se="model"
    )
    model.save(tmp_path / "m.json")
    score = mlecli.load(tmp_path / "m.json").score(frame)
    assert score.fit.log_likelihood is None and not score.notes and "no density" in model.explain()


@pytest.mark.parametrize("noise", [*SKEWED[:3], "student"])
def test_under_a_prior_the_errors_allow_for_the_shapes(noise):
    frame = table(noise, 40)
    model = mlecli.fit(frame, noise=noise, prior="gaussian", prior_scale=0.2, standardize=False)
    x, parameters = np.c_[np.ones(40), frame[["a", "b"]]], model.parameters
    close(model.prior.strength, loss_factor(noise, parameters) / (2 * 0.2**2))

    def depth(v):
        shapes = dict(zip(parameters, np.exp(v[3:]), strict=True))
        return (v[1:3] ** 2).sum() / 0.08 - log_density(
            noise, frame.y.to_numpy(), x @ v[:3], shapes
        ).sum()

    peak = np.r_[weights(model), np.log(list(parameters.values()))]
    assert np.abs(optimize.approx_fprime(peak, depth)).max() < 1e-4
    errors = np.sqrt(np.linalg.inv(approx_hess3(peak, depth, 1e-3)).diagonal())
    close(model.coefficients.std_error, errors[:3], 1e-4)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_ordinal_noise_agrees_with_statsmodels(link):
    frame = table("ordinal")
    words = frame.assign(y=LEVELS[frame.y])
    model = mlecli.fit(words, noise="ordinal", link=link, order="Poor, fair,good,great")
    peer = OrderedModel(frame.y, frame[["a", "b"]], distr=link).fit(method="newton", disp=False)
    assert list(model.coefficients.term) == ["a", "b"]
    close(weights(model), peer.params[:2], 1e-5)
    close(model.coefficients.std_error, peer.bse[:2], 1e-4)
    cuts = model.parameters["cuts"]
    assert list(cuts) == ["poor|fair", "fair|good", "good|great"]
    close(list(cuts.values()), peer.model.transform_threshold_params(peer.params)[1:-1], 1e-5)
    close(model.predict(words).iloc[:, 1:], peer.predict(frame[["a", "b"]]), 1e-4)


def test_with_no_features_ordinal_intervals_are_categorical_ones():
    frame = table("ordinal")
    ordered, free = (mlecli.fit(frame, noise=n, features="") for n in ("ordinal", "categorical"))
    ends = [model.predict(frame[:1], interval=True).iloc[0, 1:] for model in (ordered, free)]
    close(*ends, 1e-6)


def test_the_order_comes_from_the_option_the_file_or_the_values():
    frame = table("ordinal")
    words = frame.assign(y=LEVELS[frame.y])
    declared = words.assign(y=pd.Categorical(words.y, ["awful", *LEVELS], ordered=True))
    empty = mlecli.fit(words, noise="ordinal", order="poor,fair,so-so,good,great")
    assert "'so-so'" in notes(empty)
    by_value = mlecli.fit(frame.assign(y=5 * frame.y), noise="ordinal")
    assert by_value.recipe.classes == ("0", "5", "10", "15")
    for model in (empty, mlecli.fit(declared, noise="ordinal")):
        close(weights(model), weights(by_value))
    for order, words_said in [
        (None, "--order"),
        ("poor,fair,good", "'great'"),
        ("poor,poor", "once"),
    ]:
        assert words_said in refusal(BadInput, mlecli.fit, words, noise="ordinal", order=order)


def test_a_level_of_one_row_among_many_keeps_its_digits():
    frame = pd.DataFrame({"y": [0, 1, 2], "w": [1e8, 1, 3e8]})
    model = mlecli.fit(frame, noise="ordinal", target="y", weights="w")
    close(list(model.parameters["p"].values()), frame.w / frame.w.sum(), 1e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_ordinal_separation(link):
    frame = table("ordinal").assign(g=lambda f: np.where(f.index < 9, "top", "usual"))
    frame.loc[:8, "y"] = 3
    options = {"noise": "ordinal", "link": link, "target": "y", "reference": "g=usual"}
    limit = mlecli.fit(frame, **options)
    rest = mlecli.fit(frame[9:], noise="ordinal", link=link, target="y", features="a,b")
    assert list(limit.coefficients.status) == ["ok", "ok", "diverges"]
    close(limit.log_likelihood, rest.log_likelihood)
    split = frame.assign(g=np.where(frame.y > 1, "top", "usual"))
    message = refusal(NoEstimate, mlecli.fit, split, **options)
    assert "Separation" in message and "'g'" in message and "--prior gaussian" in message
    assert np.isfinite(weights(mlecli.fit(split, prior="gaussian", lambda_=1.0, **options))).all()


@pytest.mark.parametrize(("link", "offset"), [("probit", 45), ("cloglog", 5)])
@pytest.mark.parametrize("noise", ["bernoulli", "ordinal"])
def test_a_row_far_in_the_wrong_tail_keeps_its_digits(noise, link, offset):
    frame = table("ordinal", 2000).assign(o=0.0)
    frame["y"] = frame.y.clip(0, 1 if noise == "bernoulli" else 3)
    frame.loc[:1, ["y", "o"]] = [[0, offset], [1, -45]]
    model = mlecli.fit(frame, noise=noise, link=link, target="y", offset="o")
    eta = np.c_[np.ones(2000), frame[["a", "b"]]][:, -len(weights(model)) :] @ weights(model)
    figures = log_density(noise, frame.y.to_numpy(), eta + frame.o, model.parameters, link)
    assert figures.min() < -40
    close(model.log_likelihood, figures.sum(), 1e-10)


@pytest.mark.parametrize("quantile", [0.03, 0.9])
@pytest.mark.parametrize("n", [200, 20_000])
def test_a_quantile_is_the_least_pinball_loss(quantile, n):
    frame = table("gamma", n)
    model = mlecli.fit(frame, noise="laplace", quantile=quantile)
    x = np.c_[np.ones(n), frame[["a", "b"]]]
    dual = optimize.linprog(-frame.y, A_eq=x.T, b_eq=np.zeros(3), bounds=(quantile - 1, quantile))
    close(model.loss, -2 * dual.fun, 1e-9)
    assert abs((frame.y < model.predict(frame).prediction).mean() - quantile) <= 3 / n
    law = model.likelihood.law((x @ weights(model))[None], None)
    close(model.log_likelihood, law.logpdf(frame.y).sum())
    assert "pinball" in model.explain() and f"quantile {quantile}" in repr(model)


@pytest.mark.parametrize("noise", [*SKEWED, "student"])
def test_a_prediction_is_the_mean_and_its_interval_holds_new_rows(noise):
    model, new = mlecli.fit(table(noise, 1500), noise=noise), table(noise, 4000, seed=1)
    predicted = model.predict(new, interval=True, level=0.9)
    assert abs(predicted.prediction.mean() / new.y.mean() - 1) < 0.08
    assert (new.y < predicted.lower).mean() < 0.07 and 0.03 < (
        new.y > predicted.upper
    ).mean() < 0.07
    assert noise in SKEWED[::2] or (new.y < predicted.lower).mean() > 0.03


@pytest.mark.parametrize(
    ("noise", "value", "other"),
    [
        ("gamma", 0, "tweedie"),
        ("lognormal", -1, "gaussian"),
        ("tweedie", -1, "gaussian"),
        ("negative-binomial", 2.5, "tweedie --shape 1"),
    ],
)
def test_a_target_out_of_range_names_its_line_and_a_likelihood(tmp_path, noise, value, other):
    frame = table("gamma" if value == 0 else noise).astype(float)
    frame.loc[7, "y"] = value
    path = written(frame, tmp_path / "data.csv")
    refused = cli("fit", path, "--noise", noise)
    message = " ".join(refused.err.split())
    assert refused.status == 2 and "line 9" in message.lower() and f"--noise {other}." in message
    assert cli("fit", path, "--noise", *other.split()).status == 0


def test_a_logged_target_points_to_lognormal_noise():
    frame = table("lognormal")
    logged, lognormal = (
        mlecli.fit(frame, formula="log(y) ~ ."),
        mlecli.fit(frame, noise="lognormal"),
    )
    assert "--noise lognormal" in notes(logged) and not lognormal.notes
    close(*(model.coefficients[["estimate", "ci_low", "p_value"]] for model in (logged, lognormal)))


def test_under_a_prior_the_head_names_a_likelihood_that_fits():
    model = mlecli.fit(table("negative-binomial"), noise="poisson", prior="gaussian", lambda_=1.0)
    assert "--noise negative-binomial" in model.uncertainty.contradiction


@pytest.mark.parametrize("noise", [*SKEWED, "student"])
def test_compare_finds_the_distribution(noise):
    models = mlecli.compare(table(noise, 1500), prior="none").models
    assert models.noise[0] == noise
    close(models.difference, models.held_out_log_likelihood - models.held_out_log_likelihood[0])
    # Held out or not, a figure is the log-likelihood of y itself.
    assert (abs(models.held_out_log_likelihood + models.aic / 2) < 0.03 * models.aic).all()


def test_compare_tries_priors_only_where_they_could_matter():
    frame = table("gamma", 1500)
    pairs = mlecli.compare(frame, folds=5).models.groupby("noise").size()
    assert pairs["gamma"] == 3 and pairs["gaussian"] == pairs["laplace"] == 1
    assert len(mlecli.compare(frame, noise="gamma,gaussian", folds=3).models) == 6
    ratings = table("ordinal").assign(y=lambda f: LEVELS[f.y])
    ranked = mlecli.compare(ratings, order=list(LEVELS), prior="none").models
    assert list(ranked.noise) == ["ordinal", "categorical"]
    assert "density" in refusal(
        BadInput, mlecli.compare, table("tweedie"), noise="tweedie,gaussian"
    )


@pytest.mark.parametrize(("share", "same"), [(0.0, "gaussian"), (1.0, "laplace")])
def test_the_ends_of_the_elastic_net_are_ridge_and_lasso(share, same):
    frame = table("negative-binomial")
    net = mlecli.fit(frame, noise="poisson", prior="elastic-net", l1_share=share, lambda_=50.0)
    close(weights(net), weights(mlecli.fit(frame, noise="poisson", prior=same, lambda_=50.0)))
    assert net.prior.scale is None and "L1 + L2" in repr(net)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"noise": "gaussian", "shape": 2}, "--shape does not suit"),
        ({"noise": "poisson", "link": "probit"}, "--link does not suit"),
        ({"noise": "student", "shape": 0.5}, "1 or more"),
        ({"noise": "tweedie", "shape": 2}, "--noise gamma"),
        ({"quantile": 0.9}, "--quantile does not suit"),
        ({"noise": "laplace", "quantile": 90}, "give 0.9"),
        ({"order": "0,1,2,3"}, "--noise ordinal"),
        ({"noise": "ordinal", "intercept": False}, "cuts"),
        ({"noise": "ordinal", "link": "probit", "exponentiate": True}, "has none"),
        ({"prior": "elastic-net", "prior_scale": 1}, "no single scale"),
        ({"prior": "laplace", "l1_share": 0.5}, "--l1-share does not suit"),
        ({"prior": "elastic-net", "l1_share": 2}, "from 0 to 1"),
    ],
    ids=str,
)
def test_a_setting_that_does_not_suit_is_refused(options, said):
    assert said in refusal(BadInput, mlecli.fit, table("ordinal"), **options)


@pytest.mark.parametrize("noise", [*SKEWED, "student", "ordinal"])
def test_every_fit_is_drawn_and_tested(noise, tmp_path):
    frame = table(noise, 80)
    for more in ({"prior": "elastic-net", "folds": 3}, {"features": ""}):
        mlecli.fit(frame, noise=noise, diagnostics=True, **more).plot(tmp_path / "fit.svg")
        assert "<svg" in (tmp_path / "fit.svg").read_text()
    whole, less = (
        mlecli.fit(frame, noise=noise, features=x, se="model", test_terms=True)
        for x in ("a,b", "a")
    )
    gain = 2 * (whole.log_likelihood - less.log_likelihood)
    close(whole.term_tests[1].statistic, gain, 0.1 if whole.likelihood.scale_name else 1e-6)
    assert mlecli.fit(frame, noise=noise, prior="gaussian", tune="evidence").prior.log_evidence < 0


@pytest.mark.parametrize("noise", [*SKEWED, "student"])
def test_data_that_suit_the_model_keep_its_errors(noise):
    kinds = [
        mlecli.fit(table(noise, 400, seed), noise=noise).uncertainty.kind for seed in range(12)
    ]
    assert kinds.count("model") >= 11


@pytest.mark.parametrize("more", [{}, {"se": "robust"}, {"cluster": "site"}], ids=str)
@pytest.mark.parametrize("noise", [*SKEWED, "student", "ordinal"])
def test_a_level_of_one_row_costs_no_other_weight_its_error(noise, more):
    frame = table(noise).assign(g="usual", site=np.arange(300) % 30)
    frame.loc[(frame.y == 1).idxmax() if noise == "ordinal" else frame.y.idxmax(), "g"] = "z"
    errors, without = (
        mlecli.fit(frame, target="y", features=x, noise=noise, **more).coefficients.set_index(
            "term"
        )
        for x in ("a,b,g", "a,b")
    )
    close(errors.std_error[["a", "b"]], without.std_error[["a", "b"]], 0.3)


def test_an_ordinal_csv_ends_with_the_cuts(tmp_path):
    path = written(table("ordinal"), tmp_path / "data.csv")
    terms = cli("fit", path, "--noise", "ordinal", "--exponentiate", "--format", "csv").csv.term
    assert list(terms) == ["a", "b", "cuts[0|1]", "cuts[1|2]", "cuts[2|3]"]
    assert len(cli("fit", path, "--noise", "ordinal", "-x", "", "--format", "csv").csv) == 7
    assert mlecli.fit(path, noise="ordinal", features="").coefficients.empty


def test_tweedie_losses_at_two_powers_are_not_set_side_by_side():
    score = mlecli.fit(table("tweedie"), noise="tweedie").score(table("tweedie", seed=1))
    assert score.baseline.loss is None and score.baseline.log_likelihood < score.fit.log_likelihood


def test_ratios_are_refused_by_naming_the_link():
    frame = pd.DataFrame({"a": [1, 2, 3, 4], "y": [0, 1, 0, 1]})
    words = refusal(BadInput, mlecli.fit, frame, link="probit", exponentiate=True)
    assert "bernoulli noise with --link probit has none" in words
