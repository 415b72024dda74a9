"""A cheap stand-in for the Hessian of many classes: (the rows' mean curvature) x (the Gram matrix).

It is exact at the intercept-only fit, and a good guide to L-BFGS from there. Both factors, and the
ridge, are diagonal in one basis, so it is inverted for any lambda at no cost.
"""

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.solvers.linalg import invert
from mlecli.solvers.posterior import Posterior
from mlecli.solvers.problem import Penalty

SAMPLE_ROWS = 1_000
LEAST_PRICE = 10
"""The evaluations that the real Hessian must cost for this one to pay."""


class Kronecker:
    @staticmethod
    def suits(posterior: Posterior, free: Mask) -> bool:
        """Every class but the first must fit the same columns. A few would not repay the basis."""
        pattern, problem = posterior.problem.shaped(free), posterior.problem
        alike = len(pattern) > 4 and (pattern[1:] == pattern[1]).all()
        costly = posterior.hessian_price(int(free.sum())) > LEAST_PRICE
        return bool(alike and costly and problem.penalty.mix is None)

    def __init__(self, posterior: Posterior, free: Mask) -> None:
        self.posterior, problem = posterior, posterior.problem
        self.columns = np.flatnonzero(problem.shaped(free)[1])
        self.held = ~problem.shaped(free)[0, self.columns]
        """The columns in which classes are measured from the first."""
        self.sample = problem.basis.of(problem.original_rows.sample(SAMPLE_ROWS)).gathered()
        gram = posterior.rows.gram(self.columns)
        self.unit = problem.shaped(problem.penalty.l2)[1, self.columns]
        ridge = self.unit * (gram.trace() / (self.unit.sum() or 1.0))
        root = invert(gram, ridge + 1e-12 * gram.diagonal().max()).root
        sizes, vectors = np.linalg.eigh(root @ gram @ root.T)
        self.across = root.T @ vectors
        self.sizes = sizes.clip(1e-12)
        self.ridges = self.unit @ np.square(self.across)
        self.steps = 0

    def times(self, vectors: Floats, beta: Floats, penalty: Penalty) -> Floats:
        """Its inverse at `beta`, times `vectors`."""
        shaped = self.posterior.problem.shaped
        if self.steps.bit_count() <= 1 or self.steps % 32 == 0:
            self.curvatures, self.down = np.linalg.eigh(self._curvature(shaped(beta.mean(axis=0))))
        self.steps += 1
        strength = shaped(penalty.l2)[1, self.columns] @ self.unit / (self.unit @ self.unit or 1.0)
        curvatures = self.curvatures.clip(1e-10 * self.curvatures[-1] + 1e-100)
        bends = curvatures[:, None] * self.sizes + 2 * strength * self.ridges
        slopes = shaped(vectors)[..., self.columns]
        slopes[:, 0] -= slopes.sum(axis=1) * self.held
        moves = self.down @ (self.down.T @ slopes @ self.across / bends) @ self.across.T
        product = np.zeros_like(vectors)
        shaped(product)[..., self.columns] = moves - moves[:, :1] * self.held
        return product

    def _curvature(self, beta: Floats) -> Floats:
        """The lower triangle of its mean over the sample."""
        sample, mean = self.sample, np.zeros((len(beta), len(beta)))
        pairs = np.tril_indices(len(beta))
        for part in sample.slices(1_000_000 // len(pairs[0]) + 1):
            curvature = self.posterior.likelihood.curvature(part.eta(beta), part.response, pairs)
            mean[pairs] += curvature @ part.weight
        return mean / float(sample.weight.sum())
