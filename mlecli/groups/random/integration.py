"""The marginal likelihood under any other smooth loss, by Laplace's approximation.

With f(u) = loss / c + |u|^2 / 2, its mode, and its Hessian H there,

    -log p(y) = f(mode) + log det(H) / 2

A single random intercept makes the integral a product of one for each level, and then adaptive
Gauss-Hermite quadrature corrects it. Laplace's approximation is the case of one node.

The gradient allows for how the mode and H move, by one more solve with H (the adjoint).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from mlecli.arrays import Floats
from mlecli.groups.algebra.elimination import Elimination
from mlecli.groups.algebra.indicators import Indicators, shared_out
from mlecli.groups.joint_mode import Position, Sweep
from mlecli.groups.random.marginal import (
    Appraisal,
    MarginalLikelihood,
    ScaledElimination,
    given_spreads,
)
from mlecli.likelihoods import Likelihood
from mlecli.rows.partitions import total
from mlecli.solvers.linalg import invert

NODES = (7, 13, 23, 41, 71, 121, 201)
SETTLED = 1e-4
"""In standard errors: more nodes would move the estimates by less."""
ETA_STEP, SCALE_STEP = 1e-3, 1e-5
"""For central differences. The first is in units of the noise, where that is below 1."""
FIRST_SPREAD = 0.5
LARGEST_EXPONENT = 300.0


@dataclass(frozen=True)
class _Means:
    """Over the effects' posterior, as the nodes have it. All are of -log p, not of the loss."""

    correction: float
    """What is added to Laplace's approximation."""
    deviance: float
    slope: Floats
    """Of each row, in eta."""
    by_shapes: Floats
    by_roots: list[Floats]
    by_mode: Floats
    """The slope of the value in the mode, about which the nodes lie."""
    by_width: Floats | float
    """For each row, what multiplies the slope of log det(H) / 2, which sets their width."""


@dataclass(frozen=True)
class Integrated(MarginalLikelihood):
    unit: float
    """Of eta."""
    nodes: int = 1

    @property
    def leading(self) -> int:
        return len(self.panel.x) + self.likelihood.shape_count

    @property
    def method(self) -> str:
        if self.nodes == 1:
            return "Laplace's approximation"
        return f"adaptive quadrature with {self.nodes} nodes"

    def start(self, weights: Floats) -> Floats:
        scale = [math.log(self.likelihood.factor)] if self.likelihood.estimates_scale else []
        return np.asarray(
            np.r_[weights, self.likelihood.off_boundary(), scale, self.spreads.even(FIRST_SPREAD)]
        )

    def refined(self, here: Appraisal, hessian: Floats) -> "Integrated | None":
        if not 1 < self.nodes < NODES[-1]:
            return None
        finer = replace(self, nodes=NODES[NODES.index(self.nodes) + 1])
        change = finer.at(here.point, here).gradient - here.gradient
        moved = invert(hessian + self.charge.ridge).root @ change
        return finer if np.linalg.norm(moved) > SETTLED else None

    def remarks(self) -> Iterator[str]:
        if self.nodes == NODES[-1]:
            yield (
                f"The quadrature took its most nodes, {self.nodes}, so the estimates may be off by "
                "more than the certificate says: the spread is very large beside a level's rows."
            )

    def at(self, point: Floats, near: Appraisal | None = None) -> Appraisal:
        panel, likelihood, weights = (
            self.panel,
            self.likelihood_at(point),
            point[: len(self.panel.x)],
        )
        roots = [self.unit * root for root in self.spreads.roots(point[self.first_spread :])]
        held = replace(panel, x=panel.x[:0], offset=panel.offset + weights @ panel.x)
        problem = given_spreads(held, likelihood, roots, self.tiling)
        z, factor = problem.panel.z, likelihood.factor
        mode = problem.solve(problem.position(weights[:0], self._first_effects(roots, near)))
        at, footing = mode.at, mode.last.footing
        assert isinstance(footing.solver, ScaledElimination)
        elimination = footing.solver.elimination
        curvature, pulls = footing.curvature / factor, elimination.pulls
        means = self._at_the_mode(at, z) if self.nodes == 1 else self._at_nodes(at, elimination)

        slopes, bends, twists = self._derivatives(at, curvature)
        variances = means.by_width * elimination.variances()
        through_determinant = variances * twists[0] / 2
        adjoint = elimination.solve((z.sums(through_determinant) + means.by_mode)[None])[0]
        carried = z.times(adjoint)
        through_mode = through_determinant - curvature * carried
        by_roots = zip(
            means.by_roots,
            self._determinant_slopes(pulls, means.by_width * curvature),
            self._outer(panel.z.sums(through_mode), at.effects),
            self._outer(-panel.z.sums(slopes), adjoint),
            strict=True,
        )
        gradient = [
            panel.x @ (means.slope + through_mode),
            means.by_shapes + twists[1:] @ variances / 2 - bends[1:] @ carried,
        ]
        if likelihood.estimates_scale:
            in_proportion = means.deviance + variances @ curvature / 2 - carried @ slopes
            gradient.append(np.array([-in_proportion - self._normaliser_slope(likelihood)]))
        gradient.append(
            self.unit * self.spreads.gradient([np.sum(each, axis=0) for each in by_roots])
        )

        value = (at.effects @ at.effects + elimination.log_determinant) / 2 + means.correction
        value -= likelihood.log_likelihood(at.deviance, panel.weight.sum())
        used = [(np.eye(len(each.T)) - each).sum(axis=0) for each in elimination.covariances]
        swept = partial(Sweep.none(panel.x, z).again, z, elimination, curvature, 1.0, 0.0)
        return Appraisal(
            point,
            float(value),
            np.concatenate(gradient),
            -float(value),
            weights,
            likelihood,
            at.deviance,
            at.eta,
            roots,
            at.effects,
            elimination,
            curvature,
            used,
            swept,
        )

    def _first_effects(self, roots: list[Floats], near: Appraisal | None) -> Floats:
        """Those of `near`, scaled down where a root has grown: an overshoot is slow to undo."""
        if near is None:
            return np.zeros(self.panel.z.size)
        effects = near.effects.copy()
        for part, before, now in zip(self.panel.z.split(effects), near.roots, roots, strict=True):
            part *= min(np.linalg.norm(before) / (np.linalg.norm(now) or 1.0), 1.0)
        return effects

    def _derivatives(self, at: Position, curvature: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's slope in eta; and the first and second derivatives in eta of its slopes."""
        panel, factor = self.panel, at.likelihood.factor
        step = ETA_STEP
        if at.likelihood.link_function.in_target_units:
            step /= math.sqrt(np.abs(curvature).sum() / panel.weight.sum())
        above, below = (
            at.likelihood.deviance_and_slope(at.eta[None] + way * step, panel.response)[1]
            * (panel.weight / factor)
            for way in (1, -1)
        )
        slopes = at.slopes / factor
        return slopes[0], (above - below) / (2 * step), (above + below - 2 * slopes) / step**2

    def _normaliser_slope(self, likelihood: Likelihood) -> float:
        """Of the log-likelihood of a perfect fit, in log c."""
        factors = likelihood.factor * np.exp([SCALE_STEP, -SCALE_STEP])
        above, below = (likelihood.with_factor(each).log_likelihood(0.0, 1.0) for each in factors)
        return float(self.panel.weight.sum()) * (above - below) / (2 * SCALE_STEP)

    def _at_the_mode(self, at: Position, z: Indicators) -> _Means:
        factor = at.likelihood.factor
        slopes = at.slopes / factor
        by_roots = self._outer(self.panel.z.sums(slopes[0]), at.effects)
        by_mode = z.sums(slopes[0]) + at.effects
        by_shapes = slopes[1:].sum(axis=1)
        return _Means(0.0, at.deviance / factor, slopes[0], by_shapes, by_roots, by_mode, 1.0)

    def _at_nodes(self, at: Position, elimination: Elimination) -> _Means:
        (member,), panel, likelihood = elimination.z.members, self.panel, at.likelihood
        root, width = float(member.z[0, 0]), np.sqrt(elimination.own[:, 0, 0])
        reach, weight = member.times(width[None]), panel.weight / likelihood.factor
        least = member.totals(likelihood.deviance(at.eta[None], panel.response) * weight)
        least += np.square(at.effects) / 2

        def weighted(node: tuple[float, float]) -> tuple[Floats, Floats]:
            """Figures of each level, and each row's slope, times the node's share of its level."""
            place, mass = node
            effects = at.effects + place * width
            with np.errstate(all="ignore"):
                losses, slopes = likelihood.deviance_and_slope(
                    (at.eta + place * reach)[None], panel.response
                )
            slopes *= weight
            loss, (slope, *by_shapes) = member.totals(losses * weight), map(member.totals, slopes)
            rise = loss + np.square(effects) / 2 - least
            share = mass * np.exp(np.minimum(place**2 / 2 - rise, LARGEST_EXPONENT))
            pull = root * slope + effects
            figures = [np.ones(member.count), loss, slope * effects, pull, pull * place * width]
            return share * np.array([*figures, *by_shapes]), share.take(member.codes) * slopes[0]

        nodes = zip(*hermegauss(self.nodes), strict=True)
        sums, slope = total(shared_out(weighted, nodes, len(weight)))
        mass = sums[0]
        _, loss, by_root, by_mode, by_log_width, *_ = means = sums / mass
        return _Means(
            -float(np.log(mass / math.sqrt(2 * math.pi)).sum()),
            float(loss.sum()),
            slope / mass.take(member.codes),
            means[5:].sum(axis=1),
            [np.full((1, 1), by_root.sum())],
            by_mode,
            (1 - by_log_width).take(member.codes),
        )

    def improved(self, here: Appraisal) -> Floats:
        point, count, first = here.point.copy(), len(self.panel.x), self.first_spread
        point[:count] += self.on_weights.step(
            here.information, here.gradient[:count], here.weights
        )[0]
        if self.likelihood.estimates_scale:
            spare = self.panel.weight.sum() - sum(each.trace() for each in here.used)
            point[self.leading] = math.log(here.likelihood.scaled_to(here.deviance, spare).factor)
        squares = self._outer(here.effects, here.effects)
        point[first:] = self.spreads.improved(point[first:], squares, here.used)
        return point
