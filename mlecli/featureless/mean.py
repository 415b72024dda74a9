"""A prior on a column's mean. Measured from the prior's own mean, the intercept is one more weight.

So the fit is the usual one. The posterior holds the noise scale and the shapes at their fitted
values. It is normal if the noise and the prior both are, and is otherwise summed over a fine grid.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.integrate import cumulative_trapezoid

from mlecli.arrays import Floats
from mlecli.design import building
from mlecli.design.building import Design, Survey
from mlecli.design.used_rows import UsedRows
from mlecli.errors import BadInput, NoEstimate
from mlecli.featureless import bayes_curves
from mlecli.featureless.request import check_bare
from mlecli.fitting.fitter import Fitter
from mlecli.inference.covariance import check_request
from mlecli.model.fitted import Fitted
from mlecli.model.update import Update, Updated
from mlecli.optimum import formulation, solving
from mlecli.optimum.formulation import Formulation
from mlecli.options import Options
from mlecli.priors import PRIORS
from mlecli.rows.block import Block
from mlecli.solvers.problem import Penalty
from mlecli.tails import critical_value

NEGLIGIBLE_FALL = 25.0
"""In log density: the grid ends there."""
GRID_CELLS, GRID_POINTS = 100_000_000, (601, 20_001)
"""The grid has as many points as make the first with the rows, within the second."""


def formulated(surveyed: Survey, options: Options) -> tuple[Design, Formulation]:
    check_bare(surveyed.used.recipe, "--prior-mean")
    design, centre = building.build(surveyed, options), float(options.prior.prior_mean or 0.0)
    likelihood = design.likelihood
    if not (likelihood.link_function.in_target_units and likelihood.summed):
        raise BadInput(
            f"--prior-mean does not suit {likelihood.name} noise.",
            "Use gaussian, laplace or student noise; or for labels, --prior beta or dirichlet.",
        )
    check_request(design, options)
    rows = design.rows.then(partial(_lowered, centre - design.scaling.target_shift))
    scaling = replace(design.scaling, target_shift=centre)
    design = replace(design, rows=rows, intercept_rows=rows, scaling=scaling)
    problem, unit = formulation.intercept_only(design), likelihood.unit(design.target_spread)
    prior = PRIORS[str(options.prior.prior)].of(unit, options.prior.settings)
    penalty = Penalty(*(weight * problem.is_weight for weight in prior.weights))
    setup = Formulation(replace(problem, penalty=penalty), np.ones(1), np.zeros(1, bool), {})
    return design, replace(setup, prior=prior)


def _lowered(by: float, block: Block) -> Block:
    return replace(block, y=block.y - by)


@dataclass(frozen=True)
class MeanFit:
    """Its intercepts are measured from the prior's mean."""

    fitter: Fitter

    @classmethod
    def of(cls, surveyed: Survey, options: Options) -> "MeanFit":
        design, setup = formulated(surveyed, options)
        return cls(Fitter.formulated(design, options, setup))

    @property
    def _peak(self) -> float:
        return float(self.fitter.optimum.beta[0, 0])

    @cached_property
    def _mle(self) -> float | None:
        with suppress(NoEstimate):
            return float(solving.solve(formulation.intercept_only(self.fitter.design)).beta[0, 0])
        return None

    @property
    def _rate(self) -> float:
        return self.fitter.optimum.strength / self.fitter.likelihood.factor

    def _log_likelihoods(self, points: Floats) -> Floats:
        design = self.fitter.design
        own = bayes_curves.log_likelihoods(design.rows, self.fitter.likelihood, points)
        return own + design.totals.best_log_likelihood

    def _log_priors(self, points: Floats) -> Floats:
        prior = self.fitter.setup.prior
        assert prior is not None
        penalty = prior.weights[0] * np.abs(points) + prior.weights[1] * np.square(points)
        return np.asarray(prior.log_normaliser(self._rate) - self._rate * penalty)

    def _log_joint(self, points: Floats) -> Floats:
        return self._log_likelihoods(points) + self._log_priors(points)

    def _reaches(self, peak: float) -> Floats:
        return bayes_curves.reaches(
            peak, self.fitter.design.target_spread or self.fitter.likelihood.scale
        )

    @property
    def _conjugate(self) -> bool:
        return self.fitter.likelihood.quadratic and not self.fitter.setup.problem.penalty.sparse

    def _posterior(self, level: float) -> tuple[float, ...]:
        """Its mean, standard deviation and interval, and the log evidence."""
        if self._conjugate:
            variance = float(self.fitter.estimates.errors[0, 0]) ** 2
            reach, peak = critical_value(level, None) * variance**0.5, self._peak
            evidence = self._log_joint(np.array([peak]))[0] + math.log(2 * math.pi * variance) / 2
            return peak, variance**0.5, peak - reach, peak + reach, evidence
        points = self._reaches(self._peak)
        count = int(np.clip(GRID_CELLS // self.fitter.design.rows.shape.rows, *GRID_POINTS))
        ends = bayes_curves.span(points, self._log_joint(points), NEGLIGIBLE_FALL)
        # The prior's corner and the peak are points of the grid.
        grid = np.union1d(np.linspace(*ends, count), np.clip([0, self._peak], *ends))
        logarithms = self._log_joint(grid)
        density = np.exp(logarithms - logarithms.max())
        below = cumulative_trapezoid(density, grid, initial=0)
        mean = np.trapezoid(density * grid, grid) / below[-1]
        variance = np.trapezoid(density * np.square(grid - mean), grid) / below[-1]
        low, high = np.interp([(1 - level) / 2, (1 + level) / 2], below / below[-1], grid)
        return mean, variance**0.5, low, high, logarithms.max() + math.log(below[-1])

    def curves(self) -> tuple[bayes_curves.BayesCurves, ...]:
        parts = []
        for peak, curve in (
            (self._peak, self._log_joint),
            (self._mle or self._peak, self._log_likelihoods),
            (0.0, self._log_priors),
        ):
            ends = bayes_curves.span(
                points := self._reaches(peak), curve(points), bayes_curves.SHOWN_FALL / 2
            )
            parts.append(np.linspace(*ends, bayes_curves.POINTS))
        grid = np.unique(parts)
        grid = np.union1d(grid, np.linspace(grid[0], grid[-1], bayes_curves.POINTS))
        likelihood, prior = self._log_likelihoods(grid), self._log_priors(grid)
        centre = self.fitter.design.scaling.target_shift
        return (
            bayes_curves.BayesCurves("mu", grid + centre, likelihood, prior, likelihood + prior),
        )

    def frozen(self, used: UsedRows) -> Fitted:
        if self.fitter.exact and not self.fitter.likelihood.factor:
            raise NoEstimate(
                "Every value is the prior's mean, so no noise is left to weigh them by.",
                "Fix gaussian noise with --sigma.",
            )
        model, centre = self.fitter.frozen(used), self.fitter.design.scaling.target_shift
        assert model.prior is not None
        mean, spread, low, high, evidence = map(float, self._posterior(model.level))
        mle = None if self._mle is None else centre + self._mle
        figures = centre + self._peak, centre + mean, spread, centre + low, centre + high
        scale = "" if model.prior.scale is None else f", {model.prior.scale:.6g}"
        after = (
            f"Gaussian({centre + mean:.6g}, {spread:.6g})" if self._conjugate else "by quadrature"
        )
        update = Update(
            (Updated("mu", centre, mle, *figures),),
            f"{model.prior.name.capitalize()}({centre:.10g}{scale})",
            after,
            self._conjugate,
        )
        mu, *others = model.distribution
        return replace(
            model,
            prior=replace(model.prior, log_evidence=evidence, standardized=False),
            distribution=(replace(mu, ci_low=centre + low, ci_high=centre + high), *others),
            update=update,
        )
