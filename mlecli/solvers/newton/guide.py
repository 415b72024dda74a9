"""What steers L-BFGS among many classes, while their Hessian would cost more than it saves.

It begins as a Kronecker product. Once slow progress has wasted the price of a Gram matrix for each
class, it becomes those, and renews them by the same rule.
"""

import numpy as np

from mlecli.arrays import Floats
from mlecli.solvers.newton.class_blocks import ClassBlocks, Classes
from mlecli.solvers.newton.kronecker import Kronecker
from mlecli.solvers.problem import Penalty

RIDGE_SLACK = 1.5
"""Blocks that were inverted at a lambda within this factor still serve."""
REACH = 5.0
"""Each block is damped by its slope over this, so that no class's step is longer."""


class Guide:
    def __init__(self, classes: Classes) -> None:
        self.classes, self.kronecker = classes, Kronecker(classes)
        self.price = classes.blocks_price
        self.grams: Floats | None = None
        self.blocks: ClassBlocks | None = None
        self.wasted_before = 0.0

    def renew_if_paid(self, beta: Floats, wasted: float) -> None:
        """`wasted` is the evaluations that slow progress has cost so far."""
        if wasted - self.wasted_before < self.price:
            return
        classes, each = self.classes, np.arange(self.classes.count)
        self.grams = classes.grams(classes.problem.rows, beta.mean(axis=0), (each, each))
        self.blocks, self.wasted_before = None, wasted

    def times(self, vectors: Floats, beta: Floats, penalty: Penalty) -> Floats:
        """Its inverse at `beta`, times `vectors`."""
        if self.grams is None:
            return self.kronecker.times(vectors, beta, penalty)
        ridge = self.classes.ridge(penalty)
        if self.blocks is None or not _near(self.blocks.ridge.sum(), ridge.sum()):
            slopes = np.linalg.norm(self.classes.slopes(vectors), axis=2).max(axis=0)
            extra = ridge + slopes[:, None] / REACH
            self.blocks = ClassBlocks(self.classes, self.grams, extra, ridge)
        return self.blocks.times(vectors)

    def damped(self, vectors: Floats, penalty: Penalty, damping: float) -> Floats:
        """The same with `damping` added to the curvature; or zeros, before it has blocks."""
        if self.grams is None:
            return np.zeros_like(vectors)
        ridge = self.classes.ridge(penalty)
        return ClassBlocks(self.classes, self.grams, ridge + damping, ridge).times(vectors)


def _near(one: float, other: float) -> bool:
    return one / RIDGE_SLACK <= other <= one * RIDGE_SLACK
