"""Settle lambda for a fit with groups, however it was asked for.

The prior's rate is lambda / c, and the fit chooses c. So it is repeated until the two agree.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mlecli.arrays import Floats
from mlecli.groups.held_out import GroupedPath, Pilot
from mlecli.groups.panel import Charge
from mlecli.likelihoods import Likelihood
from mlecli.optimum.formulation import Formulation
from mlecli.options import PriorOptions
from mlecli.solvers.linalg import invert, uncertified
from mlecli.tuning.cross_validation import Curve, along
from mlecli.tuning.strength import END_NOTES

MOST_FITS = 300
TOLERANCE, EVIDENCE_TOLERANCE = 1e-7, 1e-4
"""Of the logarithms of lambda and c."""
NEAR_PILOT = 3.0
"""If the folds choose a lambda further than this factor from the pilot's, they start again."""
NO_WEIGHT = 1e-4
"""Of one weight: if the data determine less, the evidence would have lambda infinite."""


class Engine(Protocol):
    """It keeps its latest fit, from which the next one starts."""

    def fit(self, strength: float, likelihood: Likelihood) -> Likelihood:
        """Fit at this lambda and the likelihood's c. Returns the likelihood as fitted."""

    def pilot(self, strength: float) -> Pilot: ...

    @property
    def information(self) -> Floats:
        """The Hessian of -log p in the weights."""


@dataclass(frozen=True)
class Choice:
    strength: float
    chosen_by: str = "user"
    curve: Curve | None = None
    notes: tuple[str, ...] = ()


def choose(
    engine: Engine,
    setup: Formulation,
    settings: PriorOptions,
    likelihood: Likelihood,
    strength: float,
    whole_rows: bool,
) -> Choice:
    """Leaves the engine at the final fit. `likelihood` and `strength` are first guesses."""
    if setup.prior is None or settings.lambda_ is not None:
        _settle(engine, likelihood, settings.lambda_ or 0.0)
        return Choice(settings.lambda_ or 0.0)
    if settings.prior_scale is not None:
        rate = setup.prior.rate(settings.prior_scale)
        return Choice(_settle(engine, likelihood, rate * likelihood.factor, follows=True)[0])
    if settings.tune == "evidence":
        return _by_evidence(engine, setup, likelihood, strength)
    likelihood, rule = engine.fit(strength, likelihood), settings.tune or "cv"
    for _ in range(2):
        path = GroupedPath.folded(engine.pilot(strength), setup.problem, settings, whole_rows)
        curve, before = along(path, path.problem), strength
        place = curve.choice(one_error=rule == "cv-1se")
        strength, likelihood = _settle(engine, likelihood, float(curve.strengths[place]))
        if abs(math.log(strength / before)) < math.log(NEAR_PILOT):
            break
    return Choice(strength, rule, curve, END_NOTES[curve.end(place)])


def _settle(
    engine: Engine, likelihood: Likelihood, strength: float, follows: bool = False
) -> tuple[float, Likelihood]:
    """If lambda `follows` c, it is the prior's rate that stays."""
    for _ in range(MOST_FITS):
        fitted = engine.fit(strength, likelihood)
        before, likelihood = likelihood if strength else fitted, fitted.rescaled()
        if abs(likelihood.factor - before.factor) <= TOLERANCE * before.factor:
            return strength, likelihood
        if follows:
            strength *= likelihood.factor / before.factor
    raise uncertified("the noise scale and the prior's strength did not settle")


def _by_evidence(
    engine: Engine, setup: Formulation, likelihood: Likelihood, strength: float
) -> Choice:
    """MacKay's fixed point: twice the rate times the penalty is the number of weights that the
    data determine."""
    for _ in range(MOST_FITS):
        rate, before = strength / likelihood.factor, likelihood
        likelihood = engine.fit(strength, likelihood).rescaled()
        pilot = engine.pilot(strength)
        charge = Charge.of(setup.problem, pilot.problem.panel.columns).times(rate)
        root = invert(engine.information + charge.ridge).root
        determined = np.count_nonzero(charge.ridge.diagonal()) - np.vdot(root @ charge.ridge, root)
        growth = determined / (2 * charge.value(pilot.weights) or np.finfo(float).tiny)
        change = max(abs(math.log(growth or 1.0)), abs(math.log(likelihood.factor / before.factor)))
        if change <= EVIDENCE_TOLERANCE or (determined < NO_WEIGHT and growth >= 1):
            strength, _ = _settle(engine, likelihood, rate * likelihood.factor, follows=True)
            return Choice(strength, "evidence", None, END_NOTES[int(change > EVIDENCE_TOLERANCE)])
        strength = rate * min(growth, 10.0) * likelihood.factor
    raise uncertified("the evidence did not settle on a lambda")
