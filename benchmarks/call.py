"""Time one library call on a pandas frame: `call.py COMMAND FILE MODEL`. Imports are not timed."""

import sys
import time

import pandas as pd

import mlecli

if __name__ == "__main__":
    command, path, saved = sys.argv[1:]
    frame, model = pd.read_csv(path), mlecli.load(saved)
    call = getattr(model if command in ("predict", "score", "effects") else mlecli, command)
    call(frame.head(300))
    start = time.perf_counter()
    call(frame)
    print(f"(seconds),,{time.perf_counter() - start}")
