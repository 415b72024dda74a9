"""Absorbed effects are indicators that are not listed."""

import numpy as np
import pandas as pd
import pytest
from grouped_cases import NOISES, figures, grouped, indicators, noise_options
from support import close, notes, refusal

import mlecli
from mlecli.design import coding
from mlecli.groups.algebra import conjugate_gradients


def both_ways(frame, absorb="g,h", **options):
    absorbed = mlecli.fit(frame, target="y", features="a,b", absorb=absorb, **options)
    exempt = {"unpenalized": absorb} if "prior" in options else {}
    return absorbed, mlecli.fit(frame, target="y", features=f"a,b,{absorb}", **options, **exempt)


@pytest.mark.parametrize("absorb", ["g", "g,h,k"])
@pytest.mark.parametrize("noise", NOISES)
def test_estimates_equal_those_with_indicators(noise, absorb):
    frame = grouped(noise, n=400, levels=(8, 5))
    absorbed, listed = both_ways(frame, absorb, se="model", **noise_options(noise))
    close(figures(absorbed), figures(listed), 1e-6)
    close([absorbed.log_likelihood, absorbed.aic], [listed.log_likelihood, listed.aic])
    spare = 400 - len(listed.coefficients) if noise == "gamma" else 400
    close(figures(absorbed, "std_error") * np.sqrt(spare / 400), figures(listed, "std_error"), 1e-4)
    assert np.allclose(
        *(m.predict(frame).iloc[:, -1] for m in (absorbed, listed)), rtol=1e-6, atol=1e-7
    )
    assert list(absorbed.coefficients.term) == ["a", "b"]


@pytest.mark.parametrize("noise", ["gaussian", "poisson", "ordinal"])
@pytest.mark.parametrize("cluster", [None, "k"])
def test_robust_errors_equal_those_with_indicators(noise, cluster):
    absorbed, listed = both_ways(grouped(noise), noise=noise, se="robust", cluster=cluster)
    close(figures(absorbed, "std_error"), figures(listed, "std_error"), 1e-4)


@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_a_prior_may_sit_on_the_other_weights(noise, prior):
    absorbed, listed = both_ways(grouped(noise), noise=noise, prior=prior, lambda_=60)
    close(figures(absorbed), figures(listed), 1e-6)
    close(absorbed.objective, listed.objective)


def test_two_way_clusters_add_both_and_take_away_their_pairs():
    frame = grouped(n=500, levels=(20, 12))
    model = mlecli.fit(frame, formula="y ~ a + b", cluster="g,h", se="robust")
    x = np.c_[np.ones(500), frame[["a", "b"]]]
    moves = (
        x @ np.linalg.inv(x.T @ x) * (frame.y - x @ model.coefficients.estimate).to_numpy()[:, None]
    )
    g, h, pairs = (
        np.square(indicators(by).T @ moves).sum(0) for by in (frame.g, frame.h, frame.g + frame.h)
    )
    close(model.coefficients.std_error, np.sqrt((g + h - pairs) * 12 / 11 * 499 / 497))
    default = mlecli.fit(frame, formula="y ~ a + b", cluster="g,h").coefficients.std_error
    for way in "gh":
        alone = mlecli.fit(frame, formula="y ~ a + b", cluster=way).coefficients.std_error
        assert (default >= alone * (1 - 1e-6)).all()


@pytest.mark.parametrize(
    ("absorb", "cluster", "counted"),
    [("g,h", "region", 8), ("g,h,region", "copy", 8), ("g,h,region", "region", 22)],
)
def test_clustered_errors_count_the_levels_that_fixest_counts(absorb, cluster, counted):
    frame = grouped()
    region = frame.g.str[1:].astype(int) // 3
    frame = frame.assign(region=region, copy=region)
    absorbed, listed = (
        mlecli.fit(frame, target="y", cluster=cluster, se="robust", **options)
        for options in ({"features": "a,b", "absorb": absorb}, {"features": "a,b,g,h"})
    )
    ratio = figures(absorbed, "std_error") / figures(listed, "std_error")
    close(ratio**2, [(360 - 22) / (360 - counted)] * 2, 1e-6)


def test_absorbed_columns_are_named_and_bound_the_predictions():
    frame = grouped()
    year = frame.h.str[1:].astype(float)
    frame = frame.assign(
        age=year - 40 * frame.w, stamp=1.7e9 + 1e7 * frame.w + frame.b, c=frame.a + year
    )
    model = mlecli.fit(frame, target="y", features="w,a,age,stamp,c", absorb="g,h")
    assert list(model.coefficients.status) == ["aliased", "ok", "aliased", "ok", "aliased"]
    close(figures(model, terms=["a", "stamp"]), figures(both_ways(frame)[0]), 1e-5)
    assert "w is absorbed: constant within the levels of g" in notes(model)
    assert "age is absorbed: a sum of effects of g and h." in notes(model)
    frame.loc[0, "w"] += 1
    with pytest.warns(UserWarning, match="1 of 360 rows"):
        assert model.predict(frame).prediction.isna().tolist() == [True] + [False] * 359


def test_singletons_and_levels_of_zeros_are_left_out_and_named():
    frame = grouped("poisson")
    frame.loc[frame.g == "g03", "y"] = 0
    extra = frame[:2].assign(g=["alone", "then"], h="new", y=2)
    whole = pd.concat([frame, extra, frame[frame.g != "g03"][:1].assign(g="then", y=1)])
    options = {
        "target": "y",
        "features": "a,b",
        "absorb": "g,h",
        "noise": "poisson",
        "cluster": "g",
    }
    model, rest = mlecli.fit(whole, **options), mlecli.fit(frame[frame.g != "g03"], **options)
    assert model.rows.used == rest.rows.used and model.uncertainty == rest.uncertainty
    close(figures(model, "std_error"), figures(rest, "std_error"), 1e-6)
    assert "3 rows left out as singletons" in notes(model) and "1 level of g (g03)" in notes(model)
    with pytest.warns(UserWarning, match="3 of 363 rows"):
        assert (model.predict(whole).prediction[whole.g == "g03"] == 0).all()


def test_separation_by_a_column_and_the_effects_together():
    frame = grouped("poisson")
    gone = (frame.k == "r") & (frame.g < "g05")
    frame = frame.assign(y=np.where(gone, 0, frame.y), c=gone + frame.w)
    options = {"target": "y", "absorb": "g,h", "noise": "poisson"}
    model = mlecli.fit(frame, features="a,b,c", **options)
    assert (model.estimates[2].status, model.estimates[2].direction) == ("diverges", -1)
    close(figures(model), figures(mlecli.fit(frame[~gone], features="a,b", **options)))


def test_disconnected_sets_are_counted_and_not_bridged():
    frame = grouped()
    frame["h"] += np.where(frame.g < "g07", "x", "y")
    model, listed = both_ways(frame)
    close(figures(model), figures(listed))
    assert "2 sets that no row connects" in notes(model)
    with pytest.warns(UserWarning, match="no such combination"):
        predicted = model.predict(frame[:2].assign(g="g00", h=["h00x", "h00y"])).prediction
    assert predicted.isna().tolist() == [False, True]


@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
def test_a_chain_of_firms_with_one_mover_between_neighbours_converges(noise, monkeypatch):
    monkeypatch.setattr(conjugate_gradients, "DIAGONAL_STEPS", 5)
    rng, worker = np.random.default_rng(0), np.repeat(np.arange(120), 4)
    firm = worker // 2 + (worker % 2) * (np.arange(480) % 4 > 1)
    a, b = rng.normal(size=(2, 480)) + firm / 20
    y = NOISES[noise](rng, (a - b) / 3 + 2)
    frame = pd.DataFrame({"g": worker.astype(str), "h": firm.astype(str), "a": a, "b": b, "y": y})
    absorbed, listed = both_ways(frame, noise=noise, categorical="g,h")
    close(figures(absorbed), figures(listed))


def test_few_rows_a_level_bias_a_binary_fit_by_the_stated_figure():
    frame = grouped("bernoulli", n=8000).assign(g=np.arange(8000) // 2)
    frame["y"] = NOISES["bernoulli"](np.random.default_rng(1), frame.a.to_numpy())
    model = mlecli.fit(frame, target="y", features="a", absorb="g")
    assert "by about 100%" in notes(model) and 1.8 < model.estimates[0].estimate < 2.2


def test_default_errors_are_robust_only_when_the_spread_is_contradicted():
    frame = grouped(n=3000, levels=(1000, 5))
    options = {"target": "y", "features": "a,b", "absorb": "g,h"}
    assert mlecli.fit(frame, **options).uncertainty.kind == "model"
    frame["y"] += np.exp(frame.a) * np.random.default_rng(0).normal(size=3000)
    assert mlecli.fit(frame, **options).uncertainty.kind == "robust"


def test_an_exact_fit_and_one_with_no_features():
    frame = grouped().assign(y=lambda f: 2 * f.a + f.w)
    model = mlecli.fit(frame, target="y", features="a", absorb="g,h")
    close(model.estimates[0].estimate, 2)
    assert model.parameters["sigma"] < 1e-12
    alone = mlecli.fit(frame, target="y", features="", absorb="g")
    close(alone.predict(frame).prediction, frame.groupby("g").y.transform("mean"))
    assert "absorbed" in str(alone) and "no prior" in alone.explain()


def test_refusals_name_the_way_out(monkeypatch):
    frame = grouped().assign(row=range(360))
    model = mlecli.fit(frame, target="y", features="a", absorb="g")
    assert "--groups" in refusal(mlecli.BadInput, model.predict, frame, interval=True)
    assert "new to the model" in refusal(mlecli.BadInput, model.predict, frame.assign(g="z"))
    assert "singletons" in refusal(
        mlecli.NoEstimate, mlecli.fit, frame, formula="y ~ a", absorb="row"
    )
    monkeypatch.setattr(coding, "MOST_LEVELS", 5)
    assert "--absorb g" in refusal(mlecli.BadInput, mlecli.fit, frame, formula="y ~ g")


def test_with_two_rows_a_level_the_default_robust_error_is_that_of_their_differences():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=600)
    frame = pd.DataFrame({"g": np.arange(600) // 2, "x": x, "y": x + x * rng.normal(size=600)})
    absorbed = mlecli.fit(frame, absorb="g")
    differences = mlecli.fit(frame.groupby("g").diff().dropna(), intercept=False)
    assert absorbed.uncertainty.kind == differences.uncertainty.kind == "robust"
    close(absorbed.estimates[0].std_error, differences.estimates[0].std_error, 0.02)
