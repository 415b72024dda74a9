"""The noise models, by name. Each is the class of that name in the module of that name."""

from importlib import import_module

from mlecli.likelihoods.likelihood import Likelihood
from mlecli.likelihoods.support import Response, Support

__all__ = ["LIKELIHOODS", "Likelihood", "Response", "usual_noise"]

NAMES = (
    "gaussian",
    "bernoulli",
    "categorical",
    "binomial",
    "poisson",
    "laplace",
    "uniform",
    "negative-binomial",
    "gamma",
    "tweedie",
    "lognormal",
    "student",
    "ordinal",
)


def _named(name: str) -> type[Likelihood]:
    module = import_module(f"mlecli.likelihoods.{name.replace('-', '_')}")
    kind: type[Likelihood] = getattr(module, name.title().replace("-", ""))
    return kind


LIKELIHOODS = {name: _named(name) for name in NAMES}


def usual_noise(support: Support) -> str:
    """The first that is listed for such a target."""
    return next(name for name, likelihood in LIKELIHOODS.items() if likelihood.support == support)
