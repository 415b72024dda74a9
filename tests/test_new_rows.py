"""New rows are read as the fitted ones were, and predicted only where the fit determines it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import cli, close, fit, notes, refusal, simulate, written

import mlecli
from mlecli import BadInput

X = np.arange(1, 41) * 1.25
LINE = pd.DataFrame({"x": X, "y": 2 * X + np.tile([1, -1, -1, 1], 10)})
"""Its least-squares line is y = 2 x."""


@pytest.fixture
def reuse(tmp_path):
    """Fit and save by the command, then run another command on new text."""

    def reuse(frame, text, fitting=(), using=(), command="predict"):
        old, model = written(frame, tmp_path / "old.csv"), tmp_path / "model.json"
        assert cli("fit", old, "--save", model, *fitting).status == 0
        (tmp_path / "new.csv").write_text(text)
        return cli(command, model, tmp_path / "new.csv", *using)

    return reuse


def spelt(form):
    return LINE.assign(x=[form(x) for x in X])


def predictable(model, **columns):
    with pytest.warns(UserWarning):
        return list(model.predict(pd.DataFrame(columns)).prediction.notna())


@pytest.mark.parametrize("using", [[], ["--na", "-1"]])
def test_missing_codes_are_kept_beside_new_ones(reuse, using):
    result = reuse(LINE, "x\n-999\n4\n-1\n", ["--na=-999"], using)
    assert list(result.csv.prediction.isna()) == [True, False, bool(using)]
    options = ["--format", "json", *using]
    result = reuse(LINE, "x,y\n1,-999\n4,8\n5,9\n", ["--na=-999"], options, "score")
    assert result.json["rows"] == {"read": 3, "used": 2}


@pytest.mark.parametrize(
    ("cell", "value"), [('"1,250"', 1.25), ("1.25", 1.25), ('"1.250,5"', 1250.5)]
)
def test_the_decimal_mark_is_kept_unless_the_new_file_proves_another(reuse, cell, value):
    result = reuse(spelt(lambda x: str(x).replace(".", ",")), f"id,x\n1,{cell}\n")
    close(result.csv.prediction, [2 * value])


def test_typed_numbers_need_no_decimal_mark(tmp_path):
    model = mlecli.fit(spelt(lambda x: str(x).replace(".", ",")), decimal=",")
    new = pd.DataFrame({"x": [1.234, 2.345]})
    new.to_excel(tmp_path / "new.xlsx", index=False)
    for source in (new, pl.from_pandas(new), tmp_path / "new.xlsx"):
        close(model.predict(source).prediction, 2 * new.x)


@pytest.mark.parametrize("command", ["predict", "score"])
@pytest.mark.parametrize(
    ("old", "new"), [("{} kg", "5 g"), ("${}", "€5"), ("{}%", "0.05"), ("{}", "5%")]
)
def test_another_unit_is_refused(reuse, old, new, command):
    text = f"x,y\n{old.format(5)},1\n{new},2\n"
    status, out, err = reuse(spelt(old.format), text, command=command)
    assert (status, out) == (2, "") and new in err and "line 3" in err


def test_the_same_unit_is_read_in_a_single_row(reuse):
    close(reuse(spelt("{} kg".format), "x\n5 kg\n").csv.prediction, [10])


def test_rows_far_outside_the_range_are_predicted_and_counted(reuse):
    result = reuse(LINE, "x\n60\n5000\n-999\n")
    close(result.csv.prediction, [120, 10_000, -1998])
    assert "outside" in result.err and "x in 2 rows" in result.err
    assert reuse(LINE, "x\n60\n-10\n").err == ""


@pytest.mark.parametrize("prior", [None, "gaussian"])
def test_a_level_in_another_case_is_that_level_if_only_one_matches(prior):
    frame = simulate("gaussian").replace({"p": "north", "q": "Aa", "r": "aa"})
    model = fit(frame, "gaussian", prior, features="g")
    known = model.predict(pd.DataFrame({"g": ["north", "Aa", "aa"]})).prediction
    with pytest.warns(UserWarning, match="AA"):
        found = model.predict(pd.DataFrame({"g": ["NORTH", "Aa", "aa", "AA"]})).prediction
    close(found[:3], known)
    assert found[3] not in set(known) and known.nunique() == 3


def test_a_class_in_another_case_is_scored():
    model = fit(frame := simulate("categorical"), "categorical")
    assert model.score(frame.assign(y=frame.y.str.title())).metrics == model.score(frame).metrics


def test_an_unseen_level_under_a_prior_is_named(reuse):
    options = "-x", "g", "--prior", "gaussian", "--lambda", "1"
    assert "g[isles] in 2 rows" in reuse(simulate("gaussian"), "g\nisles\np\nisles\n", options).err


@pytest.mark.parametrize("reference", ["g=p", "g=q", "g=r"])
def test_an_empty_cell_of_an_interaction_has_no_prediction(reference):
    frame = simulate("gaussian").assign(h=["u", "v"] * 75).query("g != 'q' or h != 'v'")
    model = mlecli.fit(frame, formula="y ~ g*h", reference=reference)
    assert predictable(model, g=list("ppqqrr"), h=list("uvuvuv")) == [1, 1, 1, 0, 1, 1]


@pytest.mark.parametrize("shift", [0, 1e9])
def test_a_row_that_breaks_a_relation_among_the_columns_has_no_prediction(shift):
    frame = simulate("gaussian")
    frame = frame.assign(a=frame.a + shift, total=frame.a + shift + frame.b, same=3.0)
    model = fit(frame, "gaussian", features="a,b,total,same")
    assert model.predict(frame).prediction.notna().all()
    new = {"a": [shift + 1] * 3, "b": [50] * 3, "total": shift + np.array([51, 52, 51])}
    assert predictable(model, **new, same=[3, 3, 4]) == [1, 0, 0]


@pytest.mark.parametrize("reference", ["g=p", "g=never"])
def test_levels_that_diverge_opposite_ways_leave_their_meeting_undetermined(reference):
    frame = simulate("bernoulli").assign(h=["u", "v"] * 75)
    frame.loc[:9, ["g", "y"]] = "never", "no"
    frame.loc[10:19, ["h", "y"]] = "always", "yes"
    model = fit(frame, "bernoulli", features="g,h", reference=reference)
    new = {"g": ["never", "p", "never", "q"], "h": ["u", "always", "always", "v"]}
    assert predictable(model, **new) == [1, 1, 0, 1]


def test_every_input_row_is_in_the_output(reuse):
    rows = ["name,x", ",", *(f"p{i},{i}" for i in range(30)), ",", "Max,29"]
    result = reuse(LINE, "\n".join(rows))
    assert [line.rpartition(",")[0] for line in result.out.splitlines()] == rows
    assert result.csv.prediction.iloc[-1] == pytest.approx(58)


def test_a_column_whose_weights_are_all_0_is_not_needed():
    frame = simulate("gaussian")
    model = fit(frame, "gaussian", "laplace", lambda_=110.0)
    weights = model.coefficients.set_index("term").estimate
    assert list(weights.index[weights != 0]) == ["(intercept)", "a", "b"]
    expected = weights["(intercept)"] + frame[["a", "b"]] @ weights[["a", "b"]]
    for new in (frame[["a", "b"]], frame.assign(c=np.nan, g="new")):
        close(model.predict(new).prediction, expected)
    assert model.score(frame[["a", "b", "y"]]).fit.loss == pytest.approx(model.loss)
    empty = fit(frame, "gaussian", "laplace", lambda_=1e9, intercept=False)
    assert not empty.predict(frame).prediction.any()


def test_with_no_row_predicted_it_is_refused(reuse):
    status, _, err = reuse(LINE, "id,x\n1,\n2,NA\n")
    assert status == 2 and "x is missing" in err


def test_a_score_of_under_half_of_the_rows_must_be_asked_for(reuse):
    text, options = "x,y\n1,2\n,3\n,4\n", ["--format", "json"]
    status, _, err = reuse(LINE, text, (), options, "score")
    assert status == 2 and "1 of 3" in err and "--missing drop" in err
    result = reuse(LINE, text, (), [*options, "--missing", "drop"], "score")
    assert result.json["rows"] == {"read": 3, "used": 1}
    assert reuse(LINE, text + "2,4\n", (), options, "score").status == 0


def test_sampling_weights_are_not_needed_for_a_score_and_have_no_unit():
    frame = simulate("gaussian").assign(w=np.linspace(0.5, 3, 150))
    model = fit(frame, "gaussian", weights="w")
    for unit in (1, 1000):
        score = model.score(frame.assign(w=unit * frame.w))
        assert (score.n, score.fit.loss) == pytest.approx((150, model.loss))
    errors = frame.y - model.predict(frame).prediction
    assert model.score(frame.drop(columns="w")).fit.loss == pytest.approx(errors @ errors)


def test_a_long_sum_is_saved_and_predicts(reuse):
    frame = LINE.join(pd.DataFrame({f"x{j}": X / 130 for j in range(130)}))
    formula = f"y ~ I({' + '.join(frame.columns[2:])})"
    close(reuse(frame, frame.to_csv(index=False), ["--formula", formula]).csv.prediction, 2 * X)


def test_gaps_are_filled_as_in_the_fit_but_an_unreadable_cell_is_not():
    frame = simulate("gaussian")
    frame.loc[:19, "a"] = frame.loc[10:29, "g"] = None
    model = fit(frame, "gaussian", missing="fill")
    errors = frame.y - model.predict(frame).prediction
    assert errors @ errors == pytest.approx(model.loss) and not notes(model.score(frame))
    close(model.predict(frame.assign(a=None, g=None)).prediction[10:20], (frame.y - errors)[10:20])
    lasso = fit(frame, "gaussian", "laplace", missing="fill", lambda_=1e6)
    close(lasso.predict(frame[["c"]]).prediction, frame.y.mean())
    assert "'oops'" in refusal(BadInput, model.predict, frame.assign(a=["oops", *frame.a[1:]]))
