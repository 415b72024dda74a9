"""A score's figures for labels are scikit-learn's, and its curves are those of the rows."""

import numpy as np
import pytest
from sklearn import metrics
from support import cli, close, fit, refusal, simulate, written

from mlecli import BadInput


def trained(noise):
    frame, new = (simulate(noise, 200, seed).assign(w=lambda f: f.index % 3) for seed in (0, 1))
    return fit(frame, noise, weights="w"), new


@pytest.mark.parametrize("threshold", [None, 0.3, 0])
def test_two_labels_at_a_threshold(threshold):
    model, new = trained("bernoulli")
    got = model.score(new, threshold=threshold).to_dict()["metrics"]
    chance, truth, weights = model.predict(new)["p[yes]"], new.y == "yes", {"sample_weight": new.w}
    said = chance > (0.5 if threshold is None else threshold)
    for name in "accuracy", "precision", "recall", "f1":
        close(got[name], getattr(metrics, f"{name}_score")(truth, said, **weights))
    close(got["specificity"], metrics.recall_score(~truth, ~said, **weights))
    close(got["brier"], metrics.brier_score_loss(truth, chance, **weights))
    table = [list(row.values()) for row in got["confusion"].values()]
    close(table, metrics.confusion_matrix(truth, said, **weights))


def test_a_precision_of_nothing_is_undefined():
    model, new = trained("bernoulli")
    score = model.score(new, threshold=1)
    assert (score.metrics["precision"], score.metrics["recall"]) == (None, 0)
    assert "undefined" in repr(score)


def test_each_of_several_classes():
    model, new = trained("categorical")
    got, predicted = model.score(new).to_dict()["metrics"], model.predict(new)
    close(got["brier"], metrics.brier_score_loss(new.y, predicted.iloc[:, 1:], sample_weight=new.w))
    expected = metrics.precision_recall_fscore_support(
        new.y, predicted.prediction, sample_weight=new.w
    )
    close([list(each.values()) for each in got["by_class"].values()], np.transpose(expected[:2]))


@pytest.mark.parametrize(
    ("noise", "threshold", "words"),
    [
        ("categorical", 0.5, "two labels"),
        ("gaussian", 0.5, "two labels"),
        ("bernoulli", 30, "0 to 1"),
    ],
)
def test_wrong_thresholds(noise, threshold, words):
    model, new = trained(noise)
    assert words in refusal(BadInput, model.score, new, threshold=threshold)


def test_the_roc_curve_is_scikit_learns():
    model, new = trained("bernoulli")
    (ranking,) = model.score(new, diagnostics=True).rankings
    new = new[new.w > 0]
    chance = model.predict(new)["p[yes]"]
    expected = metrics.roc_curve(
        new.y == "yes", chance, sample_weight=new.w, drop_intermediate=False
    )
    close(ranking.roc(), expected[:2])


@pytest.mark.parametrize("noise", ["gaussian", "poisson", "binomial"])
def test_calibration_groups_the_rows_by_their_predictions(noise):
    model, new = trained(noise)
    new = new.assign(w=1, **({"m": 4, "y": new.y.clip(0, 4)} if noise == "binomial" else {}))
    groups = model.score(new, diagnostics=True).rankings[0].calibration()
    predicted, trials = model.predict(new).prediction, 4 if noise == "binomial" else 1
    rows = np.split(
        np.argsort(predicted.to_numpy()), np.cumsum(groups.size / trials).astype(int)[:-1]
    )
    close(groups.predicted, [predicted[each].mean() for each in rows])
    close(groups.observed, [new.y[each].mean() / trials for each in rows])
    assert np.ptp(groups.size) <= trials


@pytest.mark.parametrize("noise", ["categorical", "laplace"])
def test_the_command_draws(noise, tmp_path):
    model, new = trained(noise)
    model.save(tmp_path / "model.json")
    data, picture = written(new, tmp_path / "new.csv"), tmp_path / "score.svg"
    assert cli("score", tmp_path / "model.json", data, "--plot", picture).status == 0
    text = picture.read_text()
    assert "Calibration" in text and ("ROC" in text) == (noise == "categorical")
