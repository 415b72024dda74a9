"""Simulated data, and the mathematics written out again without any of mlecli's code."""

import io
import json
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import mlecli
from mlecli.cli import run

SAMPLES = Path(__file__).parent.parent / "sample_data"
COMMAND = [sys.executable, "-m", "mlecli"]
SMOOTH = ["gaussian", "bernoulli", "categorical", "binomial", "poisson"]
NOISES = [*SMOOTH, "laplace", "uniform"]
PENALISED = [(noise, prior) for noise in NOISES[:-1] for prior in ("gaussian", "laplace")]
PAIRS = [*((noise, None) for noise in NOISES), *PENALISED]


def respond(noise, eta, rng):
    """The target `y`, and the trials `m` where there are any."""
    n = len(eta)
    if noise == "binomial":
        trials = rng.integers(1, 9, n)
        return {"m": trials, "y": rng.binomial(trials, special.expit(eta))}
    if noise == "bernoulli":
        return {"y": np.where(eta + rng.logistic(size=n) > 0, "yes", "no")}
    if noise == "categorical":
        utility = np.outer(eta, [0, 1, -0.7]) + rng.gumbel(size=(n, 3))
        return {"y": np.array(["bus", "car", "walk"])[utility.argmax(axis=1)]}
    if noise == "poisson":
        return {"y": rng.poisson(np.exp(eta))}
    error = {"gaussian": rng.normal, "laplace": rng.laplace, "uniform": rng.uniform}[noise]
    return {"y": eta + error(size=n)}


def simulate(noise, n=150, seed=0):
    """Three numbers, of which `c` has no effect, and a text column `g` of three levels."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, n))
    g = rng.choice(["p", "q", "r"], n)
    eta = 0.2 + 0.8 * a - 0.5 * b + 0.6 * (g == "q")
    return pd.DataFrame(
        {"a": a, "b": 10 * b + 50, "c": c + a / 2, "g": g} | respond(noise, eta, rng)
    )


def sparse_truth(noise, n, columns, seed=0):
    """Columns of unequal spread, of which the first three matter."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, columns))
    target = respond(noise, x[:, :3] @ [1.0, -0.8, 0.6], rng)
    x = x * rng.uniform(0.5, 3, columns) + rng.normal(size=columns)
    return pd.DataFrame(x).add_prefix("x").assign(**target)


def settings(noise, prior=None, **more):
    """Keywords for simulated data. A prior has lambda 3 unless its strength is given."""
    fixed = {"lambda_": 3.0} if prior and not {"prior_scale", "tune"} & set(more) else {}
    trials = {"trials": "m"} if noise == "binomial" else {}
    return {"target": "y", "noise": noise, "prior": prior} | fixed | trials | more


def fit(data, noise, prior=None, **more):
    return mlecli.fit(data, **settings(noise, prior, **more))


SPLINES = "y ~ ns(a, 3) + bs(c, 4) + cut(b, c(0, 50, Inf)) + g + a:I(g == 'q') + offset(o / 2)"
KINDS = {f"{noise}-{prior or 'none'}": (noise, prior, {}) for noise, prior in PAIRS} | {
    "aliased": ("gaussian", None, {"features": "a,b,twin,g"}),
    "diverging": ("bernoulli", None, {}),
    "diverging-classes": ("categorical", None, {}),
    "offset": ("poisson", None, {"offset": "o", "weights": "w", "exponentiate": True}),
    "clustered": ("gaussian", None, {"cluster": "site", "test_terms": True}),
    "tuned": ("gaussian", "laplace", {"tune": "cv", "intercept": False}),
    "splines": ("poisson", None, {"formula": SPLINES, "target": None, "where": "site < 99"}),
    "formula": ("gaussian", None, {"formula": "y ~ log(b) + a*g + poly(c, 2)", "target": None}),
}


def example(kind):
    """Rows and a model for each kind of thing that a saved model can hold."""
    noise, prior, more = KINDS[kind]
    frame = simulate(noise, 121)
    frame = frame.assign(
        twin=2 * frame.a, o=frame.c / 5, w=1 + frame.index % 3, site=frame.index % 9
    )
    frame.loc[:11, "g"] = "rare"
    if kind.startswith("diverging"):
        frame.loc[:11, "y"] = frame.y.min()
    features = {} if "formula" in more else {"features": "a,b,c,g"}
    return frame, fit(frame, noise, prior, **features | more)


def terms(model):
    return list(dict.fromkeys(model.coefficients.term))


def design(frame, model):
    """The column that each of the model's terms names."""

    def column(term):
        if level := re.fullmatch(r"(.+)\[(.+)\]", term):
            return frame[level[1]].astype(str) == level[2]
        return np.ones(len(frame)) if term == "(intercept)" else frame[term]

    return np.column_stack([column(term) for term in terms(model)]).astype(float)


def estimates(model, figure="estimate"):
    """(terms, outputs), with a column of zeros for a reference class."""
    table = model.coefficients[figure].to_numpy().reshape(-1, len(terms(model))).T
    if model.noise == "categorical" and model.prior is None:
        return np.column_stack([np.zeros(len(table)), table])
    return table


def prior_units(frame, model, standardize=True, unpenalized=(), weights=None):
    """What each weight is multiplied by before the prior applies; 0 under a flat prior."""
    x, weight = design(frame, model), np.ones(len(frame)) if weights is None else frame[weights]
    weight = np.asarray(weight * frame.get("m", 1))
    spread = np.sqrt(weight @ (x - weight @ x / weight.sum()) ** 2 / weight.sum())
    names = [term.partition("[")[0] for term in terms(model)]
    return np.array(
        [
            0.0
            if name in ("(intercept)", *unpenalized)
            else sd
            if standardize and names.count(name) < 3
            else 1.0
            for name, sd in zip(names, spread, strict=True)
        ]
    )


def observed(noise, frame):
    """The target as (rows, outputs)."""
    if noise in ("bernoulli", "categorical"):
        indicators = pd.get_dummies(frame.y).to_numpy(float)
        return indicators[:, 1:] if noise == "bernoulli" else indicators
    return frame[["y"]].to_numpy(float)


def mean(noise, eta):
    if noise == "categorical":
        return special.softmax(eta, axis=1)
    inverse_link = {"bernoulli": special.expit, "binomial": special.expit, "poisson": np.exp}
    return inverse_link.get(noise, np.positive)(eta)


def row_losses(noise, frame, eta):
    y, trials = observed(noise, frame), np.asarray(frame.get("m", 1)).reshape(-1, 1)
    if noise == "categorical":
        return -(y * special.log_softmax(eta, axis=1)).sum(axis=1)
    if noise in ("bernoulli", "binomial"):
        return (trials * np.logaddexp(0, eta) - y * eta)[:, 0]
    if noise == "poisson":
        return (np.exp(eta) - y * eta)[:, 0]
    return np.abs(y - eta)[:, 0] ** (2 if noise == "gaussian" else 1)


def log_densities(noise, frame, eta, scale=None):
    y, centre = observed(noise, frame), mean(noise, eta)
    if noise == "categorical":
        return stats.multinomial.logpmf(y, 1, centre)
    y, centre = y[:, 0], centre[:, 0]
    if noise in ("bernoulli", "binomial"):
        return stats.binom.logpmf(y, frame.get("m", 1), centre)
    if noise == "poisson":
        return stats.poisson.logpmf(y, centre)
    if noise == "uniform":
        reach = scale * (1 + 1e-12)
        return stats.uniform.logpdf(y, centre - reach, 2 * reach)
    return (stats.norm if noise == "gaussian" else stats.laplace).logpdf(y, centre, scale)


def loss_hessian(noise, frame, x, eta):
    """In the coefficients, ordered by output and then by term."""
    p = mean(noise, eta)
    if noise == "categorical":
        bend = p[:, :, None] * (np.eye(p.shape[1]) - p[:, None, :])
        pairs = range(p.shape[1])
        return np.block([[x.T * bend[:, j, k] @ x for k in pairs] for j in pairs])
    p = p[:, 0]
    bend = {"gaussian": 2.0, "poisson": p}.get(noise, p * (1 - p) * np.asarray(frame.get("m", 1)))
    return x.T * bend @ x


def assert_optimal(frame, model, offset=None, **units):
    """Zero is a subgradient of the objective, and the reported figures are those of the optimum."""
    noise, report = model.noise, model.to_dict()
    x, beta, y = design(frame, model), np.nan_to_num(estimates(model)), observed(noise, frame)
    weight = np.asarray(frame[units["weights"]]) if "weights" in units else np.ones(len(x))
    eta = x @ beta + (frame[[offset]].to_numpy() if offset else 0)
    losses = row_losses(noise, frame, eta)
    prior = report["prior"] or {"name": "none", "lambda": 0.0, "penalty": 0.0}
    unit = prior_units(frame, model, **units)[:, None] * (prior["name"] != "none")
    lasso, strength = prior["name"] == "laplace", prior["lambda"]
    loss = losses.max() if noise == "uniform" else weight @ losses
    penalty = (np.abs(unit * beta) ** (1 if lasso else 2)).sum()
    assert [report["loss"]["sum"], prior["penalty"], report["objective"]] == pytest.approx(
        [loss, penalty, loss + strength * penalty], rel=1e-8, abs=1e-9
    )

    pull = strength * (unit * np.sign(beta) if lasso else 2 * unit**2 * beta)
    slack = strength * unit * (beta == 0) * lasso
    size = (weight @ np.abs(x) + 1e-300)[:, None]
    if noise == "uniform":
        edge = losses > loss * (1 - 1e-8)
        sides = np.vstack([(x / size.T * np.sign(y - eta))[edge].T * len(x), np.ones(edge.sum())])
        assert optimize.nnls(sides, np.eye(len(sides))[-1])[1] < 1e-8
    elif noise == "laplace":
        on = losses < 1e-7
        gradient = (x.T * weight * ~on) @ np.sign(eta - y) + pull
        free = np.hstack([(x.T * weight)[:, on], np.diagflat(slack)]) / size
        left = optimize.lsq_linear(free, (gradient / size)[:, 0], (-1, 1), "bvls", tol=1e-14).fun
        assert np.abs(left).max() < 1e-7
    else:
        slope = mean(noise, eta) * np.asarray(frame.get("m", 1)).reshape(-1, 1) - y
        gradient = (x.T * weight) @ slope * (2 if noise == "gaussian" else 1) + pull
        assert ((np.abs(gradient) - slack) / size).max() < 1e-8


def assert_same(got, expected, rel=1e-9, ignore=("optimizer",), where=""):
    """Two JSON documents agree, numbers to a tolerance."""
    if isinstance(expected, dict):
        assert list(got) == list(expected), where
        for key in expected.keys() - set(ignore):
            assert_same(got[key], expected[key], rel, ignore, f"{where}.{key}")
    elif isinstance(expected, list | tuple):
        assert len(got) == len(expected), where
        for place, pair in enumerate(zip(got, expected, strict=True)):
            assert_same(*pair, rel, ignore, f"{where}[{place}]")
    elif isinstance(expected, float):
        assert got == pytest.approx(expected, rel=rel, abs=rel / 100), where
    else:
        assert got == expected, where


def close(got, expected, rel=1e-7):
    got, expected = np.asarray(got, dtype=float), np.asarray(expected, dtype=float)
    np.testing.assert_allclose(got, expected, rtol=rel, atol=rel / 100)


def notes(result):
    return "\n".join(result.to_dict()["notes"])


def refusal(kind, call, *arguments, **keywords):
    with pytest.raises(kind) as caught:
        call(*arguments, **keywords)
    return str(caught.value)


def written(frame, path):
    frame.to_csv(path, index=False)
    return path


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def csv(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))


def cli(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = run([str(argument) for argument in arguments])
    return Outcome(status, out.getvalue(), err.getvalue())
