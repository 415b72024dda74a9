"""`effects`: averages of the model's own predictions, with errors that its peers agree on."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special
from support import KINDS, assert_same, cli, close, example, fit, notes, refusal, simulate, written

import mlecli
from mlecli import BadInput
from mlecli.model.effects import averaging

FRAME = simulate("bernoulli", 300).assign(k=lambda frame: (frame.index % 3 == 0) * 1)
RIGHT = "ns(a, 3) * k + log(b) * g + I(c^2)"


def table(model, frame=FRAME, **keywords):
    return model.effects(frame, **keywords).table.set_index("term")


def mean(model, frame, **settings):
    predicted = model.predict(frame.assign(**settings))
    classes = len(model.recipe.classes)
    return predicted.iloc[:, -classes if classes > 2 else -1 :].mean().to_numpy()


def by_hand(model, frame):
    """The effects of a, g[q], g[r], from nothing but predictions."""
    slope = (mean(model, frame, a=frame.a + 1e-5) - mean(model, frame, a=frame.a - 1e-5)) / 2e-5
    return np.r_[slope, *(mean(model, frame, g=g) - mean(model, frame, g="p") for g in "qr")]


def by_the_delta_method(model, quantity):
    """Each row of the covariance's root is an independent error of the weights and shapes."""
    predictor = model.predictor

    def moved(move):
        beta = predictor.beta + move[: predictor.beta.size].reshape(predictor.beta.shape)
        shapes = tuple(predictor.shapes + move[predictor.beta.size :])
        changed = replace(predictor, coefficients=tuple(map(tuple, beta)), shapes=shapes)
        return quantity(replace(model, predictor=changed))

    moves = 1e-3 * np.hstack(
        [predictor.covariance_root, *[predictor.shape_root] * bool(predictor.shapes)]
    )
    return np.linalg.norm([(moved(move) - moved(-move)) / 2e-3 for move in moves], axis=0)


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"aliased"}))
def test_every_kind_of_model_averages_its_own_predictions(kind):
    frame, model = example(kind)
    frame = frame.assign(w=1)
    got = model.effects(frame, features="a,g").table
    close(got.estimate[got.term != "g[rare]"], by_hand(model, frame), 1e-6)
    assert got.std_error.notna().any() == (model.uncertainty is not None)


@pytest.mark.parametrize("noise", ["bernoulli", "categorical", "poisson"])
def test_errors_are_by_the_delta_method(noise):
    frame = simulate(noise, 150)
    model = mlecli.fit(frame, formula="y ~ a * g + I(a^2)", noise=noise)
    expected = by_the_delta_method(model, lambda moved: by_hand(moved, frame))
    close(table(model, frame).std_error, expected, 1e-4)


def test_slopes_and_their_errors_are_statsmodels():
    frame = FRAME.assign(y=(FRAME.y == "yes") * 1)
    peer = smf.logit("y ~ a + b + k", frame).fit(disp=0).get_margeff(dummy=True)
    got = table(mlecli.fit(frame, formula="y ~ a + b + k"))
    close(
        got[["estimate", "std_error", "p_value"]].T,
        [peer.margeff, peer.margeff_se, peer.pvalues],
        1e-5,
    )
    frame = simulate("categorical", 200)
    peer = sm.MNLogit(frame.y, sm.add_constant(frame[["a", "b"]])).fit(disp=0).get_margeff()
    got = table(mlecli.fit(frame, formula="y ~ a + b"), frame)
    close(got[["estimate", "std_error"]].T, [peer.margeff.ravel(), peer.margeff_se.ravel()], 1e-5)
    assert list(got["class"]) == ["bus", "car", "walk"] * 2


@pytest.mark.parametrize("more", [{}, {"cluster": "site"}, {"prior": "gaussian", "lambda_": 5}])
def test_a_linear_models_effects_are_its_coefficients_whatever_the_units(more):
    frame = simulate("gaussian").assign(site=lambda f: f.index % 9, g=lambda f: f.g == "q")
    frame = frame.assign(y=1e9 + frame.y / 1e3, b=1.7e9 + frame.b, c=frame.c * 1e-12)
    model, figures = (
        mlecli.fit(frame, formula="y ~ a + b + c + g", **more),
        slice("estimate", "p_value"),
    )
    got, expected = table(model, frame).loc[:, figures], model.coefficients.loc[1:, figures]
    np.testing.assert_allclose(got, expected, rtol=1e-5)


def test_more_columns_than_rows_keep_the_priors_own_doubt():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 30))).add_prefix("x")
    model = mlecli.fit(frame, prior="gaussian", lambda_=3)
    close(table(model, frame).std_error, model.coefficients.std_error[1:], 1e-6)


def test_at_sets_every_combination():
    model = mlecli.fit(FRAME, formula=f"y ~ {RIGHT}")
    got = table(model, at=["A=-0.1:0.2:0.1", "g=q,P"])
    points = [(a, g) for a in (-0.1, 0, 0.1, 0.2) for g in "qp"]
    assert list(got.index) == [f"a={a}, g={g}" for a, g in points]
    close(got.estimate, [mean(model, FRAME, a=a, g=g)[0] for a, g in points])
    assert got.p_value.isna().all() and list(got.at_g) == ["q", "p"] * 4
    same = table(model, at={"a": np.array([-0.1, 0, 0.1, 0.2]), "g": ["q", "p"]})
    pd.testing.assert_frame_equal(same, got)
    whole = table(model, at="a").at_a
    assert [whole.min(), whole.max()] == [FRAME.a.min(), FRAME.a.max()] and 14 < len(whole) < 40
    far = model.effects(FRAME, at="b=200")
    assert "extrapolates: 200" in notes(far) and far.table.ci_low[0] == 0


def test_effects_at_a_value_are_those_of_rows_that_have_it():
    model = mlecli.fit(FRAME, formula=f"y ~ {RIGHT}")
    got = table(model, features="k,a,g", at="a=1")
    assert list(got.index) == [f"{term} at a=1" for term in ("k", "a", "g[q]", "g[r]")]
    expected = table(model, FRAME.assign(a=1, g=FRAME.g), features="k,a,g")
    close(got[["estimate", "std_error"]], expected[["estimate", "std_error"]])


def test_a_level_need_not_be_in_the_rows_nor_the_target():
    model, rows = fit(FRAME, "bernoulli"), FRAME[FRAME.g == "q"].drop(columns="y")
    close(table(model, rows, features="a,g").estimate, by_hand(model, rows), 1e-6)


def test_counts_are_repeats_however_the_rows_are_sliced(monkeypatch):
    frame, formula = FRAME.assign(w=FRAME.index % 4), f"y ~ {RIGHT}"
    repeated = frame.loc[frame.index.repeat(frame.w)]
    expected = mlecli.fit(repeated, formula=formula).effects(repeated).to_dict()
    monkeypatch.setattr(averaging, "SLICE_ROWS", 70)
    model = mlecli.fit(frame, formula=formula, weights="w")
    assert_same(model.effects(frame).to_dict(), expected, 1e-5, ("rows", "notes"))
    assert "lacks the weights" in notes(model.effects(FRAME))


def test_steps_are_differences_and_never_leak_into_a_slope():
    frame = simulate("gaussian").assign(t=lambda frame: frame.index % 5)
    model = mlecli.fit(frame, formula="y ~ t + I(t > 2) + cut(b, c(0, 50, Inf))")
    effects = model.effects(frame)
    assert list(effects.table.term) == list(model.coefficients.term[1:])
    close(effects.table.estimate, model.coefficients.estimate[1:])
    assert "jumps with t;" in notes(effects)
    assert list(table(model, frame, features="b").index) == [model.coefficients.term[3]]
    close(table(model, frame, at="b=60").estimate, mean(model, frame, b=60))


def test_an_offset_may_be_set_and_has_no_effect_listed():
    frame = simulate("poisson").assign(t=lambda frame: 1 + frame.index % 3)
    model = mlecli.fit(frame, formula="y ~ a + offset(log(t))")
    assert list(table(model, frame).index) == ["a"]
    close(table(model, frame, at="t=1").estimate, mean(model, frame, t=1))
    assert notes(model.effects(frame, at="t=0.5")).count("extrapolates") == 0
    close(table(model, frame, features="t").estimate, mean(model, frame, t=1))


def test_dates_are_set_as_dates():
    frame = simulate("gaussian").assign(day=pd.date_range("2024-01-01", periods=150))
    model = mlecli.fit(frame, formula="y ~ day")
    got = table(model, frame, at="day=2024-02-01:2024-02-15:14")
    assert list(got.index) == ["day=2024-02-01", "day=2024-02-15"]
    close(np.diff(got.estimate), 14 * table(model, frame).estimate)


def test_what_the_fit_does_not_determine_has_no_figure():
    frame, model = example("aliased")
    assert list(table(model, frame).status) == ["aliased", "ok", "aliased", "ok", "ok", "ok"]
    frame = FRAME[(FRAME.g != "r") | (FRAME.k == 0)]
    got = table(mlecli.fit(frame, formula="y ~ g * k + a"), frame)
    assert dict(got.estimate.isna()) == {"g[q]": False, "g[r]": True, "k": True, "a": False}
    frame, model = example("diverging")
    got = table(model, frame)
    assert list(got.index[got.std_error.isna()]) == ["g[rare]"] and got.estimate.notna().all()
    frame = FRAME.assign(a=FRAME.index % 5)
    effects = mlecli.fit(frame, formula="y ~ sqrt(a) + b").effects(frame)
    assert "No estimate for a: in 60 rows, the slope is infinite" in notes(effects)


def test_a_weight_of_0_has_an_effect_of_0_and_needs_no_column():
    model = fit(FRAME, "bernoulli", "laplace", lambda_=25)
    effects = model.effects(FRAME[["a", "b"]])
    assert list(effects.table.estimate != 0) == [True, True, False, False, False, False]
    assert "No standard errors" in notes(effects)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"at": "bb=1"}, "did you mean 'b'"),
        ({"at": "y=1"}, "It predicts from"),
        ({"at": "a=one"}, "FROM:TO:STEP"),
        ({"at": "a="}, "FROM:TO:STEP"),
        ({"at": "a=1:0:1"}, "from its start to its end"),
        ({"at": "a=0:1e9:1"}, "under 1,000 steps"),
        ({"at": ["a=1:99:1", "b=1:99:1"]}, "9,801 combinations"),
        ({"at": "g=z"}, "It holds 'p', 'q' and 'r'"),
        ({"at": "b=-1"}, "formula undefined"),
        ({"at": "g=p", "features": "g"}, "both changed"),
        ({"features": "z"}, "--features: the model has no column 'z'"),
        ({"level": 95}, "between 0 and 1"),
    ],
)
def test_wrong_questions(keywords, words):
    model = mlecli.fit(FRAME, formula="y ~ a + log(b) + g")
    assert words in refusal(BadInput, model.effects, FRAME, **keywords)


def test_most_rows_must_be_usable():
    model, holed = fit(FRAME, "bernoulli"), FRAME.assign(a=FRAME.a.where(FRAME.index < 50))
    assert "Only 50 of 300 rows" in refusal(BadInput, model.effects, holed)
    close(table(model, holed, missing="drop").estimate, table(model, FRAME[:50]).estimate)


def test_the_command_prints_and_draws(tmp_path):
    data, model, picture = (
        written(FRAME, tmp_path / "d.csv"),
        tmp_path / "m.json",
        tmp_path / "p.svg",
    )
    cli("fit", data, "-y", "y", "--save", model)
    assert_same(
        cli("effects", model, data, "--format", "json").json,
        mlecli.load(model).effects(FRAME).to_dict(),
    )
    assert list(cli("effects", model, data, "--at", "a=1,2", "--format", "csv").csv.at_a) == [1, 2]
    for more, drawn in ([], "g[q] vs p"), (["--at", "a", "--at", "g"], "g=r"):
        assert "chance of y = yes" in cli("effects", model, data, *more, "--plot", picture).out
        assert drawn in [text.text for text in ElementTree.parse(picture).iter()]


def test_a_sampled_model_gives_the_effect_at_each_draw():
    frame = FRAME[:80]
    model = mlecli.sample(frame, formula="y ~ a + k", prior="gaussian", prior_scale=1)
    got = table(model, frame)
    intercept, a, k = model.predictor.scaling.in_data_units(model.draws.beta)[:, 0].T[..., None]
    chance = [
        special.expit(intercept + a * frame.a.to_numpy() + k * at)
        for at in (frame.k.to_numpy(), 0, 1)
    ]
    drawn = np.mean([a * chance[0] * (1 - chance[0]), chance[2] - chance[1]], axis=-1)
    ends = np.quantile(drawn, [0.025, 0.975], axis=1)
    expected = [drawn.mean(axis=1), drawn.std(axis=1, ddof=1), *ends, (drawn > 0).mean(axis=1)]
    close(got[["estimate", "std_error", "ci_low", "ci_high", "p_positive"]].T, expected, 1e-6)


@pytest.mark.parametrize("noise", ["ordinal", "lognormal"])
def test_errors_allow_for_the_other_parameters(noise):
    frame = simulate("gaussian")
    frame["y"] = np.digitize(frame.y, [0, 1]) if noise == "ordinal" else np.exp(frame.y)
    model = mlecli.fit(frame, formula="y ~ a + g", noise=noise, se="model")
    got = table(model, frame)
    close(got.estimate, by_hand(model, frame), 1e-6)
    error = by_the_delta_method(model, lambda moved: by_hand(moved, frame))
    if noise == "lognormal":  # The mean has the factor exp(sigma^2 / 2).
        error = np.hypot(error, got.estimate * model.parameters["sigma"] ** 2 / np.sqrt(2 * 150))
    close(got.std_error, error, 1e-4)
