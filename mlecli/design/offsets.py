"""An offset that should have been given as an exposure.

With an intercept alone, counts y with an offset o have, up to a constant, the log-likelihood
`sum(y * o) - sum(y) * log(sum(exp(o)))`. That is compared for o, for log(o) and for no offset.
Successes are taken for counts, which is near enough for a warning.
"""

from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.encoder import Encoder
from mlecli.design.used_rows import UsedRows
from mlecli.errors import BadInput, shell_word
from mlecli.reading import Chunk

WIDEST_LOG_RANGE = 40.0
"""No two real exposures differ by a factor of exp(40), which is 2e17."""
FLOAT_LOG_RANGE = 700.0
"""Below 0 this much is allowed, since a tiny number often stands in for an exposure of 0."""
CLEAR_GAIN = 2.0
"""In log-likelihood: about what is significant at 5%."""


def check_logged(used: UsedRows, encoder: Encoder, of_rates: bool) -> list[str]:
    """Remark on an offset that does not act as a logarithm. One `of_rates` must be able to."""
    name = used.recipe.offset
    if name is None or used.recipe.exposure or used.recipe.offset_formula:
        return []
    parts = used.map(partial(_sums, encoder, name))
    ends, sums, log_sums = map(np.array, zip(*parts, strict=True))
    low, high = ends.min(), ends.max()
    instead = f"give --exposure {shell_word(name)} in place of --offset"
    too_wide = high - max(low, 0) > WIDEST_LOG_RANGE or high - low > FLOAT_LOG_RANGE
    if too_wide and of_rates:
        raise BadInput(
            f"The offset {name!r} runs from {low:g} to {high:g}, so it looks unlogged: "
            "an offset is added to the logarithm of the mean as it stands.",
            f"To have its logarithm taken, {instead}." if low >= 0 else "Check its values.",
        )
    if low >= 0 and too_wide:
        why = f"it runs from {low:g} to {high:g}"
    elif low > 0 and _logarithm_fits_best(sums, log_sums):
        why = "the target follows it more closely than its exponential"
    else:
        return []
    return [f"The offset {name!r} looks unlogged, since {why}. If so, {instead}"]


def _logarithm_fits_best(sums: Floats, log_sums: Floats) -> bool:
    count, *products = sums.sum(axis=0)
    as_given, logged, without = products - count * np.logaddexp.reduce(log_sums, axis=0)
    return bool(logged > max(as_given, without) + CLEAR_GAIN)


def _sums(encoder: Encoder, name: str, chunk: Chunk, index: Ints) -> tuple[Floats, Floats, Floats]:
    """The offset's ends; sum(y) and each candidate's sum(y * o); and its log(sum(exp(o)))."""
    weight, offset = encoder.values.weights(chunk), encoder.values.cells(chunk, name)
    counts, trials = weight * encoder.target(chunk), encoder.trials(chunk)
    mass = weight if trials is None else weight * trials
    with np.errstate(all="ignore"):  # The logarithms serve only if every offset is above 0.
        candidates = np.array([offset, np.log(offset), np.zeros(len(offset))])
        top = candidates.max(axis=1)
        log_sums = top + np.log(np.exp(candidates - top[:, None]) @ mass)
        sums = np.array([counts.sum(), *candidates @ counts])
    return np.array([offset.min(), offset.max()]), sums, log_sums
