"""One column of a spline basis: sum(coefficient_j * B_j(x)), over the B-splines of some knots.

Its constants are the degree, then the knots, then the coefficients. It is evaluated as a polynomial
between each two knots, which is several times faster than the B-splines' recurrence.
"""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from mlecli.arrays import Floats

if TYPE_CHECKING:
    from scipy.interpolate import PPoly


def spline(x: Floats, *constants: float, derivative: int = 0) -> Floats:
    """Beyond the boundary knots, the outermost polynomials go on."""
    return np.asarray(_pieces(constants, straight_ends=False)(x, derivative), dtype=np.float64)


def natural_spline(x: Floats, *constants: float, derivative: int = 0) -> Floats:
    """Beyond the boundary knots it is a straight line."""
    return np.asarray(_pieces(constants, straight_ends=True)(x, derivative), dtype=np.float64)


@lru_cache(maxsize=1024)
def _pieces(constants: tuple[float, ...], straight_ends: bool) -> "PPoly[np.float64]":
    from scipy.interpolate import BSpline, PPoly

    degree, rest = int(constants[0]), np.array(constants[1:])
    knots, coefficients = np.split(rest, [(len(rest) + degree + 1) // 2])
    curve, breaks = BSpline(knots, coefficients, degree), np.unique(knots)
    # Taylor's coefficients at each break, the highest power first.
    series = np.array([curve(breaks, n) / math.factorial(n) for n in range(degree, -1, -1)])
    if not straight_ends:
        return PPoly(series[:, :-1], breaks)
    # A piece of no width at each end is a line, which is all that goes on beyond it.
    series = np.column_stack([series[:, 0], series])
    series[:-2, [0, -1]] = 0
    return PPoly(series, np.r_[breaks[0], breaks, breaks[-1]])
