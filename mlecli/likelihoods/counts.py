"""Arithmetic on counts."""

import math

import numpy as np

from mlecli.arrays import Floats, Mask

_SMALL = np.array([0.0, *(math.lgamma(k + 1) - k * math.log(k) + k for k in range(1, 64))])


def not_a_count(values: Floats) -> Mask:
    return np.asarray((values < 0) | (values != np.floor(values)))


def stirling_remainder(count: Floats) -> Floats:
    """log(k!) - (k log k - k). Subtracting the two would leave five digits at k = 1e9."""
    k = np.maximum(count, len(_SMALL))
    series = 0.5 * np.log(2 * np.pi * k) + (1 / 12 - (1 / 360 - 1 / (1260 * k * k)) / (k * k)) / k
    small = _SMALL[np.minimum(count, len(_SMALL) - 1).astype(np.intp)]
    return np.where(count < len(_SMALL), small, series)
