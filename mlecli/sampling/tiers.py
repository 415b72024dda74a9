"""How the latent unknowns are laid out: in tiers, each of which has one prior precision."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.sampling.scales import FIRST_OF_GROUPS, NO_PRECISION, WEIGHT_PRECISION, EffectPrior
from mlecli.solvers.problem import Problem

FEW_LEVELS = 64
"""With no more, a spread is uncertain enough for the intercept's width to depend on it."""
MOST_MIXED_LEVELS = 2_000
"""With more, a tier keeps its own axes even if other groupings tie its levels together."""


@dataclass(frozen=True)
class Tier:
    places: slice
    precision: int
    """Its place among the scales."""
    leans: tuple[tuple[int, slice], ...] = ()
    """Its prior mean is the sum of these scales times these earlier tiers."""
    apart: bool = False
    """Whether its unknowns count as independent, given the earlier tiers."""

    @property
    def size(self) -> int:
        return int(self.places.stop - self.places.start)

    @property
    def flat(self) -> bool:
        return self.precision == NO_PRECISION

    def prior_mean(self, x: Floats, scales: Floats) -> Floats:
        return np.asarray(sum(scales[:, slot, None] * x[:, other] for slot, other in self.leans))

    def pass_back(
        self, by_mean: Floats, x: Floats, scales: Floats, by_x: Floats, by_scales: Floats
    ) -> None:
        """Add to the slopes in x and in the scales what follows from those in the prior mean."""
        for slot, other in self.leans:
            by_x[:, other] += scales[:, slot, None] * by_mean
            by_scales[:, slot] += np.vecdot(by_mean, x[:, other])


@dataclass(frozen=True)
class Latents:
    """In order: the effects of groupings with few levels, the weights under the prior, the flat
    weights and the shapes, and the effects of groupings with many levels."""

    tiers: tuple[Tier, ...]
    coefficients: slice
    """The places of the weights and the shapes."""
    support: Ints
    """Which of the problem's coefficients those are."""
    effects: tuple[Tier, ...]
    """One for each effect that the levels have, in the order of the priors."""

    @classmethod
    def of(cls, problem: Problem, priors: Sequence[EffectPrior]) -> "Latents":
        flat = problem.penalty.flat
        penalised, others = (np.flatnonzero(problem.free & kind) for kind in (~flat, flat))
        slots = np.cumsum([FIRST_OF_GROUPS, *(prior.size for prior in priors)])
        by_levels = sorted(range(len(priors)), key=lambda place: priors[place].levels)
        tiers: list[Tier] = []
        effects: dict[int, list[Tier]] = {}

        def add(size: int, precision: int, **more: object) -> Tier:
            start = tiers[-1].places.stop if tiers else 0
            tiers.append(Tier(slice(start, start + size), precision, **more))  # type: ignore[arg-type]
            return tiers[-1]

        def add_effects(place: int) -> None:
            levels, slot, own = (
                priors[place].levels,
                int(slots[place]),
                effects.setdefault(place, []),
            )
            most = max(prior.levels for prior in priors)
            apart = levels > FEW_LEVELS and levels >= min(most, MOST_MIXED_LEVELS)
            for _ in priors[place].spreads:
                leans = tuple((slot + j, tier.places) for j, tier in enumerate(own))
                own.append(add(levels, slot + len(leans), leans=leans, apart=apart))
                slot += len(own)

        few = [place for place in by_levels if priors[place].levels <= FEW_LEVELS]
        for place in few:
            add_effects(place)
        start = add(len(penalised), WEIGHT_PRECISION).places.start
        stop = add(len(others), NO_PRECISION).places.stop
        for place in by_levels[len(few) :]:
            add_effects(place)
        return cls(
            tuple(tier for tier in tiers if tier.size),
            slice(start, stop),
            np.r_[penalised, others],
            tuple(tier for place in sorted(effects) for tier in effects[place]),
        )

    @property
    def size(self) -> int:
        return int(self.tiers[-1].places.stop)

    @cached_property
    def penalised(self) -> slice:
        found = (tier.places for tier in self.tiers if tier.precision == WEIGHT_PRECISION)
        return next(found, slice(0, 0))
