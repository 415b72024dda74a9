"""The figures behind a picture are right, and every kind of fit makes a valid file."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import mlecli
from mlecli.errors import BadInput
from mlecli.report.plots import drawing, estimates_panel
from mlecli.workflows import diagnostics

pytest.importorskip("matplotlib")
pytestmark = pytest.mark.filterwarnings("error")

SAMPLES = Path(__file__).parent.parent / "sample_data"
NOISES = ["gaussian", "bernoulli", "categorical", "binomial", "poisson", "laplace"]
PAIRS = [(noise, prior) for noise in NOISES for prior in ("gaussian", "laplace")]


def table(noise="gaussian", rows=90, columns=3):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns))
    eta = x[:, 0] - 0.5 * x[:, 1]
    frame = pd.DataFrame(x * np.geomspace(3, 200, columns) + 5).add_prefix("x")
    targets = {
        "bernoulli": random.binomial(1, 1 / (1 + np.exp(-eta))),
        "categorical": np.array(list("abc"))[np.digitize(random.logistic(eta), [-1, 1])],
        "binomial": random.binomial(7, 1 / (1 + np.exp(-eta))),
        "poisson": random.poisson(np.exp(eta)),
    }
    frame = frame.assign(m=7) if noise == "binomial" else frame
    return frame.assign(y=targets.get(noise, random.normal(eta)))


def fit(frame, noise="gaussian", **keywords):
    trials = "m" if noise == "binomial" else None
    return mlecli.fit(frame, noise=noise, trials=trials, **{"diagnostics": True, **keywords})


def words(model, folder):
    """The texts of the picture, with each caption's lines joined again."""
    model.plot(folder / "fit.svg")
    texts = ElementTree.parse(folder / "fit.svg").iter("{http://www.w3.org/2000/svg}text")
    return " ".join(text.text or "" for text in texts)


def assert_same(first, second):
    for name, value in vars(first).items():
        np.testing.assert_allclose(value, getattr(second, name), rtol=1e-5, atol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    ("noise", "density"),
    [
        ("gaussian", lambda grid, sigma: stats.norm.pdf(grid, 0, sigma)),
        ("laplace", lambda grid, b: stats.laplace.pdf(grid, 0, b)),
        ("uniform", lambda grid, half: stats.uniform.pdf(grid, -half, 2 * half)),
    ],
)
def test_residuals_and_their_density(noise, density):
    frame = table()
    frame["y"] += 1e4
    model = fit(frame, noise)
    found, (scale,) = model.diagnostics.residuals, model.parameters.values()
    residuals = frame.y - model.predict(frame).prediction
    np.testing.assert_allclose(found.heights, np.histogram(residuals, found.edges, density=True)[0])
    np.testing.assert_allclose(found.density, density(found.grid, scale))
    np.testing.assert_allclose(model.diagnostics.spread[1:], frame.drop(columns="y").std(ddof=0))
    assert found.beyond == 0


def test_an_outlier_is_counted_and_not_drawn(tmp_path):
    model = fit(SAMPLES / "outlier.csv", "laplace")
    found = model.diagnostics.residuals
    assert found.heights @ np.diff(found.edges) == pytest.approx(19 / 20)
    assert "Too far out to draw: 1 observation." in words(model, tmp_path)


@pytest.mark.parametrize("noise", ["bernoulli", "categorical", "binomial", "poisson"])
def test_calibration_groups_the_rows_by_their_predictions(noise):
    frame, trials = table(noise), 7 if noise == "binomial" else 1
    model = fit(frame, noise)
    found, mean = model.diagnostics.calibration[-1], model.predict(frame).iloc[:, -1].to_numpy()
    observed = np.asarray(frame.y == "c" if noise == "categorical" else frame.y / trials)
    variance = mean if noise == "poisson" else mean * (1 - mean) / trials
    groups = np.split(np.argsort(mean), np.cumsum(found.size / trials).astype(int)[:-1])
    assert found.size.sum() == trials * len(frame) and np.ptp(found.size) <= 2 * trials
    np.testing.assert_allclose(found.predicted, [mean[rows].mean() for rows in groups])
    np.testing.assert_allclose(found.observed, [observed[rows].mean() for rows in groups])
    errors = [np.sqrt(variance[rows].sum()) / len(rows) for rows in groups]
    np.testing.assert_allclose(found.error, errors)


@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
def test_a_weighted_row_is_its_repeats(noise):
    frame, weights = table(noise), np.arange(90) % 4
    prior = {"prior": "gaussian", "lambda_": 5}
    weighted = fit(frame.assign(w=weights), noise, target="y", weights="w", **prior).diagnostics
    repeated = fit(frame.loc[frame.index.repeat(weights)], noise, **prior).diagnostics
    assert_same(*(each.residuals or each.calibration[0] for each in (weighted, repeated)))
    np.testing.assert_allclose(weighted.traces.values, repeated.traces.values, atol=1e-4)
    assert_same(weighted.belief, repeated.belief)


@pytest.mark.parametrize(("noise", "prior"), PAIRS)
def test_the_path_and_the_posterior_agree_with_fits(noise, prior):
    frame = table(noise)
    model = fit(frame, noise, prior=prior, lambda_=3)
    traces, belief = model.diagnostics.traces, model.diagnostics.belief
    for step in list(traces.strengths).index(3), 10:
        other = fit(frame, noise, prior=prior, lambda_=traces.strengths[step], diagnostics=False)
        weights = other.coefficients.estimate.to_numpy().reshape(-1, 4) * model.diagnostics.spread
        np.testing.assert_allclose(traces.values[step], weights[*traces.places.T], atol=5e-3)
    assert traces.places[0, 1] == 1
    assert belief.grid[belief.posterior.argmax()] == pytest.approx(belief.estimate)
    assert belief.posterior[[0, -1]].max() < 0.01
    density = (stats.norm if prior == "gaussian" else stats.laplace)(0, model.prior.scale).pdf
    np.testing.assert_allclose(belief.prior, density(belief.grid) / density(0))


def test_the_likelihood_of_one_weight_holds_the_others_still():
    frame = table()
    model = fit(frame, prior="gaussian", lambda_=30)
    belief, x = model.diagnostics.belief, stats.zscore(frame.x0)
    peak = belief.estimate + np.mean(x * (frame.y - model.predict(frame).prediction))
    expected = stats.norm.pdf(belief.grid, peak, model.parameters["sigma"] / np.sqrt(len(frame)))
    np.testing.assert_allclose(belief.likelihood, expected / expected.max(), atol=1e-9)


def test_many_rows_take_short_cuts_that_stay_close(monkeypatch, tmp_path):
    frame, prior = table("bernoulli", 4000), {"prior": "laplace", "lambda_": 100}
    whole = fit(frame, "bernoulli", **prior).diagnostics
    monkeypatch.setattr(diagnostics, "SAMPLE_ROWS", 1500)
    model = fit(frame, "bernoulli", **prior)
    quick = model.diagnostics
    assert quick.calibration[0].size.sum() == 4000
    np.testing.assert_allclose(quick.belief.posterior, whole.belief.posterior, atol=1e-3)
    chosen = [each.traces.values[each.traces.strengths == 100] for each in (quick, whole)]
    np.testing.assert_allclose(*chosen, atol=0.15)
    assert f"a sample of {quick.traces.rows:,} rows" in words(model, tmp_path)


@pytest.mark.parametrize(("noise", "prior"), [*PAIRS, ("uniform", None)])
def test_the_panels_suit_the_fit(noise, prior, tmp_path):
    tuned = prior == "gaussian" and noise in ("gaussian", "categorical")
    strength = {"folds": 3} if tuned else {"lambda_": 2} if prior else {}
    text = words(fit(table(noise, 40), noise, prior=prior, **strength), tmp_path)
    additive = noise in ("gaussian", "laplace", "uniform")
    assert ("Residuals" in text, "Calibration" in text) == (additive, not additive)
    assert ("Lambda path" in text) == ("likelihood and posterior" in text) == bool(prior)
    assert ("Cross-validation" in text) == tuned


@pytest.mark.parametrize("noise", ["gaussian", "categorical", "poisson"])
def test_no_features(noise, tmp_path):
    assert "(intercept)" in words(fit(table(noise), noise, features=""), tmp_path)


def test_a_perfect_fit(tmp_path):
    model = fit(table().assign(y=lambda frame: 2 * frame.x0))
    assert "Every residual is 0" in words(model, tmp_path)


def test_terms_with_no_finite_estimate_are_marked_among_many(tmp_path):
    frame = table("poisson", 200, 30).assign(twin=lambda f: 2 * f.x0, g=["rare"] * 3 + ["a"] * 197)
    frame.loc[:2, "y"] = 0
    model = fit(frame, "poisson", target="y")
    text = words(model, tmp_path)
    assert "The 18 largest of 32 weights are shown, and 2 of the 2 with no finite" in text
    assert all(word in text for word in ("twin", "aliased", "g[rare]", "diverges", "-inf"))
    (found,) = model.diagnostics.calibration
    assert found.size @ found.predicted == pytest.approx(frame.y.sum())


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_more_columns_than_rows(prior, tmp_path):
    model = fit(table(rows=40, columns=400), prior=prior, lambda_=20)
    traces, belief = model.diagnostics.traces, model.diagnostics.belief
    assert traces.values[traces.strengths == 20, 0] == pytest.approx(belief.estimate, rel=1e-4)
    assert "The 20 largest of 400 weights are shown" in words(model, tmp_path)


def test_formulas_and_text_columns(tmp_path):
    model = fit(SAMPLES / "rents.csv", formula="rent ~ log(area) * district + poly(km, 2)")
    assert "log(area):district[hills]" in words(model, tmp_path)


def test_names_stay_text(tmp_path):
    frame = table("categorical").replace({"y": {"a": "_first", "b": "$b^$"}})
    frame.columns = ["$x^$", "価格\x1b", "start" + "W" * 200 + "end", "$\\y$"]
    model = fit(frame, "categorical")
    text = words(model, tmp_path)
    assert all(name in text for name in ("$x^$", "価格\\x1b", "W…W", "Wend", "fit of $\\y$"))
    assert "$b^$ _first c" in text
    for name, start in ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"):
        model.plot(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)


def test_a_request_is_refused_with_its_remedy(monkeypatch):
    with pytest.raises(BadInput, match=r"\.png, \.svg or \.pdf"):
        drawing.check_request(Path("fit.jpg"))
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(BadInput, match="pip install matplotlib"):
        drawing.check_request(Path("fit.png"))


def test_the_command_draws_quietly_whatever_the_settings(tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfont.family: No Such Font\n")
    command = [sys.executable, "-m", "mlecli", "fit", SAMPLES / "coin.csv", "--plot", "fit.png"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("exponentiate", [False, True])
def test_each_dot_stands_at_the_figure_beside_it(exponentiate):
    model = fit(table("poisson"), "poisson", exponentiate=exponentiate)
    axes = Figure().add_subplot()
    estimates_panel.panel(model, model.diagnostics.spread).paint(axes)
    dots = [line.get_xdata()[0] for line in axes.lines if line.get_marker() == "o"]
    weights = model.coefficients.estimate[1:] * [10, 10, 100]
    np.testing.assert_allclose(dots, np.exp(weights) if exponentiate else weights)
    np.testing.assert_allclose([float(text.get_text()) for text in axes.texts], dots, rtol=1e-3)
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert names == ["x0, per 10", "x1, per 10", "x2, per 100"]


@pytest.mark.parametrize(
    ("noise", "right"),
    [
        ("gaussian", "ns(x0, 3)"),
        ("binomial", "x0"),
        ("categorical", "g"),
        ("poisson", "cut(x0, 3) + offset(log(t))"),
    ],
)
def test_one_column_has_its_rows_and_its_curve(noise, right, tmp_path):
    frame = table(noise).assign(g=["p", "q"] * 45, t=[1, 2, 3] * 30)
    model = fit(frame, noise, formula=f"y ~ {right}")
    curve = model.diagnostics.curve
    grid = pd.DataFrame([dict(each.question.at) for each in curve.means.effects]).drop_duplicates()
    expected = model.predict(grid.assign(t=2)).select_dtypes("number").to_numpy().ravel()
    np.testing.assert_allclose([each.estimate.estimate for each in curve.means.effects], expected)
    if noise != "categorical":
        scale = {"gaussian": 1, "binomial": 1 / 7, "poisson": 2 / frame.t}[noise]
        np.testing.assert_allclose([curve.x, curve.y], [frame.x0, frame.y * scale])
    assert "Data and fit" in words(model, tmp_path)
    assert fit(frame, noise, formula="y ~ x0 + x1").diagnostics.curve is None
