"""How often each kind of 95% interval holds the truth, in simulation.

Exits 1 if any weight's coverage is under its goal by more than the simulation's error, or if on
data that suit the model the default errors are its own less than 97% of the time.
"""

import argparse
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from interval_cases import CASES, simulate

import mlecli

LEAST_KEPT = 0.97


def run(case, replications, seed):
    """Each weight's coverage, and how often the errors were the model's own."""
    rng, hits, kept = np.random.default_rng([seed, zlib.crc32(repr(case).encode())]), [], []
    for _ in range(replications):
        frame, weights, options = simulate(case, rng)
        try:
            model = mlecli.fit(frame, target="y", noise=case.noise, **options)
        except mlecli.NoEstimate:
            continue
        slopes = [e for e in model.estimates if e.term != "(intercept)"]
        # An interval that is withheld claims nothing, so it is neither a hit nor a miss.
        hits.append(
            [
                np.nan if e.ci_low is None else e.ci_low <= weight <= e.ci_high
                for e, weight in zip(slopes, weights.flat, strict=True)
            ]
        )
        kept.append(model.uncertainty.contradiction is None)
    return np.nanmean(hits, axis=0), np.mean(kept)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="the rows that hold this text")
    options = parser.parse_args()
    cases = [case for case in CASES if options.only in " | ".join(case.cells)]
    print("| Errors | `--noise` | Data | Rows | Coverage | Lowest | Model's own |")
    print("|---" * 7 + "|")
    missed = False
    with ProcessPoolExecutor() as pool:
        runs = [pool.submit(run, case, options.replications, options.seed) for case in cases]
        for case, future in zip(cases, runs, strict=True):
            shares, kept = future.result()
            by_default = case.errors == "default"
            figures = (
                f"{shares.mean():.1%}",
                f"{shares.min():.1%}",
                f"{kept:.1%}" if by_default else "",
            )
            print("|", " | ".join([*case.cells, *figures]), "|", flush=True)
            error = np.sqrt(case.least * (1 - case.least) / options.replications)
            missed |= shares.min() < case.least - 2 * error
            tested = by_default and case.truth == "as modelled"
            missed |= tested and kept < LEAST_KEPT - error
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
