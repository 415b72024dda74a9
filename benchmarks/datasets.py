"""Seeded CSV files, generated once and cached.

Numeric columns `x1, x2, ...` have correlation 0.6 between neighbours, scales from 0.1 to 100 and
offsets. Text columns `g1, g2, ...` have levels of unequal frequency. The target `y` comes last.
Files that differ only in their number of rows are drawn from the same model.
"""

import gzip
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

BENCH = Path(__file__).resolve().parent.parent / ".bench"
CORRELATION = 0.6
LOG_LINK = ("poisson", "negative-binomial", "gamma", "tweedie", "lognormal")
CELLS_PER_CHUNK = 5_000_000


@dataclass(frozen=True)
class Data:
    noise: str
    rows: int
    columns: int
    levels: tuple[int, ...] = ()  # of each text column
    classes: int = 1
    sparse: bool = False  # at most ten numeric columns matter
    gzipped: bool = False

    @property
    def shape(self) -> str:
        text = f" + {sum(self.levels):,} levels" if self.levels else ""
        return f"{count(self.rows)} x {self.columns:,}{text}"

    def path(self, seed: int) -> Path:
        """The file, written now if it is not in the cache."""
        parts = [self.noise, f"{self.rows}x{self.columns}", *(f"g{n}" for n in self.levels)]
        parts += [f"k{self.classes}", "sparse" if self.sparse else "dense", f"seed{seed}"]
        plain = BENCH / "data" / ("-".join(parts) + ".csv")
        partial = plain.with_suffix(".partial")
        if not plain.exists():
            plain.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                for index, chunk in enumerate(_chunks(self, seed)):
                    chunk.write_csv(file, include_header=index == 0, float_precision=4)
            partial.replace(plain)
        if not self.gzipped:
            return plain
        packed = plain.with_suffix(".csv.gz")
        if not packed.exists():
            with plain.open("rb") as source, gzip.open(partial, "wb", compresslevel=4) as file:
                shutil.copyfileobj(source, file)
            partial.replace(packed)
        return packed


def count(n: int) -> str:
    if n % 1_000_000 == 0:
        return f"{n // 1_000_000}M"
    return f"{n // 1000}k" if n >= 10_000 and n % 1000 == 0 else f"{n:,}"


def _chunks(data: Data, seed: int) -> Iterator[pl.DataFrame]:
    rng = np.random.default_rng(seed)
    scales = rng.permutation(np.geomspace(0.1, 100, data.columns))
    offsets = rng.uniform(-1, 3, data.columns) * scales
    active = min(10, data.columns // 3) if data.sparse else data.columns
    weights = np.zeros((data.columns, data.classes))
    chosen = rng.choice(data.columns, active, replace=False)
    weights[chosen] = rng.normal(size=(active, data.classes))
    weights *= (0.5 if data.noise in LOG_LINK else 1.5) / np.linalg.norm(weights, axis=0)
    effects = [rng.normal(0, 0.3, (levels, data.classes)) for levels in data.levels]

    step = max(1, CELLS_PER_CHUNK // data.columns)
    for start in range(0, data.rows, step):
        rows = min(step, data.rows - start)
        z = rng.normal(size=(data.columns, rows))
        for j in range(1, data.columns):
            z[j] = CORRELATION * z[j - 1] + np.sqrt(1 - CORRELATION**2) * z[j]
        eta = 0.3 + z.T @ weights
        columns = {f"x{j + 1}": z[j] * scales[j] + offsets[j] for j in range(data.columns)}
        for j, effect in enumerate(effects):
            frequency = 1 / np.sqrt(np.arange(1, len(effect) + 1))
            codes = rng.choice(len(effect), rows, p=frequency / frequency.sum())
            columns[f"g{j + 1}"] = _labels("level", len(effect)).gather(codes)
            eta += effect[codes]
        yield pl.DataFrame(columns | _target(data.noise, eta, rng))


def _labels(prefix: str, n: int) -> pl.Series:
    return pl.Series([f"{prefix}{i:0{len(str(n))}}" for i in range(n)])


def _target(noise: str, eta: np.ndarray, rng: np.random.Generator) -> dict:
    if noise == "categorical":
        winners = np.argmax(eta + rng.gumbel(size=eta.shape), axis=1)
        return {"y": _labels("class", eta.shape[1]).gather(winners)}
    eta = eta[:, 0]
    if noise == "binomial":
        trials = rng.integers(1, 20, len(eta))
        return {"trials": trials, "y": rng.binomial(trials, 1 / (1 + np.exp(-eta)))}
    draw = {
        "gaussian": lambda: rng.normal(eta),
        "bernoulli": lambda: (rng.logistic(eta) > 0).astype(int),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative-binomial": lambda: rng.poisson(rng.gamma(2, np.exp(eta))),
        "gamma": lambda: rng.gamma(3, 50 * np.exp(eta)),
        "tweedie": lambda: 100 * rng.gamma(2 * rng.poisson(np.exp(eta / 3) / 3), np.exp(eta / 1.5)),
        "lognormal": lambda: 100 * rng.lognormal(eta),
        "student": lambda: eta + rng.standard_t(3, len(eta)),
        "ordinal": lambda: 1 + np.searchsorted([-1.5, 0, 1, 2.5], rng.logistic(eta)),
        "laplace": lambda: rng.laplace(eta),
        "uniform": lambda: rng.uniform(eta - 1, eta + 1),
    }
    return {"y": draw[noise]()}
