"""Tail areas and quantiles. `freedom` is Student's degrees of freedom, or None for the normal."""

import numpy as np

from mlecli.arrays import Floats


def critical_values(level: float, freedom: Floats) -> Floats:
    """An infinite `freedom` gives the normal's."""
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(freedom, (1 - level) / 2))


def critical_value(level: float, freedom: float | None) -> float:
    return float(critical_values(level, np.array(freedom or np.inf)))


def p_values(scores: Floats, freedom: Floats) -> Floats:
    """Two-sided."""
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(freedom, -abs(scores)))


def upper_tail(chi2: float, df: int, freedom: float | None) -> float:
    """Of chi-squared; or, with `freedom`, of F at chi2 / df."""
    from scipy.special import chdtrc, fdtrc

    return float(chdtrc(df, chi2) if freedom is None else fdtrc(df, freedom, chi2 / df))


def skewed_tail(scores: Floats, skewness: Floats) -> Floats:
    """The chance of a greater score, from the gamma law with mean 0, variance 1 and this skew.

    A tail that the skew thins is taken as the normal's, which errs on the safe side.
    """
    from scipy.special import gammaincc

    shape = 4 / np.square(np.maximum(skewness, 1e-2))
    return np.asarray(gammaincc(shape, np.maximum(shape + scores * np.sqrt(shape), 0)))
