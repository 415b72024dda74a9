"""A normal approximation of the posterior, about which the chains set out.

Each round expands the loss, takes a Newton step in the latent unknowns, and then moves the
hyperparameters to the peak of Laplace's approximation of their marginal posterior. A prior with a
corner is stood in for by the normal one that bounds it at each weight's typical size.
"""

from dataclasses import replace

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats
from mlecli.sampling import losses
from mlecli.sampling.joint_density import JointDensity, Transported
from mlecli.sampling.scales import RATE, WEIGHT_PRECISION
from mlecli.sampling.transport import Transport
from mlecli.sampling.whitening import Whitening

MOST_ROUNDS, MOST_NEWTON_STEPS = 12, 25
SHARES = np.array([0.0, 1.0, 0.5, 0.2, 0.05])
"""Of a Newton step. They are tried at once, as if they were chains."""
NEGLIGIBLE_GAIN = 0.2
"""In log density."""
NEGLIGIBLE_STIFFENING = 1.5
HYPER_NUDGE = 1e-4
LEAST_CURVATURE = 0.5
"""In a hyperparameter. Its prior alone gives 1 at its peak."""


def approximate(density: JointDensity, x: Floats, hyper: Floats) -> Whitening:
    """From a guess at the unknowns, each with a leading axis of 1."""
    own, size = density.latents.penalised, density.latents.size
    variances = None
    for count in range(MOST_ROUNDS):
        progress.advance("approximating", count)
        scales = density.hyperparameters.scales(hyper)
        density = replace(density, loss=losses.near(density.loss, x[0]))
        stiffness = np.ones(size)
        stiffness[own] = _stiffness(density, x, variances, scales)
        smooth = replace(density, stand_in=stiffness[own])
        curvature = smooth.curvature(x, scales)
        transport = Transport.of(density.latents.tiers, curvature, stiffness, scales)
        x, gain = _newton_step(Transported(smooth, transport.centred(x, scales)), hyper)
        transport = transport.centred(x, scales)
        hyper, spreads, further = _peak(Transported(smooth, transport), hyper)
        scales = density.hyperparameters.scales(hyper)
        x, variances = transport.forward(np.zeros_like(x), scales)[0], transport.variances(scales)
        change = np.abs(np.log(_stiffness(density, x, variances, scales) / stiffness[own]))
        if gain + further < NEGLIGIBLE_GAIN and (change < np.log(NEGLIGIBLE_STIFFENING)).all():
            break
    target = Transported(density, transport)
    return Whitening(target, np.r_[np.zeros(size), hyper[0]], np.r_[np.ones(size), spreads])


def _stiffness(
    density: JointDensity, x: Floats, variances: Floats | None, scales: Floats
) -> Floats:
    """The stand-in's precision for each penalised weight, over `WEIGHT_PRECISION`."""
    own, rate = density.latents.penalised, scales[0, RATE]
    l1, l2 = rate * density.penalty.l1, rate * density.penalty.l2
    variance = 1 / (l1 * l1 + 2 * l2) if variances is None else variances[own]
    return np.asarray(
        (2 * l2 + l1 / np.sqrt(x[0, own] ** 2 + variance)) / scales[0, WEIGHT_PRECISION]
    )


def _newton_step(target: Transported, hyper: Floats) -> tuple[Floats, float]:
    """The new x, and the gain. In z the curvature is the identity."""
    size = target.density.latents.size
    position = np.c_[np.zeros((1, size)), hyper]
    downhill = -target(position).gradient
    downhill[:, size:] = 0
    tried = target(position + SHARES[:, None] * downhill)
    best = np.nanargmin(tried.energy)
    return tried.unknowns[best, None, :size], float(tried.energy[0] - tried.energy[best])


def _peak(target: Transported, hyper: Floats) -> tuple[Floats, Floats, float]:
    """The best hyperparameters at z = 0, their standard deviations, and the gain."""
    size, count = target.density.latents.size, hyper.shape[1]
    if not count:
        return hyper, np.empty(0), 0.0
    nudges, gain = HYPER_NUDGE * np.eye(count + 1, count, -1), 0.0

    def at(points: Floats) -> tuple[Floats, Floats]:
        state = target(np.c_[np.zeros((len(points), size)), points])
        return state.energy, state.gradient[:, size:]

    for _ in range(MOST_NEWTON_STEPS):
        slopes = at(hyper + nudges)[1]
        hessian = (slopes[1:] - slopes[0]) / HYPER_NUDGE
        values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
        inverse = vectors / np.maximum(np.abs(values), LEAST_CURVATURE) @ vectors.T
        step = -inverse @ slopes[0]
        tried = hyper + SHARES[:, None] * step / max(1.0, np.abs(step).max())
        energies = at(tried)[0]
        best = np.nanargmin(energies)
        hyper, gain = tried[best, None], gain + energies[0] - energies[best]
        if energies[0] - energies[best] < NEGLIGIBLE_GAIN / 4:
            break
    return hyper, np.sqrt(inverse.diagonal()), float(gain)
