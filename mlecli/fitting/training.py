"""What a model remembers of the rows that it was fitted to, so as to judge new ones.

A new row x has no prediction of its own if the data cannot see some direction d of the
coefficients and x·d is not 0: each of the equal optima would then give it another.
"""

from dataclasses import replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.used_rows import UsedRows
from mlecli.model.parts import Training, as_vectors
from mlecli.model.remembering import remember_columns
from mlecli.optimum.separation.cone import NEGLIGIBLE
from mlecli.optimum.separation.proof import Separation

ALIAS_MIXTURES = 2
"""A row is orthogonal to a random mixture of the aliases only if it is so to them all."""
RIVAL_DIRECTIONS = 64
"""Two levels that diverge opposite ways are pitted against each other by a quarter of these."""


def remember(
    used: UsedRows,
    na: tuple[str, ...] | None,
    aliases: list[Floats],
    separation: Separation | None,
) -> Training:
    return replace(
        remember_columns(used, na),
        aliases=as_vectors(_mixtures(np.array(aliases))) if aliases else (),
        rivals=as_vectors(_rivals(separation)) if separation and len(separation.unseen) > 1 else (),
    )


def _mixtures(aliases: Floats) -> Floats:
    """A few rows that stand for all the aliases, of which an interaction can have thousands."""
    aliases /= np.abs(aliases).max(axis=1, keepdims=True)
    aliases[np.abs(aliases) < NEGLIGIBLE] = 0
    shares = np.random.default_rng(0).uniform(0.5, 1, (ALIAS_MIXTURES, len(aliases)))
    return np.asarray(shares @ aliases)


def _rivals(separation: Separation) -> Floats:
    """Corners of the separating cone.

    They are a sample. A row on which two disagree is surely undetermined; one that only a sliver
    of the cone disputes can be missed.
    """
    return separation.unseen.at(separation.cone.corners(separation.inside, RIVAL_DIRECTIONS))
