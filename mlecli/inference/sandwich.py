"""Robust errors for independent rows: H^-1 (sum of score score') H^-1.

`plain` is HC1. `corrected` is HC3, which divides each score by 1 - leverage, with degrees of
freedom from the number of rows that each coefficient effectively rests on (after Bell and
McCaffrey).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.rows.block import Block
from mlecli.solvers.hessian_layout import HessianLayout
from mlecli.solvers.information import Information, RowDerivatives, leverages, quadratic_forms
from mlecli.solvers.linalg import square_root, times_square

FULL_LEVERAGE = 1 - 1e-6
"""The fit passes through such a row whatever its target is, so its residual says nothing."""


@dataclass(frozen=True)
class Sandwich:
    root: Floats
    """(any, free coefficients): of the covariance."""
    blind: Floats | float = 0.0
    """For each contrast, the variance under the model that no residual can show."""
    freedom: Floats | None = None
    """For each contrast."""


def plain(
    information: Information, sampling: bool, n: float, rank: int, contrasts: Floats | None = None
) -> Sandwich:
    """`contrasts` is (any, free coefficients): the combinations that will be reported.

    Under `sampling` a row is one unit that has a weight, and not as many units as its weight.
    """
    rows, layout = information.problem.rows, information.layout
    products = partial(_score_products, information.derivatives, sampling, layout.pairs)
    meat = layout.summed(rows, products)[0] * (n / (n - rank))
    root = times_square(square_root(meat), information.root)
    if contrasts is None:
        return Sandwich(root)
    # With the shapes held: through them, a row that decides one weight would touch all the others.
    whitening = information.working_root
    directions = contrasts[:, : whitening.shape[1]] @ whitening.T @ whitening
    return Sandwich(root, *rows.sum(_influence(information, sampling, directions).blind, len(root)))


def _score_products(
    derivatives: RowDerivatives, sampling: bool, pairs: tuple[Ints, Ints], block: Block
) -> Floats:
    slope, _ = derivatives(block)
    return np.asarray(slope[pairs[0]] * slope[pairs[1]] * block.weight ** (2 if sampling else 1))


def corrected(
    information: Information, sampling: bool, contrasts: Floats, n: float, rank: int
) -> Sandwich:
    layout = information.layout
    dispersion = information.dispersion * n / (n - rank)
    influence = _influence(information, sampling, contrasts @ information.inverse)
    work = partial(influence.sums, layout, dispersion)
    depth = len(contrasts) * information.problem.likelihood.outputs
    variance, doubt, *meat = information.problem.rows.sum(work, depth, layout.cells)
    with np.errstate(divide="ignore"):
        freedom = np.clip(np.square(variance) / doubt, 1, n - rank)
    root = times_square(square_root(layout.assembled(*meat)[0]), information.root)
    return Sandwich(root, freedom=freedom)


def _influence(information: Information, sampling: bool, directions: Floats) -> "_Influence":
    return _Influence(
        information.derivatives,
        sampling,
        information.shaped(information.working_root),
        information.shaped(directions),
    )


@dataclass(frozen=True)
class _Influence:
    derivatives: RowDerivatives
    sampling: bool
    root: Floats
    directions: Floats
    """How each contrast moves with a row's score."""

    def _weights(self, block: Block) -> tuple[Floats, Floats]:
        """How many units each row stands for, and the weight of each."""
        ones = np.ones(len(block))
        return (ones, block.weight) if self.sampling else (block.weight, ones)

    def blind(self, block: Block) -> tuple[Floats]:
        _, curvature = self.derivatives(block)
        leverage = self._weights(block)[1] * leverages(block, self.root, curvature)
        if not len(alone := np.flatnonzero(leverage >= FULL_LEVERAGE)):
            return (np.zeros(len(self.directions)),)
        shares = quadratic_forms(block.take(alone), self.directions, curvature[..., alone])
        return (shares @ block.weight[alone],)

    def sums(self, layout: HessianLayout, dispersion: float, block: Block) -> tuple[Floats, ...]:
        """Each contrast's variance under the model, the variance of its estimate, and the meat."""
        slope, curvature = self.derivatives(block)
        copies, weight = self._weights(block)
        leverage = np.minimum(weight * leverages(block, self.root, curvature), 1)
        inflation = np.where(leverage < FULL_LEVERAGE, 1 / np.square(1 + 1e-12 - leverage), 0)
        # The few rows of a rare level may agree by chance, or be only one. So no row's variance
        # falls below its leverage times what the other rows suggest.
        own = (
            inflation
            * np.square(slope[: len(curvature)]).sum(axis=0)
            / (curvature.trace() + 1e-300)
        )
        borrowed = np.maximum(leverage * dispersion - own, 0)
        first, second = layout.pairs
        products, of_weights = inflation * slope[first] * slope[second], first < len(curvature)
        products[of_weights] += borrowed * curvature[first[of_weights], second[of_weights]]
        meat = layout.sums(block, products * copies * np.square(weight))

        shares = quadratic_forms(block, self.directions, curvature * np.square(weight))
        variance = shares @ copies
        doubt = np.square(shares, out=shares) @ (copies * np.sqrt(inflation))
        return variance, doubt, *meat
