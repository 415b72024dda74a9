"""`inspect` says what `fit` would do."""

import numpy as np
import pandas as pd
import pytest
from support import cli, notes, simulate, terms, written

import mlecli


def test_kinds_and_roles_are_those_of_the_fit(tmp_path):
    frame = pd.DataFrame(
        {
            "id": [f"row{n}" for n in range(40)],
            "day": pd.date_range("2020-01-01", periods=40).astype(str),
            "size": [np.nan, *range(39)],
            "shop": ["b", "a"] * 20,
            "spare": np.arange(40) % 7,
            "y": np.sin(np.arange(40)),
            "blank": np.nan,
        }
    )
    path = written(frame, tmp_path / "data.csv")
    report = cli("inspect", path, "--drop", "spare", "--format", "json").json
    columns = {column["name"]: column for column in report["columns"]}
    roles = ["left out", "left out", "feature", "feature", "unused", "target", "left out"]
    assert [column["role"] for column in columns.values()] == roles
    assert [columns["size"][key] for key in ("missing", "low", "high")] == [1, 0, 38]
    assert (columns["day"]["high"], columns["shop"]["levels"]) == ("2020-02-09", ["a", "b"])
    model = mlecli.fit(path, drop="spare")
    assert terms(model) == ["(intercept)", "size", "shop[b]"]
    assert all(report[key] == model.to_dict()[key] for key in ("rows", "target", "notes"))


DENSITIES = ["gaussian", "laplace", "uniform", "student"]


@pytest.mark.parametrize(
    ("noise", "default", "suited"),
    [
        ("gaussian", "gaussian", DENSITIES),
        ("poisson", "gaussian", ["poisson", "negative-binomial", "tweedie", *DENSITIES]),
        ("bernoulli", "bernoulli", ["bernoulli"]),
        ("categorical", "categorical", ["categorical"]),
        ("binomial", "binomial", ["binomial"]),
    ],
)
def test_the_noises_that_suit_the_target(noise, default, suited):
    frame, trials = simulate(noise), "m" if noise == "binomial" else None
    inspection = mlecli.inspect(frame, trials=trials)
    assert list(inspection.noises) == suited
    assert inspection.default_noise == mlecli.fit(frame, trials=trials).noise == default


def test_a_bad_cell_is_described_and_does_not_stop_it(tmp_path):
    frame = simulate("gaussian").astype(str)
    frame.loc[7, "b"] = "oops"
    inspection = mlecli.inspect(written(frame, tmp_path / "data.csv"))
    assert "oops" in inspection.table.problem[1] and "line 9" in notes(inspection)


@pytest.mark.parametrize(
    "roles",
    [{}, {"features": "a,day"}, {"target": "day"}, {"cluster": "day"}],
    ids=str,
)
def test_dates_are_read_wherever_they_have_a_part(roles):
    frame = simulate("gaussian").assign(blank=np.nan)
    days = 19_000 + np.arange(len(frame)) % 37
    frame.insert(4, "day", days)
    spelt = frame.assign(day=days.astype("datetime64[D]").astype(str))
    plain = mlecli.fit(frame, **(roles or {"drop": "day"}))
    assert mlecli.fit(spelt, **roles).loss == pytest.approx(plain.loss)
