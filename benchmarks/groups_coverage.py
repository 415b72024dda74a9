"""How often 95% intervals cover the truth beside groups, with no option but the model.

    python benchmarks/groups_coverage.py [--runs 400] [--levels 6,20,200] [--only NAME]

Each level has 4 to 12 rows. `within` varies from row to row, and `between` is 0 or 1 for a level.
"""

import argparse

import numpy as np
import pandas as pd

import mlecli

TRUTH = {"(intercept)": 0.2, "within": 0.5, "between": -0.4}
SPREAD, SLOPE_SPREAD = 0.8, 0.4
RANDOM = {"formula": "y ~ within + between + (1 | g)"}
ABSORBED = {"formula": "y ~ within", "absorb": "g"}
CASES = {
    "gaussian": RANDOM,
    "gaussian slopes": {"formula": "y ~ within + between + (1 + within | g)"},
    "bernoulli": RANDOM,
    "poisson": RANDOM | {"noise": "poisson"},
    "gaussian absorbed": ABSORBED,
    "gaussian slopes absorbed, clustered": ABSORBED | {"cluster": "g"},
    "poisson absorbed": ABSORBED | {"noise": "poisson"},
}


def simulate(name, levels, rng):
    g = np.repeat(np.arange(levels), rng.integers(4, 13, levels))
    within, between = rng.normal(size=len(g)), g % 2
    eta = np.array([*TRUTH.values()]) @ [np.ones(len(g)), within, between]
    eta += rng.normal(0, SPREAD, levels)[g]
    if "slopes" in name:
        eta += rng.normal(0, SLOPE_SPREAD, levels)[g] * within
    y = eta + rng.normal(size=len(g))
    if "bernoulli" in name:
        y = 1 * (eta + rng.logistic(size=len(g)) > 0)
    elif "poisson" in name:
        y = rng.poisson(np.exp(eta))
    return pd.DataFrame({"g": g, "within": within, "between": between, "y": y})


def coverage(name, levels, runs):
    """Of each term, among the fits that give it an interval; and how many give none."""
    rng, hits, refused = np.random.default_rng(levels), {term: [] for term in TRUTH}, 0
    for _ in range(runs):
        try:
            model = mlecli.fit(simulate(name, levels, rng), **CASES[name])
        except mlecli.NoEstimate:
            refused += 1
            continue
        for each in model.estimates:
            if each.ci_low is not None:
                hits[each.term].append(each.ci_low <= TRUTH[each.term] <= each.ci_high)
    shares = (f"{np.mean(own):.1%}" if own else "" for own in hits.values())
    return f"| {name} | {levels} | {' | '.join(shares)} | {refused} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--levels", default="6,20,200")
    parser.add_argument("--only", default="")
    given = parser.parse_args()
    print(f"| Model | Levels | {' | '.join(TRUTH)} | Refused |\n|---|---|---|---|---|---|")
    for name in (name for name in CASES if given.only in name):
        for levels in map(int, given.levels.split(",")):
            print(coverage(name, levels, given.runs), flush=True)
