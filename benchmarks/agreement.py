"""Check that mlecli and a peer answer the same question, by one objective written in NumPy."""

from dataclasses import replace

import numpy as np
import polars as pl
from commands import BenchError, fit_report
from jobs import Job
from scipy.special import logsumexp, xlogy

ROUNDING = 1e-9  # How far ours may exceed the peer's objective, relatively.
# A peer further above ours than this has solved some other problem. glmnet at its default
# tolerance stops 4% short on a wide poisson ridge.
LOOSE = 0.25

Coefficients = dict[tuple[str, str], float]  # by term and class

# The poisson loss gains a constant that keeps it positive, so that relative gaps mean something.
LOSSES = {
    "gaussian": lambda y, eta, _: np.sum((y - eta) ** 2),
    "bernoulli": lambda y, eta, _: np.sum(np.logaddexp(0, eta) - y * eta),
    "binomial": lambda y, eta, trials: np.sum(trials * np.logaddexp(0, eta) - y * eta),
    "poisson": lambda y, eta, _: np.sum(np.exp(eta) - y * eta + xlogy(y, y) - y),
    "laplace": lambda y, eta, _: np.sum(np.abs(y - eta)),
    "uniform": lambda y, eta, _: np.max(np.abs(y - eta)),
}


def peer_answer(output: str) -> tuple[Coefficients, float]:
    """The coefficients and the lambda that a peer printed."""
    rows = (line.split(",") for line in output.splitlines())
    values = {(term, label): float(value) for term, label, value in rows}
    values.pop(("(seconds)", ""), None)
    strength = values.pop(("(lambda)", ""))
    return values, strength


def our_answer(report: dict) -> Coefficients:
    return {(c["term"], c["class"] or ""): c["estimate"] or 0.0 for c in report["coefficients"]}


def objective(job: Job, frame: pl.DataFrame, coefficients: Coefficients, strength: float) -> float:
    """`loss + lambda * penalty`. A term or class that is not listed has weight 0."""
    noise = job.data.noise
    classes, y = _codes(frame["y"]) if noise == "categorical" else ([""], frame["y"].to_numpy())
    trials = frame["trials"].to_numpy() if noise == "binomial" else None

    def weights(terms: list[str]) -> np.ndarray:
        return np.array([[coefficients.get((t, k), 0.0) for k in classes] for t in terms])

    numeric = [name for name in frame.columns if name.startswith("x")]
    x = frame.select(numeric).to_numpy()
    sd = [np.sqrt(np.cov(column, aweights=trials, ddof=0)) for column in x.T]
    eta = weights(["(intercept)"]) + x @ weights(numeric)
    penalised = [weights(numeric) * np.c_[sd]]
    for name in (name for name in frame.columns if name.startswith("g")):
        levels, codes = _codes(frame[name])
        penalised.append(weights([f"{name}[{level}]" for level in levels]))
        eta += penalised[-1][codes]
    if noise == "categorical":
        loss = np.sum(logsumexp(eta, axis=1) - eta[np.arange(len(y)), y])
    else:
        loss = LOSSES[noise](y, eta[:, 0], trials)
    power = 1 if job.prior == "laplace" else 2
    return float(loss + strength * np.sum(np.abs(np.vstack(penalised)) ** power))


def _codes(column: pl.Series) -> tuple[list[str], np.ndarray]:
    levels = column.unique().sort()
    return levels.to_list(), column.cast(pl.Enum(levels)).to_physical().to_numpy()


def check(job: Job, outputs: dict[str, str], seed: int, timeout: float) -> str:
    """Say how far the closest peer's objective lies above ours; raise if any disagrees."""
    frame = pl.read_csv(job.data.path(seed))
    report = fit_report(job, seed, timeout)
    results = []
    for name, output in outputs.items():
        theirs, strength = peer_answer(output)
        same_lambda, note = report, ""
        if job.cross_validated:
            same_lambda = fit_report(replace(job, strength=strength), seed, timeout)
            note = f"; lambda {report['prior']['lambda'] / strength:.3g}x the peer's"
        mine = objective(job, frame, our_answer(same_lambda), strength)
        other = objective(job, frame, theirs, strength)
        excess = (other - mine) / other
        if not -ROUNDING <= excess <= LOOSE:
            raise BenchError(f"objectives disagree: mlecli {mine!r}, {name} {other!r}")
        results.append((excess, note))
    excess, note = min(results)
    return ("same" if excess < ROUNDING else f"+{excess:.0e}") + note
