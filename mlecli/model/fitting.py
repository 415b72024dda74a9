"""The whole fit: design, problem, optimum, uncertainty, and the frozen result."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.data.design import Design
from mlecli.data.rows import Block, Rows
from mlecli.estimation import divergence, optimum, posing, separation, strength, uncertainty
from mlecli.estimation.evidence import Evidence
from mlecli.estimation.optimum import Optimum
from mlecli.estimation.posing import Posed
from mlecli.estimation.significance import Test, Tester
from mlecli.likelihoods import Additive, Likelihood, Separable, Smooth
from mlecli.model.estimates import Estimates
from mlecli.model.fitted import Fitted
from mlecli.model.parts import (
    Certificate,
    Counts,
    Predictor,
    PriorFit,
    Tuning,
    Uncertainty,
    as_rows,
    finite,
)
from mlecli.options import Options
from mlecli.priors import PRIORS
from mlecli.solvers.smooth_loss import SmoothLoss

LARGEST_SAVED_COVARIANCE = 300
"""Coefficients. The matrix grows with their square, and a saved model should stay small."""


@dataclass(frozen=True)
class Fit:
    """A fit that still has its rows. `frozen` keeps what outlives them."""

    design: Design
    options: Options
    posed: Posed
    tuned: strength.Tuned

    @classmethod
    def of(cls, design: Design, options: Options) -> "Fit":
        uncertainty.check_request(design, options)
        posed = posing.pose(design, options)
        try:
            return cls(design, options, posed, strength.tune(design, posed.problem, options))
        except separation.CompleteSeparation as found:
            raise divergence.complete(design, found.direction, posed.has_prior) from None

    @property
    def found(self) -> Optimum:
        return self.tuned.optimum

    @cached_property
    def exact(self) -> bool:
        return strength.is_exact(self.design, self.found.beta, self.found.solution.excess)

    @property
    def excess(self) -> float:
        return 0.0 if self.exact else self.found.solution.excess

    def scale_at(self, excess: float) -> float:
        estimated = self.design.likelihood.estimated_scale(excess, self.design.totals.n)
        return self.options.inference.sigma or estimated

    @property
    def scale(self) -> float:
        return self.scale_at(self.excess)

    @property
    def log_likelihood(self) -> float:
        likelihood, totals = self.design.likelihood, self.design.totals
        best = totals.best_log_likelihood
        return likelihood.log_likelihood(self.excess, totals.n, self.scale) + best

    @cached_property
    def estimates(self) -> Estimates:
        covariance = uncertainty.covariance(self.design, self.found, self.options, self.scale)
        return Estimates(self.design, self.posed, self.found, covariance)

    @cached_property
    def baseline(self) -> tuple[Floats, float]:
        """The intercept-only fit, and its loss above the least."""
        design = self.design
        if not design.recipe.features:
            return self.found.beta[:, 0], self.excess
        problem = posing.intercept_only(design)
        if isinstance(design.likelihood, Smooth) and design.recipe.offset is None:
            return problem.start, float(SmoothLoss(problem).evaluate(problem.start[None]).loss[0])
        found = optimum.solve(problem)
        return found.beta[:, 0], found.solution.excess

    def rows_with_limit(self) -> Rows:
        """The design's rows, on which `found.beta` gives the fit's own predictions."""
        rows, likelihood, found = self.design.rows, self.design.likelihood, self.found.separation
        if found is None:
            return rows
        assert isinstance(likelihood, Separable)
        return rows.then(partial(separation.in_the_limit, likelihood, found.direction))

    def frozen(self, rows_read: int) -> Fitted:
        design, options, solution = self.design, self.options, self.found.solution
        totals, covariance, level = (
            design.totals,
            self.estimates.covariance,
            options.inference.level,
        )
        aic, bic = self.criteria()
        model_test, term_tests = self._tests()
        chosen = {
            "target": options.columns.target is None and options.columns.formula is None,
            "noise": options.noise is None,
            "scale": options.inference.sigma is None,
        }
        exactly = ("The fit passes through every point, so no noise is left to test against",)
        return Fitted(
            noise=design.likelihood.name,
            recipe=design.recipe,
            rows=Counts(rows_read, design.rows.shape.rows, totals.n, totals.trials),
            estimates=self.estimates.table(level, self.scale == 0),
            parameters=self._parameters(),
            log_likelihood=finite(self.log_likelihood),
            loss=self.excess + totals.least_loss,
            prior=self._prior(),
            aic=aic,
            bic=bic,
            metrics=self._metrics(),
            uncertainty=Uncertainty(covariance.kind, level, covariance.freedom, design.clusters)
            if covariance
            else None,
            model_test=model_test,
            term_tests=term_tests,
            optimizer=Certificate(solution.method, solution.iterations, solution.optimality),
            notes=(
                *design.notes,
                *self.estimates.notes(),
                *self.tuned.notes,
                *exactly * self.exact,
            ),
            defaults=tuple(name for name, default in chosen.items() if default),
            exponentiate=options.inference.exponentiate,
            target_spread=design.target_spread,
            predictor=self._predictor(),
        )

    def criteria(self) -> tuple[float | None, float | None]:
        """AIC and BIC, which are defined only with no prior."""
        if self.options.prior.prior is not None:
            return None, None
        scaled = isinstance(self.design.likelihood, Additive) and not self.options.inference.sigma
        count, deviance = int(self.posed.problem.free.sum()) + scaled, -2 * self.log_likelihood
        return finite(deviance + 2 * count), finite(
            deviance + math.log(self.design.totals.n) * count
        )

    def _parameters(self) -> dict[str, float | dict[str, float]]:
        likelihood = self.design.likelihood
        parameters: dict[str, float | dict[str, float]] = {}
        if isinstance(likelihood, Additive):
            parameters[likelihood.scale_name] = self.scale
        if self.design.recipe.terms == ["(intercept)"]:
            parameters |= likelihood.distribution(self.estimates.values[:, 0], self.scale)
        return parameters

    def _prior(self) -> PriorFit | None:
        settings, found, design = self.options.prior, self.found, self.design
        if settings.prior is None:
            return None
        factor, solution = design.likelihood.factor(self.scale), found.solution
        evidence = tuning = None
        if solution.inverse is not None and found.separation is None:
            measure = Evidence(design, found.problem, self.options.inference.sigma)
            evidence = measure.at(found.strength, solution.beta, self.excess, solution.inverse)
        if (curve := self.tuned.curve) is not None:
            means = curve.means + design.totals.least_loss / design.totals.n
            figures = as_rows(np.array([curve.strengths, means, curve.errors]))
            tuning = Tuning(len(curve.held), settings.seed, *figures)
        return PriorFit(
            settings.prior,
            found.strength,
            settings.prior_scale or PRIORS[settings.prior].scale(found.strength, factor),
            found.penalty,
            settings.standardize,
            self.tuned.chosen_by,
            int(self.posed.penalised.sum()) * design.likelihood.outputs,
            self.posed.exempt,
            tuning,
            finite(evidence),
        )

    def _metrics(self) -> dict[str, float | None]:
        likelihood, baseline = self.design.likelihood, self.baseline[1]
        quadratic = isinstance(likelihood, Smooth) and likelihood.quadratic
        explained = 1 - self.excess / baseline if baseline > 0 else None
        metrics = {"r2" if quadratic else "pseudo_r2": explained}
        if likelihood.labelled:
            count = partial(_rightly_labelled, likelihood, self.found.beta)
            (right,) = self.rows_with_limit().sum(count, 2 * likelihood.outputs)
            metrics["accuracy"] = right / self.design.totals.n
        return metrics

    def _tests(self) -> tuple[Test | None, tuple[Test, ...]]:
        covariance, outputs = self.estimates.covariance, self.design.likelihood.outputs
        if covariance is None or self.options.prior.prior is not None or not self.scale:
            return None, ()
        rank, intercepts = int(self.posed.problem.free.sum()), max(outputs - 1, 1)
        tester, overall = Tester(self.design, self.found, covariance, rank), None
        if self.design.recipe.intercept and rank > intercepts:
            overall = tester.all_features(self.baseline[1], intercepts)
        return overall, tester.each_feature() if self.options.inference.test_terms else ()

    def _predictor(self) -> Predictor:
        scaling, found, (baseline, excess) = self.design.scaling, self.found, self.baseline
        predictor = Predictor(
            tuple(scaling.shift.tolist()),
            tuple(scaling.scale.tolist()),
            scaling.target_shift,
            scaling.offset_shift,
            as_rows(found.beta),
            self.scale,
            tuple(baseline.tolist()),
            self.scale_at(excess),
            as_rows(found.separation.direction) if found.separation else None,
        )
        if self.estimates.covariance is None or found.beta.size > LARGEST_SAVED_COVARIANCE:
            return predictor
        return replace(
            predictor, covariance_root=as_rows(np.vstack([*self.estimates.root_slabs()]))
        )


def _rightly_labelled(likelihood: Likelihood, beta: Floats, block: Block) -> tuple[float]:
    return (float(block.weight @ (likelihood.likeliest(block.eta(beta)) == block.y)),)
