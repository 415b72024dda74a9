"""Bayes' rule for a fit with no features: each parameter before and after the data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Updated:
    name: str
    prior_mean: float
    mle: float | None
    map: float
    mean: float
    """This and the next three are the posterior's."""
    std_dev: float
    ci_low: float
    ci_high: float
    count: float | None = None
    """Of the outcome, in the data."""
    prior_count: float | None = None


@dataclass(frozen=True)
class Update:
    parameters: tuple[Updated, ...]
    """For a coin, the modelled outcome comes first."""
    prior: str
    posterior: str
    """This and the prior are distributions, in words."""
    exact: bool
    """Whether the two are conjugate. If not, the figures come by quadrature."""

    @property
    def is_sound(self) -> bool:
        return min((each.std_dev for each in self.parameters), default=0) > 0
