"""The sampler against posteriors that are known exactly: in closed form, or by quadrature."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import refusal, simulate

import mlecli
from mlecli import BadInput, NoEstimate
from mlecli.sampling import certificate, forecast, sampler
from mlecli.sampling.chains import Chains
from mlecli.sampling.hamiltonian import ChainState
from mlecli.sampling.whitening import Whitening

RNG = np.random.default_rng(5)
X = stats.zscore(RNG.normal(size=12))
Y = 1 + 0.5 * X + RNG.normal(size=12)
LINE = pd.DataFrame({"x": X, "y": Y})


def mesh(*ranges, points=90):
    """Midpoints, with a last axis for the rows."""
    axes = [np.linspace(low, high, 2 * points + 1)[1::2] for low, high in ranges]
    return [each[..., None] for each in np.meshgrid(*axes, indexing="ij", sparse=True)]


def assert_follows(sample, log_density, **quantities):
    """At three quantiles of the draws, the exact distribution is within 4 standard errors."""
    weight = special.softmax(log_density)
    for name, values in quantities.items():
        values, where = np.unique(
            np.broadcast_to(values[..., 0], weight.shape), return_inverse=True
        )
        mass = np.bincount(where.ravel(), weight.ravel())
        shares = np.array([0.05, 0.5, 0.95])
        exact = np.interp(sample.posterior[name].quantile(shares), values, mass.cumsum() - mass / 2)
        assert (np.abs(exact - shares) < 4 * np.sqrt(shares * (1 - shares) / 1000)).all(), name


def assert_normal(sample, mean, covariance):
    table, spread = sample.coefficients, np.sqrt(covariance.diagonal())
    assert np.abs((table.estimate - mean) / spread).max() < 0.13
    assert np.abs(table.std_error / spread - 1).max() < 0.1
    assert table.p_positive.to_numpy() == pytest.approx(stats.norm.cdf(mean / spread), abs=0.06)


@pytest.mark.parametrize("rows, columns", [(40, 3), (8, 30), (6, 310)])
def test_a_ridge_with_known_noise_is_normal_however_wide(rows, columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns)) * rng.uniform(0.5, 3, columns) + 1
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] + rng.normal(size=rows))
    sample = mlecli.sample(frame, prior="gaussian", prior_scale=0.4, sigma=0.7)
    design = np.c_[np.ones(rows), x]
    covariance = np.linalg.inv(design.T @ design / 0.49 + np.diag(np.r_[0, x.var(axis=0) / 0.16]))
    mean = covariance @ design.T @ frame.y / 0.49
    assert_normal(sample, mean, covariance)
    assert sample.coefficients["map"].to_numpy() == pytest.approx(mean, abs=1e-8)


@pytest.mark.parametrize("prior", ["gaussian", "laplace", "elastic-net"])
def test_a_learned_scale_and_its_funnel(prior):
    w, scale = mesh((-1.5, 2.5), (0, 12), points=1200)
    u = Y.std()
    l1, l2 = {
        "gaussian": (0 * scale, 1 / (2 * scale**2)),
        "laplace": (1 / scale, 1e-12 / scale),
        "elastic-net": (0.5 / scale, 0.5 / scale / u),
    }[prior]
    normaliser = np.sqrt(np.pi / l2) * special.erfcx(l1 / (2 * np.sqrt(l2)))
    density = -(12 * w**2 - 2 * w * (X @ Y)) / 2 - l1 * abs(w) - l2 * w**2 - np.log(normaliser)
    sample = mlecli.sample(LINE, prior=prior, sigma=1.0)
    assert_follows(sample, (density - scale / u)[..., 0], x=w, **{"prior scale": scale})


def test_lambda_ties_the_prior_to_the_noise_so_that_the_mode_is_the_fit():
    w, sigma = mesh((-2, 3), (0.2, 4), points=300)
    loss = np.square(Y - Y.mean() - w * X).sum(axis=-1, keepdims=True)
    density = -(loss + 6 * abs(w)) / (2 * sigma**2) - (11 + 2) * np.log(sigma) - sigma / Y.std()
    sample = mlecli.sample(LINE, prior="laplace", lambda_=6)
    assert_follows(sample, density[..., 0], x=w, sigma=sigma)
    fit = mlecli.fit(LINE, prior="laplace", lambda_=6)
    assert list(sample.coefficients["map"]) == list(fit.coefficients.estimate)


def test_a_skewed_logistic_posterior():
    frame = LINE.assign(y=(X > 0.1).astype(int))
    a, w = mesh((-14, 14), (-2, 24), points=250)
    density = special.log_expit((2 * frame.y.to_numpy() - 1) * (a + w * X)).sum(axis=-1)
    sample = mlecli.sample(frame, prior="gaussian", prior_scale=5)
    assert_follows(sample, density - w[..., 0] ** 2 / 50, x=w, **{"(intercept)": a})


COUNTS, AMOUNTS = np.array([0, 1, 1, 2, 3, 5, 8, 13, 2, 0, 4, 9]), np.exp(Y / 2)
SPREADS = {
    "gaussian": (Y, "sigma", 1, lambda a, s: stats.norm.logpdf(Y, a, s) - s / Y.std() / 12),
    "laplace": (Y, "b", 1, lambda a, s: stats.laplace.logpdf(Y, a, s) - s / Y.std() / 12),
    "lognormal": (
        AMOUNTS,
        "sigma",
        1,
        lambda a, s: stats.norm.logpdf(Y / 2, a, s) - 2 * s / Y.std() / 12,
    ),
    "gamma": (
        AMOUNTS,
        "shape",
        -2,
        lambda a, s: stats.gamma.logpdf(AMOUNTS, s**-2, scale=np.exp(a) * s**2) - s / 12,
    ),
    "negative-binomial": (
        COUNTS,
        "theta",
        -2,
        lambda a, s: stats.nbinom.logpmf(COUNTS, s**-2, 1 / (1 + np.exp(a) * s**2)) - s / 12,
    ),
}


@pytest.mark.parametrize("noise", SPREADS)
def test_each_spread_has_its_exponential_prior(noise):
    y, name, power, log_density = SPREADS[noise]
    a, spread = mesh((-1.5, 3.5), (0, 3.5), points=200)
    sample = mlecli.sample(pd.DataFrame({"y": y}), noise=noise)
    density = log_density(a, spread).sum(axis=-1)
    assert_follows(sample, density, **{"(intercept)": a, name: spread**power})


def test_student_noise_is_uniform_in_the_inverse_of_its_df():
    y = np.r_[Y[:-1], 9.0]
    mu, sigma, inverse = mesh((-1.5, 3.5), (0, 4), (0, 1), points=50)
    density = stats.t.logpdf(y, 1 / inverse, mu, sigma).sum(axis=-1) - sigma[..., 0] / y.std()
    sample = mlecli.sample(pd.DataFrame({"y": y}), noise="student")
    assert_follows(sample, density, mu=mu, sigma=sigma, df=1 / inverse)


def test_ordered_cuts_are_flat():
    low, high = mesh((-5, 3), (-3, 6), points=300)
    middle = np.maximum(special.expit(high) - special.expit(low), 1e-300)
    density = 4 * special.log_expit(low) + 2 * np.log(middle) + 3 * special.log_expit(-high)
    sample = mlecli.sample(pd.DataFrame({"y": [1] * 4 + [2] * 2 + [3] * 3}), noise="ordinal")
    assert_follows(sample, density[..., 0], **{"cuts[1|2]": low, "cuts[2|3]": high})


def test_a_shape_with_no_mean_is_reported_by_its_median():
    sample = mlecli.sample(pd.DataFrame({"y": [2, 3, 4] * 8}), noise="negative-binomial", ess=200)
    assert sample.parameters["theta"] == pytest.approx(sample.posterior.theta.median())
    assert "median" in sample.notes[-1]


@pytest.mark.parametrize("levels", [3, 80])
def test_groups_with_the_effects_integrated_out_exactly(levels):
    rng = np.random.default_rng(1)
    y = 0.4 * rng.normal(size=(levels, 1)) + rng.normal(size=(levels, 4))
    frame = pd.DataFrame({"g": np.arange(levels).repeat(4), "y": y.ravel()})
    spread, sigma = mesh((0, 9), (0.2, 3), points=500)
    between = spread**2 + sigma**2 / 4
    density = -3 * levels * np.log(sigma) - 4 * y.var(axis=1).sum() / (2 * sigma**2)
    density = density - (levels - 1) / 2 * np.log(between)
    density -= levels * y.mean(axis=1).var() / (2 * between) + (spread + sigma) / y.std()
    sample = mlecli.sample(frame, formula="y ~ (1 | g)")
    assert_follows(sample, density[..., 0], sigma=sigma, **{"sd[g]": spread})


def grouped(noise, levels=70):
    frame = simulate(noise, 280)
    return frame.assign(site=frame.index % levels, year=frame.index % 9)


@pytest.mark.parametrize(
    "noise, formula, keywords",
    [
        ("gaussian", "(1 + a + b | site) + (1 + c || year)", {"prior": "elastic-net"}),
        ("poisson", "g + (1 + b | year)", {"prior": "laplace", "noise": "negative-binomial"}),
        ("gaussian", "g", {"prior": "gaussian", "noise": "student"}),
        ("poisson", "c", {"noise": "tweedie", "shape": 1.3}),
        ("categorical", "g", {"prior": "gaussian"}),
    ],
)
def test_the_force_is_the_slope_of_the_energy(monkeypatch, noise, formula, keywords):
    class Seen(Exception):
        pass

    def started(whitening, random):
        raise Seen(whitening)

    monkeypatch.setattr(Chains, "started", started)
    with pytest.raises(Seen) as seen:
        mlecli.sample(grouped(noise), formula=f"y ~ a + {formula}", **keywords)
    (target,), rng = seen.value.args, np.random.default_rng(0)
    size = len(target.centre)
    position, ways = (
        rng.normal(size=(1, size)),
        np.r_[rng.normal(size=(3, size)), np.eye(size)[-9:]],
    )
    above, below = (target(position + step * ways).energy for step in (1e-5, -1e-5))
    slopes = ways @ target(position).gradient[0]
    assert (above - below) / 2e-5 == pytest.approx(slopes, rel=1e-4, abs=1e-4)


def test_a_slopes_origin_and_unit_change_no_spread_but_its_own():
    frame = grouped("gaussian", 12)
    keywords = {"formula": "y ~ a + (1 + a | site)", "ess": 100}
    first = mlecli.sample(frame, **keywords).posterior
    moved = mlecli.sample(frame.assign(a=2000 + 4 * frame.a), **keywords).posterior
    assert 4 * moved["sd[site: a]"].median() == pytest.approx(
        first["sd[site: a]"].median(), rel=0.3
    )


@pytest.mark.parametrize("unit", [1e-60, 1e80])
def test_the_targets_unit_changes_nothing(unit):
    plain = mlecli.sample(LINE, prior="laplace").coefficients
    scaled = mlecli.sample(LINE.assign(y=Y * unit), prior="laplace").coefficients
    assert ((scaled.estimate / unit - plain.estimate).abs() < 0.2 * plain.std_error).all()
    assert list(scaled.std_error / unit) == pytest.approx(list(plain.std_error), rel=0.15)


def test_a_count_weight_is_so_many_rows():
    frame = LINE.assign(w=[1, 2, 3] * 4)
    weighted = mlecli.sample(frame, weights="w", loo=True)
    repeated = mlecli.sample(LINE.loc[LINE.index.repeat(frame.w)], loo=True)
    ours, theirs = (each.posterior.iloc[:, 2:] for each in (weighted, repeated))
    assert ((ours.mean() - theirs.mean()).abs() < 0.18 * theirs.std()).all()
    assert list(ours.std()) == pytest.approx(list(theirs.std()), rel=0.15)
    ours, theirs = (each.to_dict()["loo"]["log_likelihood"] for each in (weighted, repeated))
    assert ours == pytest.approx(theirs, abs=0.5)


def test_leaving_one_out_matches_the_exact_refits():
    design = np.c_[np.ones(12), X]
    hat = design @ np.linalg.pinv(design)
    left = 1 - hat.diagonal()
    each = stats.norm.logpdf((Y - hat @ Y) / left, 0, 1.2 / np.sqrt(left))
    loo = mlecli.sample(LINE, sigma=1.2, loo=True, ess=3000).to_dict()["loo"]
    assert loo["log_likelihood"] == pytest.approx(each.sum(), abs=0.15)
    assert loo["std_error"] == pytest.approx(np.sqrt(12) * each.std(ddof=1), rel=0.1)
    outlier = pd.DataFrame({"x": [*X, 30], "y": [*Y, -40]})
    assert "Pareto" in mlecli.sample(outlier, sigma=1.2, loo=True, ess=100).notes[-1]


@pytest.mark.parametrize(
    "frame, keywords, words",
    [
        (LINE.assign(y=X > 0), {}, "--prior"),
        (LINE.assign(x=["a"] * 8 + ["b"] * 4, y=[0, 1] * 4 + [1] * 4), {}, "x[b]"),
        (LINE.assign(twin=2 * X), {"target": "y"}, "--prior"),
        (LINE.assign(y=2 * X), {}, "--sigma"),
        (LINE.assign(y=2 * X), {"prior": "laplace"}, "--sigma"),
        (LINE.assign(y=3.0), {"noise": "gaussian"}, "constant"),
    ],
)
def test_a_posterior_that_does_not_exist(frame, keywords, words):
    assert words in refusal(NoEstimate, mlecli.sample, frame, **keywords)


@pytest.mark.parametrize(
    "keywords, words",
    [
        ({"noise": "uniform"}, "uniform"),
        ({"noise": "tweedie", "shape": 1}, "no likelihood"),
        ({"weights": "w"}, "sampling weights"),
        ({"prior": "gaussian", "tune": "cv"}, "--tune"),
        ({"cluster": "g"}, "--cluster"),
        ({"absorb": "g"}, "--groups"),
        ({"ess": 5}, "--ess"),
    ],
)
def test_what_does_not_suit_is_refused(keywords, words):
    frame = LINE.assign(y=AMOUNTS, w=AMOUNTS / 3, g=["a", "b", "c"] * 4)
    assert words in refusal(BadInput, mlecli.sample, frame, target="y", features="x", **keywords)


def chains_on(energy, slope, centres=0.0):
    def target(position):
        return ChainState(position, energy(position)[:, 0], slope(position), position)

    whitening = Whitening(target, np.zeros(1), np.ones(1))
    start = whitening(np.zeros((8, 1)) + centres)
    chains = Chains(whitening, start, np.random.default_rng(0), step=0.5)
    return certificate.Run(chains, np.asarray, {0: "w"}, 100, lambda steps: None)


def test_chains_that_cannot_meet_are_not_certified(monkeypatch):
    monkeypatch.setattr(Chains, "warm_up", lambda *windows: None)
    monkeypatch.setattr(certificate, "MORE_PATIENCE", 1.0)
    run = chains_on(
        lambda q: (abs(q) - 30) ** 2 / 2, lambda q: q - 30 * np.sign(q), [[30], [-30]] * 4
    )
    assert "disagree about w" in refusal(NoEstimate, certificate.certified, run)


def test_divergences_are_not_certified(monkeypatch):
    monkeypatch.setattr(Chains, "warm_up", lambda *windows: None)
    run = chains_on(lambda q: q**2 / 2 + 1e6 * (q > 1), lambda q: q)
    assert "diverged" in refusal(NoEstimate, certificate.certified, run)


def test_a_long_run_is_announced_and_an_endless_one_refused(monkeypatch):
    monkeypatch.setattr(forecast, "WORTH_SAYING", 0.0)
    with pytest.warns(forecast.LongRun, match="roughly"):
        mlecli.sample(LINE, ess=100)
    monkeypatch.setattr(forecast, "LONGEST", 1e-3)
    monkeypatch.setattr(sampler, "approximate", pytest.fail)
    assert "would take about" in refusal(BadInput, mlecli.sample, LINE)
    wide = pd.DataFrame(RNG.normal(size=(5, 5_010))).add_prefix("x")
    assert "limit of 5,000" in refusal(BadInput, mlecli.sample, wide, prior="laplace")
