"""Many classes: the floor under their Hessian, and the brief fits that it certifies."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from support import cli, close, fit, notes, refusal

from mlecli import NoEstimate
from mlecli.solvers.newton import class_blocks, convergence, iteration, steps


@pytest.fixture
def always_dear(monkeypatch):
    monkeypatch.setattr(iteration, "MANY_COEFFICIENTS", 0)
    monkeypatch.setattr(iteration, "DEAR_WORK", 0)
    monkeypatch.setattr(class_blocks, "LEAST_PRICE", 0)
    monkeypatch.setattr(steps.SmoothSteps, "price", lambda _: 60)


def table(rows=1500, classes=9, columns=4, levels=0, signal=0.7, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    eta = signal * x @ random.normal(size=(columns, classes)) - np.arange(classes)[::-1] / classes
    frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(columns)])
    if levels:
        frame["g"] = [f"l{level}" for level in random.integers(levels, size=rows)]
    return frame.assign(y=[f"c{k:03}" for k in (eta + random.gumbel(size=eta.shape)).argmax(1)])


PRIORS = [
    {},
    {"prior": "gaussian", "lambda_": 0.01},
    {"prior": "gaussian", "lambda_": 300.0},
    {"prior": "gaussian", "lambda_": 3.0, "unpenalized": "x1"},
]


@pytest.mark.parametrize("levels", [0, 3])
@pytest.mark.parametrize("prior", PRIORS, ids=str)
def test_a_brief_fit_has_the_same_estimates_and_no_errors(always_dear, prior, levels):
    frame = table(levels=levels)
    brief, whole = (fit(frame, "categorical", brief=brief, **prior) for brief in (True, False))
    close(brief.coefficients["estimate"], whole.coefficients["estimate"], 1e-7)
    assert brief.coefficients["std_error"].isna().all() and "--se model" in notes(brief)
    assert whole.coefficients["std_error"].notna().all() and "--se model" not in notes(whole)
    assert brief.optimizer.optimality <= 1e-10


@pytest.mark.parametrize("floor_price", [1e-9, 1e9], ids=["a sample", "every row"])
@pytest.mark.parametrize("prior", PRIORS, ids=str)
def test_the_floor_is_under_the_hessian(always_dear, monkeypatch, prior, floor_price):
    floors = []

    def kept(*arguments):
        floors.append(class_blocks.Floor(*arguments))
        return floors[-1]

    monkeypatch.setattr(convergence, "Floor", kept)
    monkeypatch.setattr(class_blocks, "FLOOR_PRICE", floor_price)
    fit(table(), "categorical", brief=True, **prior)
    floor = floors[-1]
    problem = floor.classes.problem
    x, free = problem.rows.gathered().x.to_array(), problem.free
    p = softmax(problem.shaped(floor.beta) @ x, axis=0)
    curvature = np.eye(len(p))[..., None] * p - p[:, None] * p
    hessian = np.einsum("klr,ir,jr->kilj", curvature, x, x).reshape(len(free), -1)
    hessian += np.diag(2 * prior.get("lambda_", 0) * problem.penalty.l2)
    bound = floor.times(np.eye(len(free))[free])[:, free]
    ratios = np.linalg.eigvals(bound @ hessian[np.ix_(free, free)]).real
    assert ratios.min() > 1 - 1e-8


def test_a_brief_fit_still_finds_a_separation(always_dear):
    frame = table(levels=3).query("g != 'l1' or y != 'c004'")
    model = fit(frame, "categorical", brief=True)
    assert list(model.coefficients.query("status == 'diverges'")["term"]) == ["g[l1]"]


@pytest.mark.parametrize(
    "words", [("--all",), ("--se", "model"), ("--level", "0.9"), ("--explain",), ("--test-terms",)]
)
def test_only_the_folded_screen_goes_without_errors(always_dear, tmp_path, words):
    table().to_csv(path := tmp_path / "classes.csv", index=False)
    assert "std error" not in cli("fit", path).out
    assert "std error" in cli("fit", path, *words).out


def test_json_and_saved_models_keep_their_errors(always_dear, tmp_path):
    table().to_csv(path := tmp_path / "classes.csv", index=False)
    assert cli("fit", path, "--format", "json").json["coefficients"][0]["std_error"]
    cli("fit", path, "--save", tmp_path / "model.json")
    assert "std error" in cli("show", tmp_path / "model.json").out


def test_thousands_of_empty_cells_are_refused_with_a_remedy_that_works(tmp_path):
    frame = table(rows=900, classes=60, columns=1, levels=60)
    frame.to_csv(path := tmp_path / "sparse.csv", index=False)
    empty = (pd.crosstab(frame.g, frame.y)[1:] == 0).sum().sum()
    refused = cli("fit", path)
    assert refused.status == 2 and f"{empty:,} pairs" in refused.err
    assert "--prior gaussian --lambda 1" in " ".join(refused.err.split())
    assert cli("fit", path, "--prior", "gaussian", "--lambda", 1).status == 0


def harsh(seed):
    """Rare classes and rare levels, with a signal that all but separates them."""
    random = np.random.default_rng(seed)
    x, share = random.normal(size=(300, 2)), np.arange(1, 13) ** -2.0
    level = random.choice(12, 300, p=share / share.sum())
    eta = 28 * x @ random.normal(size=(2, 8)) + random.normal(size=(12, 8))[level]
    y = (eta + random.gumbel(size=eta.shape)).argmax(axis=1)
    labels = {"g": [f"l{k:02}" for k in level], "y": [f"c{k}" for k in y]}
    return pd.DataFrame(x.round(4), columns=["a", "b"]).assign(**labels)


@pytest.mark.parametrize("seed", [13, 19, 23])
def test_a_fit_that_is_flat_to_rounding_is_reported_and_says_so(seed):
    frame = harsh(seed)
    model, faint = fit(frame, "categorical"), fit(frame, "categorical", "gaussian", lambda_=1e-10)
    assert 0 <= faint.loss - model.loss < 1e-3
    close(model.score(frame).to_dict()["log_likelihood"], model.log_likelihood)
    finite = model.coefficients.query("status == 'ok'")
    assert finite["std_error"].isna().any() and finite["std_error"].max() < 1e5
    assert "flat, to rounding" in notes(model)


@pytest.mark.parametrize("seed", range(6))
def test_tight_clusters_of_rare_classes_are_fitted(seed):
    random = np.random.default_rng(seed)
    shares = [each / each.sum() for each in (1 / np.arange(1, 21), np.arange(1, 11) ** -2.0)]
    y, level = (random.choice(len(share), 300, p=share) for share in shares)
    x = random.normal(size=300) + 6 * random.normal(size=20)[y]
    frame = pd.DataFrame({"x": x, "g": [f"l{k}" for k in level], "y": [f"c{k:02}" for k in y]})
    model, faint = fit(frame, "categorical"), fit(frame, "categorical", "gaussian", lambda_=1e-8)
    assert 0 <= faint.loss - model.loss < 0.05


def test_many_classes_that_are_all_but_separated_are_given_up_with_a_remedy():
    random, y = np.random.default_rng(0), np.repeat(np.arange(130), 8)
    sizes = np.exp(2 * random.normal(size=(130, 3))[y] + 0.2 * random.normal(size=(len(y), 3)))
    frame = pd.DataFrame(sizes, columns=["a", "b", "c"]).assign(y=[f"c{k:03}" for k in y])
    said = refusal(NoEstimate, fit, frame, "categorical")
    assert "Near separation" in said and "--prior gaussian --lambda 1" in said
    assert np.isfinite(fit(frame, "categorical", "gaussian", lambda_=1).log_likelihood)


def test_weights_that_one_outlier_makes_huge_are_not_taken_for_separation(monkeypatch):
    monkeypatch.setattr(convergence, "MANY_COEFFICIENTS", 0)
    monkeypatch.setattr(convergence, "RUNAWAY_WEIGHT", 100)
    frame = table(rows=400)
    frame.loc[0, "x0"] = 1e6
    model = fit(frame, "categorical")
    assert model.loss < fit(frame.drop(columns="x0"), "categorical").loss - 10
