"""Tail areas and quantiles. `freedom` is Student's degrees of freedom, or None for the normal.

Importing SciPy is a tenth of the time of a large fit, and a large fit rarely needs it: its t is a
normal with a small correction, and its test of all the features underflows.
"""

import math
from statistics import NormalDist

import numpy as np

from mlecli.arrays import Floats

NEARLY_NORMAL = 50_000
"""From this many degrees of freedom, the series below keep ten digits."""


def critical_value(level: float, freedom: float | None) -> float:
    z = -NormalDist().inv_cdf((1 - level) / 2)
    if freedom is None:
        return z
    if freedom >= NEARLY_NORMAL:  # Cornish and Fisher's series.
        return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, (1 - level) / 2))


def p_values(scores: Floats, freedom: float | None) -> Floats:
    """Two-sided."""
    if freedom is not None and freedom < NEARLY_NORMAL:
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(freedom, -abs(scores)))
    if freedom is not None:  # Hill's normalising transform.
        half_less = freedom - 0.5
        square = half_less * np.log1p(np.square(scores.clip(-100, 100)) / freedom)
        scores = np.sqrt(square) * (1 + (square + 3) / (48 * half_less**2))
    areas = map(math.erfc, (np.abs(scores) / math.sqrt(2)).ravel().tolist())
    return np.reshape(list(areas), scores.shape)


def upper_tail(chi2: float, df: int, freedom: float | None) -> float:
    """Of chi-squared; or, with `freedom`, of F at chi2 / df."""
    least = chi2 if freedom is None else freedom * math.log1p(chi2 / freedom)
    if least > 2 * df + 4_000:  # By Chernoff's bound, the area is below the smallest float.
        return 0.0
    from scipy.special import chdtrc, fdtrc

    return float(chdtrc(df, chi2) if freedom is None else fdtrc(df, freedom, chi2 / df))
