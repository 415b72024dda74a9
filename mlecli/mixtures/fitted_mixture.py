"""Everything that a search for a mixture found, as plain data in the columns' own units."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlecli.design.recipe import Recipe
from mlecli.mixtures.gaussians import FULL, Gaussians
from mlecli.mixtures.mixture_options import COVARIANCES
from mlecli.model.parts import Certificate, Counts, Training, Vector

DOUBTFUL = 0.8
"""A row is in doubt if its likeliest component has a smaller probability than this."""


@dataclass(frozen=True)
class Component:
    weight: float
    mean: Vector
    covariance: tuple[Vector, ...]

    @property
    def spreads(self) -> list[float]:
        return [row[j] ** 0.5 for j, row in enumerate(self.covariance)]


@dataclass(frozen=True)
class Assignment:
    """How surely rows belong to their likeliest components. Rows count by their weights."""

    shares: Vector
    """Of the rows, by their likeliest component."""
    certainties: tuple[float | None, ...]
    """The mean probability of each component in those rows; None if it has none."""
    certainty: float
    doubtful: float
    """The share of the rows that are in doubt."""


@dataclass(frozen=True)
class Rival:
    """The best that was found with one number of components and one form of covariance."""

    k: int
    covariance: str
    parameters: int
    log_likelihood: float | None
    bic: float | None
    behind: float | None
    """The winner, in BIC. None if no start gave an estimate."""
    starts: int
    reached: int
    collapsed: int


@dataclass(frozen=True)
class FittedMixture:
    recipe: Recipe
    rows: Counts
    covariance: str
    components: tuple[Component, ...]
    """The largest first."""
    single: Component
    """The one Gaussian that fits the rows best."""
    log_likelihood: float
    k_means_loss: float
    """The squared distances of the standardised rows to their nearest means, summed."""
    assignment: Assignment
    rivals: tuple[Rival, ...]
    """The best first, which is this mixture."""
    optimizer: Certificate
    training: Training
    notes: tuple[str, ...]

    @property
    def k(self) -> int:
        return len(self.components)

    @property
    def columns(self) -> list[str]:
        return self.recipe.predictors

    @property
    def bic(self) -> float | None:
        """None under sampling weights."""
        return self.rivals[0].bic

    @cached_property
    def gaussians(self) -> Gaussians:
        return as_gaussians(self.components)

    def check(self) -> None:
        """Of a saved model. Raises ValueError with the name of a part that is wrong."""
        every, best = as_gaussians((*self.components, self.single)), self.rivals[0]
        width, assignment = len(self.columns), self.assignment
        agreements = {
            "columns": self.columns == [each.plain_column for each in self.recipe.features],
            "means": every.means.shape[2:] == (width,),
            "covariances": every.covariances.shape[2:] == (width, width),
            "weights": math.isclose(sum(each.weight for each in self.components), 1),
            "densities": np.isfinite(every.log_peaks).all(),
            "form": self.covariance in COVARIANCES,
            "rows": self.rows.n > 0,
            "rivals": (best.k, best.covariance, best.behind) == (self.k, self.covariance, 0),
            "assignment": len(assignment.shares) == len(assignment.certainties) == self.k,
            "training": self.training.spellings.keys() >= set(self.recipe.columns),
        }
        for part in (part for part, agrees in agreements.items() if not agrees):
            raise ValueError(part)


def as_gaussians(components: tuple[Component, ...]) -> Gaussians:
    return Gaussians(
        np.array([FULL]),
        np.array([[component.weight for component in components]]),
        np.array([[component.mean for component in components]]),
        np.array([[component.covariance for component in components]]),
    )
