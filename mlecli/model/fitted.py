"""Everything that a fit found, as plain data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from mlecli.design.recipe import Recipe
from mlecli.likelihoods import LIKELIHOODS, Likelihood
from mlecli.model.draws import Draws, Sampling
from mlecli.model.level_effects import LevelEffects
from mlecli.model.parts import (
    Certificate,
    Counts,
    Estimate,
    Predictor,
    PriorFit,
    Test,
    Training,
    Uncertainty,
)
from mlecli.model.update import Update
from mlecli.priors import PRIORS, Prior


@dataclass(frozen=True)
class Fitted:
    noise: str
    recipe: Recipe
    rows: Counts
    estimates: tuple[Estimate, ...]
    parameters: dict[str, float | dict[str, float | None] | None]
    log_likelihood: float | None
    loss: float
    prior: PriorFit | None
    aic: float | None
    bic: float | None
    metrics: dict[str, float | None]
    uncertainty: Uncertainty | None
    model_test: Test | None
    """Against the intercept alone."""
    term_tests: tuple[Test, ...]
    optimizer: Certificate
    notes: tuple[str, ...]
    defaults: tuple[str, ...]
    """Which of `target`, `noise` and `scale` were left for the fit to choose."""
    exponentiate: bool
    target_spread: float
    predictor: Predictor
    distribution: tuple[Estimate, ...] = ()
    """The likelihood's own parameters, each with its label and interval."""
    level: float = 0.95
    """Of its intervals."""
    training: Training | None = None
    """`None` in a model of format version 1, which did not keep it."""
    settings: dict[str, float | str] = field(default_factory=dict)
    """The likelihood's."""
    draws: Draws | None = None
    """From the posterior, if it was sampled. The predictor then holds their mean."""
    sampling: Sampling | None = None
    update: Update | None = None
    """For a prior with no features."""
    groups: tuple[LevelEffects, ...] = ()
    """For each of the recipe's groupings."""
    integration: str | None = None
    """How the likelihood was averaged over random effects."""

    @cached_property
    def likelihood(self) -> Likelihood:
        likelihood = LIKELIHOODS[self.noise].of(self.recipe.classes, self.settings)
        predictor = self.predictor
        return replace(likelihood, scale=predictor.noise_scale, shapes=np.array(predictor.shapes))

    @cached_property
    def drawn_likelihoods(self) -> list[Likelihood]:
        """With the noise scale and the shapes of each draw."""
        assert self.draws is not None
        return [
            replace(self.likelihood, scale=scale, shapes=np.array(shapes))
            for scale, shapes in zip(self.draws.scales, self.draws.shapes, strict=True)
        ]

    @property
    def baseline_likelihood(self) -> Likelihood:
        """That of the intercept-only fit."""
        shapes = np.array(self.predictor.baseline_shapes)
        return replace(self.likelihood, scale=self.predictor.baseline_scale, shapes=shapes)

    def prior_of(self, fit: PriorFit) -> Prior:
        return PRIORS[fit.name].of(self.likelihood.unit(self.target_spread), fit.settings)

    @property
    def listed_outputs(self) -> range:
        """Those that have estimates. Under a prior no class is the reference."""
        return range(
            0 if self.prior else self.likelihood.reference_outputs, self.likelihood.outputs
        )

    @property
    def listed_terms(self) -> list[str]:
        listed = self.likelihood.lists_intercept and not self.recipe.absorbs
        return self.recipe.terms if listed else self.recipe.terms[1:]

    def with_ratios(self) -> Self:
        """As if it had been fitted with `--exponentiate`."""
        self.likelihood.check_ratio()
        return replace(self, exponentiate=True)

    @property
    def target(self) -> str:
        return self.recipe.target.name

    @property
    def objective(self) -> float:
        return self.loss + (self.prior.strength * self.prior.penalty if self.prior else 0.0)
