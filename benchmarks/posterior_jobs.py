"""The sampler against rstanarm and NumPyro, from the CSV to about 1,000 effective draws.

The peers run two chains, one on each core, with half their usual warm-up, and with the same priors
as far as they have them. The verdict gives the effective draws that each reached.
"""

import json
import sys
from functools import partial

import numpy as np
import polars as pl
from commands import HERE, MLECLI, BenchError, Command
from contests import Contest, cached

LARGEST_GAP = 0.25  # Between two posterior means, in posterior standard deviations.


def table(job, rows, columns, seed, levels=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    x[:, 1:] += 0.6 * x[:, :-1]
    eta = x @ (rng.normal(0, 0.4, columns) * (np.arange(columns) < 10))
    x = x * np.geomspace(0.1, 100, columns) + rng.normal(size=columns)
    frame = {f"x{j + 1}": x[:, j] for j in range(columns)}
    if levels:
        frame["g"] = rng.integers(levels, size=rows)
        eta += rng.normal(size=levels)[frame["g"]]
    if job == "lasso":
        return pl.DataFrame(frame | {"y": eta + rng.normal(size=rows)})
    return pl.DataFrame(frame | {"y": (eta + rng.logistic(size=rows) > 0).astype(int)})


def verdict(path, output, peers):
    """Each peer prints its least effective size, and then the mean of each weight."""
    report = json.loads(output)
    means, errors = np.array([[c["estimate"], c["std_error"]] for c in report["coefficients"]]).T
    sizes = min(report["sampler"]["ess_bulk"], report["sampler"]["ess_tail"])
    words = [f"{sizes:,.0f} effective draws"]
    for name, line in peers.items():
        size, *theirs = map(float, line.split(","))
        gap = np.abs((theirs - means[1:]) / errors[1:]).max()
        # rstanarm's lasso has its own prior on the scale, tied to sigma.
        if gap > LARGEST_GAP and not (name == "rstanarm" and report["prior"]):
            raise BenchError(f"a mean is {gap:.2f} standard deviations from that of {name}")
        words.append(f"{name} {size:,.0f}, means within {gap:.2f} sd")
    return "; ".join(words)


def contest(name, job, rows, columns, *options, levels=0):
    return Contest(
        name,
        f"{rows:,} x {columns}" + (f", {levels} groups" if levels else ""),
        cached(f"posterior-{job}-{rows}", partial(table, job, rows, columns, levels=levels)),
        lambda path: Command((MLECLI, "sample", path, *options, "--format", "json")),
        {
            "rstanarm": lambda path: Command(("Rscript", HERE / "posterior_peer.R", job, path)),
            "NumPyro": lambda path: Command(
                (sys.executable, HERE / "posterior_peer.py", job, path)
            ),
        },
        verdict,
    )


CONTESTS = [
    contest("posterior, small logistic", "logistic", 400, 9),
    contest("posterior, lasso", "lasso", 500, 60, "--prior", "laplace"),
    contest("posterior, large logistic", "logistic", 30_000, 22),
    contest("posterior, groups", "groups", 4_000, 5, "--groups", "g", levels=150),
]
