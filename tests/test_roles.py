"""Which columns get a part by default, what happens to gaps, and offsets of counts."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from support import cli, close, fit, notes, refusal, simulate, terms, written

import mlecli
from mlecli import BadInput, NoEstimate

FRAME = simulate("gaussian", 60)
PLAIN = ["(intercept)", "a", "b", "c", "g[q]", "g[r]"]
NAMES = [f"person {max(row, 1)}" for row in range(60)]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", np.arange(60) // 3),
        ("customer_id", np.arange(60) ** 2),
        ("PassengerId", np.arange(60) * 7),
        ("Shop ID", np.arange(60) % 9),
        ("rownames", np.arange(60) * 2),
        ("userid", np.arange(60) + 1001),
        ("name", NAMES),
        ("day", pd.date_range("2020-01-01", periods=60).astype(str)),
    ],
)
def test_an_identifier_is_neither_a_feature_nor_the_target_unless_named(name, values):
    frame = FRAME.assign(**{name: values})
    for model in (mlecli.fit(frame), mlecli.fit(frame, features="a,b,c,g")):
        assert (model.target, terms(model)) == ("y", PLAIN)
        assert f"{name} left out" in notes(model)
    assert name in terms(fit(frame, "gaussian", "gaussian", features=[name]))[1]


@pytest.mark.parametrize(
    ("name", "values"),
    [("paid", np.arange(60) ** 2), ("id", np.arange(60) / 7), ("index", np.arange(60) % 11)],
)
def test_a_measurement_with_a_name_like_an_identifiers_is_kept(name, values):
    assert name in terms(fit(FRAME.assign(**{name: values}), "gaussian"))


@pytest.mark.parametrize(
    ("weights", "told", "kept"),
    [(1 + np.arange(60) % 3, None, True), (1, "sampling", False), (FRAME.b, None, False)],
)
def test_a_row_stands_for_a_named_group_only_under_counts(weights, told, kept):
    frame = FRAME.assign(name=NAMES, w=weights)
    model = fit(frame, "gaussian", "gaussian", weights="w", weights_are=told)
    assert ("name" in model.recipe.factors) == kept


def test_the_labels_of_a_table_of_frequencies_are_its_target():
    frame = pd.DataFrame({"face": list("abcdef"), "times": [3, 9, 4, 4, 7, 5]})
    assert mlecli.fit(frame, weights="times").noise == "categorical"


@pytest.mark.parametrize("make", [lambda names: names, np.array, pd.Series, tuple])
def test_any_sequence_names_columns(make):
    model = mlecli.fit(FRAME, features=make(FRAME.columns[:3]), drop=make(FRAME.columns[1:3]))
    assert terms(model) == ["(intercept)", "a"]


def test_columns_may_be_named_by_numbers():
    frame = pd.DataFrame(FRAME[["y", "a", "b"]].to_numpy())
    assert terms(mlecli.fit(frame, target=0, features=frame.columns[2:])) == ["(intercept)", "2"]


def remedies(tmp_path, frame, *call):
    """The message of a refusal, and the report of the fit under each option that it suggests."""
    path = written(frame, tmp_path / "data.csv")
    status, _, message = cli("fit", path, *call)
    assert status == 2
    pattern = r"--(?:drop|missing|noise|categorical|weights-are) (?:'[^']*'|[\w,]*\w)"
    reports = {}
    for option in re.findall(pattern, message.partition("\n")[2]):
        flag, value = shlex.split(option)
        given = dict(zip(call[::2], call[1::2], strict=True)) | {flag: value, "--format": "json"}
        run = cli("fit", path, *(word for pair in given.items() for word in pair))
        assert run[0] == 0, (option, run[2])
        reports[option] = run.json
    return message, reports


def test_most_rows_are_not_dropped_unasked(tmp_path):
    frame = FRAME.assign(a=FRAME.a[:58], b=FRAME.b[:15], c=FRAME.c[:20], y=FRAME.y[2:])
    message, reports = remedies(tmp_path, frame.rename(columns={"b": "net size"}))
    assert "45 of the 58 rows" in message and "net size is missing in 45, c is" in message
    used = {option: report["rows"]["used"] for option, report in reports.items()}
    assert used == {"--drop 'net size,c'": 56, "--missing fill": 58, "--missing drop": 13}


def test_half_the_rows_may_go_and_those_with_no_target_or_weight_do_not_count():
    frame = FRAME.assign(a=FRAME.a[:10], y=FRAME.y[:40], w=(FRAME.index < 20).astype(int))
    assert fit(frame, "gaussian", weights="w").rows.used == 10


def test_filling_is_not_suggested_for_a_column_that_is_never_filled(tmp_path):
    _, reports = remedies(tmp_path, FRAME.assign(o=FRAME.a[:20]), "--offset", "o")
    assert list(reports) == ["--missing drop"]


def test_a_single_class_is_blamed_on_the_gaps_that_leave_it():
    frame = FRAME.assign(y=FRAME.index >= 50, a=FRAME.a[:50])
    assert "10 rows dropped: a is missing" in refusal(NoEstimate, mlecli.fit, frame)


@pytest.mark.parametrize("prior", [None, "laplace"])
@pytest.mark.parametrize("formula", [None, "y ~ poly(a, 2) + log(b):c + g"])
def test_filled_gaps_equal_a_table_filled_by_hand(tmp_path, prior, formula):
    frame = FRAME.assign(a=FRAME.a[25:], g=FRAME.g[:50], y=FRAME.y[:57], w=1 + FRAME.index % 3)
    seen = frame.dropna(subset=["a", "y"])
    by_hand = frame.fillna({"a": np.average(seen.a, weights=seen.w), "g": "z"})
    by_hand = by_hand.assign(gap=frame.a.isna().astype(int))
    keywords = {"weights": "w", "target": None if formula else "y"}
    model = fit(frame, "gaussian", prior, missing="fill", formula=formula, **keywords)
    plain = fit(by_hand, "gaussian", prior, formula=formula and f"{formula} + gap", **keywords)
    assert {"a[missing]", "g[missing]"} <= set(terms(model))
    assert "a (25)" in notes(model) and "g (7)" in notes(model)
    close(model.log_likelihood, plain.log_likelihood)
    model.save(tmp_path / "model.json")
    predicted = mlecli.load(tmp_path / "model.json").predict(frame).prediction
    close(predicted, plain.predict(by_hand).prediction, 1e-6)


def test_a_column_with_no_gaps_in_the_fit_is_filled_with_its_mean_later():
    model = fit(FRAME, "gaussian", missing="fill")
    assert terms(model) == PLAIN
    filled = model.predict(FRAME.assign(b=FRAME.b[1:])).prediction[0]
    close(filled, model.predict(FRAME.assign(b=FRAME.b.mean())).prediction[0])


def test_gaps_are_not_merged_with_a_level_called_missing():
    frame = FRAME.assign(g=FRAME.g.replace("q", "missing")[5:])
    assert terms(fit(frame, "gaussian", missing="fill"))[-3:] == ["g[p]", "g[r]", "g[(missing)]"]


def rates(top):
    rng = np.random.default_rng(0)
    years, x = rng.uniform(0.05, 1, 300) * top, rng.normal(size=300)
    return pd.DataFrame({"years": years, "x": x, "y": rng.poisson(years / top * np.exp(1 + x / 3))})


def test_an_exposure_is_an_offset_of_its_logarithm_and_counts_with_either_are_poisson():
    frame = rates(900)
    logged = frame.assign(years=np.log(frame.years))
    model, plain = mlecli.fit(frame, exposure="years"), mlecli.fit(logged, offset="years")
    assert model.noise == plain.noise == "poisson" and not plain.notes
    assert model.recipe.offset_name == "log(years)"
    close(model.predict(frame).prediction, plain.predict(logged).prediction)
    close(model.score(frame).fit.log_likelihood, plain.log_likelihood)
    assert mlecli.fit(logged.assign(y=frame.y + 0.5), offset="years").noise == "gaussian"


@pytest.mark.parametrize("value", [0, -2])
def test_an_exposure_must_be_above_zero(value):
    frame = rates(1)
    frame.loc[7, "years"] = value
    message = refusal(BadInput, mlecli.fit, frame, exposure="years")
    assert f"'years' has {value} on" in message and "above 0" in message


@pytest.mark.filterwarnings("error")
def test_an_offset_that_looks_unlogged_is_named():
    for top in (1, 8, 40):
        assert "--exposure years" in notes(mlecli.fit(rates(top), offset="years"))
    for top in (50, 1e6):
        assert "--exposure years" in refusal(BadInput, mlecli.fit, rates(top), offset="years")
    for top in (8, 365):
        any_claim = rates(top).assign(y=lambda frame: np.where(frame.y > 1, "yes", "no"))
        assert "--exposure years" in notes(mlecli.fit(any_claim, offset="years"))


def test_a_logged_offset_above_zero_passes_without_remark():
    frame = rates(1e5).assign(years=lambda frame: np.log(frame.years))
    assert "unlogged" not in notes(mlecli.fit(frame, offset="years"))
    frame.loc[frame.y.idxmin(), "years"] = np.log(1e-30)
    assert "unlogged" not in notes(mlecli.fit(frame, offset="years"))


def test_all_bad_columns_are_named_at_once(tmp_path):
    frame = FRAME.astype(str).rename(columns={"b": "net size"})
    frame.loc[3, "a"], frame.loc[8, "net size"] = "oops", "inf"
    path = written(frame, tmp_path / "data.csv")
    status, _, message = cli("fit", path)
    assert status == 2 and all(word in message for word in ["oops", "line 5", "inf", "line 10"])
    assert "--drop 'a,net size'" in message and cli("fit", path, "--drop", "a,net size")[0] == 0
    message = refusal(BadInput, mlecli.fit, FRAME, features="aa,b,cc")
    assert "'aa'" in message and "'cc'" in message


@pytest.mark.parametrize(
    ("target", "noise", "suggested"),
    [
        ("name", "categorical", []),
        ("name", "gaussian", []),
        ("name", "bernoulli", []),
        ("g", "gaussian", ["categorical"]),
        ("g", "bernoulli", ["categorical"]),
        ("y", "categorical", ["gaussian"]),
        ("y", "bernoulli", ["gaussian"]),
        ("k", "bernoulli", ["categorical", "gaussian"]),
    ],
)
def test_only_a_noise_that_would_fit_is_suggested(tmp_path, target, noise, suggested):
    frame = FRAME.assign(name=NAMES, k=FRAME.index % 3)
    _, reports = remedies(tmp_path, frame, "-x", "a", "-y", target, "--noise", noise)
    assert [report["noise"] for report in reports.values()] == suggested


def test_the_remedies_for_a_reference_and_for_unclear_weights_work(tmp_path):
    frame = simulate("gaussian").assign(k=lambda f: 2 + f.index % 3)
    assert len(remedies(tmp_path, frame, "-y", "y", "--reference", "k=3")[1]) == 1
    assert len(remedies(tmp_path, frame, "--weights", "k")[1]) == 2


@pytest.mark.parametrize(("typed", "level"), [("01", "01"), ("1", "1"), ("2.0", "2"), ("Q", "q")])
def test_a_reference_is_first_matched_as_it_was_typed(typed, level):
    frame = FRAME.assign(g=["1", "01", "2", "q"] * 15)
    model = fit(frame, "gaussian", categorical="g", reference={"g": typed})
    assert model.recipe.factors["g"].levels[0] == level
