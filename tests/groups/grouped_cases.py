"""Tables with groups, for every smooth likelihood."""

import numpy as np
import pandas as pd
from scipy.special import expit

NOISES = {
    "gaussian": lambda rng, eta: eta + rng.normal(0, 0.7, len(eta)),
    "lognormal": lambda rng, eta: np.exp(eta + rng.normal(0, 0.5, len(eta))),
    "bernoulli": lambda rng, eta: 1 * (rng.random(len(eta)) < expit(eta)),
    "binomial": lambda rng, eta: rng.binomial(5, expit(eta)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta + 0.5)),
    "negative-binomial": lambda rng, eta: rng.poisson(
        np.exp(eta + 1) * rng.gamma(3, 1 / 3, len(eta))
    ),
    "gamma": lambda rng, eta: np.exp(eta) * rng.gamma(4, 1 / 4, len(eta)),
    "tweedie": lambda rng, eta: rng.gamma(rng.poisson(1.5 * np.exp(eta / 2)), np.exp(eta / 2)),
    "student": lambda rng, eta: eta + 0.5 * rng.standard_t(4, len(eta)),
    "ordinal": lambda rng, eta: np.digitize(eta + rng.logistic(size=len(eta)), [-1, 0.2, 1.3]),
}


def grouped(noise="gaussian", n=360, levels=(15, 6), seed=0, slope=0.0):
    """y on a, b and w, with effects of g and h. w is constant within g, and k is nested in it."""
    rng = np.random.default_rng(seed)
    g, h = (rng.integers(count, size=n) for count in levels)
    a, b, w = rng.normal(size=n), rng.normal(3, 2, n), rng.normal(size=levels[0])[g]
    eta = 0.5 * a - 0.2 * (b - 3) + 0.3 * w + rng.normal(0, 0.6, levels[0])[g]
    eta += rng.normal(0, 0.4, levels[1])[h] + slope * rng.normal(size=levels[0])[g] * a
    labels = {"g": [f"g{i:02}" for i in g], "h": [f"h{i:02}" for i in h]}
    frame = pd.DataFrame(labels | {"k": rng.choice(["p", "q", "r"], n), "a": a, "b": b, "w": w})
    frame = frame.assign(m=5) if noise == "binomial" else frame
    return frame.assign(y=NOISES[noise](rng, eta))


def noise_options(noise):
    return {"noise": noise} | ({"trials": "m"} if noise == "binomial" else {})


def figures(model, figure="estimate", terms=("a", "b")):
    return model.coefficients.set_index("term").loc[list(terms), figure].to_numpy()


def indicators(labels):
    return pd.get_dummies(labels).to_numpy(float)
