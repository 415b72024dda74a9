"""What a target may be: the values to which a likelihood gives any probability."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.likelihoods.counts import not_a_count


@dataclass(frozen=True)
class Response:
    y: Floats
    """A number, a count, or the position of a label among the classes."""
    trials: Floats | None = None


def _nothing(response: Response) -> Mask:
    return np.zeros(len(response.y), dtype=bool)


def _not_counts(response: Response) -> Mask:
    return not_a_count(response.y)


def _negative(response: Response) -> Mask:
    return response.y < 0


def _not_positive(response: Response) -> Mask:
    return response.y <= 0


def _not_successes(response: Response) -> Mask:
    assert response.trials is not None
    return not_a_count(response.y) | (response.y > response.trials)


@dataclass(frozen=True)
class Support:
    words: str
    measure: str
    """What its probabilities are of. Likelihoods can be ranked only if they share it."""
    excludes: Callable[[Response], Mask] = _nothing
    labelled: bool = False
    class_count: int | None = None
    """How many labels the target must have, if that is fixed."""
    has_trials: bool = False
    ordered: bool = False
    """Whether its labels need an order."""
    noun: str = "value"
    wider: "tuple[Support, str] | None" = None
    """One that takes more values, and the options for the nearest likelihood that has it."""

    @property
    def continuous(self) -> bool:
        return self.measure == NUMBERS.measure

    @property
    def plain_numbers(self) -> bool:
        return not (self.labelled or self.has_trials)


NUMBERS = Support("a number", "a density")
NOT_NEGATIVE = Support(
    "0 or more", "a mass at 0 beside a density", _negative, wider=(NUMBERS, "--noise gaussian")
)
POSITIVE = Support("above 0", "a density", _not_positive, wider=(NOT_NEGATIVE, "--noise tweedie"))
COUNTS = Support(
    "a count (a whole number, 0 or more)",
    "counts",
    _not_counts,
    noun="count",
    wider=(NOT_NEGATIVE, "--noise tweedie --shape 1"),
)
SUCCESSES = Support(
    "a whole number from 0 to the number of trials", "successes", _not_successes, has_trials=True
)
LABELS = Support("a label", "labels", labelled=True)
TWO_LABELS = Support("one of two labels", "labels", labelled=True, class_count=2)
ORDERED_LABELS = Support("a label", "labels", labelled=True, ordered=True)
