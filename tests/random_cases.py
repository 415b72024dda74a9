"""Random designs: any scale, rank and separation, with every likelihood and prior."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy.special import expit

import mlecli

NOISES = ["gaussian", "bernoulli", "categorical", "binomial", "poisson", "laplace", "uniform"]
ADDITIVE = {"gaussian", "laplace", "uniform"}
STRENGTHS = [
    *({"lambda_": value} for value in (1e-6, 1e-2, 1.0, 30.0, 1e6)),
    *({"prior_scale": value} for value in (0.1, 3.0)),
    {"folds": 3},
]


@dataclass
class Case:
    noise: str
    prior: str
    strength: dict
    rows: int
    columns: int
    levels: int
    signal: float
    dependent: bool
    discrete: bool
    weighted: bool
    intercept: bool
    seed: int
    settings: dict = field(default_factory=dict)

    def __post_init__(self):
        random, n = np.random.default_rng(self.seed), self.rows
        if self.noise == "uniform":
            self.prior = "none"
        if self.prior == "elastic-net" and "prior_scale" in self.strength:
            self.strength = {"lambda_": self.strength["prior_scale"]}
        self.intercept |= self.noise == "ordinal"
        z = random.normal(size=(n, self.columns))
        z[:, 1:] += random.choice([0, 1, 30]) * z[:, :1]
        z = np.rint(z) if self.discrete else np.rint(64 * z) / 64
        if self.dependent:
            z = np.c_[z, z @ random.integers(-1, 2, self.columns)]
        level = np.minimum(random.geometric(0.5, n), self.levels)
        truth = np.c_[z / (z.std(axis=0) + 0.1), level[:, None] == np.arange(1, 6)]
        eta = self.signal * truth @ random.normal(size=(truth.shape[1], 3)) / np.sqrt(z.shape[1])
        self.trials = random.integers(1, 6, n) if self.noise == "binomial" else np.ones(n)
        self.weight = random.integers(1, 5, n) if self.weighted else np.ones(n)
        self.y = self.draw(random, eta)
        self.shift = random.choice([0, 0, 1e3, 1e6], z.shape[1]) * self.intercept
        self.unit = 10.0 ** random.integers(-12, 13, z.shape[1])
        self.z, self.level = z, level

    def draw(self, random, eta):
        if self.noise == "categorical":
            return (eta + random.gumbel(size=eta.shape)).argmax(axis=1)
        if self.noise == "poisson":
            return random.poisson(np.exp(np.minimum(eta[:, 0], 8)))
        if self.noise == "ordinal":
            return np.searchsorted([-1, 0, 0.1, 2], eta[:, 0] + random.logistic(size=len(eta)))
        mean = np.exp(np.clip(eta[:, 0], -8, 8))
        if self.noise == "negative-binomial":
            return random.poisson(mean * random.gamma(3, 1 / 3, len(eta)))
        if self.noise == "tweedie":
            return random.gamma(random.poisson(2 * np.sqrt(mean)), np.sqrt(mean) / 2)
        if self.noise in ("gamma", "lognormal"):
            return random.gamma(2, mean)
        if self.noise in (*ADDITIVE, "student"):
            y = eta[:, 0] + random.standard_t(3, len(eta))
            return np.rint(y) if self.discrete else y
        return random.binomial(self.trials.astype(int), expit(eta[:, 0]))

    def fit(self):
        names = [f"x{j}" for j in range(self.z.shape[1])]
        frame = pd.DataFrame((self.z + self.shift) * self.unit, columns=names)
        frame = frame.assign(
            g=[f"l{k}" for k in self.level], m=self.trials, w=self.weight, y=self.y
        )
        return mlecli.fit(
            frame,
            noise=self.noise,
            prior=self.prior,
            features=names + ["g"] * (len(set(self.level)) > 1),
            intercept=self.intercept,
            trials="m" if self.noise == "binomial" else None,
            weights="w" if self.weighted else None,
            **(self.strength if self.prior != "none" else {}),
            **self.settings,
        )

    def design(self):
        """The well-scaled columns, and what the prior multiplies each one's weight by."""
        levels = np.unique(self.level)
        reduced = self.intercept and (self.prior == "none" or len(levels) == 2)
        indicators = self.level[:, None] == levels[int(reduced or len(levels) == 1) :]
        x = np.c_[np.ones((self.rows, int(self.intercept))), self.z, indicators]
        mass = self.weight * self.trials
        units = np.sqrt(np.average((x - np.average(x, 0, mass)) ** 2, 0, mass))
        if len(levels) > 2:
            units[-len(levels) :] = 1
        return x, units * (units > 1e-12)

    def penalty(self, model):
        """Each column's L1 and L2 weight."""
        strength, units = model.prior.strength if model.prior else 0.0, self.design()[1]
        y = np.log(self.y) if self.noise == "lognormal" else self.y
        spread = np.sqrt(np.cov(y, fweights=self.weight.astype(int), ddof=0)) or 1.0
        unit = spread if self.noise in (*ADDITIVE, "student", "lognormal") else 1.0
        l1, l2 = {"laplace": (1, 0), "elastic-net": (0.5, 0.5 / unit)}.get(self.prior, (0, 1))
        return strength * l1 * units, strength * l2 * units**2

    def coefficients(self, model):
        """(sets, columns), for the columns of `design`. NaN where there is no estimate."""
        beta = model.coefficients["estimate"].to_numpy(copy=True)
        beta = np.r_[0, beta] if self.noise == "ordinal" else beta
        beta = beta.reshape(-1, self.design()[0].shape[1])
        numeric = slice(self.intercept, self.intercept + self.z.shape[1])
        beta[:, numeric] *= self.unit
        beta[:, 0] += np.nan_to_num(beta[:, numeric]) @ self.shift
        return beta


DESIGNS = dict(  # noqa: C408
    strength=st.sampled_from(STRENGTHS),
    rows=st.sampled_from([3, 8, 15, 30, 60, 200]),
    columns=st.sampled_from([1, 2, 3, 5, 12]),
    levels=st.integers(1, 5),
    signal=st.sampled_from([0.0, 1.0, 3.0, 20.0]),
    dependent=st.booleans(),
    discrete=st.booleans(),
    weighted=st.booleans(),
    intercept=st.sampled_from([True, True, False]),
    seed=st.integers(0, 2**32),
)
SETTINGS = {"laplace": [{}, {}, {"quantile": 0.9}, {"quantile": 0.02}]}
LINKS = [{"link": link} for link in ("probit", "cloglog")]
SHAPED = {
    "negative-binomial": [{}, {}, {"shape": 2.0}],
    "gamma": [{}],
    "tweedie": [{}, {"shape": 1.5}],
    "lognormal": [{}],
    "student": [{}, {"shape": 4.0}],
    "ordinal": [{}, *LINKS],
    "bernoulli": LINKS,
    "binomial": LINKS,
}


def cases(noises, settings):
    def of(noise):
        return st.builds(
            Case,
            noise=st.just(noise),
            prior=st.sampled_from(["none", "none", "gaussian", "laplace", "elastic-net"]),
            settings=st.sampled_from(settings.get(noise, [{}])),
            **DESIGNS,
        )

    return st.sampled_from(list(noises)).flatmap(of)


CASES, SHAPED_CASES = cases(NOISES, SETTINGS), cases(SHAPED, SHAPED)
