"""How often BIC finds the true number of components: mlecli, scikit-learn and mclust.

All three see the same tables. The peers run as in mixture_peer.py and mixture_peer.R, on
standardised columns; mclust is left out if R lacks it.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import polars as pl
from mixtures_jobs import simulate

import mlecli

HERE = Path(__file__).parent


def round_groups(rng, sizes, centres):
    return np.repeat(centres, sizes, axis=0) + rng.normal(size=(sum(sizes), len(centres[0])))


def thin_parallel(rng):
    across = np.repeat([0, 2, 4], 150) + rng.normal(0, 0.3, 450)
    x = np.column_stack([across, rng.normal(0, 10, (450, 2))])
    return x @ np.linalg.qr(rng.normal(size=(3, 3)))[0]


def whole_numbers(rng):
    return np.rint(1.2 * round_groups(rng, [300, 300], [[0, 0], [4, 2]]))


def repeated_row(rng):
    x = round_groups(rng, [150, 150], [[0, 0], [5, 0]])
    return np.vstack([x, np.repeat(x[:1], 10, axis=0)])


def outlier(rng):
    return np.vstack([round_groups(rng, [150, 150], [[0, 0], [5, 0]]), [999, 0]])


# Each with its true number of components.
SCENES = {
    "one group, 30 x 2": (1, lambda rng: simulate(rng, 30, 2, 1)),
    "one group, 200 x 3": (1, lambda rng: simulate(rng, 200, 3, 1)),
    "two groups 3 sd apart, 300 x 1": (2, lambda rng: round_groups(rng, [150, 150], [[0], [3]])),
    "two groups 4 sd apart, 50 x 2": (2, lambda rng: round_groups(rng, [25, 25], [[0, 0], [4, 0]])),
    "three thin parallel groups, 450 x 3": (3, thin_parallel),
    "two groups and 10 far rows, 510 x 2": (
        3,
        lambda rng: round_groups(rng, [250, 250, 10], [[0, 0], [4, 0], [12, 12]]),
    ),
    "five tilted groups, 600 x 4": (5, lambda rng: simulate(rng, 600, 4, 5, separation=2)),
    "two groups in whole numbers, 600 x 2": (2, whole_numbers),
    "two groups and one row 11 times, 310 x 2": (2, repeated_row),
    "two groups and one value of 999, 301 x 2": (2, outlier),
}


def peer(*command):
    """The number of components that it chose for each file."""
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return [int(line.partition(",")[0]) for line in done.stdout.splitlines()]


def has_mclust():
    probe = ["Rscript", "-e", 'find.package(c("mclust", "data.table"))']
    return shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode


def choices(paths, with_mclust):
    yield [mlecli.mixture(path).k for path in paths]
    yield peer(sys.executable, HERE / "mixture_peer.py", "bic", *paths)
    if with_mclust:
        yield peer("Rscript", HERE / "mixture_peer.R", "bic", "all", *paths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments, with_mclust = parser.parse_args(), has_mclust()
    tools = ["mlecli", "scikit-learn", *(["mclust"] if with_mclust else [])]
    print(f"| Truth, rows x columns | {' | '.join(tools)} |\n|---|{'---:|' * len(tools)}")
    for name, (truth, draw) in SCENES.items():
        rng = np.random.default_rng([arguments.seed, zlib.crc32(name.encode())])
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{number}.csv") for number in range(arguments.replications)]
            for path in paths:
                pl.DataFrame(draw(rng), orient="row").write_csv(path, float_precision=4)
            hits = [str(chosen.count(truth)) for chosen in choices(paths, with_mclust)]
        print(f"| {name} | {' | '.join(hits)} |", flush=True)


if __name__ == "__main__":
    main()
