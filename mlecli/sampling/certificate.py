"""Run the chains until their draws are certified, or say why they cannot be.

The certificate is the worst rank-normalised R-hat, bulk size and tail size over all that is
reported, as `arviz-stats` computes them.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from arviz_stats.base import array_stats

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.errors import NoEstimate
from mlecli.machine import reserve
from mlecli.sampling.chains import CHAINS, WINDOWS, Chains
from mlecli.sampling.sampler_options import USUAL_ESS

LARGEST_R_HAT = 1.01
TAIL = 0.05
FIRST_DRAWS = 1.5
"""For each effective draw that is wanted. The worst of several tails always falls short of 1."""
LEAST_TRANSITIONS = 100
MARGIN, MOST_GROWTH = 1.15, 3.0
"""What the draws that seem needed are multiplied by, and the most growth in one round."""
ACCEPTANCES = (0.93, 0.985)
"""After a divergence the step is tuned for the next of these, and the draws are discarded."""
MOST_DIVERGENT = 0.002
"""The share of transitions that may still diverge after that. They are reported."""
BUDGETS = (10, 20, 40, 80)
"""For each attempt: the draws that may be spent on each effective one."""
MORE_PATIENCE = 1.6
"""What trajectories are lengthened by, after an attempt that was too slow."""
NEARLY = 2.0
"""A run that is within this factor of its end is finished, even if that is over its budget."""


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
    forewarn: Callable[[float], None]
    """It is told how many steps seem to be left."""
    tolerant: bool = False
    """Whether a few divergences are borne."""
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
        self.forewarn(
            (self.wanted / effective / CHAINS - self.length) * self.chains.steps_a_transition
        )
        unknowns = []
        for count in range(self.length, length):
            made = self.chains.advance()
            unknowns.append(made.state.unknowns)
            self.divergences += int(made.diverged.sum())
            done = min(effective * CHAINS * (count + 1), self.wanted)
            progress.advance("effective draws", done, self.wanted)
            if self.divergences and not self.tolerant:
                return
        batch = self.record(np.concatenate(unknowns)).reshape(len(unknowns), CHAINS, -1)
        self.draws = np.concatenate([self.draws, batch]) if self.length else batch

    @property
    def diverges(self) -> bool:
        return self.divergences > (MOST_DIVERGENT * CHAINS * self.length if self.tolerant else 0)

    def until_certified(self, budget: float) -> Diagnosis | None:
        """None once too many transitions diverge, or too many draws seem needed."""
        length = max(math.ceil(FIRST_DRAWS * self.wanted / CHAINS), LEAST_TRANSITIONS)
        longest = budget * max(self.wanted, USUAL_ESS) / CHAINS
        effective = 1 / FIRST_DRAWS
        while True:
            self.extend(length, effective)
            if self.diverges:
                return None
            diagnosis = self.diagnosis(self.wanted)
            if (shortfall := float(diagnosis.shortfalls(self.wanted).max())) <= 1:
                return diagnosis
            if length * shortfall > longest and (shortfall > NEARLY or length > NEARLY * longest):
                return None
            effective = self.wanted / (shortfall * CHAINS * length)
            length = math.ceil(length * min(MARGIN * shortfall, MOST_GROWTH))


def certified(first: Run) -> tuple[Run, Diagnosis]:
    """From chains that are warmed up. Each later attempt tunes them afresh."""
    chains = first.chains
    acceptances = list(ACCEPTANCES)
    for budget in BUDGETS:
        last = budget == BUDGETS[-1]
        run = replace(first, tolerant=last or not acceptances)
        if (diagnosis := run.until_certified(budget)) is not None:
            return run, diagnosis
        if last or (run.diverges and run.tolerant):
            break
        if run.diverges:
            chains.acceptance = acceptances.pop(0)
        else:
            chains.patience *= MORE_PATIENCE
        chains.warm_up(WINDOWS[3:])
    raise _uncertified(run)


def _uncertified(run: Run) -> NoEstimate:
    diagnosis, draws = run.diagnosis(), CHAINS * run.length
    worst = int(diagnosis.shortfalls(run.wanted).argmax())
    name, size = [*run.names.values()][worst], min(diagnosis.bulk[worst], diagnosis.tail[worst])
    if run.diverges:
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
