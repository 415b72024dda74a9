"""One pass over some rows with a finished mixture: how well it fits, and how surely it assigns."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats
from mlecli.mixtures.fitted_mixture import DOUBTFUL, Assignment
from mlecli.mixtures.gaussians import Gaussians, to_responsibilities
from mlecli.rows.block import Block
from mlecli.rows.passes import Rows

FALSE_ALARM = 0.001
"""The chance, at most, that any row of a true mixture is called far from every component."""


@dataclass(frozen=True)
class FarRows:
    count: int = 0
    distance: float = 0.0
    """Of the furthest from its nearest component, in standard deviations (Mahalanobis's)."""
    position: int = 0
    """Of that row, in the table."""

    def __add__(self, other: "FarRows") -> "FarRows":
        furthest = other if other.distance > self.distance else self
        return FarRows(self.count + other.count, furthest.distance, furthest.position)

    def describe(self, place: str) -> str:
        """Given the `place` of the furthest in the input."""
        distance = f"{self.distance:,.0f} standard deviations"
        if self.count == 1:
            return f"The row on {place} is {distance} from the nearest component"
        return f"{self.count:,} rows are far from every component, that on {place} by {distance}"


@dataclass(frozen=True)
class Assigned:
    log_likelihood: float
    k_means_loss: float
    assignment: Assignment
    far: FarRows


def assign(rows: Rows, mixture: Gaussians, spread: Floats) -> Assigned:
    """The k-means loss is that of the columns over their `spread`."""
    # A Gaussian row lies beyond sqrt(d) + t with a chance of at most exp(-t^2 / 2).
    reach = np.sqrt(mixture.columns) + np.sqrt(2 * np.log(rows.shape.rows / FALSE_ALARM))
    task = partial(_sums, mixture, spread, reach)
    totals, masses, sure, far = rows.sum(task, 2 * mixture.means.size)
    log_likelihood, k_means_loss, doubtful = totals.tolist()
    mass = float(masses.sum())
    pairs = zip(sure.tolist(), masses.tolist(), strict=True)
    assignment = Assignment(
        tuple((masses / mass).tolist()),
        tuple(total / held if held else None for total, held in pairs),
        float(sure.sum()) / mass,
        doubtful / mass,
    )
    return Assigned(log_likelihood, k_means_loss, assignment, far)


@np.errstate(all="ignore")
def _sums(
    mixture: Gaussians, spread: Floats, reach: float, block: Block
) -> tuple[Floats, Floats, Floats, FarRows]:
    x, weight, count = block.x.dense, block.weight, mixture.components
    shares = mixture.log_terms(x)[0]
    distances = np.sqrt(2 * np.fmin.reduce(mixture.log_peaks.T - shares, initial=np.inf))
    log_density = to_responsibilities(shares)
    labels, certainty = shares.argmax(axis=0), shares.max(axis=0)
    deviations = (x - mixture.means[0, ..., None]) / spread[:, None]
    nearest = np.einsum("kjr,kjr->kr", deviations, deviations).min(axis=0)
    furthest = distances.argmax()
    return (
        np.array([log_density, nearest, certainty < DOUBTFUL]) @ weight,
        np.bincount(labels, weight, count).astype(np.float64),
        np.bincount(labels, weight * certainty, count).astype(np.float64),
        FarRows(int((distances > reach).sum()), distances[furthest], int(block.index[furthest])),
    )
