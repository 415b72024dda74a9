"""Run the chains until their draws are certified, or say why they cannot be.

The certificate is the worst rank-normalised R-hat, bulk size and tail size over all that is
reported, as `arviz-stats` computes them.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from arviz_stats.base import array_stats

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.errors import NoEstimate
from mlecli.machine import reserve
from mlecli.sampling.chains import CHAINS, WINDOWS, Chains

LARGEST_R_HAT = 1.01
TAIL = 0.05
FIRST_DRAWS = 1.5
"""For each effective draw that is wanted. The worst of several tails always falls short of 1."""
LEAST_TRANSITIONS = 100
MARGIN, MOST_GROWTH = 1.15, 3.0
"""What the draws that seem needed are multiplied by, and the most growth in one round."""
MOST_DIVERGENT = 0.002
"""The share of transitions that may diverge in a certified run."""


@dataclass(frozen=True)
class Attempt:
    acceptance: float
    patience: float
    """The draws that may be spent on each effective one."""


ATTEMPTS = (Attempt(0.8, 10), Attempt(0.93, 20), Attempt(0.985, 50))
"""Each later one tunes the chains afresh, with shorter steps, and discards the earlier draws."""


@dataclass(frozen=True)
class Diagnosis:
    """One figure for each quantity."""

    r_hat: Floats
    bulk: Floats
    tail: Floats

    @classmethod
    def of(cls, values: Floats, wanted: float = 0.0) -> "Diagnosis":
        """From (draws, chains, quantities). If the tails fall short, the rest is not worked out."""
        series = np.ascontiguousarray(values.T)
        tail = np.nan_to_num(array_stats.ess(series, method="tail", prob=TAIL))
        if tail.min() < wanted:
            return cls(np.ones(len(tail)), tail, tail)
        r_hat = np.nan_to_num(array_stats.rhat(series), nan=np.inf)
        return cls(r_hat, np.nan_to_num(array_stats.ess(series)), tail)

    def shortfalls(self, wanted: float) -> Floats:
        """How many times as many draws each quantity seems to need."""
        by_size = wanted / np.maximum(np.minimum(self.bulk, self.tail), 1)
        return np.asarray(np.maximum(by_size, (self.r_hat - 1) / (LARGEST_R_HAT - 1)))


@dataclass
class Run:
    """The draws so far, as (draws, chains, columns)."""

    chains: Chains
    record: Callable[[Floats], Floats]
    """What is kept of (any, unknowns)."""
    names: Mapping[int, str]
    """Of the columns of that record which are to be certified."""
    wanted: int
    draws: Floats = field(default_factory=lambda: np.empty(0))
    divergences: int = 0

    @property
    def length(self) -> int:
        return len(self.draws)

    def diagnosis(self, wanted: float = 0.0) -> Diagnosis:
        return Diagnosis.of(self.draws[..., list(self.names)], wanted)

    def extend(self, length: int, effective: float) -> None:
        """To `length` draws a chain, of which the share `effective` is expected to count."""
        cells = 4 * CHAINS * length * (self.chains.state.unknowns.shape[1] + len(self.names))
        reserve(cells, f"Keeping {CHAINS * length:,} draws", "Lower --ess, or use fewer terms.")
        unknowns = []
        for count in range(self.length, length):
            made = self.chains.advance()
            unknowns.append(made.state.unknowns)
            self.divergences += int(made.diverged.sum())
            done = min(effective * CHAINS * (count + 1), self.wanted)
            progress.advance("effective draws", done, self.wanted)
        batch = self.record(np.concatenate(unknowns)).reshape(len(unknowns), CHAINS, -1)
        self.draws = np.concatenate([self.draws, batch]) if self.length else batch

    def until_certified(self, attempt: Attempt, tolerated: float) -> tuple[Diagnosis, bool]:
        """It gives up once too many transitions diverge, or too many draws seem needed."""
        length = max(math.ceil(FIRST_DRAWS * self.wanted / CHAINS), LEAST_TRANSITIONS)
        longest, effective = attempt.patience * length / FIRST_DRAWS, 1 / FIRST_DRAWS
        while True:
            self.extend(length, effective)
            diagnosis = self.diagnosis(self.wanted)
            shortfall = float(diagnosis.shortfalls(self.wanted).max())
            if self.divergences > tolerated * CHAINS * length:
                return diagnosis, False
            if shortfall <= 1 or length >= longest or length * shortfall > MOST_GROWTH * longest:
                return diagnosis, shortfall <= 1
            effective = self.wanted / (shortfall * CHAINS * length)
            length = math.ceil(length * min(MARGIN * shortfall, MOST_GROWTH))


def certified(
    chains: Chains, record: Callable[[Floats], Floats], names: Mapping[int, str], wanted: int
) -> tuple[Run, Diagnosis]:
    """From chains that are warmed up."""
    for attempt in ATTEMPTS:
        if attempt is not ATTEMPTS[0]:
            chains.acceptance = attempt.acceptance
            chains.warm_up(WINDOWS[3:])
        run = Run(chains, record, names, wanted)
        tolerated = 0.0 if attempt is ATTEMPTS[0] else MOST_DIVERGENT
        diagnosis, passed = run.until_certified(attempt, tolerated)
        if passed:
            return run, diagnosis
        if run.divergences <= tolerated * CHAINS * run.length:
            chains.patience *= 2
    raise _uncertified(run)


def _uncertified(run: Run) -> NoEstimate:
    diagnosis, draws = run.diagnosis(), CHAINS * run.length
    worst = int(diagnosis.shortfalls(run.wanted).argmax())
    name, size = [*run.names.values()][worst], min(diagnosis.bulk[worst], diagnosis.tail[worst])
    if run.divergences > MOST_DIVERGENT * draws:
        why = (
            f"{run.divergences:,} of {draws:,} trajectories diverged even with short steps, so "
            "part of the posterior is too narrow to enter"
        )
    elif diagnosis.r_hat[worst] > LARGEST_R_HAT:
        why = (
            f"after {draws:,} draws the chains still disagree about {name} "
            f"(R-hat {diagnosis.r_hat[worst]:.3f}), as when the posterior has several peaks"
        )
    else:
        why = f"{draws:,} draws are worth only {size:,.0f} for {name}, of {run.wanted:,} wanted"
    return NoEstimate(
        f"The sampler could not certify its draws: {why}.",
        "Narrow the posterior: fix the prior's scale (--prior gaussian --prior-scale S) or the "
        "noise's (--sigma, --shape), or use fewer terms.",
    )
