"""Splines, bands, offsets and conditions in a formula: R's columns, learnt from the rows used."""

import numpy as np
import pandas as pd
import pytest
from support import assert_same, close, notes, refusal, simulate, terms, written

import mlecli
from mlecli import BadInput
from mlecli.design import quantiles, roles
from mlecli.design.expressions import OPERATIONS, Expression
from mlecli.design.recipe import Number, Recipe
from mlecli.design.slopes import PARTIALS, slope
from mlecli.design.used_rows import UsedRows
from mlecli.options import Options
from mlecli.reading.sources import frames

FRAME = simulate("poisson", 200).assign(t=lambda frame: 1 + frame.index % 4)
X, NEW = [0, 0, 0, 0, 1, 2, 2.5, 4, 7, 7, 9, 12, 20], np.array([-3, 0.5, 8, 20, 25])
# From R 4.5: predict(basis, NEW) %*% seq_len(ncol(basis)).
BASES = {
    "ns(x, 3)": [0.1699071184, -0.02699784692, 0.749815446, 2.926640927, 3.853281853],
    "ns(x, 5)": [0.4759669258, -0.006299319692, 2.511157975, 4.950333262, 6.046871641],
    "ns(x)": [-0.1202675589, 0.02004459314, 0.3207134903, 0.8017837257, 1.002229657],
    "ns(x, knots=c(2, 8), intercept=TRUE)":
        [-1.406976075, -0.0921387951, 1.689334346, 3.921052632, 4.907894737],
    "ns(x, df=3, Boundary.knots=c(1, 10))":
        [0.53293871, 0.06661733875, 1.744960678, 8.192307692, 10.88461538],
    "bs(x, 5)": [-54.92755102, 0.962627551, 2.808027819, 5, 6.310624725],
    "bs(x)": [-0.45, 0.075, 1.2, 3, 3.75],
    "bs(x, knots=c(8, 2), degree=1)": [-1.5, 0.25, 2, 3, 3.416666667],
    "bs(x, df=4, degree=2, intercept=T)": [-2.66, 1.365, 2.687346939, 4, 4.581632653],
}  # fmt: skip


def fitted(formula, frame=FRAME, **more):
    return mlecli.fit(frame, formula=formula, **more)


def same_fit(first, second):
    close(first.coefficients.estimate, second.coefficients.estimate)
    close(first.log_likelihood, second.log_likelihood)


@pytest.mark.parametrize("term", BASES)
def test_a_saved_spline_is_rs_on_the_rows_used_and_beyond_them(term, tmp_path):
    frame = pd.DataFrame({"x": [*X, 99], "y": [*np.sin(X), None]})
    fitted(f"y ~ {term}", frame).save(tmp_path / "model.json")
    features = mlecli.load(tmp_path / "model.json").recipe.features
    columns = [f.numbers[0].expression.evaluate(lambda name: NEW, {}, {}) for f in features]
    close(np.arange(1, len(columns) + 1) @ columns, BASES[term], 1e-8)


@pytest.mark.parametrize("digits", [0, 2, 12])
def test_quantiles_are_exact_over_many_chunks_with_ties_and_counts(digits, monkeypatch):
    monkeypatch.setattr(frames, "CELLS_A_BATCH", 1)
    monkeypatch.setattr(quantiles, "MOST_EDGES", 50)
    rng, shares = np.random.default_rng(digits), np.linspace(0, 1, 24)
    frame = pd.DataFrame({"x": np.sort(rng.lognormal(size=7000)).round(digits)})
    frame["w"] = rng.integers(0, 4, len(frame))
    used = UsedRows(roles.read_table(frame, Options()), Recipe(Number.of("x"), weights="w"))
    expected = np.quantile(frame.x.repeat(frame.w), shares)
    close(quantiles.quantiles(used, Expression("x"), shares), expected, 1e-13)


def test_a_spline_is_tested_whole_and_has_no_ratios():
    model = fitted(
        "y ~ ns(b, 3) + poly(a, 2) + g", noise="poisson", test_terms=True, exponentiate=True
    )
    test = model.tests.set_index("term").loc["ns(b, 3)"]
    smaller = fitted("y ~ poly(a, 2) + g", noise="poisson")
    close([test.df, test.statistic], [3, 2 * (model.log_likelihood - smaller.log_likelihood)])
    assert list(model.coefficients.ratio.notna()) == [True, *[False] * 5, True, True]
    assert f"{np.exp(model.coefficients.estimate[1]):.4g}" not in repr(model)


@pytest.mark.parametrize(
    ("call", "edges", "more", "last"),
    [
        ("c(4, 0, 2, 1)", [0, 1, 2, 4], {}, "(2,4]"),
        ("c(1, 2, 4), include.lowest=TRUE", [1, 2, 4], {"include_lowest": True}, "(2,4]"),
        ("c(-Inf, 2, 3, Inf), right=FALSE", [-np.inf, 2, 3, np.inf], {"right": False}, "[3,Inf)"),
        ("1:4, right=F, include.lowest=T", [0, 1, 2, 4], {}, "[3,4]"),
        ("seq(0, 4, by=2), labels=c('low', 'high')", [0, 2, 4], {}, "high"),
        ("2", [0, 2.5, 5], {}, "(2.5,4]"),
    ],
)
def test_bands_are_levels_in_their_own_order(call, edges, more, last, tmp_path):
    model = fitted(f"y ~ cut(t, {call}) * a")
    banded = FRAME.assign(k=pd.cut(FRAME.t, edges, labels=False, **more))
    same_fit(model, peer := fitted("y ~ factor(k) * a", banded))
    assert terms(model)[-1].endswith(f")[{last}]:a")
    model.save(tmp_path / "model.json")
    close(mlecli.load(tmp_path / "model.json").predict(FRAME), peer.predict(banded))


def test_a_row_outside_the_bands_is_never_dropped_or_predicted_quietly(tmp_path):
    path = written(FRAME, tmp_path / "data.csv")
    message = refusal(BadInput, fitted, "y ~ cut(t, c(1, 2, 4))", path)
    assert "'t' has 1 on line 2" in message and "(1,2] to (2,4]" in message
    model = fitted("y ~ cut(t, c(0, 2, 4))", prior="gaussian", lambda_=1)
    with pytest.warns(UserWarning, match="is undefined"):
        assert list(model.predict(pd.DataFrame({"t": [1, 9]})).prediction.isna()) == [False, True]


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("a > 0.1", FRAME.a > 0.1),
        ("t >= 2 & !(a < -1) | g == 'p'", (FRAME.t >= 2) & (FRAME.a >= -1) | (FRAME.g == "p")),
        ('g != "Q"', FRAME.g != "q"),
        ("g %in% c('p', 'r') && t %in% 2:3", FRAME.g.isin(["p", "r"]) & FRAME.t.isin([2, 3])),
        ("t %% 2 == 0", FRAME.t % 2 == 0),
    ],
)
def test_a_condition_is_a_factor_of_false_and_true(condition, holds, tmp_path):
    model, frame = fitted(f"y ~ I({condition}):b"), FRAME.assign(k=holds)
    same_fit(model, peer := fitted("y ~ k:b", frame))
    assert terms(model)[-1].endswith(")[true]:b")
    model.save(tmp_path / "model.json")
    close(mlecli.load(tmp_path / "model.json").predict(FRAME[::-1]), peer.predict(frame[::-1]))
    same_fit(fitted(f"y ~ I(b * ({condition}))"), fitted("y ~ k", FRAME.assign(k=FRAME.b * holds)))


def test_a_condition_is_a_target_of_two_labels():
    model = fitted("I(y > 1) ~ a")
    same_fit(model, fitted("k ~ a", FRAME.assign(k=FRAME.y > 1)))
    assert model.noise == "bernoulli"
    close(model.score(FRAME).fit.log_likelihood, model.log_likelihood)


def test_a_filled_label_is_none_of_those_compared():
    holed = FRAME.assign(g=FRAME.g.mask(FRAME.index < 30))
    filled = fitted("y ~ I(g == 'p')", holed, missing="fill")
    same_fit(filled, fitted("y ~ k", holed.assign(k=holed.g == "p")))
    assert "30 rows dropped" in notes(fitted("y ~ I(g == 'p')", holed))


def test_offsets_are_those_of_the_options():
    frame = FRAME[["a", "t", "y"]]
    exposed = mlecli.fit(frame, exposure="t")
    assert_same(fitted("y ~ . + offset(log(t))", frame).to_dict(), exposed.to_dict())
    model = fitted("y ~ a + offset(log(t / 2)) + offset(c / 5)")
    frame = FRAME.assign(o=np.log(FRAME.t / 2) + FRAME.c / 5)
    same_fit(model, peer := fitted("y ~ a + offset(o)", frame))
    close(model.predict(FRAME), peer.predict(frame))
    assert model.noise == "poisson"


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("'a'", "write `a`"),
        ("a > 1", "write I(a > 1)"),
        ("I(g == 'z')", "no row that is used has 'z'"),
        ("I(g > 'p')", "can only be equal"),
        ("I(a == 'p')", "Give a number"),
        ("I(g & a)", "is no condition"),
        ("ns(a, 2.5)", "whole number of columns"),
        ("bs(a, 2)", "3 to 100"),
        ("ns(a, 1e9)", "1 to 100"),
        ("ns(a, 3, knots=0)", "both df and knots"),
        ("ns(a, knots=c(0, 50))", "strictly between"),
        ("ns(a, df=b)", "ns(x, df=NUMBER"),
        ("ns(g, 3)", "holds labels"),
        ("ns(pmax(t, 3), 2)", "every knot"),
        ("ns(0 * a, 2)", "no range"),
        ("ns(3, 2)", "uses no column"),
        ("cut(a)", "needs breaks"),
        ("cut(a, c(1, 1, 2))", "all differ"),
        ("cut(a, 3, labels=c('x', 'y'))", "3 different labels"),
        ("cut(a, 1:1e9)", "cannot take that as its breaks"),
        ("cut(a, quantile(b))", "quantile(x, c(0.1, 0.9))"),
        ("ns(a, knots=quantile(a, 2))", "cannot take that as its knots"),
        ("quantile(a)", "not a number"),
        ("log(cut(a, 3))", "not a number"),
        ("a * offset(t)", "cannot be crossed"),
        ("offset(g)", "needs numbers"),
        ("offset(log(t - 1))", "not a finite number"),
        ("offset(nothing)", "no column 'nothing'"),
    ],
)
def test_wrong_calls(right, words):
    assert words in refusal(BadInput, fitted, f"y ~ {right}")


def test_two_kinds_of_offset_are_refused():
    assert "each give an offset" in refusal(BadInput, fitted, "y ~ offset(a)", exposure="t")


@pytest.mark.parametrize(
    ("formula", "remedy"),
    [
        ("cbind(y, t - y) ~ a", "--trials"),
        ("y ~ relevel(t, 2)", "--reference"),
        ("y ~ ifelse(a > 0, a, 0)", "I((x > 3) * x)"),
        ("y ~ s(a)", "ns(x, 4)"),
    ],
)
def test_a_function_that_only_r_has_names_the_way_here(formula, remedy):
    assert remedy in refusal(BadInput, fitted, formula)


def test_every_smooth_operation_has_its_exact_slope():
    right = (
        "I(log(x) + log2(x) * log10(x) - log1p(x) / exp(x) + sqrt(x)^x + abs(sin(x)) + cos(x))"
        " + I(pmax(x, 1) * pmin(x, 2) + (9 %% x) + x * (x > 1)) + poly(x, 3) + ns(x, 3) + bs(x, 4)"
    )
    frame, x = pd.DataFrame({"x": FRAME.b / 30, "y": FRAME.y}), np.array([0.31, 1.23, 2.1, 4.1])
    expressions = fitted(f"y ~ {right}", frame).recipe.expressions[1:]
    assert {p.operation for e in expressions for p in e.parts()} >= PARTIALS.keys()
    assert PARTIALS.keys() <= OPERATIONS.keys()
    for whole in expressions:
        above, below = (whole.evaluate(lambda _, h=h: x + h, {}, {}) for h in (1e-6, -1e-6))
        exact = slope(whole, "x", lambda part: part.evaluate(lambda _: x, {}, {}))
        close(exact, (above - below) / 2e-6, 1e-6)


def test_bands_are_named_for_their_column_unless_it_is_cut_twice():
    assert terms(fitted("y ~ cut(t, c(0, 2, 4))"))[1:] == ["cut(t)[(2,4]]"]
    assert terms(fitted("y ~ cut(t, c(0, 2, 4))", reference="cut(t)=(2,4]"))[1] == "cut(t)[(0,2]]"
    twice = terms(fitted("y ~ cut(t, c(0, 2, 4)) + cut(t, c(0, 3, 4))"))
    assert twice[1:] == ["cut(t, c(0, 2, 4))[(2,4]]", "cut(t, c(0, 3, 4))[(3,4]]"]


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("ns(a, knots=quantile(a, 1:2/3))", "ns(a, 3)"),
        ("bs(log(b), knots=quantile(log(b), probs=0.5))", "bs(log(b), 4)"),
        ("cut(t, seq(0, 4, length.out=3))", "cut(t, c(0, 2, 4))"),
        ("cut(t, 0:2*2)", "cut(t, c(0, 2, 4))"),
        ("cut(t, seq(0, 4))", "factor(t)"),
        ("cut(a, quantile(a), include.lowest=TRUE)", "factor(quartile)"),
    ],
)
def test_knots_and_breaks_may_be_computed(given, meant):
    frame = FRAME.assign(quartile=pd.qcut(FRAME.a, 4, labels=False))
    same_fit(fitted(f"y ~ {given}", frame), fitted(f"y ~ {meant}", frame))


@pytest.mark.parametrize("rest", ["g:{}", "log({}):a", "{}"])
def test_a_number_is_a_label_only_inside_factor(rest, tmp_path):
    """As with an effect for each year, and a trend for each state."""
    frame = FRAME.assign(twin=FRAME.t)
    model, peer = (fitted(f"y ~ factor(t) + {rest.format(x)}", frame) for x in ("t", "twin"))
    close(model.log_likelihood, peer.log_likelihood)
    assert len(model.coefficients) == len(peer.coefficients)
    model.save(tmp_path / "model.json")
    close(mlecli.load(tmp_path / "model.json").predict(FRAME), peer.predict(frame))


def test_categorical_makes_it_a_label_throughout():
    same_fit(fitted("y ~ factor(t) + g:t", categorical="t"), fitted("y ~ C(t) + g:C(t)"))
