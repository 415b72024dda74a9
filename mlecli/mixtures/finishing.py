"""The last digits of one mixture, and the evidence that it is at a peak of the likelihood.

EM can crawl, so a short step proves nothing. Near a fixed point its step is g = (I - J) d, where d
is the way to that point and J is the share of the information that the unknown labels hide. So
d = (I - J)^-1 g, which is Newton's step, and the point is a peak if I - J is positive. Products
with J are differences of EM steps, and Lanczos's method solves for d with few of them.
"""

from dataclasses import dataclass

import numpy as np

from mlecli.arrays import Floats
from mlecli.mixtures.em import SOUND, Cloud, EmStep, em_step, rounding_error
from mlecli.mixtures.gaussians import Gaussians

TOLERANCE = 1e-8
"""Of the distance to the peak, in the standard errors that a single row would give."""
UNSOLVED_SHARE = 0.01
"""Of the EM step: what Lanczos's method may leave unexplained."""
FLATTEST = 1e-7
"""The least eigenvalue of I - J that differences can tell from 0."""
SHORTEST_STEP = 1e-12
"""In a shorter one, the rounding of the weights' sum would pass for a flat direction."""
LONGEST_STEP = 0.3
MOST_DIRECTIONS, MOST_NEWTON_STEPS, MOST_HALVINGS = 60, 100, 12
NO_PEAK = -3
"""A verdict: the likelihood is flat here, as where two components coincide."""


@dataclass(frozen=True)
class LocalPeak:
    gaussians: Gaussians
    log_likelihood: float
    """For one unit of weight."""
    distance: float
    steps: int
    verdict: int


@dataclass(frozen=True)
class _NewtonStep:
    change: Gaussians
    distance: float
    """Its length, and the most that the unexplained part of the EM step could add to that."""
    flattest: float
    """The least eigenvalue of I - J that was seen."""
    products: int


def finish(cloud: Cloud, gaussians: Gaussians) -> LocalPeak:
    update, steps, flattest = em_step(cloud, gaussians), 1, 1.0
    with np.errstate(all="ignore"):
        for _ in range(MOST_NEWTON_STEPS):
            if update.verdicts[0] != SOUND:
                return LocalPeak(gaussians, -np.inf, np.inf, steps, int(update.verdicts[0]))
            log_likelihood, noise = float(update.log_likelihood[0]), rounding_error(gaussians)
            em_change = update.gaussians - gaussians
            length = float(np.linalg.norm(gaussians.in_standard_errors(em_change)))
            if length <= max(noise, SHORTEST_STEP):  # EM leaves no direction to follow.
                if flattest <= FLATTEST:
                    break
                return LocalPeak(gaussians, log_likelihood, length / flattest, steps, SOUND)
            newton = _newton_step(cloud, gaussians, em_change, noise)
            steps, flattest = steps + newton.products, newton.flattest
            if flattest > FLATTEST and newton.distance <= max(TOLERANCE, 10 * noise):
                return LocalPeak(gaussians, log_likelihood, newton.distance, steps, SOUND)
            gaussians, update, tries = _climb(cloud, gaussians, update, newton.change, noise)
            steps += tries
    return LocalPeak(gaussians, -np.inf, np.inf, steps, NO_PEAK)


def _newton_step(cloud: Cloud, at: Gaussians, em_change: Gaussians, noise: float) -> _NewtonStep:
    gradient = at.in_standard_errors(em_change)[0]
    length, nudge = float(np.linalg.norm(gradient)), np.sqrt(noise)
    directions: list[Gaussians] = []
    vectors, images = np.empty((0, len(gradient))), np.empty((0, len(gradient)))
    direction = em_change
    while True:
        for _ in range(2):  # Once leaves rounding errors that the scaling below would magnify.
            overlaps = vectors @ at.in_standard_errors(direction)[0]
            direction = _combination([direction, *directions], np.r_[1, -overlaps])
        vector = at.in_standard_errors(direction)[0]
        size = np.linalg.norm(vector)
        directions.append(_combination([direction], np.array([1 / size])))
        vectors = np.vstack([vectors, vector / size])
        nudged = at.moved(directions[-1], nudge).constrained()
        shrinkage = em_change - (em_step(cloud, nudged).gaussians - nudged)
        direction = _combination([shrinkage], np.array([1 / nudge]))
        images = np.vstack([images, at.in_standard_errors(direction)])
        if not np.isfinite(images).all():
            return _NewtonStep(em_change, np.inf, 0.0, len(images))
        projected = vectors @ images.T
        curvatures, axes = np.linalg.eigh((projected + projected.T) / 2)
        # Dividing by a curvature's size, whatever its sign, climbs away from a saddle.
        sizes = np.maximum(np.abs(curvatures), FLATTEST)
        amounts = axes @ (axes[0] * length / sizes)
        image = amounts @ images
        unsolved = float(np.linalg.norm(image - (vectors @ image) @ vectors))
        if unsolved <= UNSOLVED_SHARE * length or len(images) == MOST_DIRECTIONS:
            break
    stride = float(np.linalg.norm(amounts))
    change = _combination(directions, amounts * min(1.0, LONGEST_STEP / stride))
    distance = stride + unsolved / float(sizes.min())
    return _NewtonStep(change, distance, float(curvatures[0]), len(images))


def _combination(changes: list[Gaussians], amounts: Floats) -> Gaussians:
    forms, *arrays = Gaussians.joined(changes).arrays
    return Gaussians(forms[:1], *(np.tensordot(amounts[None], array, 1) for array in arrays))


def _climb(
    cloud: Cloud, at: Gaussians, update: EmStep, change: Gaussians, noise: float
) -> tuple[Gaussians, EmStep, int]:
    """As much of `change` as does not lower the likelihood, or else a step of EM."""
    least = update.log_likelihood[0] - 1e3 * noise
    for halvings in range(MOST_HALVINGS):
        trial = at.moved(change, 0.5**halvings).constrained()
        tried = em_step(cloud, trial)
        if tried.verdicts[0] == SOUND and tried.log_likelihood[0] >= least:
            return tried.gaussians, em_step(cloud, tried.gaussians), halvings + 2
    return update.gaussians, em_step(cloud, update.gaussians), MOST_HALVINGS + 1
