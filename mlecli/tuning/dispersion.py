"""A fit in which c, the factor from likelihood to loss, is itself one of the shapes.

The loss is minimised with c held, and again with the c that the shapes then give. A lambda that the
user set stays as it is, so c must be a fixed point. Any other follows c, and needs one more fit.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.likelihoods import Likelihood
from mlecli.optimum import solving
from mlecli.optimum.formulation import Formulation
from mlecli.optimum.solving import Optimum
from mlecli.options import Options
from mlecli.rows.block import Block
from mlecli.solvers.linalg import uncertified
from mlecli.tuning import strength
from mlecli.tuning.strength import Strength

TOLERANCE = 1e-9
"""Of log c."""
MOST_FITS = 60


def tune(
    design: Design, setup: Formulation, options: Options
) -> tuple[Design, Formulation, Strength]:
    """As `strength.tune`, with the design and the formulation at the c of the result."""
    guess = setup.problem.at(setup.problem.start)
    if guess.rescaled() is guess:
        return design, setup, strength.tune(design, setup, options)
    design, setup = _with(guess.rescaled(), design, setup)
    tuned = strength.tune(design, setup, options)
    optimum = _settled(tuned.optimum, lambda_is_fixed=options.prior.lambda_ is not None)
    if (curve := tuned.curve) is not None:
        ratio = optimum.likelihood.factor / design.likelihood.factor
        held_out, training = ratio * curve.held_out, ratio * curve.training
        curve = replace(
            curve, strengths=ratio * curve.strengths, held_out=held_out, training=training
        )
    design, setup = _with(optimum.likelihood, design, setup)
    (least_loss,) = design.intercept_rows.sum(partial(_least_loss, optimum.likelihood), 50)
    design = replace(design, totals=replace(design.totals, least_loss=least_loss))
    return design, setup, replace(tuned, optimum=optimum, curve=curve, likelihood=None)


def _with(likelihood: Likelihood, design: Design, setup: Formulation) -> tuple[Design, Formulation]:
    problem = replace(setup.problem, likelihood=likelihood)
    return replace(design, likelihood=likelihood), replace(setup, problem=problem)


def _settled(optimum: Optimum, lambda_is_fixed: bool) -> Optimum:
    """By the secant method."""
    before: tuple[float, float] | None = None
    for _ in range(MOST_FITS):
        optimum = _at_a_peak(optimum)
        log_factor = math.log(optimum.likelihood.factor)
        miss = math.log(optimum.likelihood.rescaled().factor) - log_factor
        if abs(miss) <= TOLERANCE:
            return optimum
        rate = 1.0
        if before is not None and miss != before[1]:
            rate = min(max((log_factor - before[0]) / (before[1] - miss), 0.05), 5)
        before, ratio = (log_factor, miss), math.exp(rate * miss)
        likelihood = optimum.likelihood.with_factor(ratio * optimum.likelihood.factor)
        optimum = replace(
            optimum,
            problem=replace(optimum.problem, likelihood=likelihood),
            strength=optimum.strength * (1 if lambda_is_fixed else ratio),
        )
        optimum = solving.again(optimum, optimum.solution.beta)
    raise uncertified("the dispersion did not settle")


def _at_a_peak(optimum: Optimum) -> Optimum:
    """A fit that ran to a boundary may have passed a peak, which the last shape's profile shows."""
    if not len(values := optimum.likelihood.restarts()):
        return optimum
    held = replace(optimum.problem, free=np.r_[optimum.problem.free[:-1], False])
    middle = len(values) // 2
    profile: dict[int, tuple[float, Floats]] = {}
    for places in (range(middle, len(values)), range(middle - 1, -1, -1)):
        start = profile[middle][1] if profile else optimum.solution.beta
        for place in places:
            problem = replace(held, start=np.r_[start[:-1], values[place]])
            stage = solving.path(problem, 1e-9).at(optimum.strength)
            start = stage.beta[0]
            depth = stage.training[0] + optimum.strength * problem.penalty.value(start)
            profile[place] = depth, start
    depths = np.array([profile[place][0] for place in range(len(values))])
    peaks = 1 + np.flatnonzero((depths[1:-1] < depths[:-2]) & (depths[1:-1] < depths[2:]))
    for place in peaks[np.argsort(depths[peaks])].tolist():
        if not len((found := solving.again(optimum, profile[place][1])).likelihood.restarts()):
            return found
    raise optimum.likelihood.no_peak()


def _least_loss(likelihood: Likelihood, block: Block) -> tuple[float]:
    return (float(likelihood.least_loss(block.response) @ block.weight),)
