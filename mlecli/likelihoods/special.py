"""Differences of special functions, in forms that lose no digits to cancellation."""

import numpy as np

from mlecli.arrays import Floats

STIRLING = 1 / np.array([12, -360, 1260, -1680, 1188, -360360 / 691])
"""The coefficients of 1/x, 1/x^3, ... in Stirling's series."""
LARGE = 12.0
"""From here the series has every digit, and subtracting from log-gamma starts to lose them."""
SMALL = 1e-3
"""Below this, four terms of the series of log1p have more digits than a subtraction."""
NEAR_LIMIT, CLEAR_OF_LIMIT = 1e-4, 0.03
"""A descent from a shape that is nearer to its limit than the first starts from the second."""


def stirling_error(x: Floats | float, order: int = 0) -> Floats:
    """log Gamma(x) - (x - 1/2) log x + x - log(2 pi) / 2, or its first or second derivative."""
    from scipy.special import digamma, gammaln, zeta

    powers, coefficients = 1 + 2 * np.arange(len(STIRLING)), STIRLING
    for step in range(order):
        coefficients = -coefficients * (powers + step)
    x = np.asarray(x, dtype=np.float64)
    inverse = 1 / np.maximum(x, LARGE)
    error = np.array(np.polyval(coefficients[::-1], inverse * inverse) * inverse ** (1 + order))
    small = x[x < LARGE]
    if order == 0:
        exact = gammaln(small) - (small - 0.5) * np.log(small) + small - np.log(2 * np.pi) / 2
    elif order == 1:
        exact = digamma(small) - np.log(small) + 0.5 / small
    else:
        exact = zeta(2, small) - (1 + 0.5 / small) / small
    error[x < LARGE] = exact
    return error


def log_ratio(difference: Floats, smaller: Floats) -> Floats:
    """log(a / b), from a - b and the smaller of the two."""
    return np.copysign(np.log1p(np.abs(difference) / smaller), difference)


def log1p_remainder(u: Floats, log1p: Floats) -> Floats:
    """(log(1 + u) - u) / u^2, from u and log(1 + u)."""
    series = np.asarray(-1 / 2 + u * (1 / 3 + u * (-1 / 4 + u / 5)))
    return np.asarray(np.divide(log1p - u, u * u, out=series, where=np.abs(u) > SMALL))


def folded_angle(t: Floats) -> Floats:
    """The angle from 0 to pi / 2 that has the same sin(t)^2."""
    return np.asarray(np.arctan2(np.abs(np.sin(t)), np.abs(np.cos(t))))


def clear_of_limits(t: Floats) -> Floats:
    """The same angles, but for those at which sin(t)^2 is all but 0 or 1."""
    angle = folded_angle(t)
    near = np.minimum(angle, np.pi / 2 - angle) < NEAR_LIMIT
    return np.where(near, np.clip(angle, CLEAR_OF_LIMIT, np.pi / 2 - CLEAR_OF_LIMIT), t)
