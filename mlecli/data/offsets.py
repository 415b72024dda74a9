"""An offset of counts that should have been given as an exposure.

With an intercept alone, counts y with an offset o have, up to a constant, the log-likelihood
`sum(y * o) - sum(y) * log(sum(exp(o)))`. That is compared for o, for log(o) and for no offset.
"""

from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.data.census import UsedRows
from mlecli.data.expressions import Expression
from mlecli.data.values import Values
from mlecli.errors import BadInput, shell_word
from mlecli.reading import Chunk

WIDEST_LOG_RANGE = 40.0
"""No two real exposures differ by a factor of exp(40), which is 2e17."""
CLEAR_GAIN = 2.0
"""In log-likelihood: about what is significant at 5%."""


def check_logged(used: UsedRows) -> list[str]:
    """Refuse an offset that cannot be a logarithm, and remark on one that does not act as one."""
    recipe = used.recipe
    if recipe.offset is None or recipe.exposure:
        return []
    task = partial(_sums, used.values, recipe.target.expression, recipe.offset)
    ends, sums, log_sums = map(np.array, zip(*used.map(task), strict=True))
    low, high = ends.min(), ends.max()
    instead = f"give --exposure {shell_word(recipe.offset)} in place of --offset"
    if high > low + WIDEST_LOG_RANGE:
        raise BadInput(
            f"The offset {recipe.offset!r} runs from {low:g} to {high:g}, so it looks unlogged: "
            "an offset is added to the logarithm of the mean as it stands.",
            f"To have its logarithm taken, {instead}." if low >= 0 else "Check its values.",
        )
    if low <= 0:
        return []
    count, *products = sums.sum(axis=0)
    as_given, logged, without = products - count * np.logaddexp.reduce(log_sums, axis=0)
    if logged < max(as_given, without) + CLEAR_GAIN:
        return []
    return [
        f"The offset {recipe.offset!r} looks unlogged, since the counts follow it more closely "
        f"than its exponential. If so, {instead}"
    ]


def _sums(
    values: Values, target: Expression, column: str, chunk: Chunk, index: Ints
) -> tuple[Floats, Floats, Floats]:
    """The offset's ends; sum(y) and each candidate's sum(y * o); and its log(sum(exp(o)))."""
    weight, offset = values.weights(chunk), values.cells(chunk, column)
    counts = weight * values.of(target, chunk)
    with np.errstate(all="ignore"):  # The logarithms serve only if every offset is above 0.
        candidates = np.array([offset, np.log(offset), np.zeros(len(offset))])
        top = candidates.max(axis=1)
        log_sums = top + np.log(np.exp(candidates - top[:, None]) @ weight)
        sums = np.array([counts.sum(), *candidates @ counts])
    return np.array([offset.min(), offset.max()]), sums, log_sums
