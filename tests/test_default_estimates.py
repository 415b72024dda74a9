"""Estimates that a naive default gets wrong: the evidence, levels that absorb a column, minimax."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from support import close, design, fit, notes, refusal, sparse_truth

from mlecli import NoEstimate


def test_the_evidence_is_maximised_over_lambda_and_sigma_together():
    frame = sparse_truth("gaussian", 60, 45)
    x = frame.drop(columns="y").to_numpy()
    contrasts = np.linalg.svd(np.ones((1, 60)))[2][1:]  # The flat intercept is integrated out.
    x, y = contrasts @ (x / x.std(axis=0)), contrasts @ frame.y

    def depth(logs):
        sigma, scale = np.exp(logs)
        covariance = sigma**2 * np.eye(59) + scale**2 * x @ x.T
        return -stats.multivariate_normal.logpdf(y, cov=covariance)

    best = optimize.minimize(depth, [0, -1], method="Nelder-Mead", options={"xatol": 1e-7})
    report = fit(frame, "gaussian", "gaussian", tune="evidence").to_dict()
    close([report["parameters"]["sigma"], report["prior"]["scale"]], np.exp(best.x), 1e-3)
    close(report["log_evidence"], -best.fun - np.log(60) / 2)


def test_evidence_that_runs_to_no_noise_is_refused_and_its_remedies_work():
    x = np.random.default_rng(0).normal(size=(20, 200))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=np.linalg.svd(x - x.mean(axis=0))[0][:, 0])
    message = refusal(NoEstimate, fit, frame, "gaussian", "gaussian", tune="evidence")
    assert "--tune cv" in message and "--sigma" in message
    for remedy in ({"tune": "cv"}, {"tune": "evidence", "sigma": 0.1}):
        assert fit(frame, "gaussian", "gaussian", **remedy).prior.strength > 0


@pytest.mark.parametrize(
    "order", ["school,sex,x,person", "person,x,sex,school", "sex,person,school,x"]
)
def test_what_is_constant_within_levels_is_aliased_wherever_it_stands(order):
    rng = np.random.default_rng(0)
    person = np.arange(12).repeat(4)
    frame = pd.DataFrame(
        {
            "person": [f"p{each:02}" for each in person],
            "school": rng.integers(8, 20, 12)[person],
            "sex": np.where(person % 3, "f", "m"),
            "x": rng.normal(size=48),
            "y": rng.normal(size=48),
        }
    )
    model = fit(frame, "gaussian", features=order)
    table = model.coefficients.set_index("term")
    assert set(table.index[table.status == "aliased"]) == {"school", "sex[m]"}
    assert "school is aliased: it is constant within the levels of person" in notes(model)
    within = fit(frame, "gaussian", features="x,person").coefficients.set_index("term")
    close(table.estimate[within.index], within.estimate)


def test_uniform_noise_takes_the_optimum_of_least_squared_error():
    frame = pd.DataFrame({"g": list("aabbccc"), "y": [0.0, 15, 1, 2, 0, 0, 14]})
    model = fit(frame, "uniform")
    close(model.predict(frame).prediction, [7.5, 7.5, 1.5, 1.5, 6.5, 6.5, 6.5])


@pytest.mark.parametrize("seed", range(5))
def test_no_equal_optimum_of_uniform_noise_has_less_squared_error(seed):
    rng = np.random.default_rng(seed)
    g = rng.integers(0, 6, 600)
    frame = pd.DataFrame({"g": [f"g{k}" for k in g], "x": rng.normal(size=600)})
    frame["y"] = frame.x + rng.exponential(size=600) * (1 + g)
    model = fit(frame, "uniform")
    x = design(frame, model)
    residual = frame.y.to_numpy() - x @ model.coefficients.estimate
    edge = abs(residual) > model.loss * (1 - 1e-8)
    # The pull of the squared error is balanced by the rows on the edge alone.
    assert optimize.nnls(-(x.T * np.sign(residual))[:, edge], x.T @ residual)[1] < 1e-6
