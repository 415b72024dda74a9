"""The simulated tables on which the coverage of intervals is measured."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

WEIGHTS = np.array([0.5, -0.3, 0.0])
PRIOR_SCALE = 0.3
OPTIONS = {
    "default": {},
    "`--se robust`": {"se": "robust"},
    "`--cluster`": {"cluster": "site"},
    "`--weights`": {"weights": "w"},
    "posterior": {"prior": "gaussian", "prior_scale": PRIOR_SCALE, "standardize": False},
}


@dataclass(frozen=True)
class Case:
    errors: str
    noise: str
    truth: str = "as modelled"
    rows: int = 500
    skew: float = 0.0
    """The first column is lognormal, with this spread of its logarithm."""
    clusters: int = 0
    uneven: bool = False
    setting: tuple = ()
    """An option of the likelihood, and its value."""
    least: float = 0.92
    """The coverage to hold it to."""

    @property
    def cells(self):
        data = [self.truth]
        if self.skew:
            data.append(f"x lognormal({self.skew:g})")
        if self.clusters:
            data.append(f"{self.clusters} {'uneven ' if self.uneven else ''}clusters")
        noise = " ".join(map(str, [self.noise, *self.setting]))
        return self.errors, noise, ", ".join(data), f"{self.rows:,}"


SMOOTH = ("gaussian", "bernoulli", "categorical", "binomial", "poisson")
SHAPED = ("negative-binomial", "gamma", "tweedie", "lognormal", "student", "ordinal")
CASES = [
    *(Case("default", noise) for noise in (*SMOOTH, "laplace")),
    *(Case("default", noise, rows=rows) for noise in SHAPED for rows in (500, 80)),
    *(Case("default", "bernoulli", setting=("link", link)) for link in ("probit", "cloglog")),
    *(Case("default", "laplace", "gaussian", n, setting=("quantile", 0.9)) for n in (150, 500)),
    Case("default", "laplace", "spread as x", 500, 0.5, setting=("quantile", 0.1)),
    Case("default", "tweedie", setting=("shape", 1)),
    Case("default", "negative-binomial", "dispersion 5"),
    Case("default", "gamma", "spread as abs(x)"),
    Case("default", "student", "spread as x", 500, 0.5),
    *(Case("default", noise, rows=30) for noise in ("gaussian", "binomial", "poisson")),
    *(Case("default", noise, rows=100, skew=1) for noise in ("gaussian", "poisson", "laplace")),
    *(Case("default", "poisson", f"dispersion {d}") for d in (1.3, 2, 5, 15)),
    Case("default", "poisson", "dispersion 1.5", rows=40, least=0.88),  # Too slight to be seen.
    Case("default", "poisson", "dispersion 5", rows=40),
    Case("default", "poisson", "negative binomial"),
    Case("default", "binomial", "beta-binomial"),
    Case("default", "gaussian", "spread as x", 50, 0.5, least=0.88),  # Often missed in 50 rows.
    Case("default", "gaussian", "spread as x", 50, 1),
    *(Case("default", "gaussian", "spread as x", n, s) for n in (100, 500) for s in (0.5, 1)),
    Case("default", "gaussian", "spread as abs(x)"),
    Case("default", "gaussian", "Student's t, 2 df"),
    *(Case("default", "laplace", "spread as x", 235, skew) for skew in (0.5, 1)),
    *(Case("default", "laplace", t) for t in ("gaussian", "Student's t, 2 df", "skewed")),
    *(Case("`--cluster`", "gaussian", rows=600, clusters=g) for g in (4, 6, 10, 30, 100)),
    *(Case("`--cluster`", "gaussian", rows=600, clusters=g, uneven=True) for g in (6, 30)),
    *(
        Case("`--cluster`", noise, rows=600, clusters=g)
        for noise in ("poisson", "bernoulli", "laplace", "negative-binomial", "ordinal")
        for g in (6, 30)
    ),
    *(Case("`--weights`", noise) for noise in ("gaussian", "bernoulli", "categorical", "laplace")),
    Case("`--se robust`", "gaussian", "spread as abs(x)"),
    Case("`--se robust`", "poisson", "dispersion 5"),
    *(Case("posterior", noise) for noise in SMOOTH),
]


def simulate(case, rng):
    """A table, its true weights as (sets, features), and the options that fit it."""
    n, options = case.rows, OPTIONS[case.errors] | {"features": "a,b,c"}
    options |= dict([case.setting] if case.setting else [])
    x = rng.normal(size=(n, 3))
    x[:, 1] = 0.6 * x[:, 0] + 0.8 * x[:, 1]
    frame, shared = pd.DataFrame({"w": rng.lognormal(0, 0.8, n)}), np.zeros(n)
    if case.clusters:
        sizes = np.geomspace(1, 20 if case.uneven else 1, case.clusters)
        site = np.searchsorted(np.cumsum(sizes) / sizes.sum(), (np.arange(n) + 0.5) / n)
        # The last column varies only between clusters, and the others within them too.
        x = (x * [1, 1, 0] + rng.normal(size=(case.clusters, 3))[site]) / np.sqrt(2)
        frame["site"], shared = site, rng.normal(size=case.clusters)[site]
    if case.skew:
        x[:, 0] = np.exp(case.skew * x[:, 0])
    weights = np.outer([0, 1, -1] if case.noise == "categorical" else [1], WEIGHTS)
    if case.errors == "posterior":
        weights = rng.normal(0, PRIOR_SCALE, weights.shape)
    if case.noise == "poisson" and case.skew:
        weights = weights / 5
    eta = 0.3 + x @ weights.T
    frame[["a", "b", "c"]] = x
    if case.noise == "categorical":
        frame["y"] = np.argmax(eta + rng.gumbel(size=eta.shape), axis=1)
        return frame, weights if case.errors == "posterior" else weights[1:], options
    if case.noise == "binomial":
        frame["m"], options["trials"] = rng.integers(1, 10, n), "m"
    frame["y"] = target(case, eta[:, 0], shared, frame, rng)
    if "quantile" in options and case.truth == "spread as x":
        weights = weights + np.array([ndtri(options["quantile"]), 0, 0])
    return frame, weights, options


def target(case, eta, shared, frame, rng):
    n = len(eta)
    if case.noise in ("bernoulli", "ordinal"):
        # What a cluster shares leaves each row's own chance as modelled.
        latent = 0.5 * shared + np.sqrt(0.75 if case.clusters else 1) * rng.normal(size=n)
        if case.noise == "ordinal":
            return np.searchsorted([-1, 0.3, 1.5], eta + logit(ndtr(latent)))
        chance = {"probit": ndtr, "cloglog": lambda x: -np.expm1(-np.exp(x))}
        return (ndtr(latent) < chance.get(case.setting and case.setting[1], expit)(eta)).astype(int)
    if case.noise in ("gamma", "tweedie", "lognormal"):
        return amount(case, np.exp(eta), frame, rng)
    if case.noise == "binomial":
        p = expit(eta)
        return rng.binomial(frame.m, rng.beta(2 * p, 2 - 2 * p) if "beta" in case.truth else p)
    if case.noise in ("poisson", "negative-binomial"):
        rate = np.exp(eta + 1 + 0.4 * shared)
        if case.truth.startswith("dispersion"):
            extra = float(case.truth.split()[1]) - 1
            rate = rng.gamma(rate / extra, extra)
        elif case.noise != "poisson":
            rate = rng.gamma(2, rate / 2)
        return rng.poisson(rate * (rng.exponential(size=n) if "negative" in case.truth else 1))
    modelled = {"laplace": rng.laplace, "student": partial(rng.standard_t, 4)}
    noise = {
        "as modelled": modelled.get(case.noise, rng.normal)(size=n),
        "gaussian": rng.normal(size=n),
        "Student's t, 2 df": rng.standard_t(2, n),
        "skewed": rng.exponential(size=n) - np.log(2),
        "spread as x": rng.normal(size=n) * frame.a,
        "spread as abs(x)": rng.normal(size=n) * (0.3 + np.abs(frame.a)),
    }[case.truth]
    return eta + shared + noise


def amount(case, mean, frame, rng):
    if case.noise == "tweedie":
        return rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean))
    if case.noise == "lognormal":
        return mean * rng.lognormal(0, 0.7, len(mean))
    shape = 2 if case.truth == "as modelled" else 2 / (0.3 + np.abs(frame.a)) ** 2
    return rng.gamma(shape, mean / shape) + 1e-90
