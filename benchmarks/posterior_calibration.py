"""Simulation-based calibration of `mlecli sample`: python posterior_calibration.py [--runs N].

Each run draws true values, simulates 30 rows from them, and finds each true value's rank among the
posterior's draws. If the sampler is right, the ranks are uniform.

Flat priors cannot be drawn from, and the others take their unit from the data. So the truth comes
from a proper prior of this script's own, and each draw is weighted by that prior over the one that
docs/posterior.md states, which is written out again here. Tables that have no posterior are left
out; as that depends on the data alone, the other ranks stay uniform.
"""

import argparse
import re
import warnings
import zlib
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy import special, stats

import mlecli

ROWS, LEVELS, EFFECTIVE_DRAWS = 30, 6, 300
NOISES = {
    "gaussian": {},
    "bernoulli": {},
    "probit": {"noise": "bernoulli", "link": "probit"},
    "categorical": {},
    "binomial": {"trials": "m"},
    "poisson": {},
    "laplace": {},
    "quantile": {"noise": "laplace", "quantile": 0.8},
    "negative-binomial": {},
    "gamma": {},
    "tweedie": {},
    "lognormal": {},
    "student": {},
    "ordinal": {},
}
PRIORS = ("none", "gaussian", "laplace", "elastic-net")
GROUPS = {"intercepts": "(1 | g)", "slopes": "(1 + a | g)"}
WITH_GROUPS = ("gaussian", "bernoulli", "poisson")
CLASSES = {"categorical": 3, "ordinal": 4}
NOISE_SPREADS = {
    **dict.fromkeys(["gaussian", "lognormal", "student"], "sigma"),
    **dict.fromkeys(["laplace", "quantile"], "b"),
}
SHAPES = {"negative-binomial": "theta", "gamma": "shape"}
COEFFICIENT, CUT, SPREAD = stats.norm(0, 0.7), stats.norm(0, 1.2), stats.gamma(4, scale=0.17)
INVERSE_DF, POWER, LOG_DISPERSION = (
    stats.beta(2, 4),
    stats.beta(4, 4, 1.05, 0.9),
    stats.norm(0, 0.4),
)


def log_weight_prior(prior, w, scale, unit):
    if prior != "elastic-net":
        return (stats.norm if prior == "gaussian" else stats.laplace).logpdf(w, 0, scale)
    l1, l2 = 0.5 / scale, 0.5 / (scale * unit)
    normaliser = np.sqrt(np.pi / l2) * special.erfcx(l1 / (2 * np.sqrt(l2)))
    return -l1 * np.abs(w) - l2 * w**2 - np.log(normaliser)


def draw_weight(prior, scale, rng):
    if prior == "none":
        return COEFFICIENT.rvs(random_state=rng)
    grid = np.linspace(-25, 25, 50_001) * max(scale, scale**0.5)
    below = np.exp(log_weight_prior(prior, grid, scale, 1.0)).cumsum()
    return np.interp(rng.random(), below / below[-1], grid)


def respond(noise, eta, truth, rng):
    """Simulate the target, adding the noise's own true values to `truth`."""
    mean, spread = np.exp(eta), SPREAD.rvs(random_state=rng)
    if noise in NOISE_SPREADS:
        truth[NOISE_SPREADS[noise]] = spread
    if noise in SHAPES:
        truth[SHAPES[noise]] = shape = spread**-2
        mean = rng.gamma(shape, mean / shape)
        return mean if noise == "gamma" else rng.poisson(mean)
    if noise in ("gaussian", "lognormal"):
        return (np.positive if noise == "gaussian" else np.exp)(rng.normal(eta, spread))
    if noise in ("laplace", "quantile"):
        q, (up, down) = NOISES[noise].get("quantile", 0.5), rng.exponential(size=(2, ROWS))
        return eta + spread / 2 * (up / q - down / (1 - q))
    if noise == "student":
        truth["df"] = 1 / INVERSE_DF.rvs(random_state=rng)
        return eta + spread * rng.standard_t(truth["df"], ROWS)
    if noise == "tweedie":
        truth["power"] = p = POWER.rvs(random_state=rng)
        truth["dispersion"] = phi = np.exp(LOG_DISPERSION.rvs(random_state=rng))
        amounts = rng.poisson(mean ** (2 - p) / (phi * (2 - p)))
        return rng.gamma(amounts * (2 - p) / (p - 1), phi * (p - 1) * mean ** (p - 1))
    if noise == "ordinal":
        cuts = np.sort(CUT.rvs(3, random_state=rng))
        truth.update({f"cuts[{k}|{k + 1}]": cut for k, cut in enumerate(cuts)})
        return np.searchsorted(cuts, eta + rng.logistic(size=ROWS))
    if noise == "categorical":
        return (eta + rng.gumbel(size=eta.shape)).argmax(axis=0)
    if noise == "poisson":
        return rng.poisson(mean)
    chance = special.ndtr(eta) if noise == "probit" else special.expit(eta)
    return rng.binomial(5 if noise == "binomial" else 1, chance)


def level_effects(groups, a, g, truth, rng):
    spreads = SPREAD.rvs(2, random_state=rng)
    first, second = rng.normal(size=(2, LEVELS))
    if groups == "intercepts":
        truth["sd[g]"] = spreads[0]
        return spreads[0] * first[g]
    r = 2 * rng.beta(2, 2) - 1
    truth.update({"sd[g: (intercept)]": spreads[0], "sd[g: a]": spreads[1]})
    truth["cor[g: (intercept), a]"] = r
    return spreads[0] * first[g] + spreads[1] * (r * first + np.sqrt(1 - r * r) * second)[g] * a


def simulate(noise, prior, groups, rng):
    x = rng.normal(size=(2, ROWS))
    x[1] += x[0] / 2
    x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    truth, g, etas = {}, np.arange(ROWS) % LEVELS, []
    if prior != "none":
        truth["prior scale"] = SPREAD.rvs(random_state=rng)
    labels = ["0:", "1:", "2:"] if noise == "categorical" else [""]
    intercepts = COEFFICIENT.rvs(len(labels), random_state=rng) * (noise != "ordinal")
    if len(labels) > 1:
        intercepts -= intercepts[0] if prior == "none" else intercepts.mean()
    for label, intercept in zip(labels, intercepts, strict=True):
        if label == "0:" and prior == "none":
            etas.append(np.zeros(ROWS))
            continue
        w = [draw_weight(prior, truth.get("prior scale"), rng) for _ in x]
        truth.update({f"{label}a": w[0], f"{label}c": w[1]})
        if noise != "ordinal":
            truth[f"{label}(intercept)"] = intercept
        etas.append(intercept + w @ x)
    eta = np.squeeze(etas) + (level_effects(groups, x[0], g, truth, rng) if groups else 0)
    y = respond(noise, eta, truth, rng)
    return pd.DataFrame({"a": x[0], "c": x[1], "g": g, "m": 5, "y": y}), truth


def log_ratios(noise, prior, draws, unit):
    """Of the simulation's prior to the sampler's, at each draw."""
    intercepts = draws.filter(regex=r"^(\d:)?\(intercept\)$").to_numpy()
    if noise == "categorical":
        intercepts = np.c_[intercepts, np.zeros((len(draws), 3 - intercepts.shape[1]))]
        intercepts = intercepts - intercepts.mean(axis=1, keepdims=True)
    total = COEFFICIENT.logpdf(intercepts).sum(axis=1)
    for name, values in draws.items():
        if name.rpartition(":")[2] in ("a", "c"):
            if prior == "none":
                total += COEFFICIENT.logpdf(values)
            else:
                total += log_weight_prior(prior, values, draws["prior scale"], 1.0)
                total -= log_weight_prior(prior, values, draws["prior scale"], unit)
        elif name in ("sigma", "b", "prior scale") or name.startswith("sd["):
            total += SPREAD.logpdf(values) + values / unit
        elif name in ("theta", "shape"):
            total += SPREAD.logpdf(values**-0.5) + values**-0.5
        elif name.startswith("cuts"):
            total += CUT.logpdf(values)
        elif name == "df":
            total += INVERSE_DF.logpdf(1 / values)
        elif name == "power":
            total += POWER.logpdf(values)
        elif name == "dispersion":
            total += LOG_DISPERSION.logpdf(np.log(values))
    return np.asarray(total)


def ranks(noise, prior, groups, run):
    """Of each true value, from 0 to 1. None if the table has no posterior."""
    rng = np.random.default_rng([zlib.crc32(f"{noise} {prior} {groups}".encode()), run])
    table, truth = simulate(noise, prior, groups, rng)
    if table.y.nunique() < CLASSES.get(noise, 2):
        return None
    formula = " + ".join(["y ~ a + c", *([GROUPS[groups]] if groups else [])])
    keywords = {"noise": noise, "prior": prior, "formula": formula} | NOISES[noise]
    try:
        draws = mlecli.sample(table, ess=EFFECTIVE_DRAWS, seed=run, **keywords).posterior
    except mlecli.NoEstimate as refusal:
        if "could not certify" in refusal.problem:
            print(f"{noise}, {prior}, {groups}, run {run}: {refusal.problem}")
        return None
    y = np.log(table.y) if noise == "lognormal" else table.y
    logarithms = log_ratios(noise, prior, draws, np.std(y) if noise in NOISE_SPREADS else 1.0)
    weights = special.softmax(logarithms)
    return {name: weights @ (draws[name] < value) for name, value in truth.items()}


def report(title, runs):
    """The least p-value is multiplied by the number of quantities tested."""
    print(
        f"\n| {title} | tables | left out | 90% intervals cover | least p |\n|---|---|---|---|---|"
    )
    for name, results in runs.items():
        frame = pd.DataFrame([each for each in results if each is not None])
        p = [stats.kstest(column.dropna(), "uniform").pvalue for _, column in frame.items()]
        every = frame.stack().dropna()
        covered, least = every.between(0.05, 0.95).mean(), min(min(p) * len(p), 1)
        print(f"| {name} | {len(frame)} | {results.count(None)} | {covered:.1%} | {least:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200, help="for each likelihood and prior")
    parser.add_argument("--only", default="", help="a pattern for the likelihood, prior and groups")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cells = [(noise, prior, None) for noise in NOISES for prior in PRIORS]
    cells += [(noise, "none", groups) for noise in WITH_GROUPS for groups in GROUPS]
    by_noise, by_prior = defaultdict(list), defaultdict(list)
    for noise, prior, groups in cells:
        if re.search(arguments.only, f"{noise} {prior} {groups}"):
            results = [ranks(noise, prior, groups, run) for run in range(arguments.runs)]
            by_prior[f"groups, {groups}" if groups else prior] += results
            if not groups:
                by_noise[noise] += results
    report("likelihood", by_noise)
    report("prior", by_prior)


if __name__ == "__main__":
    main()
