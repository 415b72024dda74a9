"""Effects and tables of models with random or absorbed effects."""

import numpy as np
import pandas as pd
import pytest
from support import close, notes, respond

import mlecli


def panel(noise, levels=12, rows=10):
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(levels), rows)
    level, tilt, size = rng.normal(size=(3, levels))[:, site]
    a, k = rng.normal(level / 2), rng.integers(0, 2, len(site))
    eta = 1 + level / 2 + (0.3 + tilt / 3) * a + 0.4 * k
    return pd.DataFrame({"site": site, "a": a, "k": k, "size": size} | respond(noise, eta, rng))


def by_hand(model, frame):
    def mean(**settings):
        return model.predict(frame.assign(**settings)).prediction.mean()

    return [(mean(a=frame.a + 1e-5) - mean(a=frame.a - 1e-5)) / 2e-5, mean(k=1) - mean(k=0)]


@pytest.mark.parametrize(
    "right", ["a + k + (1 + a | site)", "k + (1 | site) + (0 + exp(a / 2) | site)"]
)
def test_each_row_has_its_own_levels_slope(right):
    frame = panel("poisson")
    model, some = mlecli.fit(frame, formula=f"y ~ {right}", noise="poisson"), frame[:35]
    got = model.effects(some).table.set_index("term").estimate
    close(got[["a", "k"]], by_hand(model, some), 1e-6)


def test_a_random_slopes_average_has_the_coefficients_error():
    frame = panel("gaussian")
    model, figures = (
        mlecli.fit(frame, formula="y ~ a + k + (a | site)"),
        slice("estimate", "p_value"),
    )
    close(model.effects(frame).table.loc[:, figures], model.coefficients.loc[1:, figures], 1e-5)


def test_a_sampled_levels_slope_is_drawn_too():
    frame = panel("gaussian")
    model, one = mlecli.sample(frame, formula="y ~ a + k + (1 + a | site)", ess=200), frame[:1]
    got = model.effects(one, features="a").table
    slopes = (
        model.draws.beta[:, 0, 1] / model.predictor.scale[1] + model.draws.effect_moves[0][:, 1, 0]
    )
    close([got.estimate[0], got.std_error[0]], [by_hand(model, one)[0], slopes.std(ddof=1)], 1e-6)


def test_absorbed_effects_leave_errors_only_where_they_cancel():
    keywords = {"formula": "y ~ a + k + size", "absorb": "site"}
    frame = panel("gaussian")
    model = mlecli.fit(frame, **keywords)
    got = model.effects(frame).table
    assert list(got.status) == ["ok", "ok", "aliased"]
    close(got[["estimate", "std_error"]][:2], model.coefficients[["estimate", "std_error"]][:2])
    assert model.effects(frame, at="a=0").table.std_error.isna().all()
    frame = panel("poisson")
    model = mlecli.fit(frame, noise="poisson", **keywords)
    effects = model.effects(frame)
    close(effects.table.estimate[:2], by_hand(model, frame), 1e-6)
    assert effects.table.std_error.isna().all() and "absorbed effects" in notes(effects)


def test_side_by_side_has_the_groups_and_knows_a_restricted_likelihood():
    frame = panel("gaussian")
    random, fixed = (
        mlecli.fit(frame, formula="y ~ a", **{how: "site"}) for how in ("groups", "absorb")
    )
    table = mlecli.side_by_side([random, fixed])
    spread = random.to_dict()["groups"]["site"]["sd"]["(intercept)"]
    screen = " ".join(repr(table).split())
    assert f"site: sd of (intercept) {spread:.4g} site: absorbed levels 12" in screen
    assert "kinds of likelihood differ" in table.notes[0]


@pytest.mark.parametrize(("right", "how"), [("a", "groups"), ("a", "absorb"), ("size", "absorb")])
def test_one_column_has_a_curve_unless_the_levels_absorb_it(right, how):
    model = mlecli.fit(panel("gaussian"), formula=f"y ~ {right}", diagnostics=True, **{how: "site"})
    assert (model.diagnostics.curve is None) == (right == "size")
