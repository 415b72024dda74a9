"""What must not change a fit: units, the order of rows and columns, and the names of levels."""

import pytest
from support import PAIRS, PENALISED, close, estimates, fit, simulate, terms

CHANGES = {
    "units": lambda f: f.assign(a=f.a * 1e-12, b=f.b * 1e12, c=1e5 - f.c),
    "row order": lambda f: f.sample(frac=1, random_state=0),
    "column order": lambda f: f[f.columns[::-1]],
    "level names": lambda f: f.assign(g=f.g.map({"p": "zulu", "q": "alpha", "r": "mike"})),
}


def predicted(frame, model):
    return model.predict(frame).select_dtypes("number").sort_index()


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("noise", "prior"), PAIRS)
def test_predictions_are_unchanged(noise, prior, change):
    frame = simulate(noise, 151)
    changed = CHANGES[change](frame)
    before, after = fit(frame, noise, prior), fit(changed, noise, prior)
    close(after.objective, before.objective, 1e-9)
    close(predicted(changed, after), predicted(frame, before), 1e-6)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
@pytest.mark.parametrize("noise", ["gaussian", "laplace", "uniform"])
def test_estimates_follow_the_targets_units(noise, factor):
    frame = simulate(noise, 151)
    before, after = fit(frame, noise), fit(frame.assign(y=frame.y * factor), noise)
    for figure in ("estimate", "std_error"):
        close(estimates(after, figure) / factor, estimates(before, figure))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("noise", "prior"), PENALISED)
def test_cross_validation_ignores_units(noise, prior, intercept):
    frame = simulate(noise)
    frames = frame, frame.assign(a=frame.a * 1e-6, b=frame.b * 3e5)
    before, after = (fit(f, noise, prior, tune="cv", folds=3, intercept=intercept) for f in frames)
    close(after.prior.strength, before.prior.strength)


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_no_class_is_special_under_a_prior(prior):
    frame = simulate("categorical")
    renamed = frame.assign(y=frame.y.replace("bus", "zeppelin"))
    before, after = (predicted(f, fit(f, "categorical", prior)) for f in (frame, renamed))
    close(after.iloc[:, [2, 0, 1]], before)


def test_references_and_the_positive_label_only_restate_the_fit():
    frame = simulate("categorical")
    before, after = fit(frame, "categorical"), fit(frame, "categorical", reference="g=r,y=car")
    assert terms(after)[-2:] == ["g[p]", "g[q]"]
    assert set(after.coefficients["class"]) == {"bus", "walk"}
    close(predicted(frame, after).sort_index(axis=1), predicted(frame, before))
    frame = simulate("bernoulli")
    close(estimates(fit(frame, "bernoulli", positive="no")), -estimates(fit(frame, "bernoulli")))
