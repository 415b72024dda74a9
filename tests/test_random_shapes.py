"""The search over random designs, for the likelihoods with a shape or another link.

Every density here is SciPy's. Set MLECLI_EXAMPLES for a longer run.
"""

import os

import numpy as np
from densities import log_density, loss_factor
from hypothesis import HealthCheck, event, given, seed, settings
from random_cases import SHAPED_CASES
from scipy.optimize import linprog
from test_random_designs import confirm_refusal, independent, outcomes, separated

import mlecli

BOUNDS = {"df": (1, np.inf), "power": (1.05, 1.95)}


def ordinal_margins(case, x):
    """In the weights and the cuts after the first: how far each row is inside each of its cuts."""
    labels = np.unique(case.y, return_inverse=True)[1]
    cuts = np.eye(labels.max())[:, 1:]
    above, below = labels > 0, labels < labels.max()
    return np.vstack(
        [np.c_[x[above], -cuts[labels[above] - 1]], np.c_[-x[below], cuts[labels[below]]]]
    )


def margins(case, x):
    return ordinal_margins(case, x) if case.noise == "ordinal" else outcomes(case, x)


def cuts_can_part(case, x):
    rows = ordinal_margins(case, x)
    aim = -1.0 * (np.arange(rows.shape[1]) >= x.shape[1])
    return linprog(aim, -rows, np.zeros(len(rows)), bounds=(-1, 1)).fun < -1e-8


def confirm_shaped_refusal(case, refusal):
    message, (x, _) = str(refusal), case.design()
    if "cuts have no finite" in message:
        assert case.prior == "none" and cuts_can_part(case, x)
    elif "Complete separation" in message and case.noise == "ordinal":
        assert case.prior == "none" and separated(margins(case, x)).all()
    elif "Student's likelihood has no maximum" in message:
        # Either any rows would do, or whole numbers tie, or a few rows have most of the weight.
        share, count = 0.8 if case.settings else 0.5, x.shape[1]
        heaviest = np.sort(case.weight)[-count:].sum()
        assert heaviest >= share * case.weight.sum() or (case.discrete and case.rows <= 60)
    elif "tweedie likelihood has no peak" in message:
        assert not case.settings
    elif "no joint maximum" in message:
        assert np.abs(np.log(case.y) - x @ np.linalg.lstsq(x, np.log(case.y))[0]).max() < 1e-9
    elif "passes through every" in message:
        assert independent(x[case.y > 0]).sum() >= np.count_nonzero(case.y)
    else:
        confirm_refusal(case, refusal)


def confirm_peak(case, model, x, beta):
    parameters = model.to_dict()["parameters"]

    def rows(eta, **changed):
        link = case.settings.get("link", "logit")
        figures = log_density(case.noise, case.y, eta, parameters | changed, link, case.trials)
        return case.weight * figures

    eta, rounding = x @ beta, 1e-6 * (1 + np.abs(beta).max())
    slack = 1e-5 * (case.weight.sum() + abs(model.log_likelihood))
    assert abs(rows(eta).sum() - model.log_likelihood) < slack

    step = 1e-5 * (parameters["sigma"] if case.noise == "student" else 1)
    slopes = (
        loss_factor(case.noise, parameters) * (rows(eta - step) - rows(eta + step)) / (2 * step)
    )
    l1, l2 = case.penalty(model)
    gradient = x.T @ slopes + 2 * l2 * beta
    violation = np.where(beta == 0, np.abs(gradient) - l1, np.abs(gradient + l1 * np.sign(beta)))
    assert (violation <= 10 * rounding * (np.abs(x).T @ (np.abs(slopes) + case.weight))).all()

    for name, value in parameters.items():
        if name == "cuts":
            moves = [value | {cut: value[cut] + way} for cut in value for way in (-1e-4, 1e-4)]
        elif value == case.settings.get("shape", 0) or name in ("mu", "p"):
            continue
        else:
            nearby = [1e3 * (1 + case.y.max())] if value is None else [0.99 * value, 1.01 * value]
            moves = np.clip(nearby, *BOUNDS.get(name, (0, np.inf)))
        for moved in moves:
            assert rows(eta, **{name: moved}).sum() < rows(eta).sum() + slack / 100, name


def check(case):
    try:
        model = case.fit()
    except mlecli.MlecliError as refusal:
        confirm_shaped_refusal(case, refusal)
        return f"refused: {refusal.problem[:20]}"
    x, _ = case.design()
    diverges = (model.coefficients["status"] == "diverges").any()
    if case.prior == "none" and case.noise not in ("gamma", "lognormal", "student"):
        assert diverges == separated(margins(case, x)).any()
    if diverges:
        return "a limit"
    if model.log_likelihood is None or (model.parameters.get("shape") or 0) > 1e8:
        assert independent(x).sum() >= case.rows
        return "exact"
    if case.noise == "ordinal":  # The cuts, which stand for the intercept, have taken the shifts.
        case.shift = np.zeros_like(case.shift)
        unshifted, model = model, case.fit()
        assert np.isclose(unshifted.loss, model.loss, rtol=1e-4, atol=1e-6)
    confirm_peak(case, model, x, np.nan_to_num(case.coefficients(model))[0])
    return "a peak"


@seed(1)
@settings(
    max_examples=int(os.environ.get("MLECLI_EXAMPLES", 150)),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(SHAPED_CASES)
def test_a_fit_is_a_peak_or_its_refusal_is_due(case):
    event(f"{case.noise}, {check(case)}")
