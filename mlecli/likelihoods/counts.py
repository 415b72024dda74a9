"""Arithmetic on counts."""

from collections.abc import Callable

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.likelihoods.special import stirling_error


def not_a_count(values: Floats) -> Mask:
    return np.asarray((values < 0) | (values != np.floor(values)))


def of_counts(function: Callable[[Floats], Floats], counts: Floats) -> Floats:
    """`function(counts)`, worked out once for each value if they repeat. It may add axes before."""
    largest = counts.max(initial=0)
    if largest >= len(counts):
        return function(counts)
    return function(np.arange(largest + 1)).take(counts.astype(np.intp), axis=-1)


def stirling_remainder(counts: Floats) -> Floats:
    """log(k!) - (k log k - k). Subtracting the two would leave five digits at k = 1e9."""

    def remainder(count: Floats) -> Floats:
        k = np.maximum(count, 1)
        return np.where(count > 0, np.log(2 * np.pi * k) / 2 + stirling_error(k), 0.0)

    return of_counts(remainder, counts)
