"""One transition of Hamiltonian Monte Carlo, for all the chains at once.

The energy is split as |q|^2 / 2 plus a remainder. Under the first part position and momentum just
rotate, which is done exactly, and only the remainder gives kicks. So a standard normal target takes
one step for an independent draw, and the step shrinks only as far as the target departs from it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlecli.arrays import Floats, Ints, Mask

DIVERGENT = 1000.0
"""An error in the energy that shows a trajectory has left the posterior."""


class ChainState(NamedTuple):
    """The first axis of each array runs over the chains."""

    position: Floats
    energy: Floats
    """-log density, up to a constant."""
    gradient: Floats
    unknowns: Floats
    """What the position stands for."""

    def where(self, kept: Mask, other: "ChainState") -> "ChainState":
        pairs = zip(self, other, strict=True)
        return ChainState(*(np.where(kept, mine.T, theirs.T).T for mine, theirs in pairs))

    def take(self, chains: Ints) -> "ChainState":
        return ChainState(*(part[chains] for part in self))


Target = Callable[[Floats], ChainState]


class Transition(NamedTuple):
    state: ChainState
    acceptance: Floats
    diverged: Mask


def transition(
    target: Target, start: ChainState, step: float, steps: int, random: np.random.Generator
) -> Transition:
    momentum = random.standard_normal(start.position.shape)
    total = start.energy + np.vecdot(momentum, momentum) / 2
    # With the tangent in place of step / 2, a constant force is followed exactly too.
    cosine, sine, kick = math.cos(step), math.sin(step), math.tan(step / 2)
    state, sound = start, np.ones(len(total), dtype=bool)
    for _ in range(steps):
        momentum -= kick * (state.gradient - state.position)
        position = cosine * state.position + sine * momentum
        momentum = cosine * momentum - sine * state.position
        state = target(position)
        momentum -= kick * (state.gradient - position)
        error = state.energy + np.vecdot(momentum, momentum) / 2 - total
        sound &= (error < DIVERGENT) & np.isfinite(error)
        if not sound.all():  # Those that are lost wait where the arithmetic is safe.
            state, momentum[~sound] = state.where(sound, start), 0.0
    acceptance = np.where(sound, np.exp(-np.maximum(error, 0)), 0.0)
    accepted = random.random(len(total)) < acceptance
    return Transition(state.where(accepted, start), acceptance, ~sound)
