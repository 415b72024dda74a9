"""Models with groups that earlier versions saved still open, and predict as they did."""

from pathlib import Path

import pandas as pd
import pytest
from support import SAMPLES, cli, close

import mlecli

KEPT = sorted((Path(__file__).parent.parent / "saved_models").glob("v*/groups/*.json"))


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)
def test_a_kept_model_predicts_as_it_did(path):
    expected = pd.read_csv(path.with_suffix(".predicted.csv"))
    predicted = mlecli.load(path).predict(
        expected[["school", "hours"]], interval="lower" in expected
    )
    close(predicted, expected[predicted.columns], 1e-10)


@pytest.mark.parametrize("option", ["--groups", "--absorb"])
def test_show_prints_what_fit_printed(option, tmp_path):
    path = tmp_path / "model.json"
    fitted = cli(
        "fit", SAMPLES / "schools.csv", option, "school", "--save", path, "--format", "json"
    )
    assert cli("show", path, "--format", "json").json == fitted.json
    assert fitted.json["groups"]["school"]["levels"] == 24
    scored = cli("score", path, SAMPLES / "schools.csv", "--format", "json").json
    close(scored["loss"]["sum"], fitted.json["loss"]["sum"])
