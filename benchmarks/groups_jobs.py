"""Random effects against lme4 and glmmTMB, and absorbed effects against fixest."""

import json
import subprocess

import numpy as np
import polars as pl
from commands import BENCH, FIXEST_R, HERE, MLECLI, BenchError, Command
from contests import Contest, cached

PEER = HERE / "groups_peer.R"
COLUMNS = 5
FEATURES = " + ".join(f"x{j + 1}" for j in range(COLUMNS))
SAME_HEIGHT, SAME_ESTIMATE = 1e-3, 0.01
"""In log-likelihood, and in standard errors."""
NEAR_ESTIMATE = 0.25
"""In standard errors: Laplace's approximation, which the peer uses, is this near the integral."""
SAVE_INSTEVAL = "data.table::fwrite(lme4::InstEval, commandArgs(TRUE))"


def panel(rows, levels, respond):
    """Each row has a level of each grouping, at random. The features share in their effects."""

    def make(seed):
        rng = np.random.default_rng(seed)
        codes = {name: rng.integers(count, size=rows) for name, count in levels.items()}
        effects = sum(rng.normal(0, 0.6, levels[name])[own] for name, own in codes.items())
        x = rng.normal(size=(COLUMNS, rows)) + 0.2 * effects * (respond is not binary)
        y = respond(rng, rng.normal(0, 0.2, COLUMNS) @ x + effects)
        return pl.DataFrame(codes | {f"x{j + 1}": own for j, own in enumerate(x)} | {"y": y})

    return make


def careers(seed):
    """Ten years of each worker. Each year one in 25 moves, mostly to a firm nearby."""
    rng, workers, firms, years = np.random.default_rng(seed), 150_000, 4_000, 10
    jumps = np.rint(8 * rng.standard_t(3, (workers, years))) * (rng.random((workers, years)) < 0.04)
    firm = (
        rng.integers(firms, size=(workers, 1)) + jumps.cumsum(axis=1).astype(int)
    ).ravel() % firms
    worker = np.repeat(np.arange(workers), years)
    effects = rng.normal(0, 0.6, workers)[worker] + rng.normal(0, 0.6, firms)[firm]
    x = rng.normal(size=(COLUMNS, len(worker))) + 0.2 * effects
    y = amounts(rng, rng.normal(0, 0.2, COLUMNS) @ x + effects)
    columns = {f"x{j + 1}": own for j, own in enumerate(x)}
    return pl.DataFrame({"worker": worker, "firm": firm} | columns | {"y": y})


def amounts(rng, eta):
    return eta + rng.normal(size=len(eta))


def binary(rng, eta):
    return 1 * (eta + rng.logistic(size=len(eta)) > 0.5)


def counts(rng, eta):
    return rng.poisson(np.exp(eta))


def insteval(seed):
    if not (path := BENCH / "data" / "insteval.csv").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["Rscript", "-e", SAVE_INSTEVAL, path], check=True)
    return path


def compared(path, output, peers):
    ours, (theirs,) = json.loads(output), map(json.loads, peers.values())
    estimates = np.array([row["estimate"] for row in ours["coefficients"]])
    apart = np.abs((estimates - theirs["estimate"]) / theirs["std_error"]).max()
    higher = ours["log_likelihood"] - theirs["log_likelihood"]
    exact = "quadrature" not in (ours["integration"] or "")
    if apart > (SAME_ESTIMATE if exact else NEAR_ESTIMATE) or higher < -SAME_HEIGHT:
        raise BenchError(f"log-likelihood {higher:+.2g}, estimates {apart:.2g} errors apart")
    return f"log-likelihood {higher:+.0e}, estimates {apart:.0e} errors apart"


def contest(name, shape, data, options, peer, *arguments):
    program = FIXEST_R if peer == "fixest" else "Rscript"
    function, *rest = arguments
    return Contest(
        name,
        shape,
        data,
        lambda path: Command((MLECLI, "fit", path, *options, "--format", "json")),
        {peer: lambda path: Command((program, PEER, function, path, *rest))},
        compared,
    )


WAGES = cached("wages-1500000", panel(1_500_000, {"worker": 150_000, "firm": 4_000}, amounts))
CROSSED = f"y ~ {FEATURES} + (1 | rater) + (1 | item)"
GROUPED = f"y ~ {FEATURES} + (1 | site)"
INSTEVAL = "y ~ service + (1 | s) + (1 | d) + (1 | dept:service)"
CONTESTS = [
    contest(
        "crossed random effects",
        "150,000 rows, 8,000 x 900 levels",
        cached("ratings-150000", panel(150_000, {"rater": 8_000, "item": 900}, amounts)),
        ("--formula", CROSSED),
        *("lme4", "lmer", CROSSED),
    ),
    contest(
        "bernoulli in groups",
        "120,000 rows, 4,000 levels",
        cached("sites-120000", panel(120_000, {"site": 4_000}, binary)),
        ("--formula", GROUPED),
        *("glmmTMB", "glmmTMB", GROUPED),
    ),
    contest(
        "absorbed",
        "1,500,000 rows, 150,000 x 4,000 levels",
        WAGES,
        ("--absorb", "worker,firm"),
        *("fixest", "feols", f"y ~ {FEATURES} | worker + firm"),
    ),
    contest(
        "absorbed, few movers",
        "1,500,000 rows, 150,000 x 4,000 levels",
        cached("careers-1500000", careers),
        ("--absorb", "worker,firm"),
        *("fixest", "feols", f"y ~ {FEATURES} | worker + firm"),
    ),
    contest(
        "absorbed poisson",
        "800,000 rows, 20,000 x 600 levels",
        cached("visits-800000", panel(800_000, {"patient": 20_000, "clinic": 600}, counts)),
        ("--absorb", "patient,clinic", "--noise", "poisson"),
        *("fixest", "fepois", f"y ~ {FEATURES} | patient + clinic"),
    ),
    contest(
        "absorbed, clustered",
        "1,500,000 rows, 150,000 x 4,000 levels",
        WAGES,
        ("--absorb", "worker,firm", "--cluster", "worker"),
        *("fixest", "feols", f"y ~ {FEATURES} | worker + firm", "worker"),
    ),
    contest(
        "InstEval",
        "73,421 rows, 2,972 x 1,128 x 28 levels",
        insteval,
        ("--formula", INSTEVAL),
        *("lme4", "lmer", INSTEVAL),
    ),
]
