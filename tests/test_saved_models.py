"""Saving, opening and showing a model."""

import json
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from support import KINDS, SAMPLES, cli, example, simulate, written

import mlecli
from mlecli import BadInput
from mlecli.model.storage import VERSION

KEPT = Path(__file__).parent / "saved_models"


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_is_the_model(tmp_path, kind):
    frame, model = example(kind)
    model.save(path := tmp_path / "model.json")
    opened, interval = (
        mlecli.load(path),
        model.predictor.direction is None and bool(model.uncertainty),
    )
    assert (repr(opened), opened.explain()) == (repr(model), model.explain())
    assert cli("show", path, "--format", "json").json == model.to_dict()
    rows, expected = written(frame, tmp_path / "rows.csv"), model.predict(frame, interval=interval)
    assert_frame_equal(opened.predict(frame, interval=interval), expected, check_exact=True)
    printed = cli("predict", path, rows, *["--interval"] * interval).csv
    assert_frame_equal(printed[expected.columns], expected, check_dtype=False, rtol=1e-12)
    score = cli("score", path, rows, "--format", "json").json
    assert score["log_likelihood"] == pytest.approx(model.log_likelihood)
    assert score["loss"]["sum"] == pytest.approx(model.loss)


@pytest.mark.parametrize(
    "path", sorted(KEPT.glob("v*/*.json")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_models_of_every_release_still_predict(path):
    expected = pd.read_csv(path.with_suffix(".predicted.csv"))
    interval = ["--interval"] * expected.columns[-1].startswith("upper")
    got = cli("predict", path, path.with_name("rows.csv"), *interval).csv
    assert_frame_equal(got[expected.columns], expected, rtol=1e-10)
    assert "optimality" in cli("show", path, "--explain").out


@pytest.mark.parametrize("path", sorted(KEPT.glob("v1/*.json")), ids=lambda path: path.stem)
def test_a_version_1_model_opens_whole_and_is_saved_in_the_current_format(tmp_path, path):
    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        if isinstance(old, list):
            return len(new) == len(old) and all(map(holds, new, old))
        return new == old

    model = mlecli.load(path)
    model.save(again := tmp_path / "model.json")
    saved = json.loads(again.read_text())
    assert saved["version"] == VERSION and mlecli.load(again) == model
    assert holds(saved["model"], json.loads(path.read_text())["model"])


def test_a_version_1_model_keeps_the_level_of_its_intervals(tmp_path):
    text = (KEPT / "v1" / "gaussian-none.json").read_text()
    (path := tmp_path / "model.json").write_text(text.replace('"level": 0.95', '"level": 0.8'))
    assert mlecli.load(path).level == 0.8


def test_a_model_of_each_kind_is_kept_in_the_current_format():
    assert {path.stem for path in (KEPT / f"v{VERSION}").glob("*.json")} == set(KINDS)


@pytest.mark.parametrize("form", ["table", "json", "csv"])
def test_show_prints_what_fit_printed(tmp_path, form):
    options = "--format", form, "--explain"
    fitted = cli("fit", SAMPLES / "rents.csv", "--save", tmp_path / "model.json", *options)
    assert fitted.status == 0 and cli("show", tmp_path / "model.json", *options) == fitted


def test_a_model_holds_no_training_rows(tmp_path):
    for n in (100, 10_000):
        mlecli.fit(simulate("gaussian", n)).save(tmp_path / f"{n}.json")
    assert (tmp_path / "10000.json").stat().st_size < 1.1 * (tmp_path / "100.json").stat().st_size


@pytest.mark.parametrize(
    ("damage", "word"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "not a saved"),
        (lambda text: "a,b\n1,2\n", "not a saved"),
        (lambda text: '{"model": 1}', "not a saved"),
        (lambda text: '{"a":' * 100_000, "damaged"),
        (lambda text: text.replace(f'"version": {VERSION}', '"version": 99'), "newer"),
        (
            lambda text: text.replace('"covariance_root": [', '"covariance_root": [], "x": ['),
            "damaged",
        ),
        (lambda text: text.replace('"aliases": []', '"aliases": [[1]]'), "damaged"),
        (lambda text: text.replace('"gaussian"', '"cauchy"'), "damaged"),
        (lambda text: text.replace('"target_shift": ', '"target_shift": NaN, "x": '), "damaged"),
        (lambda text: text.replace('"operation": "log"', '"operation": "__import__"'), "damaged"),
    ],
)
def test_damaged_and_newer_files(tmp_path, damage, word):
    path = tmp_path / "model.json"
    example("formula")[1].save(path)
    path.write_text(damage(path.read_text()))
    status, _, err = cli("show", path)
    assert status == 2 and word in err and "model.json" in err


def places(node):
    """Each (container, key) of a document; of a list, only the first item."""
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 1)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def emptied(path):
    """Write the saved model again with each field emptied in turn, and give that field's key."""
    content = json.loads(path.read_text())
    for node, key in places(content):
        if kept := node[key]:
            node[key] = type(kept)()
            path.write_text(json.dumps(content))
            node[key] = kept
            yield key


@pytest.mark.parametrize("kind", ["tuned", "clustered", "categorical-gaussian"])
def test_an_emptied_field_is_harmless_or_refused(tmp_path, kind):
    path, faults = tmp_path / "model.json", []
    example(kind)[1].save(path)
    for key in emptied(path):
        try:
            model = mlecli.load(path)
            model.to_dict(), model.explain()
        except BadInput:
            pass
        except Exception as error:
            faults.append((key, error))
    assert faults == []
