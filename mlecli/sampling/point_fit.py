"""The mode: it shows that the posterior exists, starts the chains, and is reported too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.design.used_rows import UsedRows
from mlecli.errors import BadInput, MlecliError, NoEstimate, listing
from mlecli.fitting.fitter import Fitter
from mlecli.groups import fitter_for
from mlecli.inference import covariance
from mlecli.likelihoods import Likelihood
from mlecli.likelihoods.assumptions import Exponential
from mlecli.model.fitted import Fitted
from mlecli.optimum import formulation
from mlecli.optimum.formulation import Formulation
from mlecli.options import Options
from mlecli.priors import Prior
from mlecli.sampling.group_terms import GroupTerms
from mlecli.sampling.scales import WeightPrior

PRIOR_SCALE = "prior scale"
GUESS = 0.4
"""Of its prior's mean: the first guess at a spread."""


def check_request(design: Design, options: Options) -> None:
    likelihood = design.likelihood
    covariance.check_request(design, options)
    if not likelihood.summed or not likelihood.has_density:
        why = "its likelihood has hard edges" if likelihood.has_density else "it has no likelihood"
        raise BadInput(
            f"sample does not take this {likelihood.name} noise: {why}.",
            "Use mlecli fit, or another --noise.",
        )
    if design.recipe.groups and likelihood.outputs > 1:
        raise BadInput(
            f"Groups do not suit {likelihood.name} noise, which has a predictor for each class.",
            "Name their columns in --categorical, with --prior gaussian.",
        )
    if design.recipe.weights_are == "sampling":
        raise BadInput(
            f"{design.recipe.weights!r} holds sampling weights, which give no posterior.",
            "Use mlecli fit, whose errors are robust, or --weights-are counts if they are counts.",
        )
    learns = options.prior.prior and not (options.prior.prior_scale or options.prior.lambda_)
    spreads = learns or likelihood.estimates_scale or likelihood.shape_count or design.recipe.groups
    if spreads and not likelihood.unit(design.target_spread):
        raise NoEstimate(
            f"The target {design.recipe.target.name!r} is constant, so the priors have no unit.",
            "Choose another --target.",
        )


def no_noise_left() -> NoEstimate:
    return NoEstimate(
        "There is no posterior: the fit passes through every point, so all of it lies at a noise "
        "scale of 0.",
        "Fix gaussian noise with --sigma, or --drop a column that gives the target away.",
    )


@dataclass(frozen=True)
class PointFit:
    design: Design
    options: Options
    setup: Formulation

    @classmethod
    def of(cls, design: Design, options: Options) -> "PointFit":
        check_request(design, options)
        setup = formulation.formulate(design, options)
        if setup.aliases:
            terms = listing(design.recipe.terms[column] for column in sorted(setup.aliases))
            raise NoEstimate(
                f"There is no posterior under a flat prior: other columns combine to give {terms}.",
                _remedy(setup, "--drop the columns that repeat others"),
            )
        return cls(design, options, setup)

    @property
    def unit(self) -> float:
        return self.design.likelihood.unit(self.design.target_spread)

    @cached_property
    def noise(self) -> Exponential | None:
        return self.design.likelihood.spread_prior(self.unit)

    @cached_property
    def group_terms(self) -> GroupTerms:
        return GroupTerms.of(self.design)

    @cached_property
    def weights(self) -> WeightPrior | None:
        if (prior := self.setup.prior) is None:
            return None
        problem, given = self.setup.problem, self.options.prior
        count = int((problem.free & ~problem.penalty.flat).sum())
        if given.prior_scale is None and given.lambda_ is None:
            return WeightPrior(prior, count, learned=Exponential(PRIOR_SCALE, self.unit))
        return WeightPrior(prior, count, given.prior_scale, given.lambda_)

    @property
    def _needs_draws(self) -> bool:
        """Whether lambda depends on a spread that is drawn."""
        if (weights := self.weights) is None or weights.strength is not None:
            return False
        return weights.learned is not None or self.noise is not None

    def _options(self, likelihood: Likelihood, scale: float) -> Options:
        """With the lambda of this noise scale, and of this scale for a prior that has none yet."""
        if not self._needs_draws or (weights := self.weights) is None:
            return self.options
        strength = likelihood.factor * weights.rate_at(weights.scale or scale)
        prior = replace(self.options.prior, prior_scale=None, lambda_=strength)
        return replace(self.options, prior=prior)

    def _fitter(self, likelihood: Likelihood, scale: float) -> Fitter:
        """It leaves out any groups."""
        fitter = Fitter.formulated(self.design, self._options(likelihood, scale), self.setup)
        if fitter.optimum.separation is not None:
            places = {place % self.design.recipe.width for place in fitter.estimates.directions}
            terms = listing(self.design.recipe.terms[column] for column in sorted(places))
            raise NoEstimate(
                "There is no posterior under a flat prior: some rows are separated, so the "
                f"likelihood never falls off in {terms}.",
                _remedy(self.setup, "merge the levels that always have one outcome"),
            )
        return fitter

    @cached_property
    def first(self) -> Fitter:
        likelihood = self.design.likelihood
        if self.noise is not None:
            factor = likelihood.at_spread(np.array(GUESS * self.noise.mean))[0]
            likelihood = likelihood.with_factor(float(factor))
        fitter = self._fitter(likelihood, GUESS * self.unit)
        if self.noise is not None and fitter.exact:
            raise no_noise_left()
        return fitter

    def start(self) -> tuple[Floats, Likelihood]:
        """The problem's coefficients, and the likelihood with its scale."""
        optimum, problem = self.first.optimum, self.setup.problem
        beta = optimum.solution.beta.copy()
        if optimum.problem.basis is not problem.basis:  # The solver chose another.
            own = problem.basis.original(np.eye(problem.width))
            found = optimum.problem.basis.original(problem.shaped(optimum.solution.beta))
            beta[: problem.weight_count] = np.linalg.solve(own.T, found.T).T.ravel()
        return beta, self.first.likelihood

    def frozen(self, used: UsedRows, typical: Likelihood, scale: float) -> Fitted:
        """The mode at the `typical` noise scale, and at this scale of a prior that learns it."""
        fitter = self._fitter(typical.rescaled(), scale) if self._needs_draws else self.first
        if self.noise is not None:
            likelihood = fitter.likelihood.with_factor(typical.factor)
            fitter = replace(fitter, tuned=replace(fitter.tuned, likelihood=likelihood))
        model = replace(fitter, options=self.options).frozen(used)
        if model.prior is not None and self.weights and self.weights.learned:
            model = replace(model, prior=replace(model.prior, chosen_by="posterior"))
        return self._with_groups(model, used, self._options(typical.rescaled(), scale))

    def _with_groups(self, pooled: Fitted, used: UsedRows, options: Options) -> Fitted:
        """Its estimates are those of `fit`, or none where that does not take this model."""
        if not self.design.recipe.groups:
            return pooled
        try:
            estimates = fitter_for(self.design, options).frozen(used).estimates
        except MlecliError:
            estimates = tuple(replace(each, estimate=None) for each in pooled.estimates)
        return replace(pooled, estimates=estimates, uncertainty=None)

    def penalty(self, beta: Floats) -> float:
        """Of (outputs, width) coefficients."""
        l1, l2 = self.setup.prior.weights if self.setup.prior else (0.0, 0.0)
        sizes = np.abs(beta) * self.setup.units
        return float(l1 * sizes.sum() + l2 * np.square(sizes).sum())

    def notes(self) -> Iterator[str]:
        return self.first.estimates.notes()

    def featureless_priors(
        self, keys: Sequence[tuple[str, str | None]]
    ) -> dict[int, tuple[Floats, Floats]]:
        """By their places among the quantities: the density of any prior on probabilities."""
        return {}

    def coefficient_priors(self) -> Iterator[tuple[str, str]]:
        """In words."""
        recipe, prior, given = self.design.recipe, self.setup.prior, self.options.prior
        if prior is not None and given.prior_mean is not None:
            yield "mean", f"{self._prior_words(prior)}, about {given.prior_mean:g}"
            return
        if prior is not None:
            units = "standardised columns" if given.standardize else "the columns' own units"
            exempt = f"; flat for {listing(self.setup.exempt)}" if self.setup.exempt else ""
            yield "weights", f"{self._prior_words(prior)}, on {units}{exempt}"
        elif recipe.features:
            yield "weights", "flat"
        if recipe.intercept:
            yield "intercept" if self.design.likelihood.lists_intercept else "cuts", "flat"
        yield from self.group_terms.words()

    def _prior_words(self, prior: Prior) -> str:
        given = self.options.prior
        words = [prior.name, *(f"{k.replace('_', ' ')} {v:g}" for k, v in prior.settings.items())]
        if given.prior_scale is not None:
            words.append(f"of scale {given.prior_scale:g}")
        elif given.lambda_ is not None:
            words.append(f"of the scale that makes lambda {given.lambda_:g}")
        return ", ".join(words)


def _remedy(setup: Formulation, otherwise: str) -> str:
    if setup.has_prior:
        return f"Leave them out of --unpenalized, so that --prior covers them, or {otherwise}."
    return f"Add --prior gaussian, or {otherwise}."
