"""A cheap stand-in for the Hessian of many classes: (the rows' mean curvature) x (the Gram matrix).

It is exact at the intercept-only fit, and a good guide to L-BFGS from there. Both factors, and the
ridge, are diagonal in one basis, so it is inverted for any lambda at no cost.
"""

import numpy as np

from mlecli.arrays import Floats
from mlecli.solvers.linalg import invert
from mlecli.solvers.newton.class_blocks import Classes
from mlecli.solvers.problem import Penalty

SAMPLE_ROWS = 1_000


class Kronecker:
    def __init__(self, classes: Classes) -> None:
        self.classes, problem = classes, classes.problem
        self.sample = problem.basis.of(problem.original_rows.sample(SAMPLE_ROWS)).gathered()
        gram = problem.rows.gram(classes.columns)
        self.unit = classes.ridge(problem.penalty)
        ridge = self.unit * (gram.trace() / (self.unit.sum() or 1.0))
        root = invert(gram, ridge + 1e-12 * gram.diagonal().max()).root
        sizes, vectors = np.linalg.eigh(root @ gram @ root.T)
        self.across = root.T @ vectors
        self.sizes = sizes.clip(1e-12)
        self.ridges = self.unit @ np.square(self.across)
        self.steps = 0

    def times(self, vectors: Floats, beta: Floats, penalty: Penalty) -> Floats:
        """Its inverse at `beta`, times `vectors`."""
        if self.steps.bit_count() <= 1 or self.steps % 32 == 0:
            self.curvatures, self.down = np.linalg.eigh(self._curvature(beta.mean(axis=0)))
        self.steps += 1
        strength = self.classes.ridge(penalty) @ self.unit / (self.unit @ self.unit or 1.0)
        curvatures = self.curvatures.clip(1e-10 * self.curvatures[-1] + 1e-100)
        bends = curvatures[:, None] * self.sizes + strength * self.ridges
        turned = self.down.T @ self.classes.slopes(vectors) @ self.across
        return self.classes.steps(self.down @ (turned / bends) @ self.across.T)

    def _curvature(self, beta: Floats) -> Floats:
        """Its mean over the sample: diag(p) - p p', whose rows sum to 0."""
        sample, problem = self.sample, self.classes.problem
        chances = problem.likelihood.mean(sample.eta(problem.shaped(beta)))
        mean = -(chances * sample.weight) @ chances.T / sample.weight.sum()
        np.fill_diagonal(mean, 0)
        np.fill_diagonal(mean, -mean.sum(axis=1))
        return np.asarray(mean)
