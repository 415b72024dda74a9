"""Everything that a fit found, as plain data."""

from dataclasses import dataclass
from functools import cached_property

from mlecli.data.recipe import Recipe
from mlecli.estimation.significance import Test
from mlecli.likelihoods import LIKELIHOODS, Likelihood
from mlecli.model.parts import Certificate, Counts, Estimate, Predictor, PriorFit, Uncertainty
from mlecli.model.training import Training


@dataclass(frozen=True)
class Fitted:
    noise: str
    recipe: Recipe
    rows: Counts
    estimates: tuple[Estimate, ...]
    parameters: dict[str, float | dict[str, float]]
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

    @cached_property
    def likelihood(self) -> Likelihood:
        return LIKELIHOODS[self.noise](self.recipe.classes)

    @property
    def target(self) -> str:
        return self.recipe.target.name

    @property
    def objective(self) -> float:
        return self.loss + (self.prior.strength * self.prior.penalty if self.prior else 0.0)
