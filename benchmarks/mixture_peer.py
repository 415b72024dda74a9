"""scikit-learn's mixtures: `mixture_peer.py COMPONENTS FILE...`, COMPONENTS a number or `bic`.

A number is fitted with full covariances and three starts. `bic` tries 1 to 9 components with each
of the four covariances. Columns are standardised first, and all else is left at its default.
Prints `components,log-likelihood` for each file, in the data's units.
"""

import sys
import warnings

import numpy as np
import polars as pl
from sklearn.mixture import GaussianMixture

COVARIANCES = ("full", "tied", "diag", "spherical")


def fit(x, components):
    spread = x.std(axis=0)
    x = (x - x.mean(axis=0)) / spread
    if components == "bic":
        models = [
            GaussianMixture(k, covariance_type=form, random_state=0).fit(x)
            for k in range(1, 10)
            for form in COVARIANCES
        ]
        best = min(models, key=lambda model: model.bic(x))
    else:
        best = GaussianMixture(int(components), n_init=3, random_state=0).fit(x)
    return best.n_components, len(x) * (best.score(x) - np.log(spread).sum())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for path in sys.argv[2:]:
        print(*fit(pl.read_csv(path).to_numpy().astype(float), sys.argv[1]), sep=",")
