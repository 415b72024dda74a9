"""A rating table with splines against fixest, and average effects against statsmodels."""

import csv
import json
import sys

import numpy as np
import polars as pl
from commands import BENCH, FIXEST_R, MLECLI, BenchError, Command
from contests import Contest, cached

POLICIES, PATIENTS, REGIONS = 600_000, 300_000, 20
RATING = "claims ~ ns(age, 5) + ns(car_age, 3) + region + log(density)"
AGREEMENT = 1e-5
FIXEST = f"""
library(splines)
rows <- data.table::fread(commandArgs(TRUE))
fit <- fixest::fepois({RATING}, rows, offset = ~ log(years))
cat(format(as.numeric(logLik(fit)), digits = 15))
"""
STATSMODELS = """
import sys, polars, statsmodels.api as sm
rows = polars.read_csv(sys.argv[1]).to_pandas()
fit = sm.Logit(rows.pop("y"), sm.add_constant(rows)).fit(disp=0)
effects = fit.get_margeff(dummy=True)
print([effects.margeff.tolist(), effects.margeff_se.tolist()])
"""
FIT_THEN_EFFECTS = '"$0" fit "$1" --save "$2" > /dev/null && "$0" effects "$2" "$1" --format csv'


def policies(seed):
    rng = np.random.default_rng(seed)
    age, car_age = rng.integers(18, 90, POLICIES), rng.gamma(2, 4, POLICIES)
    region, years = rng.integers(REGIONS, size=POLICIES), rng.uniform(0.05, 1, POLICIES)
    density = rng.lognormal(6, 1.5, POLICIES)
    eta = -3 + np.exp((18 - age) / 8) - car_age / 40 + region / 50 + np.log(density) / 10
    columns = {"age": age, "car_age": car_age, "region": np.char.add("R", region.astype(str))}
    claims = rng.poisson(years * np.exp(eta))
    return pl.DataFrame(columns | {"density": density, "years": years, "claims": claims})


def patients(seed):
    rng = np.random.default_rng(seed)
    x = np.vstack([rng.normal(size=(12, PATIENTS)), rng.random((4, PATIENTS)) < 0.3])
    y = rng.normal(0, 0.3, len(x)) @ x + rng.logistic(size=PATIENTS) > 1
    return pl.DataFrame({f"x{j + 1}": column for j, column in enumerate(x)} | {"y": y * 1})


def agree(what, ours, theirs):
    worst = np.max(np.abs(np.divide(ours, theirs) - 1))
    if not worst < AGREEMENT:
        raise BenchError(f"{what} differ by {worst:.0e}")
    return f"{what} agree to {worst:.0e}"


def same_likelihood(path, output, peers):
    return agree("log-likelihoods", json.loads(output)["log_likelihood"], float(peers["fixest"]))


def same_effects(path, output, peers):
    rows = list(csv.DictReader(output.splitlines()))
    ours = [[float(row[figure]) for row in rows] for figure in ("estimate", "std_error")]
    return agree("effects and errors", ours, json.loads(peers["statsmodels"]))


CONTESTS = [
    Contest(
        "poisson with splines",
        "600,000 x 29",
        cached("policies-600000", policies),
        lambda path: Command(
            (MLECLI, "fit", path, "--formula", RATING, "--exposure", "years", "--format", "json")
        ),
        {"fixest": lambda path: Command((FIXEST_R, "-e", FIXEST.strip().replace("\n", ";"), path))},
        same_likelihood,
    ),
    Contest(
        "logistic, then effects",
        "300,000 x 16",
        cached("patients-300000", patients),
        lambda path: Command(("sh", "-c", FIT_THEN_EFFECTS, MLECLI, path, BENCH / "effects.json")),
        {"statsmodels": lambda path: Command((sys.executable, "-c", STATSMODELS, path))},
        same_effects,
    ),
]
