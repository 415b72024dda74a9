"""The effects that the levels of each grouping have, as the sampler sees them.

A slope's column is standardised, and centred too if it may be correlated with an intercept. So the
priors on the spreads depend on no column's unit or origin.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag

from mlecli.arrays import Floats
from mlecli.design.building import ROUNDING, Design
from mlecli.design.recipe import INTERCEPT, Grouping
from mlecli.likelihoods.assumptions import Exponential
from mlecli.model.level_effects import LevelEffects
from mlecli.model.parts import as_vectors
from mlecli.rows.block import Block
from mlecli.rows.matrix import group_sums
from mlecli.sampling.scales import LKJ, EffectPrior


def spread_name(grouping: Grouping, term: str) -> str:
    return (
        f"sd[{grouping.name}]" if grouping.terms == [INTERCEPT] else f"sd[{grouping.name}: {term}]"
    )


@dataclass(frozen=True)
class GroupTerms:
    """Its arrays run over the terms of each grouping in turn, as a block's `z` does."""

    groupings: tuple[Grouping, ...]
    shift: Floats
    scale: Floats

    @classmethod
    def of(cls, design: Design) -> "GroupTerms":
        groupings, n = design.recipe.groups, design.totals.n
        if not groupings:
            return cls((), np.empty(0), np.empty(0))
        beside_intercept = [
            term != INTERCEPT and INTERCEPT in grouping.terms[own.start : own.stop]
            for grouping in groupings
            for own in grouping.sets
            for term in grouping.terms[own.start : own.stop]
        ]
        zero = np.zeros(len(beside_intercept))
        shift = design.rows.sum(partial(_moment, zero, 1))[0] / n * beside_intercept
        scale = np.sqrt(design.rows.sum(partial(_moment, shift, 2))[0] / n)
        return cls(groupings, shift, np.where(scale > ROUNDING * np.abs(shift), scale, 1.0))

    @cached_property
    def owners(self) -> list[int]:
        """The grouping of each term."""
        return [place for place, each in enumerate(self.groupings) for _ in each.terms]

    def standardised(self, block: Block) -> Block:
        assert block.z is not None
        return replace(block, z=(block.z - self.shift[:, None]) / self.scale[:, None])

    def priors(self, unit: float) -> tuple[EffectPrior, ...]:
        return tuple(
            EffectPrior(
                grouping.count,
                tuple(Exponential(spread_name(grouping, grouping.terms[j]), unit) for j in own),
            )
            for grouping in self.groupings
            for own in grouping.sets
        )

    def words(self) -> Iterator[tuple[str, str]]:
        """The prior on each grouping's effects."""
        for grouping in self.groupings:
            words = (
                "gaussian" if grouping.terms == [INTERCEPT] else "gaussian, on standardised slopes"
            )
            if any(len(own) > 1 for own in grouping.sets):
                words += f", with LKJ({LKJ:g}) correlations"
            yield f"levels of {grouping.name}", words

    @cached_property
    def _to_data_units(self) -> list[Floats]:
        """For each grouping, the matrix that does that to a level's effects."""
        matrices: list[Floats] = []
        for place, grouping in enumerate(self.groupings):
            own = np.equal(self.owners, place)
            matrices.append(np.diag(1 / self.scale[own]))
            if INTERCEPT in grouping.terms:
                matrices[-1][grouping.terms.index(INTERCEPT)] -= (self.shift / self.scale)[own]
        return matrices

    def effects(self, standardised: Sequence[Floats]) -> list[Floats]:
        """From each term's (draws, levels) to each grouping's (draws, terms, levels)."""
        parts = iter(standardised)
        return [m @ np.stack([next(parts) for _ in m], axis=1) for m in self._to_data_units]

    def roots(self, of_sets: Sequence[Floats]) -> list[Floats]:
        """From each set's (draws, terms, terms) root of its covariance, to each grouping's."""
        parts = iter(of_sets)
        return [
            matrix @ block_diag(*(next(parts) for _ in grouping.sets))
            for grouping, matrix in zip(self.groupings, self._to_data_units, strict=True)
        ]

    def spreads(self, roots: Sequence[Floats]) -> Iterator[tuple[str, Floats]]:
        """The standard deviations, and then the correlations, of each grouping."""
        for grouping, root in zip(self.groupings, roots, strict=True):
            terms, deviations = grouping.terms, np.linalg.norm(root, axis=2)
            yield from zip(map(partial(spread_name, grouping), terms), deviations.T, strict=True)
            for j, k in (pair for own in grouping.sets for pair in combinations(own, 2)):
                correlation = np.vecdot(root[:, j], root[:, k]) / (
                    deviations[:, j] * deviations[:, k]
                )
                yield correlation_name(grouping, j, k), correlation


def level_effects(
    design: Design, effects: Sequence[Floats], roots: Sequence[Floats]
) -> Iterator[LevelEffects]:
    """From the draws. The covariance is made of the mean spreads and the mean correlations."""
    counts = [grouping.count for grouping in design.recipe.groups]
    rows = design.rows.sum(partial(_level_rows, counts)) if counts else ()
    for own, root, weights in zip(effects, roots, rows, strict=True):
        mean, spreads = own.mean(axis=0), np.linalg.norm(root, axis=2, keepdims=True)
        correlations = (root / spreads @ (root / spreads).mT).mean(axis=0)
        covariance = correlations * np.outer(spreads.mean(axis=0), spreads.mean(axis=0))
        doubts = np.einsum("dsl,dtl->stl", own - mean, own - mean) / (len(own) - 1)
        figures = as_vectors(covariance), as_vectors(doubts.reshape(-1, len(weights)))
        yield LevelEffects(as_vectors(mean), tuple(weights.tolist()), *figures)


def effect_moves(
    effects: Floats, root: Floats, mean: Floats, random: np.random.Generator
) -> Floats:
    """Each draw's effects less their `mean`, and after them a new level's, from the prior."""
    new = root @ random.standard_normal((*root.shape[:2], 1))
    return np.concatenate([effects - mean, new - new.mean(axis=0)], axis=2)


def _level_rows(counts: list[int], block: Block) -> tuple[Floats, ...]:
    assert block.groups is not None
    pairs = zip(block.groups, counts, strict=True)
    return tuple(group_sums(codes, block.weight[None], count)[0] for codes, count in pairs)


def correlation_name(grouping: Grouping, j: int, k: int) -> str:
    return f"cor[{grouping.name}: {grouping.terms[j]}, {grouping.terms[k]}]"


def _moment(about: Floats, power: int, block: Block) -> tuple[Floats]:
    assert block.z is not None
    return ((block.z - about[:, None]) ** power @ block.weight,)
