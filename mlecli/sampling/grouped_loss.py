"""The loss where each row's eta also has the effects of its levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlecli.arrays import Floats
from mlecli.likelihoods import Likelihood
from mlecli.rows.block import Block
from mlecli.rows.matrix import group_sums
from mlecli.sampling.losses import RowLoss
from mlecli.sampling.transport import DenseOrSparse


class _Term(NamedTuple):
    grouping: int
    places: slice
    """Of its levels' effects, in x."""


@dataclass(frozen=True)
class GroupedLoss(RowLoss):
    owners: Sequence[int]
    """The grouping of each term."""

    @property
    def _terms(self) -> list[_Term]:
        return list(map(_Term, self.owners, (tier.places for tier in self.latents.effects)))

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        beta, problem = self.coefficients(x), self.problem
        work = partial(_grouped, problem.at(beta), problem.shaped(beta), self._terms, x)
        loss, by_beta, by_x = problem.rows.sum(work, 4 * len(x), x.size)
        by_x[:, self.latents.coefficients] = by_beta[:, self.latents.support]
        return loss, by_x

    def curvature(self, x: Floats) -> DenseOrSparse:
        beta, problem, latents = self.coefficients(x[None])[0], self.problem, self.latents
        work = partial(_grams, problem.at(beta), problem.shaped(beta), self._terms, x)
        of_columns, across, of_levels = problem.rows.sum(
            work, problem.width, len(x) * problem.width
        )
        # From the design's columns to the places of their weights.
        (weights,) = np.nonzero(problem.is_weight[latents.support])
        places = latents.coefficients.start + weights, latents.support[weights]
        placing = sparse.csr_array((np.ones(len(weights)), places), shape=(len(x), problem.width))
        border = sparse.csr_array(across) @ placing.T
        among_weights = placing @ sparse.csr_array(of_columns) @ placing.T
        return sparse.csr_array(of_levels + border + border.T + among_weights)


def _eta(beta: Floats, terms: list[_Term], x: Floats, block: Block) -> Floats:
    assert block.groups is not None and block.z is not None
    eta = block.eta(beta)
    for (grouping, places), column in zip(terms, block.z, strict=True):
        eta[..., 0, :] += x[..., places].take(block.groups[grouping], axis=-1) * column
    return eta


def _grouped(
    likelihood: Likelihood, beta: Floats, terms: list[_Term], x: Floats, block: Block
) -> tuple[Floats, Floats, Floats]:
    """The loss, and its slopes in the problem's coefficients and in the effects."""
    assert block.groups is not None and block.z is not None
    deviance, slope = likelihood.deviance_and_slope(_eta(beta, terms, x, block), block.response)
    by_eta, by_x = slope[:, 0] * block.weight, np.zeros(x.shape)
    for (grouping, places), column in zip(terms, block.z, strict=True):
        levels = places.stop - places.start
        by_x[:, places] = group_sums(block.groups[grouping], by_eta * column, levels)
    by_beta = np.hstack([block.x.transposed_times(by_eta), slope[:, 1:] @ block.weight])
    return deviance @ block.weight, by_beta, by_x


def _grams(
    likelihood: Likelihood, beta: Floats, terms: list[_Term], x: Floats, block: Block
) -> tuple[Floats, Floats, DenseOrSparse]:
    """X'WX, Z'WX and Z'WZ, where Z has a column for each of x's places."""
    assert block.groups is not None and block.z is not None
    eta = _eta(beta, terms, x, block)
    weight = likelihood.working_curvature(eta, block.response)[0, 0] * block.weight
    places = np.array([own.start + block.groups[grouping] for grouping, own in terms])
    rows = np.broadcast_to(np.arange(len(block)), places.shape)
    z = sparse.csr_array((block.z.ravel(), (places.ravel(), rows.ravel())), (len(x), len(block)))
    weighted = z @ sparse.diags_array(weight)
    return block.x.grams(weight[None])[0], weighted @ block.x.to_array().T, weighted @ z.T
