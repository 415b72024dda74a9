"""EM from many starts at once, accelerated, with the effort spent on those that can still win.

Each cycle is Varadhan and Roland's SQUAREM. Two steps from x give a change r and a change in that
change v. The leap to x + 2 a r + a^2 v, with a = |r| / |v|, lands on the limit if the steps shrink
geometrically. It is kept only if the likelihood has risen.
"""

from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.mixtures.em import SOUND, Cloud, em_step
from mlecli.mixtures.gaussians import Gaussians, parameter_counts

SETTLED_GAIN = 1e-3
"""A run rests once a cycle adds less than this to its log-likelihood."""
PATIENCE, LEADERS_PATIENCE = 20, 100
"""It also rests if, at its present pace, it needs more cycles than this to reach the best BIC.
The best of each form gets longer, as its BIC is reported."""
MOST_CYCLES = 300
LEAST_REACH, FIRST_REACH, REACH_GROWTH = 2.0, 4.0, 4.0
"""The bound on `a` grows when a leap at the bound succeeds, and shrinks when one fails."""


@dataclass
class Race:
    """Runs of EM with the same number of components. One that rests resumes if its betters fail."""

    cloud: Cloud
    gaussians: Gaussians
    log_likelihood: Floats
    """For one unit of weight."""
    gain: Floats
    """In the last cycle."""
    reach: Floats
    verdicts: Ints
    steps: Ints

    @classmethod
    def of(cls, cloud: Cloud, starts: Gaussians) -> "Race":
        first, count = em_step(cloud, starts), len(starts)
        return cls(
            cloud,
            first.gaussians,
            first.log_likelihood,
            np.full(count, np.inf),
            np.full(count, FIRST_REACH),
            first.verdicts,
            np.ones(count, dtype=np.intp),
        )

    @property
    def bic(self) -> Floats:
        """Infinite for the runs that have failed."""
        gaussians, n = self.gaussians, self.cloud.n
        sizes = parameter_counts(gaussians.components, gaussians.columns)[gaussians.forms]
        bic = np.log(n) * sizes - 2 * n * self.log_likelihood
        return np.where(self.verdicts == SOUND, bic, np.inf)

    def admit(self, other: "Race", run: int) -> None:
        """Take in one run of another race over the same rows."""
        self.gaussians = Gaussians.joined([self.gaussians, other.gaussians.take([run])])
        self.log_likelihood = np.append(self.log_likelihood, other.log_likelihood[run])
        self.gain = np.append(self.gain, other.gain[run])
        self.reach = np.append(self.reach, other.reach[run])
        self.verdicts = np.append(self.verdicts, other.verdicts[run])
        self.steps = np.append(self.steps, other.steps[run])

    def run(self, best_elsewhere: float) -> None:
        """Until every run rests, given the best BIC with other numbers of components."""
        for _ in range(MOST_CYCLES):
            if not (running := self._running(best_elsewhere)).any():
                return
            with np.errstate(all="ignore"):
                self._cycle(np.flatnonzero(running))

    def _running(self, best_elsewhere: float) -> Mask:
        bic, forms, sound = self.bic, self.gaussians.forms, self.verdicts == SOUND
        best_of_form = np.where(forms == forms[:, None], bic, np.inf).min(axis=1)
        pace, best = 2 * self.cloud.n * self.gain, min(bic.min(), best_elsewhere)
        with np.errstate(invalid="ignore"):
            hopeful = np.where(bic == best_of_form, LEADERS_PATIENCE, PATIENCE) * pace > bic - best
        return np.asarray(sound & hopeful & (pace > 2 * SETTLED_GAIN))

    def _cycle(self, runs: Ints) -> None:
        start = self.gaussians.take(runs)
        first = em_step(self.cloud, start)
        second = em_step(self.cloud, first.gaussians)
        change = first.gaussians - start
        bend = (second.gaussians - first.gaussians) - change
        lengths = [np.linalg.norm(start.in_standard_errors(v), axis=1) for v in (change, bend)]
        stride = np.fmin(np.fmax(lengths[0] / lengths[1], 1.0), self.reach[runs])
        third = em_step(self.cloud, start.moved(change, 2 * stride).moved(bend, stride**2))
        leapt = (third.verdicts == SOUND) & (third.log_likelihood >= second.log_likelihood)

        reached = second.gaussians.with_some(leapt, third.gaussians.take(leapt))
        log_likelihood = np.where(leapt, third.log_likelihood, second.log_likelihood)
        self.gaussians = self.gaussians.with_some(runs, reached)
        self.gain[runs] = log_likelihood - self.log_likelihood[runs]
        self.log_likelihood[runs] = log_likelihood
        self.verdicts[runs] = np.where(first.verdicts == SOUND, second.verdicts, first.verdicts)
        self.steps[runs] += 3
        reach = self.reach[runs] * np.where(stride == self.reach[runs], REACH_GROWTH, 1.0)
        self.reach[runs] = np.where(leapt, reach, np.maximum(stride / REACH_GROWTH, LEAST_REACH))
