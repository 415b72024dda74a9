"""Estimates that do not exist: their limits, their directions and the remedies."""

import numpy as np
import pandas as pd
import pytest
from support import assert_optimal, assert_same, close, fit, notes, refusal, simulate

from mlecli import NoEstimate
from mlecli.solvers.newton.convergence import Judge


def with_level(noise, level, y):
    """Simulated rows, and the same with six more of one level that all have the target `y`."""
    rest = simulate(noise)
    extra = simulate(noise, 6, seed=1).assign(g=level)
    return rest, pd.concat([rest, extra.assign(y=y)], ignore_index=True)


def diverging(model):
    rows = [row for row in model.to_dict()["coefficients"] if row["status"] == "diverges"]
    assert all(row["estimate"] is row["std_error"] is row["p_value"] is None for row in rows)
    return [(row["term"], row["direction"]) for row in rows]


@pytest.mark.parametrize(
    ("noise", "y", "directions"),
    [
        ("bernoulli", "no", [-1]),
        ("bernoulli", "yes", [1]),
        ("binomial", 0, [-1]),
        ("binomial", lambda f: f.m, [1]),
        ("poisson", 0, [-1]),
        ("categorical", "bus", [-1, -1]),
        ("categorical", "car", [1, None]),
    ],
)
def test_a_pure_level_diverges_and_the_rest_is_the_limit(noise, y, directions):
    rest, frame = with_level(noise, "rare", y)
    model, limit = fit(frame, noise), fit(rest, noise)
    assert diverging(model) == [("g[rare]", direction) for direction in directions]
    finite = [row for row in model.to_dict()["coefficients"] if row["status"] == "ok"]
    assert_same(finite, limit.to_dict()["coefficients"], 1e-6)
    close(model.log_likelihood, limit.log_likelihood)
    close(model.score(frame).to_dict()["log_likelihood"], limit.log_likelihood)
    assert "rare" in notes(model) and "--prior gaussian" in notes(model)
    assert ("+inf" if directions[0] > 0 else "-inf") in repr(model)
    assert set(model.predict(frame[-6:]).select_dtypes("number").to_numpy().ravel()) <= {0, 1}
    assert_optimal(frame, fit(frame, noise, "gaussian"))


@pytest.mark.parametrize(("noise", "y"), [("bernoulli", "no"), ("poisson", 0)])
def test_a_pure_first_level_is_mended_by_another_reference(noise, y):
    _, frame = with_level(noise, "first", y)
    model = fit(frame, noise)
    assert diverging(model) == [("(intercept)", -1), ("g[p]", 1), ("g[q]", 1), ("g[r]", 1)]
    assert "--reference" in notes(model) and "first" in notes(model)
    assert diverging(fit(frame, noise, reference="g=p")) == [("g[first]", -1)]


def test_a_class_that_one_level_never_takes():
    frame = simulate("categorical")
    frame = frame[(frame.g != "r") | (frame.y != "walk")]
    model = fit(frame, "categorical")
    assert diverging(model) == [("g[r]", -1)]
    nearly = fit(frame, "categorical", "gaussian", lambda_=1e-9)
    close(model.predict(frame).iloc[:, 1:], nearly.predict(frame).iloc[:, 1:], 1e-5)


@pytest.mark.parametrize(("shift", "intercept"), [(0, []), (1.7e9, [("(intercept)", -1)])])
def test_ties_on_the_boundary_of_a_number(shift, intercept):
    frame = pd.DataFrame(
        {"x": np.array([-2, -1, 0, 0, 0, 1, 2]) + shift, "y": [0, 0, 0, 1, 1, 1, 1]}
    )
    model = fit(frame, "bernoulli")
    assert diverging(model) == [*intercept, ("x", 1)]
    close(model.predict(frame)["p[1]"], [0, 0, 2 / 3, 2 / 3, 2 / 3, 1, 1])


def test_many_levels_of_which_many_are_pure():
    frame = simulate("bernoulli", 900).assign(g=[f"s{row % 150:03}" for row in range(900)])
    share = (frame.y == "yes").groupby(frame.g).mean()
    model = fit(frame, "bernoulli", reference={"g": (share - 0.5).abs().idxmin()})
    pure = share[share.isin([0, 1])]
    assert diverging(model) == [(f"g[{level}]", 2 * p - 1) for level, p in pure.items()]


@pytest.mark.parametrize(
    ("noise", "y"),
    [
        ("bernoulli", lambda f: f.a > 0.1),
        ("binomial", lambda f: f.m * (f.a > 0.1)),
        ("categorical", lambda f: pd.cut(f.a, [-9, -0.5, 0.5, 9], labels=list("uvw")).astype(str)),
    ],
)
def test_complete_separation_names_the_column_and_a_prior_rescues_it(noise, y):
    frame = simulate(noise).assign(y=y).rename(columns={"a": "dose"})
    message = refusal(NoEstimate, fit, frame, noise)
    assert all(word in message for word in ("separat", "dose", "--prior gaussian"))
    for prior in ("gaussian", "laplace"):
        assert_optimal(frame, fit(frame, noise, prior, lambda_=1e-3))
    assert "separat" in refusal(NoEstimate, fit, frame, noise, "gaussian", unpenalized="dose")


@pytest.mark.parametrize("overlap", [1e-2, 1e-6])
def test_near_separation_is_an_ordinary_fit(overlap):
    x = [*np.linspace(-5, -1, 20), overlap, -overlap, *np.linspace(1, 5, 20)]
    frame = pd.DataFrame({"x": x, "y": [0] * 21 + [1] * 21})
    model = fit(frame, "bernoulli")
    assert diverging(model) == []
    assert_optimal(frame, model)


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
@pytest.mark.parametrize("strength", [{}, {"tune": "cv"}], ids=str)
def test_an_exempt_column_can_diverge_under_a_prior(prior, strength):
    _, frame = with_level("bernoulli", "rare", "no")
    model = fit(frame, "bernoulli", prior, unpenalized="g", **strength)
    assert diverging(model) == [("g[rare]", -1)]


@pytest.mark.parametrize("prior", [None, "gaussian"])
@pytest.mark.parametrize(
    ("noise", "y"),
    [("bernoulli", "no"), ("categorical", "bus"), ("poisson", 0), ("binomial", 0)],
)
def test_a_target_that_never_varies_has_no_estimate(noise, y, prior):
    assert "'y'" in refusal(NoEstimate, fit, simulate(noise).assign(y=y), noise, prior)


@pytest.mark.parametrize("seed", [0, 3, 4])
def test_many_ordered_classes_with_rare_levels_reach_their_limit(seed):
    rng, n = np.random.default_rng(seed), 2000
    share = np.arange(1, 16) ** -2.5
    a, level = rng.normal(size=n), rng.choice(15, n, p=share / share.sum())
    grade = 8 * a + rng.normal(size=15)[level] + rng.logistic(size=n)
    frame = pd.DataFrame({"a": a, "x": rng.lognormal(size=n), "g": [f"l{k}" for k in level]})
    frame["y"] = np.clip(np.rint(grade + 8), 0, 15)
    model, faint = fit(frame, "categorical"), fit(frame, "categorical", "gaussian", lambda_=1e-8)
    assert diverging(model) and 0 < faint.loss - model.loss < 0.01


def rare_levels(noise, rows=2400, levels=600):
    """Enough levels to stay codes. The first of them has no event."""
    random = np.random.default_rng(0)
    x, g, h = random.normal(size=rows), np.arange(rows) % levels, random.integers(40, size=rows)
    eta = x + random.normal(size=levels)[g] - 1
    y = random.poisson(np.exp(eta)) if noise == "poisson" else 1 * (random.logistic(eta) > 0)
    frame = pd.DataFrame({"x": x, "g": [f"s{k:03}" for k in g], "h": [f"t{k:02}" for k in h]})
    return frame.assign(y=y * (g > 0))


@pytest.mark.parametrize("noise", ["bernoulli", "poisson"])
def test_hundreds_of_pure_levels_beside_a_pure_reference(noise):
    frame = rare_levels(noise).drop(columns="h")
    mean = frame.groupby("g").y.mean()
    model = fit(frame, noise)
    # A level that has no event either could lie above the reference or below it.
    above = [(f"g[{level}]", 1 if share else None) for level, share in mean[1:].items()]
    assert diverging(model) == [("(intercept)", -1), *above]
    mixed = mean.index[(mean > 0) & ((mean < 1) | (noise == "poisson"))]
    limit = fit(frame[frame.g.isin(mixed)], noise)
    close(model.log_likelihood, limit.log_likelihood)
    assert_same(model.to_dict()["coefficients"][1], limit.to_dict()["coefficients"][1], 1e-6)
    close(model.score(frame).to_dict()["log_likelihood"], limit.log_likelihood)


def test_pure_levels_of_two_columns():
    frame = rare_levels("bernoulli")
    frame.loc[frame.h == "t07", "y"] = 1
    rest = frame[frame.h != "t07"]
    mean = rest.groupby("g").y.mean()
    mixed = mean.index[(mean > 0) & (mean < 1)]
    model = fit(frame, "bernoulli", reference={"g": mixed[0]})
    pure = [(f"g[{level}]", 2 * share - 1) for level, share in mean.drop(mixed).items()]
    assert diverging(model) == [*pure, ("h[t07]", 1)]
    close(model.log_likelihood, fit(rest[rest.g.isin(mixed)], "bernoulli").log_likelihood)


def test_diverging_cuts_are_refused_in_a_few_steps(monkeypatch):
    random, steps = np.random.default_rng(0), []
    x, treated = random.normal(size=4000), random.integers(2, size=4000)
    frame = pd.DataFrame({"x": x, "t": treated, "y": 2 * treated + (random.logistic(x) > 0)})
    judge = Judge.is_finished
    monkeypatch.setattr(Judge, "is_finished", lambda *each: steps.append(1) or judge(*each))
    assert "by 't'" in refusal(NoEstimate, fit, frame, "ordinal")
    assert len(steps) < 30
