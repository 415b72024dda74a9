"""The loss as a function of the latent unknowns, for all chains in one pass over the rows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods import Likelihood
from mlecli.rows.block import Block
from mlecli.sampling.tiers import Latents
from mlecli.sampling.transport import DenseOrSparse
from mlecli.solvers.hessian_layout import HessianLayout
from mlecli.solvers.posterior import Posterior
from mlecli.solvers.problem import Problem


@dataclass(frozen=True)
class RowLoss:
    """Its argument x holds the likelihood's own shapes, not the sampler's coordinates for them."""

    problem: Problem
    latents: Latents

    def coefficients(self, x: Floats) -> Floats:
        """All of the problem's: those that are not free are 0."""
        beta = np.zeros((len(x), len(self.problem.free)))
        beta[:, self.latents.support] = x[:, self.latents.coefficients]
        return beta

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self.problem)

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """The loss of each chain, and its slopes."""
        evaluation = self._posterior.evaluate(self.coefficients(x))
        return evaluation.loss, evaluation.gradient[:, self.latents.support]

    def curvature(self, x: Floats) -> DenseOrSparse:
        """The working curvature at one x, which is never negative. It is 0 in the shapes."""
        beta, support = self.coefficients(x[None])[0], self.latents.support
        places = np.flatnonzero(self.problem.is_weight[support])
        places = places[np.argsort(support[places])]
        layout = HessianLayout.of(support[places], self.problem)
        rows = partial(_working, self.problem.at(beta), self.problem.shaped(beta), layout.pairs)
        curvature = np.zeros((len(support), len(support)))
        if len(places):
            curvature[np.ix_(places, places)] = layout.summed(self.problem.rows, rows)[0]
        return curvature


def _working(
    likelihood: Likelihood, beta: Floats, pairs: tuple[Ints, Ints], block: Block
) -> Floats:
    return likelihood.working_curvature(block.eta(beta), block.response)[pairs] * block.weight


@dataclass(frozen=True)
class QuadraticLoss:
    """A quadratic loss is its own expansion, so it needs no more passes over the rows."""

    rows: RowLoss
    hessian: DenseOrSparse
    origin: Floats
    """Near the draws, so that their losses keep their digits."""

    @cached_property
    def _at_origin(self) -> tuple[Floats, Floats]:
        return self.rows(self.origin[None])

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        (loss, slopes), move = self._at_origin, x - self.origin
        bend = (self.hessian @ move.T).T
        return np.maximum(loss + np.vecdot(move, slopes + bend / 2), 0), slopes + bend

    def curvature(self, x: Floats) -> DenseOrSparse:
        return self.hessian


def near(loss: RowLoss | QuadraticLoss, x: Floats) -> RowLoss | QuadraticLoss:
    """The same loss, in the form that is quickest and most accurate about x."""
    if isinstance(loss, QuadraticLoss):
        return replace(loss, origin=x)
    return QuadraticLoss(loss, loss.curvature(x), x) if loss.problem.likelihood.quadratic else loss
