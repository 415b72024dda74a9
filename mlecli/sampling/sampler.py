"""The whole run: the mode, a normal approximation, the warm-up, and certified draws."""

import math
from dataclasses import replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import ROUNDING
from mlecli.sampling.approximation import approximate
from mlecli.sampling.certificate import Run, certified
from mlecli.sampling.chains import Chains
from mlecli.sampling.forecast import Forecast
from mlecli.sampling.grouped_loss import GroupedLoss
from mlecli.sampling.joint_density import JointDensity
from mlecli.sampling.losses import RowLoss
from mlecli.sampling.point_fit import GUESS, PointFit, no_noise_left
from mlecli.sampling.reported import Interpreter, Reportables
from mlecli.sampling.scales import Hyperparameters
from mlecli.sampling.summary import Certified
from mlecli.sampling.tiers import Latents
from mlecli.solvers.basis import Basis
from mlecli.solvers.problem import Penalty

LEAST_NOISE = 1000 * ROUNDING
"""Of the target's size. A noise scale below it is on its way to 0."""


@np.errstate(all="ignore")  # A trajectory that overflows is counted as a divergence.
def run(fit: PointFit, wanted: int) -> Certified:
    latents = Latents.of(fit.setup.problem, fit.group_terms.priors(fit.unit))
    forecast = Forecast(fit.setup.problem, latents, wanted)
    density, x, hyper = _set_out(fit, latents)
    whitening = approximate(density, x[None], hyper[None])
    if fit.noise is not None:
        size = fit.design.target_size if fit.design.likelihood.link_function.in_target_units else 1
        if math.exp(whitening.centre[latents.size]) < LEAST_NOISE * size:
            raise no_noise_left()
    random = np.random.default_rng(fit.options.prior.seed % 2**64)
    chains = Chains.started(whitening, random)
    chains.warm_up()
    interpreter = Interpreter(fit, density, random)
    quantities = Reportables(interpreter, chains.state.unknowns)

    def record(unknowns: Floats) -> Floats:
        return np.hstack([quantities(unknowns), unknowns])

    draws, diagnosis = certified(Run(chains, record, quantities.names, wanted, forecast.revise))
    values, unknowns = np.split(draws.draws, [len(quantities.keys)], axis=2)
    return Certified(fit, quantities, values, unknowns, diagnosis, draws.divergences)


def _set_out(fit: PointFit, latents: Latents) -> tuple[JointDensity, Floats, Floats]:
    """The density, and a first guess at its latent unknowns and hyperparameters."""
    beta, likelihood = fit.start()
    groups, rows = fit.group_terms, fit.setup.problem.rows
    rows = (rows.then(groups.standardised) if groups.owners else rows).cached()
    problem = replace(fit.setup.problem, likelihood=likelihood, original_rows=rows, basis=Basis())
    assumptions = likelihood.shape_priors(fit.unit)
    shapes = zip(assumptions, beta[problem.weight_count :].tolist(), strict=True)
    beta[problem.weight_count :] = [assumption.start(shape) for assumption, shape in shapes]
    x = np.zeros(latents.size)
    x[latents.coefficients] = beta[latents.support]
    hyperparameters = Hyperparameters(
        likelihood, rows.shape.weight, fit.noise, fit.weights, groups.priors(fit.unit)
    )
    hyper = np.zeros(hyperparameters.size)
    for place, assumption in hyperparameters.assumptions():
        hyper[place] = math.log(likelihood.spread if assumption is fit.noise else GUESS * fit.unit)
    penalised = latents.support[~problem.penalty.flat[latents.support]]
    penalty = Penalty(problem.penalty.l1[penalised], problem.penalty.l2[penalised])
    loss = (
        GroupedLoss(problem, latents, groups.owners) if groups.owners else RowLoss(problem, latents)
    )
    return JointDensity(loss, latents, hyperparameters, penalty, assumptions), x, hyper
