"""A mixture on the command line: its report, and what a saved one does with new rows."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import SAMPLES, cli, refusal, written
from test_mixtures import arrays, groups, log_terms
from test_saved_models import emptied

import mlecli
from mlecli import BadInput

KEPT = SAMPLES.parent / "tests/saved_models/v2/mixtures"
GEYSER = SAMPLES / "geyser.csv"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("mixture") / "geyser.json"
    return path, cli("mixture", GEYSER, "--save", path, "--format", "json").json


def test_a_kept_model_still_predicts():
    expected = pd.read_csv(KEPT / "geyser.predicted.csv")
    got = mlecli.load(KEPT / "geyser.json").predict(expected[["duration", "wait"]])
    pd.testing.assert_frame_equal(got, expected[got.columns], check_dtype=False, rtol=1e-10)


def test_finds_the_samples_truth(saved):
    report = saved[1]
    assert (report["k"], report["covariance"]) == (2, "full")
    assert [part["weight"] for part in report["components"]] == pytest.approx(
        [0.65, 0.35], abs=0.05
    )
    assert report["components"][1]["mean"] == pytest.approx([2, 54], rel=0.03)
    bics = [rival["bic"] for rival in report["candidates"] if rival["bic"] is not None]
    assert bics == sorted(bics) and bics[0] == report["bic"]
    assert report["loss"]["sum"] == -report["log_likelihood"]


@pytest.mark.parametrize("form", ["table", "json", "csv", "markdown"])
def test_show_prints_what_was_fitted(saved, form):
    options = ("--format", form, "--explain")
    assert cli("show", saved[0], *options) == cli("mixture", GEYSER, *options)


def test_the_report_fits_the_screen(saved):
    screen = cli("show", saved[0], "--explain").out
    assert max(map(len, screen.splitlines())) <= 80
    assert re.search(r"local; \d+ of 12 starts reached it", screen)
    assert len(cli("show", saved[0], "--all").out) > len(cli("show", saved[0]).out)


def test_predictions_are_bayes_rule(saved):
    frame, predicted = pd.read_csv(GEYSER), cli("predict", saved[0], GEYSER).csv
    model = mlecli.load(saved[0])
    terms = log_terms(frame, *arrays(model))
    assert list(predicted) == [*frame, "component", "p[1]", "p[2]", "log_density"]
    assert (predicted.component == terms.argmax(axis=1) + 1).all()
    assert predicted["p[2]"].to_numpy() == pytest.approx(special.softmax(terms, axis=1)[:, 1])
    assert predicted.log_density.to_numpy() == pytest.approx(special.logsumexp(terms, axis=1))
    pd.testing.assert_frame_equal(model.predict(frame), predicted.iloc[:, 2:], check_dtype=False)


def test_rows_that_cannot_be_predicted_stay_empty(saved, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("WAIT,tag,duration\n80,007,4.3\n,008,2\n900,009,2\n1e300,010,2\n")
    outcome = cli("predict", saved[0], path)
    lines = outcome.out.splitlines()
    assert lines[1].startswith("80,007,4.3,1,") and lines[2] == ",008,2,,,,"
    assert float(lines[3].split(",")[-1]) < -1000 and lines[4].endswith(",,,,")
    assert "2 of 4 rows" in outcome.err and "Far outside" in outcome.err
    assert cli("predict", saved[0], path, "--interval").status == 2
    assert cli("predict", saved[0], SAMPLES / "coin.csv").status == 2


def test_the_score_of_the_fitted_rows_is_the_fit(saved):
    score = cli("score", saved[0], GEYSER, "--format", "json").json
    single = mlecli.mixture(GEYSER, components=1, covariance="full")
    assert score["log_likelihood"] == pytest.approx(saved[1]["log_likelihood"])
    assert score["baseline"]["log_likelihood"] == pytest.approx(single.log_likelihood)
    assert "one Gaussian" in cli("score", saved[0], GEYSER).out
    assert len(cli("score", saved[0], GEYSER, "--format", "csv").csv) == 1


def test_a_score_needs_most_of_its_rows(saved):
    model, frame = mlecli.load(saved[0]), pd.read_csv(GEYSER)
    frame.loc[10:, "wait"] = np.nan
    assert "--missing drop" in refusal(BadInput, model.score, frame)
    assert model.score(frame, missing="drop").used == 10


@pytest.mark.parametrize("weights", [[1, 2, 3], [0.5, 1.5, 4]])
def test_a_score_uses_the_weights(weights):
    frame = groups().assign(w=weights * 100)
    model = mlecli.mixture(frame, weights="w", components=3)
    assert model.score(frame).log_likelihood == pytest.approx(model.log_likelihood)


def test_the_explanation_is_in_the_datas_numbers():
    frame = groups()
    model = mlecli.mixture(frame, components=3, covariance="full")
    text, terms = " ".join(model.explain().split()), log_terms(frame, *arrays(model))
    shares = special.softmax(terms, axis=1)[:, 0]
    total, mass = map(float, re.search(r"for a: = (\S+) / (\S+) =", text).groups())
    assert (total, mass) == pytest.approx((shares @ frame.a, shares.sum()), rel=1e-5)
    deviations = (frame.to_numpy()[:, None] - arrays(model)[1]) / frame.std(ddof=0).to_numpy()
    loss = float(re.search(r"k-means loss (\S+) at", text)[1])
    assert loss == pytest.approx(np.square(deviations).sum(axis=2).min(axis=1).sum())


@pytest.mark.parametrize("columns, panel", [("a", "Density"), ("a,b,c", "Components")])
def test_plots(tmp_path, columns, panel):
    frame = groups(centres=((0, 0, 0), (0, 6, 1), (0, 1, 6))).rename(columns={"b": "$b$"})
    path, picture = written(frame, tmp_path / "groups.csv"), tmp_path / "groups.svg"
    assert cli("mixture", path, "-x", columns.replace("b", "$b$"), "--plot", picture).status == 0
    texts = re.findall(r">([^<]+)</text>", picture.read_text())
    assert panel in texts and "BIC by components" in texts
    assert ("$b$" in texts and "c" in texts) == (panel == "Components")


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model["components"][0].update(weight=-0.2),
        lambda model: model["components"][0].update(mean=[1.0]),
        lambda model: model["components"][0].update(covariance=[[1.0, 2.0], [2.0, 1.0]]),
        lambda model: model.update(components=[]),
        lambda model: model.update(rivals=[]),
        lambda model: model.update(covariance="other"),
        lambda model: model["assignment"].update(certainties=[]),
    ],
)
def test_a_damaged_model_is_refused(saved, tmp_path, damage):
    content = json.loads(saved[0].read_text())
    damage(content["model"])
    (path := tmp_path / "damaged.json").write_text(json.dumps(content))
    assert "damaged" in refusal(BadInput, mlecli.load, path)


def test_an_emptied_field_is_harmless_or_refused(saved, tmp_path):
    (path := tmp_path / "model.json").write_text(saved[0].read_text())
    frame, refused = pd.read_csv(GEYSER)[:3], 0
    for _ in emptied(path):
        try:
            model = mlecli.load(path)
            repr(model), model.to_dict(), model.explain(), model.score(frame)
        except BadInput:
            refused += 1
    assert refused > 20


def test_where_keeps_some_rows_to_fit_or_to_score(saved):
    frame, where = pd.read_csv(GEYSER), ("--where", "wait > 70", "--format", "json")
    kept = frame[frame.wait > 70]
    fitted = cli("mixture", GEYSER, "-k", 1, *where).json
    assert (fitted["rows"], fitted["where"]) == ({"read": 300, "used": len(kept)}, "wait > 70")
    assert fitted["components"][0]["mean"] == pytest.approx(kept.mean().tolist())
    score, expected = cli("score", saved[0], GEYSER, *where).json, mlecli.load(saved[0]).score(kept)
    assert score["log_likelihood"] == pytest.approx(expected.log_likelihood)
