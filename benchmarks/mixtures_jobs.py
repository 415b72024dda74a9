"""Gaussian mixtures against scikit-learn and mclust: a given number of components, and one by BIC.

Components have unequal shares, and each its own correlations. Columns have scales from 0.1 to 100.
"""

import json
import sys
from functools import partial

import numpy as np
import polars as pl
from commands import HERE, MLECLI, BenchError, Command
from contests import Contest, cached

SEPARATION = 1.5  # The standard deviation of the means, in that of a component.
SAME_LOG_LIKELIHOOD = 0.01


def simulate(rng, rows, columns, components, separation=SEPARATION):
    labels = rng.choice(components, rows, p=rng.dirichlet(np.full(components, 5)))
    means = rng.normal(0, separation, (components, columns))
    tilts = rng.normal(size=(components, columns, columns)) / np.sqrt(columns)
    roots = (np.eye(columns) + tilts) / np.sqrt(2)
    return means[labels] + np.matvec(roots[labels], rng.normal(size=(rows, columns)))


def table(rows, columns, components, seed):
    rng = np.random.default_rng(seed)
    x = simulate(rng, rows, columns, components) * rng.permutation(np.geomspace(0.1, 100, columns))
    return pl.DataFrame({f"x{j + 1}": x[:, j] for j in range(columns)})


def ours(*options):
    return lambda path: Command((MLECLI, "mixture", path, *options, "--format", "json"))


def scikit_learn(components):
    return lambda path: Command((sys.executable, HERE / "mixture_peer.py", components, path))


def mclust(components, models):
    return lambda path: Command(("Rscript", HERE / "mixture_peer.R", components, models, path))


def verdict(true_components, path, output, peers):
    """Ours must find the true number, and a peak as high as any peer's with that number."""
    report, words = json.loads(output), []
    if report["k"] != true_components:
        raise BenchError(f"mlecli found {report['k']} components, not {true_components}")
    for name, line in peers.items():
        components, log_likelihood = map(float, line.split(","))
        lead = report["log_likelihood"] - log_likelihood
        if components != true_components:
            words.append(f"{name} finds {components:.0f} components")
        elif lead < -SAME_LOG_LIKELIHOOD:
            raise BenchError(f"the log-likelihood is {-lead:.2f} below that of {name}")
        else:
            words.append(f"log-likelihood {lead:+.2f} on {name}")
    return "; ".join(words)


CONTESTS = [
    Contest(
        "mixture of 6",
        "150,000 x 8",
        cached("mixture-150000x8", partial(table, 150_000, 8, 6)),
        ours("--components", 6, "--covariance", "full"),
        {"scikit-learn": scikit_learn(6), "R mclust": mclust(6, "four")},
        partial(verdict, 6),
    ),
    Contest(
        "mixture by BIC",
        "8,000 x 5",
        cached("mixture-8000x5", partial(table, 8_000, 5, 4)),
        ours(),
        {
            "scikit-learn": scikit_learn("bic"),
            "R mclust": mclust("bic", "all"),
            "R mclust, our four covariances": mclust("bic", "four"),
        },
        partial(verdict, 4),
    ),
]
