"""Six files fitted here and by two one-core workers, and what that says of a larger cluster.

    sh benchmarks/with_cluster.sh python benchmarks/cluster.py [--rows N] [--runs N]

It runs in mlecli's own environment, and exits 1 if the two answers differ.
"""

import argparse
import json
import os
import pickle
import sys
import time
from functools import partial
from pathlib import Path

import commands
import numpy as np
from datasets import BENCH, Data, _chunks
from distributed import Client
from suites import header, ratio, row

import mlecli
from mlecli.cluster.byte_ranges import LARGEST_SHARE
from mlecli.cluster.connection import connected
from mlecli.cluster.holdings import Holding, Holdings
from mlecli.rows.partitions import total

FILES, MANY_SHARES = 6, 400
TERABYTE, MANY_WORKERS = 1e12, 100


class Counting(Client):
    """A client that counts the passes, and the bytes of all that comes back."""

    passes = returned = 0

    def map(self, *arguments, key, **keywords):
        self.passes += any(name.startswith("mlecli_pass") for name in key[:1])
        return super().map(*arguments, key=key, **keywords)

    def gather(self, futures, *arguments, **keywords):
        results = super().gather(futures, *arguments, **keywords)
        self.returned += len(pickle.dumps(results))
        return results


def files(data: Data, seed: int) -> list[Path]:
    folder = BENCH / "data" / f"cluster-{data.rows}-seed{seed}"
    paths = [folder / f"part{number}.csv" for number in range(FILES)]
    if not (done := folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for index, chunk in enumerate(_chunks(data, seed)):
            for number, path in enumerate(paths):
                with path.open("ab" if index else "wb") as file:
                    part = chunk.gather_every(FILES, number)
                    part.write_csv(file, include_header=not index, float_precision=4)
        done.touch()
    return paths


def empty_pass(scheduler: str, shares: int) -> float:
    """The seconds of a pass with nothing to compute: all of them are Dask's and the network's."""
    with connected(scheduler) as connection:
        futures = connection.submit_all("empty", [partial(Holding, [[]])] * shares)
        holdings, times = Holdings(connection, futures, shares), []
        for _ in range(6):
            start = time.perf_counter()
            holdings.reduce(list, total, shares, huge=False)
            times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def figures(report: str) -> list[float]:
    rows = json.loads(report)["coefficients"]
    return [term[figure] for term in rows for figure in ("estimate", "std_error")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=6_000_000)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options, scheduler = parser.parse_args(), os.environ["SCHEDULER"]
    data = Data("bernoulli", options.rows, 30)
    paths = files(data, options.seed)
    size = sum(path.stat().st_size for path in paths)
    overhead, a_task = (
        empty_pass(scheduler, FILES),
        empty_pass(scheduler, MANY_SHARES) / MANY_SHARES,
    )
    print(f"{data.shape}, {size / 1e9:.2f} GB. Targets: at most 1.5x, and under 400 MB.\n")
    header(
        "Noise, Here, Memory, Two workers, The command's memory, Ratio, Answers differ by, "
        "Passes, Returned, Workers' CPU, 1 TB on 100 workers (estimate)"
    )
    worst = 0.0
    for noise in ("gaussian", "bernoulli"):
        words = (commands.MLECLI, "fit", *paths, "--noise", noise, "--format", "json")
        entrants = {"here": words, "there": (*words, "--scheduler", scheduler)}
        timings = {where: commands.Command(each) for where, each in entrants.items()}
        here, there = commands.race(timings, options.runs, 600).values()
        apart = np.abs(np.divide(figures(there.output), figures(here.output)) - 1).max()
        with Counting(scheduler, set_as_default=False) as client:
            before = sum(client.run(time.process_time).values())
            mlecli.fit(paths, noise=noise, scheduler=client)
            busy = sum(client.run(time.process_time).values()) - before
        work = busy * TERABYTE / size / MANY_WORKERS
        # Reading takes up to four tasks a share.
        scheduling = (client.passes + 4) * a_task * TERABYTE / LARGEST_SHARE
        cells = [
            here.time,
            here.memory,
            there.time,
            there.memory,
            ratio(there, here),
            f"{apart:.0e}",
        ]
        cells += [str(client.passes), f"{client.returned / 1e6:,.0f} MB", f"{busy:.1f} s"]
        row(noise, *cells, f"{work:.0f} s of work + {scheduling:.0f} s of scheduling")
        worst = max(worst, apart)
    print(
        f"\nAn empty pass takes {1e3 * overhead:.0f} ms over {FILES} shares, and "
        f"{1e3 * a_task:.2f} ms a share over {MANY_SHARES}."
    )
    return int(worst > 1e-9)


if __name__ == "__main__":
    sys.exit(main())
