"""Likelihoods with a shape, a quantile and the elastic net. Each peer prints its log-likelihood."""

import json
import sys
from functools import partial

from commands import FIXEST_R, HERE, MLECLI, BenchError, Command, run
from contests import Contest
from datasets import Data

ROUNDING = 1e-9


def ours(options, path, *more):
    return Command((MLECLI, "fit", path, *options, *more))


def in_r(name, path):
    return Command(
        (FIXEST_R if name == "fixest" else "Rscript", HERE / "shapes_peer.R", name, path)
    )


def in_python(name, path):
    return Command((sys.executable, HERE / "shapes_peer.py", name, path))


def verdict(options, path, _, outputs):
    """A peer prints a key of our report, its own figure, and any options that it was fitted at."""
    gaps = []
    for name, output in outputs.items():
        key, theirs, *more = output.split()
        report = json.loads(run(ours(options, path, *more, "--format", "json"), 600).output)
        gap = (float(theirs) - report[key]) / abs(report[key])
        gaps.append(-gap if key == "log_likelihood" else gap)
        if not -ROUNDING <= gaps[-1] < 0.01:
            raise BenchError(f"{key}: mlecli {report[key]!r}, {name} {theirs}")
    return "same" if min(gaps) < ROUNDING else f"+{min(gaps):.0e}"


def contest(name, data, options, **peers):
    options = ("--noise", data.noise, *options)
    peers = {peer: partial(command, peer) for peer, command in peers.items()}
    return Contest(
        name, data.shape, data.path, partial(ours, options), peers, partial(verdict, options)
    )


CONTESTS = [
    contest("negative binomial", Data("negative-binomial", 400_000, 18), (), fixest=in_r),
    contest("gamma", Data("gamma", 800_000, 22), (), glum=in_python),
    contest("ordinal", Data("ordinal", 200_000, 18), (), clm=in_r),
    contest("quantile 0.9", Data("laplace", 300_000, 16), ("--quantile", 0.9), quantreg=in_r),
    contest(
        "logistic elastic net with CV",
        Data("bernoulli", 40_000, 120, sparse=True),
        ("--prior", "elastic-net"),
        glmnet=in_r,
    ),
]
