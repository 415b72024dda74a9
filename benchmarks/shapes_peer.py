"""The Python peer of shapes_jobs.py: `shapes_peer.py glum FILE`."""

import sys

import numpy as np
import polars as pl
from glum import GeneralizedLinearRegressor
from peer import Problem

if __name__ == "__main__":
    problem = Problem(pl.read_csv(sys.argv[2]), "gamma", "none", 0)
    fit = GeneralizedLinearRegressor(family="gamma", alpha=0).fit(problem.x, problem.y)
    mean = fit.predict(problem.x)
    print("objective", float(np.sum(problem.y / mean + np.log(mean))))
