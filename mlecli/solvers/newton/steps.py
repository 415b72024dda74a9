"""Two ways to turn a gradient into a Newton step. Both keep a Hessian for as long as it pays."""

from abc import ABC, abstractmethod
from collections import deque

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.machine import reserve
from mlecli.solvers.arrow import Arrow
from mlecli.solvers.linalg import Inverse, is_convex, made_convex
from mlecli.solvers.newton import active_set
from mlecli.solvers.newton.class_blocks import Classes
from mlecli.solvers.newton.guide import Guide
from mlecli.solvers.posterior import Evaluation, Posterior, inverted
from mlecli.solvers.problem import Penalty

UNMOVED = 1e-8
"""A Hessian taken this near to the coefficients counts as taken at them."""
MOST_WASTED = 100
"""However dear a Hessian is, the iterations must not run out for want of one."""
WHOLE_SUPPORT = 128
"""Up to this many coefficients, a working set saves less than it costs."""


class Steps(ABC):
    name: str

    def __init__(self, posterior: Posterior, free: Mask) -> None:
        self.posterior, self.free = posterior, free
        self.due = True
        """Whether the next step must start with a new Hessian."""
        self.taken_at: Floats | None = None
        self.wasted = 0.0
        self.inverse: Inverse | None = None

    @abstractmethod
    def step(self, beta: Floats, now: Evaluation, penalty: Penalty) -> Floats: ...

    @abstractmethod
    def price(self) -> float:
        """Of a new Hessian, in evaluations."""

    def evaluate(self, beta: Floats) -> Evaluation:
        return self.posterior.evaluate(beta)

    def damped(self, gradient: Floats, penalty: Penalty, damping: float) -> Floats:
        """Another step, with `damping` added to the curvature; or none, as zeros."""
        return np.zeros_like(gradient)

    def learn(self, move: Floats, change: Floats) -> None:
        """`move` changed the loss's gradient by `change`."""
        return

    def distrust(self) -> None:
        """The last step had to be cut short."""
        return

    def is_fresh(self, beta: Floats) -> bool:
        if self.taken_at is None:
            return False
        return self.posterior.likelihood.quadratic or np.abs(beta - self.taken_at).max() <= UNMOVED

    def judge(self, contraction: float, iteration: int) -> None:
        """Renew the Hessian once the passes that it failed to save would have paid for one.

        `contraction` is what the last step left of the promised fall. Newton's leaves next to none.
        """
        self.wasted += float(np.clip(1 + np.log10(contraction + 1e-300) / 4.5, 0, 1))
        paid = self.wasted >= self.price() - 1.4 or min(self.wasted, iteration) >= MOST_WASTED
        self.due |= paid and not self.posterior.likelihood.quadratic


class SmoothSteps(Steps):
    """With no L1 penalty: one Hessian for all folds, corrected for each by L-BFGS."""

    name = "Newton"

    def __init__(
        self, posterior: Posterior, free: Mask, rough_hessian: Floats | None = None
    ) -> None:
        super().__init__(posterior, free)
        self.support = np.flatnonzero(free)
        self.history: deque[tuple[Floats, Floats]] = deque(maxlen=10)
        self.hessian: Floats | Arrow | None = rough_hessian
        self.as_arrow = posterior.sets_levels_apart(self.support)
        self.guide: Guide | None = None
        if rough_hessian is None and (classes := Classes.of(posterior, free)):
            self.guide = Guide(classes)
        self.due = rough_hessian is None and self.guide is None
        self.inverted_at = 0.0

    def price(self) -> float:
        shape = self.posterior.rows.shape
        # An arrow costs as its other columns do, which are at most these.
        others = len(self.support) - (len(self.support) - shape.dense) // max(shape.factors, 1)
        return self.posterior.hessian_price(others if self.as_arrow else len(self.support))

    def evaluate(self, beta: Floats) -> Evaluation:
        if self.due:
            self.hessian = self.inverse = None  # Free the old ones first.
        return self.posterior.evaluate(
            beta, self.support if self.due and not self.as_arrow else None
        )

    def step(self, beta: Floats, now: Evaluation, penalty: Penalty) -> Floats:
        if self.due:
            self.guide = None
        if self.guide:
            self.guide.renew_if_paid(beta, self.wasted)
        inverse = None if self.guide else self._inverse(beta, now, penalty)
        direction, recursion = (now.gradient + penalty.slope(beta)) * self.free, []
        for move, change in reversed(self.history):
            change = (change + penalty.slope(move)) * self.free
            bend = np.vecdot(move, change)[:, None]
            weight = np.divide(1, bend, out=np.zeros_like(bend), where=bend > 1e-290)
            share = weight * np.vecdot(move, direction)[:, None]
            direction -= share * change
            recursion.append((move, change, weight, share))
        if self.guide:
            direction[:] = self.guide.times(direction, beta, penalty)
        elif inverse:
            direction[:, self.support] = inverse.times(direction[:, self.support])
        for move, change, weight, share in reversed(recursion):
            direction += move * (share - weight * np.vecdot(change, direction)[:, None])
        return -direction

    def _inverse(self, beta: Floats, now: Evaluation, penalty: Penalty) -> Inverse:
        if self.due or self.hessian is None:
            self.hessian, self.inverse = now.hessian, None
            if self.hessian is None:
                self.hessian = self.posterior.compact_hessian(beta.mean(axis=0), self.support)
            self.due, self.taken_at, self.wasted = False, beta, 0
            self.history.clear()
        strength = float(penalty.l2.sum())
        slack = 1.0 if len(beta) == 1 or len(self.support) < 300 else 1.7
        if self.inverse is None or not strength / slack <= self.inverted_at <= strength * slack:
            self.inverse = None
            self.inverse = inverted(self.hessian, penalty, self.support)
            self.inverted_at = strength
        return self.inverse

    def damped(self, gradient: Floats, penalty: Penalty, damping: float) -> Floats:
        if self.guide:
            return -self.guide.damped(gradient * self.free, penalty, damping)
        step = np.zeros_like(gradient)
        if self.hessian is not None:
            self.inverse = None  # Making it again costs less than holding two.
            inverse = inverted(self.hessian, penalty, self.support, damping)
            step[:, self.support] = -inverse.times(gradient[:, self.support])
        return step

    def distrust(self) -> None:
        # Near separation the curvature changes by orders of magnitude, and L-BFGS cannot follow.
        self.due |= self.guide is None and self.posterior.likelihood.may_separate

    def learn(self, move: Floats, change: Floats) -> None:
        # Near the optimum a change of gradient is mostly rounding, and teaches nothing.
        exact = self.posterior.likelihood.quadratic and len(move) == 1
        if not exact and np.abs(move).max() > 1e-11:
            self.history.append((move, change))


class SparseSteps(Steps):
    """The exact minimum of the penalised quadratic model, over a working set of coefficients.

    Where rows far outnumber the working set, the folds share one Hessian for as long as it works.
    """

    name = "active set"

    def __init__(self, posterior: Posterior, free: Mask, slack: float = 0.0) -> None:
        """No step is taken where no slope is off by more than `slack` of its L1 weight."""
        super().__init__(posterior, free)
        self.slack = slack
        self.may_share = len(posterior.shares) > 1 and not posterior.likelihood.quadratic
        self.supports: Ints = np.empty((len(posterior.shares), 0), dtype=np.intp)
        self.outside = np.ones((len(posterior.shares), len(free)), dtype=bool)
        self.hessians: Floats = np.empty((0, 0, 0))

    def price(self) -> float:
        return len(self.hessians) * self.posterior.hessian_price(self.supports.shape[1])

    def step(self, beta: Floats, now: Evaluation, penalty: Penalty) -> Floats:
        gradient = now.gradient + penalty.slope(beta) if penalty.l2.any() else now.gradient
        wanting = np.abs(gradient) > np.where(self.free, penalty.l1 * (1 + active_set.TIE), np.inf)
        if self.due or (wanting & self.outside).any():
            self._renew(beta, np.abs(gradient) / (penalty.l1 + 1e-200), penalty.l1 == 0)
        places = np.arange(len(beta))[:, None], self.supports
        start, slope, l1 = beta[places], gradient[places], penalty.l1[self.supports]
        step, hessians = np.zeros_like(beta), self.hessians
        off = np.where(start == 0, np.abs(slope) - l1, np.abs(slope + l1 * np.sign(start)))
        if (off <= self.slack * np.where(l1 > 0, l1, l1.max(initial=0))).all():
            return step
        if penalty.l2.any():
            hessians = hessians.copy()
            np.einsum("fii->fi", hessians)[:] += 2 * penalty.l2[self.supports[: len(hessians)]]
        if not self.posterior.likelihood.convex:
            active = (start != 0) | (l1 == 0)
            hessians = np.array([_downhill(*pair) for pair in zip(hessians, active, strict=False)])
        step[places] = active_set.minimise(hessians, slope, start, l1) - start
        return step

    def _renew(self, beta: Floats, urgency: Floats, flat: Mask) -> None:
        urgency[(beta != 0) | flat] = np.inf
        urgency[:, ~self.free] = -1
        count, rows = int(self.free.sum()), self.posterior.rows.shape.rows
        shared = self.may_share and rows > max(2_000, 20 * np.isinf(urgency).sum(axis=1).max())
        if shared:
            urgency = urgency.max(axis=0, keepdims=True)
        settled = int(np.isinf(urgency).sum(axis=1).max())
        wanted = int((urgency > 0.8).sum(axis=1).max())
        size = min(max(wanted, settled + 10), 2 * settled + 50, count)
        if count <= WHOLE_SUPPORT and rows > count:
            size = count
        reserve(
            4 * len(urgency) * size**2,
            f"A lasso with {settled:,} weights that are not 0",
            "Give a larger --lambda.",
        )
        supports = np.sort(np.argpartition(-urgency, size - 1, axis=1)[:, :size], axis=1)
        if shared:
            self.hessians = self.posterior.hessian(beta.mean(axis=0), supports[0])[None]
        else:
            self.hessians = self.posterior.fold_hessians(beta, supports)
        self.supports = np.broadcast_to(supports, (len(beta), size))
        self.outside[:] = True
        np.put_along_axis(self.outside, self.supports, False, axis=1)
        self.due, self.taken_at, self.wasted = False, beta, 0

    def stop_sharing(self) -> None:
        self.due |= self.may_share
        self.may_share = False


def _downhill(hessian: Floats, active: Mask) -> Floats:
    """A convex stand-in. The zeros are cut loose first, so near a peak the rest stays exact."""
    return hessian if is_convex(hessian) else made_convex(hessian * (active == active[:, None]))
