"""Two ways to turn a gradient into a Newton step. Both keep a Hessian for as long as it pays."""

from abc import ABC, abstractmethod
from collections import deque

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.solvers import active_set
from mlecli.solvers.linalg import Inverse, invert
from mlecli.solvers.problem import Penalty
from mlecli.solvers.smooth_loss import SmoothLoss

UNMOVED = 1e-8
"""A Hessian taken this near to the coefficients counts as taken at them."""
WHOLE_SUPPORT = 128
"""Up to this many coefficients, a working set saves less than it costs."""


class Steps(ABC):
    name: str

    def __init__(self, loss: SmoothLoss, free: Mask) -> None:
        self.loss = loss
        self.free = free
        self.taken_at: Floats | None = None
        self.wasted = 0

    @abstractmethod
    def step(self, beta: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        """`gradient` is that of the loss and of the smooth part of the penalty."""

    @abstractmethod
    def learn(self, move: Floats, change: Floats) -> None:
        """`move` changed the loss's gradient by `change`."""

    def is_fresh(self, beta: Floats) -> bool:
        if self.taken_at is None:
            return False
        return self.loss.likelihood.quadratic or np.abs(beta - self.taken_at).max() <= UNMOVED

    def forget(self) -> None:
        self.taken_at = None

    def fell_short(self, size: int, hessians: int = 1) -> None:
        """Renew the Hessian once the passes that it failed to save would have paid for one."""
        self.wasted += 1
        if not self.loss.likelihood.quadratic and self.wasted >= hessians * self._price(size):
            self.forget()

    def _price(self, size: int) -> float:
        return self.loss.hessian_price(size) - 0.5

    @abstractmethod
    def slow(self) -> None:
        """The last step left more to do than a fresh Hessian would have."""


class SmoothSteps(Steps):
    """With no L1 penalty: one Hessian for all folds, corrected for each by L-BFGS."""

    name = "Newton"

    def __init__(self, loss: SmoothLoss, free: Mask) -> None:
        super().__init__(loss, free)
        self.support = np.flatnonzero(free)
        self.history: deque[tuple[Floats, Floats]] = deque(maxlen=10)
        self.hessian: Floats | None = None
        self.inverse: Inverse | None = None
        self.inverted_at = 0.0

    def step(self, beta: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        inverse = self._inverse(beta, penalty)
        direction, recursion = gradient * self.free, []
        for move, change in reversed(self.history):
            change = (change + penalty.slope(move)) * self.free
            bend = np.vecdot(move, change)[:, None]
            weight = np.divide(1, bend, out=np.zeros_like(bend), where=bend > 1e-290)
            share = weight * np.vecdot(move, direction)[:, None]
            direction -= share * change
            recursion.append((move, change, weight, share))
        direction[:, self.support] = inverse.times(direction[:, self.support])
        for move, change, weight, share in reversed(recursion):
            direction += move * (share - weight * np.vecdot(change, direction)[:, None])
        return -direction

    def _inverse(self, beta: Floats, penalty: Penalty) -> Inverse:
        if self.taken_at is None or self.hessian is None:
            self.hessian = self.inverse = None  # Free the old ones first.
            self.hessian = self.loss.hessian(beta.mean(axis=0), self.support)
            self.taken_at, self.wasted = beta, 0
            self.history.clear()
        strength = float(penalty.l2.sum())
        slack = 1.0 if len(beta) == 1 or len(self.support) < 300 else 1.7
        if self.inverse is None or not strength / slack <= self.inverted_at <= strength * slack:
            self.inverse = invert(*penalty.added_to(self.hessian, self.support))
            self.inverted_at = strength
        return self.inverse

    def learn(self, move: Floats, change: Floats) -> None:
        # Near the optimum a change of gradient is mostly rounding, and teaches nothing.
        exact = self.loss.likelihood.quadratic and len(move) == 1
        if not exact and np.abs(move).max() > UNMOVED:
            self.history.append((move, change))

    def slow(self) -> None:
        self.fell_short(len(self.support))


class SparseSteps(Steps):
    """The exact minimum of the penalised quadratic model, over a working set of coefficients.

    Where rows far outnumber the working set, the folds share one Hessian for as long as it works.
    """

    name = "active set"

    def __init__(self, loss: SmoothLoss, free: Mask, may_share: bool = True) -> None:
        super().__init__(loss, free)
        self.may_share = may_share and len(loss.shares) > 1 and not loss.likelihood.quadratic
        self.supports: Ints = np.empty((len(loss.shares), 0), dtype=np.intp)
        self.covered = np.zeros((len(loss.shares), len(free)), dtype=bool)
        self.hessians: Floats = np.empty((0, 0, 0))

    def step(self, beta: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        urgency = np.abs(gradient) / (penalty.l1 + 1e-300)
        urgency[(beta != 0) | (penalty.l1 == 0)] = np.inf
        urgency[:, ~self.free] = -1
        if self.taken_at is None or (urgency[~self.covered] > 1 + active_set.TIE).any():
            self._renew(beta, urgency)
        places = np.arange(len(beta))[:, None], self.supports
        hessians = self.hessians
        if penalty.l2.any():
            hessians = hessians.copy()
            np.einsum("fii->fi", hessians)[:] += 2 * penalty.l2[self.supports[: len(hessians)]]
        start, step = beta[places], np.zeros_like(beta)
        l1 = penalty.l1[self.supports]
        step[places] = active_set.minimise(hessians, gradient[places], start, l1) - start
        return step

    def _renew(self, beta: Floats, urgency: Floats) -> None:
        fits, count = len(beta), int(self.free.sum())
        rows = self.loss.rows.shape.rows
        shared = self.may_share and rows > 20 * np.isinf(urgency).sum(axis=1).max()
        if shared:
            urgency = urgency.max(axis=0, keepdims=True)
        settled = int(np.isinf(urgency).sum(axis=1).max())
        wanted = int((urgency > 0.9).sum(axis=1).max())
        size = min(max(wanted, settled + 10), 2 * settled + 50, count)
        if count <= WHOLE_SUPPORT and rows > count:
            size = count
        supports = np.sort(np.argpartition(-urgency, size - 1, axis=1)[:, :size], axis=1)
        if shared:
            self.hessians = self.loss.hessian(beta.mean(axis=0), supports[0])[None]
        else:
            self.hessians = self.loss.fold_hessians(beta, supports)
        self.supports = np.broadcast_to(supports, (fits, size))
        self.covered[:] = False
        np.put_along_axis(self.covered, self.supports, True, axis=1)
        self.taken_at, self.wasted = beta, 0

    def learn(self, move: Floats, change: Floats) -> None:
        """The quadratic model is renewed, never corrected."""

    def slow(self) -> None:
        self.fell_short(self.supports.shape[1], len(self.hessians))

    def stop_sharing(self) -> None:
        if self.may_share:
            self.may_share = False
            self.forget()
