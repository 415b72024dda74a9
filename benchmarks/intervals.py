"""How often each kind of 95% interval holds the truth, in simulation. Exits 1 outside 93-97%."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import mlecli

ROWS, CLUSTERS, LOW, HIGH = 500, 100, 0.93, 0.97
WEIGHTS = np.array([0.5, -0.3, 0.0])
PRIOR = {"prior": "gaussian", "prior_scale": 0.3, "standardize": False}


def scatter(x, rng):
    return rng.normal(size=ROWS)


def fanned(x, rng):
    return rng.normal(size=ROWS) * (0.3 + np.abs(x[:, 0]))


def shared(x, rng):
    return rng.normal(size=CLUSTERS).repeat(ROWS // CLUSTERS) + rng.standard_t(5, ROWS)


# The noise that is added to eta; for counts, what multiplies the rate.
DISTURBANCES = {
    "as modelled": None,
    "gaussian": scatter,
    "laplace": lambda x, rng: rng.laplace(size=ROWS),
    "Student's t, 2 df": lambda x, rng: rng.standard_t(2, ROWS),
    "skewed": lambda x, rng: rng.exponential(size=ROWS) - np.log(2),
    "spread grows with x": fanned,
    "shared within clusters": shared,
    "overdispersed": lambda x, rng: rng.gamma(2, 1 / 2, ROWS),
    "rate shared within clusters": lambda x, rng: rng.gamma(4, 1 / 4, CLUSTERS).repeat(5),
}


@dataclass(frozen=True)
class Case:
    interval: str
    noise: str
    truth: str
    options: dict = field(default_factory=dict)


CASES = [
    Case("model", "gaussian", "gaussian"),
    *(Case("model", n, "as modelled") for n in ("bernoulli", "categorical", "binomial", "poisson")),
    Case("robust", "gaussian", "gaussian", {"se": "robust"}),
    Case("robust", "gaussian", "spread grows with x", {"se": "robust"}),
    Case("robust", "bernoulli", "as modelled", {"se": "robust"}),
    Case("robust", "poisson", "overdispersed", {"se": "robust"}),
    Case("clustered", "gaussian", "shared within clusters", {"cluster": "site"}),
    Case("clustered", "poisson", "rate shared within clusters", {"cluster": "site"}),
    Case("clustered", "laplace", "shared within clusters", {"cluster": "site"}),
    *(
        Case("sandwich", "laplace", truth)
        for truth in ("laplace", "gaussian", "Student's t, 2 df", "skewed", "spread grows with x")
    ),
    Case("posterior", "gaussian", "gaussian", PRIOR),
    *(
        Case("posterior", noise, "as modelled", PRIOR)
        for noise in ("bernoulli", "categorical", "binomial", "poisson")
    ),
]


def simulate(case, rng):
    """A table, and its true weights as (sets, features)."""
    x = rng.normal(size=(ROWS, 3))
    x[:, 1] = 0.6 * x[:, 0] + 0.8 * x[:, 1]
    if "cluster" in case.options:
        x = (x + rng.normal(size=(CLUSTERS, 3)).repeat(ROWS // CLUSTERS, axis=0)) / np.sqrt(2)
    weights = np.outer([0, 1, -1] if case.noise == "categorical" else [1], WEIGHTS)
    if case.interval == "posterior":
        weights = rng.normal(0, PRIOR["prior_scale"], weights.shape)
    eta = 0.3 + x @ weights.T
    frame = pd.DataFrame(x, columns=["a", "b", "c"])
    frame["site"], frame["m"] = np.arange(ROWS) // (ROWS // CLUSTERS), rng.integers(1, 10, ROWS)
    disturb = DISTURBANCES[case.truth]
    if case.noise == "categorical":
        frame["y"] = np.argmax(eta + rng.gumbel(size=eta.shape), axis=1)
        return frame, weights if case.interval == "posterior" else weights[1:]
    eta = eta[:, 0]
    if case.noise == "poisson":
        frame["y"] = rng.poisson(np.exp(eta) * (disturb(x, rng) if disturb else 1))
    elif disturb:
        frame["y"] = eta + disturb(x, rng)
    else:
        trials = frame["m"] if case.noise == "binomial" else 1
        frame["y"] = rng.binomial(trials, 1 / (1 + np.exp(-eta)))
    return frame, weights


def coverage(case, replications, seed):
    """For each weight, the share of the replications in which its interval holds it."""
    rng, hits = np.random.default_rng([seed, CASES.index(case)]), []
    trials = "m" if case.noise == "binomial" else None
    for _ in range(replications):
        frame, weights = simulate(case, rng)
        model = mlecli.fit(
            frame, target="y", features="a,b,c", noise=case.noise, trials=trials, **case.options
        )
        slopes = (e for e in model.estimates if e.term != "(intercept)")
        hits.append([e.ci_low <= w <= e.ci_high for e, w in zip(slopes, weights.flat, strict=True)])
    return np.mean(hits, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=2_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Interval | `--noise` | True noise | Coverage | Lowest | Highest |")
    print("|---" * 6 + "|")
    missed = False
    with ProcessPoolExecutor() as pool:
        runs = [pool.submit(coverage, case, options.replications, options.seed) for case in CASES]
        for case, run in zip(CASES, runs, strict=True):
            shares = run.result()
            figures = [f"{share:.1%}" for share in (shares.mean(), shares.min(), shares.max())]
            print("|", " | ".join([case.interval, case.noise, case.truth, *figures]), "|")
            missed |= not LOW <= shares.min() <= shares.max() <= HIGH
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
