"""The priors, by name."""

from mlecli.priors.elastic_net import ElasticNet
from mlecli.priors.lasso import LaplacePrior
from mlecli.priors.prior import Prior
from mlecli.priors.ridge import GaussianPrior

__all__ = ["PRIORS", "Prior"]

_ALL: list[type[Prior]] = [GaussianPrior, LaplacePrior, ElasticNet]
PRIORS = {prior.name: prior for prior in _ALL}
