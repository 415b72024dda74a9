"""What a model keeps of a grouping: each level's effects, and their prior if they have one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.design.recipe import Grouping
from mlecli.likelihoods.likelihood import INFINITELY_FAR
from mlecli.model.parts import Vector

PERFECT = 1e-12
"""A correlation this near to 1 is 1."""


@dataclass(frozen=True)
class Shrinkage:
    """One level, as `--explain` shows it."""

    level: int
    weight: float
    """What its rows know of its first effect. Under squared error it is their number."""
    own: Vector | None
    """The effects that its rows alone would give it, if they are enough."""


@dataclass(frozen=True)
class LevelEffects:
    """All are in the data's own units."""

    effects: tuple[Vector, ...]
    """(terms, levels)."""
    rows: Vector
    """The weight of each level's fitted rows. With none, its effect is infinite or unknown."""
    covariance: tuple[Vector, ...] = ()
    """(terms, terms): the prior's. Absorbed effects have none."""
    doubts: tuple[Vector, ...] = ()
    """(terms * terms, levels): each level's posterior covariance, given the weights."""
    moves: tuple[Vector, ...] = ()
    """(rows of the predictor's root * terms, levels): how the effects move with the weights."""
    share: float | None = None
    """Of the variance in eta that the features leave, which the groupings and the noise make up."""
    shrinkages: tuple[Shrinkage, ...] = ()
    relation: Vector = ()
    """Each level's part in `Training.across_levels`."""

    @cached_property
    def values(self) -> Floats:
        """(terms, levels), with NaN for an effect that is unknown."""
        values = np.array(self.effects)
        return np.where(
            (np.array(self.rows) > 0) | (np.abs(values) >= INFINITELY_FAR), values, np.nan
        )

    @cached_property
    def spreads(self) -> Floats:
        return np.asarray(np.sqrt(np.diagonal(self.covariance)))

    @cached_property
    def correlations(self) -> Floats:
        """NaN beside a spread of 0."""
        spreads = np.where(self.spreads > 0, self.spreads, np.nan)
        correlations = np.array(self.covariance) / spreads / spreads[:, None]
        return np.asarray(
            np.where(np.abs(correlations) > 1 - PERFECT, np.sign(correlations), correlations)
        )

    @cached_property
    def posterior(self) -> Floats:
        """(terms, terms, levels)."""
        return np.reshape(self.doubts, (len(self.effects), len(self.effects), -1))

    @cached_property
    def errors(self) -> Floats:
        """(terms, levels)."""
        return np.asarray(np.sqrt(np.maximum(np.einsum("ttl->tl", self.posterior), 0)))

    @cached_property
    def movements(self) -> Floats:
        """(rows of the root, terms, levels)."""
        return np.reshape(self.moves, (-1, len(self.effects), len(self.rows)))

    @cached_property
    def relations(self) -> Floats:
        return np.array(self.relation)

    def furthest(self, count: int) -> Ints:
        """The levels whose effects are the most spreads from 0, the furthest first."""
        distances = np.square(self.values.T / np.where(self.spreads > 0, self.spreads, 1)).sum(
            axis=1
        )
        return np.argsort(-distances, kind="stable")[: min(count, np.count_nonzero(distances))]

    def suits(self, grouping: Grouping, root_rows: int) -> bool:
        """Whether a saved model's parts agree."""
        terms, count = len(grouping.terms), grouping.count
        levels = [self.rows, *grouping.labels, *self.effects, *self.doubts, *self.moves]
        priors = (0, 0) if grouping.absorbed else (terms, terms**2)
        return (
            len(grouping.labels) == len(grouping.columns)
            and {len(each) for each in [*levels, self.relation or self.rows]} == {count} != {0}
            and len(set(zip(*grouping.labels, strict=True))) == count
            and len(self.effects) == terms
            and (len(self.covariance), len(self.doubts)) == priors
            and all(len(row) == terms and row[at] >= 0 for at, row in enumerate(self.covariance))
            and (not root_rows or len(self.moves) in (0, root_rows * terms))
            and all(
                0 <= s.level < count and len(s.own or "x" * terms) == terms for s in self.shrinkages
            )
        )
