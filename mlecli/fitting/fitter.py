"""The whole fit: design, problem, optimum, uncertainty, and the frozen result."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.design.recipe import INTERCEPT
from mlecli.design.used_rows import UsedRows
from mlecli.errors import listing
from mlecli.fitting import divergence, training
from mlecli.fitting.estimates import Estimates
from mlecli.inference import covariance as uncertainty
from mlecli.inference.significance import Tester
from mlecli.likelihoods import Likelihood
from mlecli.likelihoods.figures import Parameter, Precision
from mlecli.model.fitted import Fitted
from mlecli.model.parts import (
    LARGEST_SAVED_COVARIANCE,
    Certificate,
    Counts,
    Estimate,
    HeldOutCurve,
    Predictor,
    PriorFit,
    Test,
    Uncertainty,
    as_vectors,
    by_name,
    finite,
)
from mlecli.optimum import formulation, solving
from mlecli.optimum.formulation import Formulation
from mlecli.optimum.separation import cuts, proof
from mlecli.optimum.solving import Optimum
from mlecli.options import InferenceOptions, Options
from mlecli.rows.block import Block
from mlecli.rows.passes import Rows
from mlecli.solvers.posterior import Posterior
from mlecli.solvers.solver import solver_of
from mlecli.tuning import dispersion, strength
from mlecli.tuning.evidence import Evidence


@dataclass(frozen=True)
class Fitter:
    """A fit that still has its rows. `frozen` keeps what outlives them."""

    design: Design
    options: Options
    setup: Formulation
    tuned: strength.Strength

    @classmethod
    def of(cls, design: Design, options: Options) -> "Fitter":
        uncertainty.check_request(design, options)
        setup = formulation.formulate(design, options)
        # Any word on the errors, and any design that needs robust ones, asks for them.
        robust = design.clusters or design.recipe.weights_are == "sampling"
        if options.inference == InferenceOptions(brief=True) and not robust:
            setup = replace(setup, problem=replace(setup.problem, brief=True))
        return cls.formulated(design, options, setup)

    @classmethod
    def formulated(cls, design: Design, options: Options, setup: Formulation) -> "Fitter":
        try:
            design, setup, tuned = dispersion.tune(design, setup, options)
        except proof.CompleteSeparation as separation:
            raise divergence.complete(design, separation.direction, setup.has_prior) from None
        except cuts.SeparatedCuts as separation:
            raise divergence.between_cuts(design, separation.direction, setup.has_prior) from None
        return cls(design, options, setup, tuned)

    @property
    def optimum(self) -> Optimum:
        return self.tuned.optimum

    @cached_property
    def exact(self) -> bool:
        return strength.is_exact(self.design, self.optimum.beta, self.optimum.solution.deviance)

    @property
    def deviance(self) -> float:
        return 0.0 if self.exact else self.optimum.solution.deviance

    @cached_property
    def likelihood(self) -> Likelihood:
        """With its fitted scale and shapes."""
        scaled = self.optimum.likelihood.scaled_to(self.deviance, self.design.totals.n)
        return self.tuned.likelihood or scaled

    @property
    def log_likelihood(self) -> float:
        totals = self.design.totals
        return self.likelihood.log_likelihood(self.deviance, totals.n) + totals.best_log_likelihood

    @cached_property
    def estimates(self) -> Estimates:
        covariance = uncertainty.covariance(
            self.design, self.optimum, self.likelihood, self.options
        )
        return Estimates(self.design, self.setup, self.optimum, covariance)

    @cached_property
    def baseline(self) -> tuple[Floats, float, Likelihood]:
        """The intercept-only fit, its deviance, and its likelihood."""
        design = self.design
        if not (design.recipe.features or design.recipe.groups):
            return self.optimum.beta[:, 0], self.deviance, self.likelihood
        problem, likelihood = formulation.intercept_only(design), design.likelihood
        starts_there = solver_of(likelihood).has_hessian and problem.is_weight.all()
        if starts_there and design.recipe.offset is None:
            beta, deviance = problem.start, Posterior(problem).evaluate(problem.start[None]).loss[0]
        else:
            alone = solving.solve(problem)
            beta, deviance, likelihood = alone.beta[:, 0], alone.solution.deviance, alone.likelihood
        return beta, float(deviance), likelihood.scaled_to(float(deviance), design.totals.n)

    def rows_with_limit(self) -> Rows:
        """The design's rows, on which `optimum.beta` gives the fit's own predictions."""
        rows, likelihood, optimum = (
            self.design.rows,
            self.design.likelihood,
            self.optimum.separation,
        )
        if optimum is None:
            return rows
        return rows.then(partial(proof.in_the_limit, likelihood, optimum.direction))

    def frozen(self, used: UsedRows) -> Fitted:
        design, options, solution = self.design, self.options, self.optimum.solution
        totals, level = design.totals, options.inference.level
        aic, bic = self.criteria()
        aliases = list(self.setup.aliases.values())
        usual, own = self._parameters()
        model_test, term_tests = self._tests()
        chosen = {
            "target": options.columns.target is None and options.columns.formula is None,
            "noise": options.noise is None,
            "scale": design.likelihood.estimates_scale,
        }
        return Fitted(
            noise=design.likelihood.name,
            recipe=design.recipe,
            rows=Counts(used.table.rows_read, design.rows.shape.rows, totals.n, totals.trials),
            estimates=self.estimates.table(level, self.likelihood.scale == 0),
            parameters=by_name(self.likelihood.in_json([*own, *usual])),
            log_likelihood=finite(self.log_likelihood),
            loss=self.deviance + totals.least_loss,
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
            distribution=tuple(map(_as_estimate, [*usual, *own])),
            training=training.remember(used, options.reading.na, aliases, self.optimum.separation),
            settings=self.likelihood.settings,
        )

    def _uncertainty(self) -> Uncertainty | None:
        if (covariance := self.estimates.covariance) is None:
            return None
        return Uncertainty(
            covariance.kind,
            self.options.inference.level,
            covariance.freedom,
            self.design.clusters if covariance.kind == "clustered" else 0,
            covariance.freedoms is not None,
            covariance.contradiction,
        )

    def _notes(self, tests: Sequence[Test | None]) -> Iterator[str]:
        yield from (*self.design.notes, *self.estimates.notes(), *self.tuned.notes)
        yield from self.likelihood.remarks()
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
        if self.optimum.solution.bounded:
            others = "the evidence" if self.setup.has_prior else "tests"
            yield (
                f"Standard errors and {others} take longer than the fit with this many "
                "coefficients. Add --se model for them."
            )
        if self.sampling and self.options.prior.prior is not None:
            yield "Sampling weights give no posterior, so there are no standard errors."

    def _parameters(self) -> tuple[list[Parameter], list[Parameter]]:
        """The distribution's usual ones, if there are no features; and the likelihood's own."""
        design, estimates, level = self.design, self.estimates, self.options.inference.level
        alone = design.recipe.terms == [INTERCEPT] and not design.recipe.groups
        moves = estimates.moves(level) if alone or self.likelihood.shapes.size else None
        precision = Precision(level, moves, self._spare, design.totals.n)
        intercept = np.nan if 0 in estimates.directions else float(estimates.values[0, 0])
        usual = self.likelihood.distribution(estimates.values, precision) if alone else ()
        return list(usual), list(self.likelihood.parameters(intercept, precision))

    @property
    def _spare(self) -> float | None:
        """For the scale's interval, which is for independent rows that count alike."""
        design, covariance = self.design, self.estimates.covariance
        uneven = self.sampling or design.clusters or self.setup.prior
        doubted = covariance is not None and covariance.contradiction
        return None if uneven or doubted else max(design.totals.n - self._rank, 0)

    @property
    def _parameter_count(self) -> int:
        return int(self.setup.problem.free.sum()) + self.likelihood.estimates_scale

    @property
    def _rank(self) -> int:
        return int((self.setup.problem.free & self.setup.problem.is_weight).sum())

    @property
    def sampling(self) -> bool:
        return self.design.recipe.weights_are == "sampling"

    def criteria(self) -> tuple[float | None, float | None]:
        """AIC and BIC, which need a true likelihood and no prior."""
        if self.options.prior.prior is not None or self.sampling:
            return None, None
        count, misfit = self._parameter_count, -2 * self.log_likelihood
        return finite(misfit + 2 * count), finite(misfit + math.log(self.design.totals.n) * count)

    def _prior(self) -> PriorFit | None:
        settings, optimum, design = self.options.prior, self.optimum, self.design
        if (prior := self.setup.prior) is None:
            return None
        factor, solution = self.likelihood.factor, optimum.solution
        evidence = tuning = None
        if solution.inverse is not None and optimum.separation is None and not self.sampling:
            measure = Evidence(design, optimum.problem)
            evidence = measure.at(
                optimum.strength, solution.beta, self.deviance, solution.inverse, self.likelihood
            )
        if (curve := self.tuned.curve) is not None:
            means = curve.means + design.totals.least_loss / design.totals.n
            figures = as_vectors(np.array([curve.strengths, means, curve.errors]))
            tuning = HeldOutCurve(len(curve.held), settings.seed, *figures)
        return PriorFit(
            prior.name,
            optimum.strength,
            settings.prior_scale or prior.scale(optimum.strength / factor if factor else math.inf),
            optimum.penalty,
            settings.standardize,
            self.tuned.chosen_by,
            int(self.setup.penalised.sum()) * design.likelihood.outputs,
            self.setup.exempt,
            tuning,
            finite(evidence),
            settings.prior_scale is not None,
            prior.settings,
        )

    def _metrics(self) -> dict[str, float | None]:
        likelihood, baseline = self.likelihood, self.baseline[1]
        explained = likelihood.explained(self.deviance, baseline, self.design.totals.n)
        metrics = {"r2" if likelihood.quadratic else "pseudo_r2": explained}
        if likelihood.support.labelled:
            count = partial(_rightly_labelled, likelihood, self.optimum.beta)
            right, shares = self.rows_with_limit().sum(count, 2 * likelihood.outputs)
            metrics["accuracy"] = right / self.design.totals.n
            metrics["majority_rate"] = float(shares.max()) / self.design.totals.n
        return metrics

    def _tests(self) -> tuple[Test | None, tuple[Test, ...]]:
        covariance, likelihood = self.estimates.covariance, self.likelihood
        if covariance is None or self.options.prior.prior is not None or not likelihood.scale:
            return None, ()
        rank, intercepts = self._rank, likelihood.outputs - likelihood.reference_outputs
        tester, overall = self._tester(covariance), None
        if self.design.recipe.intercept and rank > intercepts:
            overall = tester.all_features(self.baseline[1], intercepts)
        return overall, tester.each_feature() if self.options.inference.test_terms else ()

    def _tester(self, covariance: uncertainty.Covariance) -> Tester:
        return Tester(self.design, self.optimum, covariance, self._rank)

    def _predictor(self) -> Predictor:
        scaling, optimum, (baseline, _, alone) = self.design.scaling, self.optimum, self.baseline
        predictor = Predictor(
            tuple(scaling.shift.tolist()),
            tuple(scaling.scale.tolist()),
            scaling.target_shift,
            scaling.offset_shift,
            as_vectors(optimum.beta),
            self.likelihood.scale,
            tuple(baseline.tolist()),
            alone.scale,
            as_vectors(optimum.separation.direction) if optimum.separation else None,
            shapes=tuple(self.likelihood.shapes.tolist()),
            baseline_shapes=tuple(alone.shapes.tolist()),
        )
        valid = self.estimates.covariance is not None and not self.estimates.unsupported.any()
        if not valid or optimum.beta.size > LARGEST_SAVED_COVARIANCE:
            return predictor
        root = as_vectors(np.vstack([*self.estimates.root_slabs()]))
        shape_root = as_vectors(self.estimates.shape_root) if predictor.shapes else ()
        return replace(predictor, covariance_root=root, shape_root=shape_root)


def _as_estimate(parameter: Parameter) -> Estimate:
    name, value, low, high, label = parameter
    return Estimate(name, label, finite(value), None, finite(low), finite(high))


def _rightly_labelled(likelihood: Likelihood, beta: Floats, block: Block) -> tuple[float, Floats]:
    """The weight of the rows whose likeliest label is their own, and that of each label."""
    right = likelihood.likeliest(block.eta(beta)) == block.y
    labels = np.bincount(block.y.astype(np.intp), block.weight, len(likelihood.classes))
    return float(block.weight @ right), labels.astype(np.float64)
