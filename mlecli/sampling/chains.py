"""The chains, and their warm-up: it learns the coordinates, the step and a trajectory's length."""

import math
from dataclasses import dataclass

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.sampling.hamiltonian import ChainState, Transition, transition
from mlecli.sampling.whitening import Whitening

CHAINS = 8
QUARTER_TURN = math.pi / 2
"""The time in which a standard normal target forgets where a trajectory began."""
FIRST_STEP, LARGEST_STEP = 2.0, 8.0
"""Each transition takes a random share of the step, and never more than its whole length."""
MOST_STEPS = 256
WINDOWS = (12, 25, 50, 100, 200, 400)
"""The transitions from which the coordinates are learned, until they settle."""
LAST_WINDOW = 15
"""For the step alone."""
SETTLED = 1.5
"""The most by which a window may change any scale, for the coordinates to count as settled."""
EFFORTLESS = 1.4
"""With no more steps a transition than this, better coordinates would gain nothing."""
STUCK = 0.25
"""Of the best chain's acceptance. In the warm-up, a chain with less restarts from that one."""
MOST_STRETCH = 3.0


@dataclass
class Chains:
    whitening: Whitening
    state: ChainState
    random: np.random.Generator
    step: float = FIRST_STEP
    length: float = QUARTER_TURN
    acceptance: float = 0.8
    """What the step is tuned for."""
    patience: float = 1.0
    """What the length is multiplied by, for chains that have proved slow."""
    transitions: int = 0
    steps: int = 0

    @classmethod
    def started(cls, whitening: Whitening, random: np.random.Generator) -> "Chains":
        """Scattered as widely as a standard normal, but pulled back from any wall."""
        size = len(whitening.centre)
        positions = random.standard_normal((CHAINS, size))
        highest = whitening(np.zeros((1, size))).energy + size + 5
        for _ in range(60):
            state = whitening(positions)
            if (low := state.energy < highest).all():
                break
            positions = np.where(low[:, None], positions, positions / 2)
        return cls(whitening, state, random)

    @property
    def steps_a_transition(self) -> float:
        return max(1.0, min(0.5 + 1.4 * self.patience * self.length / self.step, MOST_STEPS))

    def advance(self) -> Transition:
        """A random length breaks any cycle, and an occasional short step gets into tight places."""
        stretch, share = self.random.uniform(0.75, 1.25), self.random.uniform(0.01, 1) ** 0.35
        length, step = stretch * self.length * self.patience, share * self.step
        steps = math.ceil(length / min(step, 1.25 * QUARTER_TURN))
        made = transition(
            self.whitening, self.state, length / steps, min(steps, MOST_STEPS), self.random
        )
        self.state = made.state
        self.transitions += 1
        self.steps += min(steps, MOST_STEPS)
        return made

    def warm_up(self, windows: tuple[int, ...] = WINDOWS) -> None:
        for window in windows:
            before = self.steps
            positions, gradients = self._tune_step(window)
            effortless = self.steps - before <= EFFORTLESS * window
            change = self._refit(positions, gradients)
            if effortless or (change < SETTLED and window > WINDOWS[1]):
                break
        self._tune_step(LAST_WINDOW)

    def _tune_step(self, window: int) -> tuple[Floats, Floats]:
        """By Robbins and Monro's rule. Returns the window's later positions and gradients."""
        made: list[Transition] = []
        for count in range(window):
            made.append(self.advance())
            miss = float(made[-1].acceptance.mean()) - self.acceptance
            gain = 0.6 / math.sqrt((1 - self.acceptance) * (1 + count))
            self.step = min(self.step * math.exp(max(gain * miss, -1)), LARGEST_STEP)
            progress.advance("warming up", self.transitions)
        acceptance = np.mean([each.acceptance for each in made], axis=0)
        moving = acceptance >= STUCK * acceptance.max()
        self.state = self.state.take(np.where(moving, np.arange(CHAINS), acceptance.argmax()))
        later = [each.state for each in made[window // 6 :]]
        positions = np.vstack([state.position[moving] for state in later])
        return positions, np.vstack([state.gradient[moving] for state in later])

    def _refit(self, positions: Floats, gradients: Floats) -> float:
        """Returns the largest factor by which a coordinate's scale changed."""
        old, new = self.whitening, self.whitening.refitted(positions, gradients)
        self.whitening, self.state = new, new(new.inner(old.outer(self.state.position)))
        spreads = new.inner(old.outer(positions)).std(axis=0)
        # Some coordinate is widest by chance alone, and by about this much.
        chance = 1 + math.sqrt(2 * math.log(1 + len(spreads)) / len(positions))
        self.length = QUARTER_TURN * float(np.clip(spreads.max() / chance, 1, MOST_STRETCH))
        changes = np.log((positions.std(axis=0) + 1e-300) / (spreads + 1e-300))
        return float(np.exp(np.abs(changes).max()))
