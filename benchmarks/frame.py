"""Time `mlecli.fit` on a DataFrame, less reading and imports: `frame.py FILE NOISE PRIOR`."""

import sys
import time

import pandas as pd

import mlecli

if __name__ == "__main__":
    path, noise, prior = sys.argv[1:]
    frame = pd.read_csv(path)
    mlecli.fit(frame.head(1000), target="y", noise=noise, prior=prior)  # Triggers late imports.
    start = time.perf_counter()
    mlecli.fit(frame, target="y", noise=noise, prior=prior)
    print(f"(seconds),,{time.perf_counter() - start}")
