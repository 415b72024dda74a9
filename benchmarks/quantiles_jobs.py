"""Laplace noise where it is slowest: with cross-validation, tied targets and many levels.

No peer cross-validates this loss, so these jobs are timed alone.
"""

from functools import partial

import polars as pl
from commands import MLECLI, Command
from contests import Contest, cached
from datasets import Data

TALL = Data("laplace", 30_000, 20, sparse=True)
TEXT = Data("laplace", 20_000, 5, levels=(100, 20, 5))
FEW_LEVELS = Data("laplace", 10_000, 5, levels=(300,))
MANY_LEVELS = Data("laplace", 100_000, 5, levels=(3_000,))
PRIORS = {"lasso": "laplace", "ridge": "gaussian"}


def whole_numbers(seed):
    return pl.read_csv(TALL.path(seed)).with_columns(pl.col("y").round())


def ratings(seed):
    """Five values, which the columns hardly predict: the median is nearly the same everywhere."""
    return pl.read_csv(TALL.path(seed)).with_columns((pl.col("y") / 4).round().clip(-2, 2) + 3)


def ours(command, options, path):
    return Command((MLECLI, command, path, *options))


def alone(name, data, *options, command="fit", path=None):
    options = ("--noise", "laplace", *options) if command == "fit" else options
    run = partial(ours, command, options)
    return Contest(name, data.shape, path or data.path, run, {}, lambda *_: "")


def tuned(name, data, path=None):
    return [
        alone(f"laplace noise, {penalty} with CV{name}", data, "--prior", prior, path=path)
        for penalty, prior in PRIORS.items()
    ]


CONTESTS = [
    *tuned("", TALL),
    *tuned(", tied targets", TALL, cached("laplace-whole-numbers", whole_numbers)),
    *tuned(", five tied values", TALL, cached("laplace-ratings", ratings)),
    *tuned(", text columns", TEXT),
    alone("compare, laplace noise in contention", TALL, command="compare"),
    alone("laplace noise, 300 levels", FEW_LEVELS),
    alone("laplace noise, 3,000 levels", MANY_LEVELS),
]
