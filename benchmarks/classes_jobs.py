"""Many classes, many levels, and separation. mlecli prints its usual screen."""

import json
import sys
from functools import partial

import numpy as np
import polars as pl
from agreement import LOOSE, ROUNDING, objective, our_answer, peer_answer
from commands import HERE, MLECLI, BenchError, Command, run
from contests import Contest, cached
from datasets import Data
from jobs import Job

RIDGE = Job("10 classes, ridge", Data("categorical", 12_000, 600, classes=10), (), "gaussian", 10.0)
RIDGE_OPTIONS = ("--prior", RIDGE.prior, "--lambda", RIDGE.strength)
REMEDY = ("--prior", "gaussian", "--lambda", 1)


def ours(options, path, *more):
    return Command((MLECLI, "fit", path, *options, *more))


def refused(path):
    return Command(("sh", "-c", '"$0" fit "$1"; test $? = 2', MLECLI, path))


def sklearn(path):
    model = RIDGE.data.noise, RIDGE.prior, RIDGE.strength
    return Command((sys.executable, HERE / "peer.py", "sklearn", path, *model))


def verdict(path, _, outputs):
    report = json.loads(run(ours(RIDGE_OPTIONS, path, "--format", "json"), 600).output)
    answers, frame = (our_answer(report), peer_answer(outputs["sklearn"])[0]), pl.read_csv(path)
    mine, theirs = (objective(RIDGE, frame, answer, RIDGE.strength) for answer in answers)
    if not -ROUNDING <= (excess := (theirs - mine) / theirs) <= LOOSE:
        raise BenchError(f"objectives disagree: mlecli {mine!r}, sklearn {theirs!r}")
    return "same" if excess < ROUNDING else f"+{excess:.0e}"


def rare_levels(rows, levels, seed):
    """Many levels have a single outcome, and the reference is one of them."""
    random = np.random.default_rng(seed)
    x, level = random.normal(size=(3, rows)), random.permutation(rows) % levels
    eta = [0.8, -0.5, 0.3] @ x + random.normal(size=levels)[level]
    columns = {f"x{j + 1}": column for j, column in enumerate(x)}
    y = (random.logistic(eta) > 0) & (level > 0)
    return pl.DataFrame(columns | {"g": [f"level{code:05}" for code in level], "y": 1 * y})


def rare_classes(rows, classes, levels, seed):
    """The classes' shares fall as 1 / rank, so the last have a row or two."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(6, rows))
    eta = 0.5 * random.normal(size=(classes, 6)) @ x - np.log(np.arange(1, classes + 1))[:, None]
    y = (eta + random.gumbel(size=eta.shape)).argmax(axis=0)
    y[:classes] = np.arange(classes)
    columns = {f"x{j + 1}": column for j, column in enumerate(x)}
    for j, count in enumerate(levels):
        columns[f"g{j + 1}"] = [f"level{code:02}" for code in random.integers(count, size=rows)]
    return pl.DataFrame(columns | {"y": [f"class{code:03}" for code in y]})


def alone(name, shape, data, command):
    return Contest(name, shape, data, command, {}, verdict)


def separated(levels, rows):
    data = cached(f"rare-levels-{rows}-g{levels}", partial(rare_levels, rows, levels))
    shape = f"{rows:,} x 3 + {levels:,} levels"
    return alone(f"separated bernoulli, {levels:,} levels", shape, data, partial(ours, ()))


NUMBERS = cached("rare-classes-3400-k206", partial(rare_classes, 3400, 206, ()))
TEXT = cached("rare-classes-3400-k206-g50", partial(rare_classes, 3400, 206, (24, 14, 9, 3)))
TEXT_SHAPE = "3,400 x 6 + 50 levels"

CONTESTS = [
    Contest(
        RIDGE.name,
        RIDGE.data.shape,
        RIDGE.data.path,
        partial(ours, RIDGE_OPTIONS),
        {"sklearn": sklearn},
        verdict,
    ),
    alone("206 classes, bare", "3,400 x 6", NUMBERS, partial(ours, ())),
    alone("206 classes with text, bare: refused", TEXT_SHAPE, TEXT, refused),
    alone("206 classes with text: the remedy", TEXT_SHAPE, TEXT, partial(ours, REMEDY)),
    separated(3100, 6200),
    separated(300, 1500),
    separated(3000, 15_000),
]
