"""One column of a spline basis: sum(coefficient_j * B_j(x)), over the B-splines of some knots.

Its constants are the degree, then the knots, then the coefficients.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mlecli.arrays import Floats

if TYPE_CHECKING:
    from scipy.interpolate import BSpline


def spline(x: Floats, *constants: float, derivative: int = 0) -> Floats:
    """Beyond the boundary knots, the outermost polynomials go on."""
    return np.asarray(_curve(constants)(x, derivative), dtype=np.float64)


def natural_spline(x: Floats, *constants: float, derivative: int = 0) -> Floats:
    """Beyond the boundary knots it is a straight line."""
    curve = _curve(constants)
    ends = curve.t[[0, -1]]
    inside = np.clip(x, *ends)
    if derivative:
        return np.asarray(curve(inside, derivative), dtype=np.float64)
    return np.asarray(curve(inside) + (x - inside) * np.where(x < ends[0], *curve(ends, 1)))


def _curve(constants: Sequence[float]) -> "BSpline[np.float64]":
    from scipy.interpolate import BSpline

    degree, rest = int(constants[0]), np.array(constants[1:])
    knots = (len(rest) + degree + 1) // 2
    return BSpline(rest[:knots], rest[knots:], degree)
