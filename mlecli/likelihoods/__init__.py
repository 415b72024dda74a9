"""The noise models, by name."""

from mlecli.likelihoods.base import Additive, Likelihood, Response, Separable, Smooth
from mlecli.likelihoods.bernoulli import Bernoulli
from mlecli.likelihoods.binomial import Binomial
from mlecli.likelihoods.categorical import Categorical
from mlecli.likelihoods.gaussian import Gaussian
from mlecli.likelihoods.laplace import Laplace
from mlecli.likelihoods.poisson import Poisson
from mlecli.likelihoods.uniform import Uniform

__all__ = ["LIKELIHOODS", "Additive", "Likelihood", "Response", "Separable", "Smooth"]

_ALL: list[type[Likelihood]] = [
    Gaussian,
    Bernoulli,
    Categorical,
    Binomial,
    Poisson,
    Laplace,
    Uniform,
]
LIKELIHOODS = {likelihood.name: likelihood for likelihood in _ALL}
