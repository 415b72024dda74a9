"""Wrong calls, bad cells and limits: exit 2, with the cause and the remedy."""

import numpy as np
import pandas as pd
import pytest
from support import cli, fit, notes, refusal, simulate, written

import mlecli
from mlecli import BadInput, machine


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    frame = simulate("gaussian", 40).rename(columns={"y": "price"})
    frame = frame.assign(sold=["no", "yes"] * 20, one=1, y=frame.price)
    return written(frame, tmp_path_factory.mktemp("refusals") / "data.csv")


WRONG_CALLS = {
    "-y prise": ["prise", "did you mean 'price'"],
    "-x a,bee": ["bee"],
    "--drop nothing": ["nothing"],
    "-x a,y": ["'y'"],
    "--noise gausian": ["did you mean 'gaussian'"],
    "--prior lasso": ["did you mean 'laplace'"],
    "--lambda 1": ["--prior"],
    "--prior-scale 1": ["--prior"],
    "--tune cv": ["--prior"],
    "--unpenalized a": ["--prior"],
    "--prior gaussian --lambda 1 --prior-scale 1": ["--lambda", "--prior-scale"],
    "--prior gaussian --lambda 0": ["above 0"],
    "--prior gaussian --lambda nan": ["--lambda"],
    "--prior gaussian --prior-scale -1": ["above 0"],
    "--prior gaussian --folds 1": ["--folds"],
    "--prior gaussian --features=": ["no feature"],
    "--prior gaussian -x one": ["no feature"],
    "--prior gaussian -x a --unpenalized a": ["no feature"],
    "--prior gaussian --unpenalized zz": ["zz"],
    "--prior gaussian --se robust": ["--se robust"],
    "--prior gaussian --test-terms": ["--test-terms"],
    "--prior laplace --tune evidence": ["--prior gaussian"],
    "--noise uniform --prior gaussian": ["no prior"],
    "--noise uniform --cluster g": ["--cluster"],
    "--noise laplace --sigma 1": ["--sigma"],
    "--noise binomial": ["--trials"],
    "--noise gaussian --trials one": ["--trials"],
    "--noise gaussian -y g": ["'g'"],
    "--noise bernoulli -y g": ["'g'", "categorical"],
    "-y sold --positive maybe": ["maybe"],
    "--positive yes": ["--positive"],
    "--reference g=z": ["'z'"],
    "--reference g": ["--reference"],
    "--reference a=1": ["'a'"],
    "--weights g": ["'g'"],
    "--weights y -y y": ["'y'"],
    "--offset g": ["'g'"],
    "--cluster one": ["two or more"],
    "--exponentiate": ["--exponentiate"],
    "--level 95": ["0.95"],
    "--se hc3": ["robust"],
    "--sigma inf": ["--sigma"],
    "--features= --no-intercept": ["--no-intercept"],
    "--formula y~a -y y": ["--formula"],
    "--memory lots": ["--memory"],
    "--format xml": ["xml"],
    "--folds many": ["many"],
    "--unheard-of": ["unheard"],
}


@pytest.mark.parametrize("call", WRONG_CALLS)
def test_wrong_calls(data, call):
    status, out, err = cli("fit", data, *call.split())
    assert (status, out) == (2, "")
    assert all(word in err for word in WRONG_CALLS[call]), err


@pytest.mark.parametrize("seed", [-1, 2**64 + 1])
def test_any_whole_number_is_a_seed(data, seed):
    report = cli("fit", data, "-x", "a", "--prior", "laplace", "--seed", seed, "--format", "json")
    assert report.json["cross_validation"]["seed"] == seed


@pytest.mark.parametrize(
    ("noise", "column", "value", "options", "remedies"),
    [
        ("gaussian", "a", "twelve", "", ["--na", "--categorical"]),
        ("gaussian", "y", "oops", "", ["--na"]),
        ("gaussian", "a", "inf", "", ["--na"]),
        ("gaussian", "y", "-inf", "", ["--na"]),
        ("gaussian", "a", "1e+200", "", []),
        ("gaussian", "w", "-2", "--weights w", []),
        ("poisson", "y", "-1", "", ["count"]),
        ("poisson", "y", "2.5", "", ["count"]),
        ("binomial", "y", "99", "--trials m", ["trials"]),
        ("binomial", "m", "8.5", "--trials m", []),
    ],
)
def test_a_bad_cell_gets_its_column_line_and_value(
    tmp_path, noise, column, value, options, remedies
):
    frame = simulate(noise, 60).assign(w=1).astype(str)
    frame.loc[5, "b"], frame.loc[41, column] = "", value
    path = written(frame, tmp_path / "data.csv")
    status, _, err = cli("fit", path, "-y", "y", "--noise", noise, *options.split())
    assert status == 2
    assert all(word in err for word in [repr(column), "line 43", value, *remedies]), err


def test_only_the_columns_in_use_can_drop_a_row_or_stop_the_fit():
    frame = simulate("gaussian", 60)
    frame.loc[:2, "a"], frame.loc[10:30, "b"], frame.loc[40, "c"] = np.nan, np.nan, np.inf
    model = fit(frame, "gaussian", features="a,g")
    assert model.to_dict()["rows"] == {"read": 60, "used": 57}
    assert "3 rows dropped: a is missing" in notes(model)


@pytest.mark.parametrize("content", ["", "x,y\n", "x,y\n1,\n,2\n"])
def test_no_rows(tmp_path, content):
    (tmp_path / "data.csv").write_text(content)
    status, _, err = cli("fit", tmp_path / "data.csv")
    assert status == 2 and err.startswith("error: ")


def test_a_file_that_is_not_there_and_a_keyword_that_is_not_known(data):
    status, _, err = cli("fit", data.with_name("absent.csv"))
    assert status == 2 and "absent.csv" in err
    assert "lamda" in refusal(TypeError, mlecli.fit, data, lamda=1)


def levelled(levels, rows):
    y = np.random.default_rng(0).normal(size=rows)
    return pd.DataFrame({"shop": [f"s{row % levels}" for row in range(rows)], "y": y})


def test_a_measurement_is_refused_as_a_categorical_target():
    message = refusal(BadInput, fit, simulate("gaussian", 2000), "categorical")
    assert "'y'" in message and "gaussian" in message


def test_too_many_levels_are_refused_by_name():
    message = refusal(BadInput, fit, levelled(25_000, 50_000), "gaussian")
    assert "'shop'" in message and "--drop" in message


def test_too_many_coefficients_are_refused_by_name():
    frame = levelled(300, 3000).assign(y=[f"k{row % 101}" for row in range(3000)])
    message = refusal(BadInput, fit, frame, "categorical")
    assert "'shop'" in message and "limit" in message


def test_memory_is_worked_out_before_it_is_taken(monkeypatch):
    monkeypatch.setattr(machine, "memory_limit", lambda: 100 << 20)
    message = refusal(BadInput, fit, levelled(5000, 10_000), "gaussian")
    assert "'shop'" in message and "memory" in message
