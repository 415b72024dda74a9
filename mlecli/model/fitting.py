"""The whole fit: design, problem, optimum, uncertainty, and the frozen result."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.data.design import Design
from mlecli.data.recipe import INTERCEPT
from mlecli.data.rows import Block, Rows
from mlecli.errors import listing
from mlecli.estimation import divergence, optimum, posing, separation, strength
from mlecli.estimation.optimum import Optimum
from mlecli.estimation.posing import Posed
from mlecli.estimation.significance import Test, Tester
from mlecli.estimation.tails import critical_value
from mlecli.inference import covariance as uncertainty
from mlecli.inference.evidence import Evidence
from mlecli.likelihoods import Additive, Likelihood, Separable, Smooth
from mlecli.model.estimates import Estimates
from mlecli.model.fitted import Fitted
from mlecli.model.parts import (
    Certificate,
    Counts,
    Estimate,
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
        return self.tuned.scale or self.scale_at(self.excess)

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
        totals, level = design.totals, options.inference.level
        aic, bic = self.criteria()
        model_test, term_tests = self._tests()
        chosen = {
            "target": options.columns.target is None and options.columns.formula is None,
            "noise": options.noise is None,
            "scale": options.inference.sigma is None,
        }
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
            uncertainty=self._uncertainty(),
            model_test=model_test,
            term_tests=term_tests,
            optimizer=Certificate(solution.method, solution.iterations, solution.optimality),
            notes=tuple(self._notes([model_test, *term_tests])),
            defaults=tuple(name for name, default in chosen.items() if default),
            exponentiate=options.inference.exponentiate,
            target_spread=design.target_spread,
            predictor=self._predictor(),
            level=level,
            distribution=self._distribution(),
        )

    def _uncertainty(self) -> Uncertainty | None:
        if (covariance := self.estimates.covariance) is None:
            return None
        return Uncertainty(
            covariance.kind,
            self.options.inference.level,
            covariance.freedom,
            self.design.clusters,
            covariance.freedoms is not None,
            covariance.contradiction.what if covariance.contradiction else None,
        )

    def _notes(self, tests: Sequence[Test | None]) -> Iterator[str]:
        yield from (*self.design.notes, *self.estimates.notes(), *self.tuned.notes)
        untested: dict[str, list[str]] = {}
        for test in tests:
            if test is not None and test.reason is not None:
                untested.setdefault(test.reason, []).append(test.term)
        for reason, terms in untested.items():
            yield f"No test of {listing(terms)}: {reason}."
        if self.exact:
            note = "The fit passes through every point, so no noise is left to test against."
            if self.design.recipe.features:
                note += (
                    f" If {self.design.recipe.target.name} is computed from other columns, name "
                    "the real target with -y, or leave them out with --drop."
                )
            yield note
        if self.sampling and self.options.prior.prior is not None:
            yield "Sampling weights give no posterior, so there are no standard errors."

    def _distribution(self) -> tuple[Estimate, ...]:
        """With no features: the distribution's own parameters."""
        likelihood, covariance = self.design.likelihood, self.estimates.covariance
        if self.design.recipe.terms != [INTERCEPT] or self.found.separation:
            return ()
        level, eta = self.options.inference.level, self.estimates.values
        moves = None
        if covariance is not None and not self.estimates.unsupported.any():
            freedom = (
                covariance.freedom if covariance.freedoms is None else covariance.freedoms.min()
            )
            moves = critical_value(level, freedom) * np.vstack([*self.estimates.root_slabs()])
        # The scale's interval is the model's own, which holds only for independent, equal rows.
        trusted = not (self.sampling or self.design.clusters or self.options.inference.sigma)
        n = self.design.totals.n if trusted and self.design.totals.n > 1 else None
        return tuple(
            Estimate(name, None, value, None, finite(low), finite(high))
            for name, value, low, high in likelihood.described(eta, moves, self.scale, n, level)
        )

    @property
    def sampling(self) -> bool:
        return self.design.recipe.weights_are == "sampling"

    def criteria(self) -> tuple[float | None, float | None]:
        """AIC and BIC, which need a true likelihood and no prior."""
        if self.options.prior.prior is not None or self.sampling:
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
        if solution.inverse is not None and found.separation is None and not self.sampling:
            measure = Evidence(design, found.problem, self.options.inference.sigma)
            evidence = measure.at(
                found.strength, solution.beta, self.excess, solution.inverse, self.scale
            )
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
            settings.prior_scale is not None,
        )

    def _metrics(self) -> dict[str, float | None]:
        likelihood, baseline = self.design.likelihood, self.baseline[1]
        quadratic = isinstance(likelihood, Smooth) and likelihood.quadratic
        explained = 1 - self.excess / baseline if baseline > 0 else None
        metrics = {"r2" if quadratic else "pseudo_r2": explained}
        if likelihood.labelled:
            count = partial(_rightly_labelled, likelihood, self.found.beta)
            right, shares = self.rows_with_limit().sum(count, 2 * likelihood.outputs)
            metrics["accuracy"] = right / self.design.totals.n
            metrics["majority_rate"] = float(shares.max()) / self.design.totals.n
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
        valid = self.estimates.covariance is not None and not self.estimates.unsupported.any()
        if not valid or found.beta.size > LARGEST_SAVED_COVARIANCE:
            return predictor
        return replace(
            predictor, covariance_root=as_rows(np.vstack([*self.estimates.root_slabs()]))
        )


def _rightly_labelled(likelihood: Likelihood, beta: Floats, block: Block) -> tuple[float, Floats]:
    """The weight of the rows whose likeliest label is their own, and that of each label."""
    right = likelihood.likeliest(block.eta(beta)) == block.y
    labels = np.bincount(block.y.astype(np.intp), block.weight, len(likelihood.classes))
    return float(block.weight @ right), labels.astype(np.float64)
