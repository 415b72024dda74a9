"""The priors, by name."""

from mlecli.priors.base import Prior
from mlecli.priors.gaussian import GaussianPrior
from mlecli.priors.laplace import LaplacePrior

__all__ = ["PRIORS", "Prior"]

PRIORS: dict[str, Prior] = {prior.name: prior for prior in (GaussianPrior(), LaplacePrior())}
