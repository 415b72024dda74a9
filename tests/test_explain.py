"""`--explain`: its arithmetic adds up, and the settings that it prints give the same fit."""

import math
import re

import numpy as np
import pytest
from sklearn import linear_model, svm
from support import PAIRS, close, design, estimates, fit, mean, prior_units, simulate


def explanation(model):
    """With wrapped lines joined again."""
    return re.sub(r"\n {4,}(?=[^= ])", " ", model.explain())


@pytest.mark.parametrize("units", [1, 1e-7, 1e9])
@pytest.mark.parametrize(("noise", "prior"), PAIRS)
def test_the_arithmetic_adds_up(noise, prior, units):
    frame = simulate(noise, 61)
    if noise in ("gaussian", "laplace", "uniform"):
        frame["y"] *= units
    else:
        frame["w"] = max(units, 1.5)
    model = fit(frame, noise, prior, weights="w" if "w" in frame else None)
    identities = re.findall(r"^ +=([-+*/()\d.e log]+)= ([-+\d.e]+)", explanation(model), re.M)
    assert len(identities) == (1 if noise == "uniform" else 6 if prior else 2)
    for arithmetic, value in identities:
        largest = max(abs(float(n)) for n in re.findall(r"\d[\d.]*(?:e[-+]\d+)?", arithmetic))
        rounding = 0 if re.search("[*/]", arithmetic) else 2e-8 * largest
        assert eval(arithmetic, {"log": math.log}) == pytest.approx(float(value), 1e-6, rounding)
    values = [float(value) for _, value in identities]
    close(values[0], model.log_likelihood)
    close(values[-1], model.log_likelihood if noise == "uniform" else model.objective)


UNMATCHED = [("uniform", None), ("poisson", "laplace"), *(p for p in PAIRS if p[0] == "binomial")]
TIGHT = {"tol": 1e-11, "max_iter": 100_000}


@pytest.mark.parametrize("variant", ["plain", "weights", "no intercept", "own units"])
@pytest.mark.parametrize(("noise", "prior"), [pair for pair in PAIRS if pair not in UNMATCHED])
def test_the_scikit_learn_settings_give_the_same_fit(noise, prior, variant):
    frame = simulate(noise, 61).assign(b=lambda f: f.b / 10 - 5, w=[1, 2, 3] * 20 + [1])
    units = {"weights": {"weights": "w"}, "own units": {"standardize": False}}.get(variant, {})
    intercept = variant != "no intercept"
    features = "a,b,c" if noise == "laplace" else "a,b,c,g"  # A level's median need not be unique.
    model = fit(frame, noise, prior, features=features, intercept=intercept, **units)
    call = re.search(r"^ scikit-learn +(.*)", explanation(model), re.M)
    if (noise, prior, intercept) == ("laplace", "gaussian", False):
        assert call is None
        return
    peer = eval(call[1], vars(linear_model) | {"SVR": svm.SVR, "np": np})
    peer.set_params(**{key: TIGHT[key] for key in TIGHT.keys() & peer.get_params().keys()})
    x = design(frame, model)
    scaled = (x / np.where(unit := prior_units(frame, model, **units), unit, 1))[:, intercept:]
    peer.fit(scaled, frame.y, sample_weight=frame.w if variant == "weights" else None)
    ours = mean(noise, x @ estimates(model))
    theirs = getattr(peer, "predict_proba", peer.predict)(scaled).reshape(len(x), -1)
    np.testing.assert_allclose(theirs[:, -ours.shape[1] :], ours, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("noise", "prior", "more"),
    [(*pair, {}) for pair in UNMATCHED]
    + [("gaussian", "laplace", {"unpenalized": "a"}), ("poisson", None, {"offset": "c"})],
    ids=str,
)
def test_no_settings_are_claimed_where_none_give_the_fit(noise, prior, more):
    assert not re.search(
        r"^ scikit-learn", fit(simulate(noise), noise, prior, **more).explain(), re.M
    )


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_two_classes_have_scikit_learns_single_set_of_weights(prior):
    frame = simulate("bernoulli")
    model = fit(frame, "categorical", prior, features="a,c", standardize=False)
    call = re.search(r"^ scikit-learn +(.*)", explanation(model), re.M)[1]
    peer = eval(call, vars(linear_model)).set_params(**TIGHT).fit(frame[["a", "c"]], frame.y)
    close(peer.predict_proba(frame[["a", "c"]])[:, 1], model.predict(frame)["p[yes]"], 1e-4)


def test_glmnet_is_not_offered_a_single_column():
    frame = simulate("gaussian")
    offered = [" glmnet(" in fit(frame, "gaussian", features=x).explain() for x in ("a", "a,b")]
    assert offered == [False, True]
