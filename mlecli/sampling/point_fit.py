"""The mode: it shows that the posterior exists, starts the chains, and is reported too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.design.used_rows import UsedRows
from mlecli.errors import BadInput, NoEstimate, listing
from mlecli.fitting.fitter import Fitter
from mlecli.inference import covariance
from mlecli.likelihoods import Likelihood
from mlecli.likelihoods.assumptions import Exponential
from mlecli.model.fitted import Fitted
from mlecli.optimum import formulation
from mlecli.optimum.formulation import Formulation
from mlecli.options import Options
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
    if design.recipe.groups:
        raise BadInput("sample does not take groups.", "Name their columns in --categorical.")
    if design.recipe.weights_are == "sampling":
        raise BadInput(
            f"{design.recipe.weights!r} holds sampling weights, which give no posterior.",
            "Use mlecli fit, whose errors are robust, or --weights-are counts if they are counts.",
        )
    if not likelihood.unit(design.target_spread):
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

    @property
    def noise(self) -> Exponential | None:
        return self.design.likelihood.spread_prior(self.unit)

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

    def _fitter(self, likelihood: Likelihood, scale: float) -> Fitter:
        """With this noise scale, and this scale for a prior that has none yet."""
        options = self.options
        if self._needs_draws and (weights := self.weights):
            strength = likelihood.factor * weights.rate_at(weights.scale or scale)
            options = replace(
                options, prior=replace(options.prior, prior_scale=None, lambda_=strength)
            )
        fitter = Fitter.formulated(self.design, options, self.setup)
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
        return model

    def notes(self) -> Iterator[str]:
        return self.first.estimates.notes()

    def featureless_priors(
        self, keys: Sequence[tuple[str, str | None]]
    ) -> dict[int, tuple[Floats, Floats]]:
        """By their places among the quantities: the density of any prior on probabilities."""
        return {}

    def coefficient_priors(self, mode: Fitted) -> Iterator[tuple[str, str]]:
        """In words."""
        recipe, prior, given = self.design.recipe, mode.prior, self.options.prior
        if prior is not None:
            words = [
                prior.name,
                *(f"{k.replace('_', ' ')} {v:g}" for k, v in prior.settings.items()),
            ]
            if given.prior_mean is not None:
                words.append(f"about {given.prior_mean:g}")
            if given.prior_scale is not None:
                words.append(f"of scale {given.prior_scale:g}")
            elif given.lambda_ is not None:
                words.append(f"of the scale that makes lambda {given.lambda_:g}")
            if not recipe.features:
                yield "mean", ", ".join(words)
                return
            words.append("on standardised columns" if prior.standardized else "on their own units")
            yield "weights", ", ".join(words)
            if prior.unpenalized:
                yield "unpenalized", f"flat: {listing(prior.unpenalized)}"
        elif recipe.features:
            yield "weights", "flat"
        if recipe.intercept:
            yield "intercept" if self.design.likelihood.lists_intercept else "cuts", "flat"


def _remedy(setup: Formulation, otherwise: str) -> str:
    if setup.has_prior:
        return f"Leave them out of --unpenalized, so that --prior covers them, or {otherwise}."
    return f"Add --prior gaussian, or {otherwise}."
