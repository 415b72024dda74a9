"""How long the sampler is likely to take, said before it starts. The costs are rough."""

import warnings

from mlecli.errors import BadInput
from mlecli.machine import cores, reserve
from mlecli.sampling.certificate import FIRST_DRAWS
from mlecli.sampling.chains import CHAINS
from mlecli.sampling.tiers import Latents
from mlecli.solvers.problem import Problem

MOST_MIXED = 5_000
"""The unknowns whose correlations are all worked out: every one but the effects of many levels."""
WARM_UP = 100
"""Transitions, as a rule."""
WORTH_SAYING, LONGEST = 30.0, 12 * 3600.0
"""In seconds."""
REMEDY = "Use mlecli fit, whose intervals are close where rows far outnumber terms, or fewer terms."


class LongRun(UserWarning):
    """Says how long a call is likely to take."""


class Forecast:
    def __init__(self, problem: Problem, latents: Latents, wanted: int) -> None:
        mixed = sum(tier.size for tier in latents.tiers if not tier.apart)
        if mixed > MOST_MIXED:
            raise BadInput(
                f"Sampling {mixed:,} coefficients is past the limit of {MOST_MIXED:,}.",
                "Use fewer features, or mlecli fit.",
            )
        reserve(8 * mixed**2, f"Sampling {mixed:,} coefficients", "Use fewer features.")
        shape, likelihood = problem.rows.shape, problem.likelihood
        # These are nanoseconds for one chain.
        row = 15 + 60 * likelihood.shape_count + 0.3 * shape.dense
        row += 6 * (shape.factors + len(latents.effects))
        of_rows = 0 if likelihood.quadratic else shape.rows * likelihood.outputs * row / cores()
        self.step = 1e-9 * CHAINS * (20_000 + of_rows + 0.5 * mixed**2 + 40 * latents.size)
        self.said = 0.0
        # A corner in the prior takes short steps, and a funnel more draws.
        steps = 1 + (latents.size**0.5 if problem.penalty.sparse else 0) + 3 * bool(latents.effects)
        self._say(1e-9 * mixed**3 + self.step * steps * (WARM_UP + FIRST_DRAWS * wanted / CHAINS))

    def revise(self, steps: float) -> None:
        """Once the chains have shown how many steps they need."""
        self._say(self.step * steps)

    def _say(self, seconds: float) -> None:
        if seconds > LONGEST:
            raise BadInput(f"Sampling would take about {_duration(seconds)}.", REMEDY)
        if seconds > max(WORTH_SAYING, 2 * self.said):
            warnings.warn(f"Sampling will take roughly {_duration(seconds)}", LongRun, 1)
            self.said = seconds


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{round(seconds, -1):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:,.0f} hours"
