"""Applying a model to new rows that are not as tidy as the old ones."""

import numpy as np
import pandas as pd
import pytest
from support import cli, close, estimates, fit, notes, refusal, simulate, sparse_truth, written

from mlecli import BadInput

MESSY = 'id,g,a\n00123,q,1.50\n"x, y",p,\n=1+1,new,2\n007,r,1e0\n'


@pytest.fixture
def predict(tmp_path):
    def predict(model, text, *options):
        model.save(tmp_path / "model.json")
        (tmp_path / "new.csv").write_text(text)
        return cli("predict", tmp_path / "model.json", tmp_path / "new.csv", *options)

    return predict


def test_every_row_passes_through_and_gaps_are_explained(predict):
    result = predict(fit(simulate("gaussian"), "gaussian", features="a,g"), MESSY)
    assert [line.rpartition(",")[0] for line in result.out.splitlines()] == MESSY.splitlines()
    assert list(result.csv.prediction.isna()) == [False, True, True, False]
    assert all(word in result.err for word in ("2", "missing", "new"))


def test_an_unseen_level_adds_nothing_under_a_prior(predict):
    model = fit(simulate("gaussian"), "gaussian", "gaussian", features="a,g")
    close(predict(model, MESSY).csv.prediction[2], estimates(model)[:2, 0] @ [1, 2])


@pytest.mark.parametrize("more", [{"unpenalized": "g"}, {}], ids=["exempt", "two levels"])
def test_an_unseen_level_needs_a_prior_on_every_level(predict, more):
    frame = simulate("gaussian") if more else simulate("gaussian").query("g != 'r'")
    model = fit(frame, "gaussian", "gaussian", features="a,g", **more)
    assert np.isnan(predict(model, MESSY).csv.prediction[2])


def test_levels_that_look_like_numbers_keep_their_meaning(predict):
    frame = simulate("gaussian").assign(g=["1", "2", "10"] * 50)
    model = fit(frame, "gaussian", features="g", categorical="g")
    close(predict(model, "g\n10\n2\n").csv.prediction, frame.groupby("g").y.mean()[["10", "2"]])


def test_a_stray_word_costs_one_row_and_an_absent_column_stops_it(predict):
    model = fit(simulate("gaussian"), "gaussian", features="a")
    result = predict(model, "a\n1\n2\nthree\n4\n")
    assert list(result.csv.prediction.isna()) == [False, False, True, False]
    assert "three" in result.err
    status, out, err = predict(model, "b\n1\n")
    assert (status, out) == (2, "") and "'a'" in err


def test_the_new_columns_do_not_repeat_a_name(predict):
    model = fit(simulate("gaussian"), "gaussian", features="a")
    assert predict(model, "a,prediction\n1,2\n").out.startswith("a,prediction,prediction_2\n")


def test_cells_that_we_write_are_not_formulas(predict, tmp_path):
    frame = simulate("bernoulli").replace({"yes": "=SUM(A1)", "no": "@no"})
    result = predict(fit(frame, "bernoulli", features="a"), "a,note\n-9,=1+1\n9,@x\n").csv
    assert (list(result.prediction), list(result.note)) == (["'@no", "'=SUM(A1)"], ["=1+1", "@x"])
    path = written(frame.rename(columns={"a": "+a"}), tmp_path / "data.csv")
    assert cli("fit", path, "--format", "csv").csv.term[1] == "'+a"
    assert cli("inspect", path, "--format", "csv").csv.name[0] == "'+a"


def test_a_frame_keeps_its_index_and_gaps_warn():
    model = fit(simulate("bernoulli"), "bernoulli", features="a")
    with pytest.warns(UserWarning, match="missing"):
        result = model.predict(pd.DataFrame({"a": [5, np.nan]}, index=["u", "v"]))
    assert result.prediction["u"] == "yes" and result.loc["v"].isna().all()


@pytest.mark.parametrize(
    ("prior", "columns", "word"), [("laplace", 3, "standard errors"), ("gaussian", 310, "300")]
)
def test_intervals_are_refused_without_a_covariance(prior, columns, word):
    frame = sparse_truth("gaussian", 30, columns)
    assert word in refusal(BadInput, fit(frame, "gaussian", prior).predict, frame, interval=True)


def test_scoring_drops_gaps_and_refuses_an_unknown_class():
    frame = simulate("categorical")
    model = fit(frame, "categorical")
    score = model.score(
        frame.assign(a=frame.a.where(frame.index > 2), y=frame.y.where(frame.index != 9))
    )
    assert score.to_dict()["rows"] == {"read": 150, "used": 146} and "missing" in notes(score)
    assert "sail" in refusal(BadInput, model.score, frame.replace("bus", "sail"))
    assert "'y'" in refusal(BadInput, model.score, frame.drop(columns="y"))


def test_scores_that_are_undefined_are_null():
    frame = simulate("bernoulli")
    assert fit(frame, "bernoulli").score(frame[frame.y == "no"]).metrics["auc"] is None
    frame = simulate("uniform")
    score = fit(frame, "uniform").score(frame.assign(y=frame.y + 1))
    assert score.to_dict()["log_likelihood"] is None and "impossible" in notes(score)
