"""Priors on the probabilities of a coin or a die: -log p = -sum (count - 1) log p + log B(counts).

They act on no weights. Each is as if `count - 1` more of every outcome had been seen.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from mlecli.errors import BadInput

USUAL_COUNT, LARGEST_COUNT = 2.0, 1e12


@dataclass(frozen=True)
class CountPrior:
    name: str
    two_sided: bool
    penalty_name = "pseudo-counts"
    nickname = "additive smoothing"


COUNT_PRIORS = {p.name: p for p in (CountPrior("beta", True), CountPrior("dirichlet", False))}


def parse_counts(given: float | str | Iterable[float | str]) -> tuple[float, ...]:
    items = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    counts = []
    for word in (word for item in items for word in str(item).split(",")):
        try:
            counts.append(float(word))
        except ValueError:
            counts.append(math.nan)
        if not 1 <= counts[-1] <= LARGEST_COUNT:
            raise BadInput(
                f"--prior-counts takes numbers from 1 to {LARGEST_COUNT:g}, not {word!r}.",
                "A count of 1 is flat, and 2 adds one of that outcome to the data.",
            )
    return tuple(counts)
