"""Prove that some rows can be predicted perfectly, and formulate the limit of the fit as they are.

A fit that has nearly stopped improving shows which outcomes could be involved: those it already
finds unlikely. A separating direction must leave all the others unchanged, which confines it to a
small subspace. There a linear programme, checked against every row, decides.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.likelihoods import Likelihood
from mlecli.machine import reserve
from mlecli.optimum.separation.cone import Cone, normalised
from mlecli.rows.block import Block
from mlecli.rows.matrix import TIE, drift
from mlecli.solvers.hessian_layout import HessianLayout
from mlecli.solvers.linalg import MOST_GROWTH, dependencies
from mlecli.solvers.problem import Problem


class CompleteSeparation(Exception):
    def __init__(self, direction: Floats) -> None:
        self.direction = direction


@dataclass(frozen=True)
class Separation:
    """Directions are (..., outputs, width), for the design's columns."""

    direction: Floats
    """One along which every separated outcome vanishes."""
    span: Floats
    """The directions that the remaining rows cannot see."""
    cone: Cone
    """Those of them that separate, as combinations of `span`."""
    inside: Floats
    """`direction`, as such a combination."""


def in_the_limit(likelihood: Likelihood, direction: Floats, block: Block) -> Block:
    limit = likelihood.limit(*drift(block.x, direction))
    return replace(block, offset=limit if block.offset is None else limit + block.offset)


def opened(likelihood: Likelihood, direction: Floats, block: Block) -> Mask:
    """(outputs, rows): the margins that `direction` opens."""
    change, rounding = drift(block.x, direction)
    return np.asarray(likelihood.margins(change, block.response) > rounding)


def separates_all(problem: Problem, beta: Floats) -> bool:
    count = partial(_not_separated, problem.likelihood, problem.shaped(beta))
    return not problem.rows.sum(count, 4 * problem.likelihood.outputs)[0]


def find(problem: Problem, beta: Floats) -> tuple[Problem, Separation] | None:
    """The problem that is left in the limit, started from `beta`, if any rows are separated."""
    likelihood, rows = problem.at(beta), problem.rows
    flat = problem.free & problem.penalty.flat & problem.is_weight
    if separates_all(problem, beta * flat):
        raise CompleteSeparation(problem.original(beta * flat))
    support = np.flatnonzero(flat)
    layout = HessianLayout.of(support, problem)
    weights = partial(_unsettled, likelihood, problem.shaped(beta), layout.pairs)
    suspects, combinations, _ = dependencies(
        layout.summed(rows, weights)[0], MOST_GROWTH, in_order=False
    )
    if not len(suspects):
        return None
    span = np.zeros((len(suspects), len(beta)))
    span[:, support] = combinations
    cone = Cone(_constraints(problem, span))
    inside, apart = cone.interior(beta[support[suspects]])
    if not apart.any():
        return None
    if not apart.all():
        unseen = _null_space(cone.rows[~apart])
        span, inside = unseen @ span, unseen @ inside
        cone = Cone(normalised(_cleaned(cone.rows[apart] @ unseen.T)))
    if separates_all(problem, inside @ span):
        raise CompleteSeparation(problem.original(inside @ span))
    found = Separation(problem.original(inside @ span), problem.original(span), cone, inside)
    frozen, free = _pivots(span), problem.free.copy()
    free[frozen] = False
    direction = problem.basis.original(problem.shaped(inside @ span))
    limited = problem.original_rows.then(partial(in_the_limit, likelihood, direction))
    start = beta - np.linalg.solve(span[:, frozen].T, beta[frozen]) @ span
    return replace(problem, original_rows=limited, free=free, start=start * free), found


def _constraints(problem: Problem, span: Floats) -> Floats:
    """Every distinct margin that the directions in `span` change, as a function of them."""
    project = partial(_margin_rows, problem.likelihood, problem.shaped(span))
    parts, cells = [], 0
    for part in problem.rows.map(project):
        parts.append(part)
        cells += 6 * part.size
        reserve(cells, "Proving which rows are separated", "Use --prior gaussian.")
    return normalised(np.vstack(parts))


def _margin_rows(likelihood: Likelihood, span: Floats, whole: Block) -> Floats:
    parts = []
    for block in whole.slices(1_000_000 // (len(span) * span.shape[1]) + 1):
        change, rounding = drift(block.x, span)
        margins = likelihood.margins(change, block.response)
        margins *= np.abs(margins) > rounding[:, None]
        moved = margins.any(axis=0)
        # A margin that cannot escape may move neither way.
        pinned = moved & ~likelihood.escapes(block.response)
        parts.append(normalised(np.vstack([margins[:, moved].T, -margins[:, pinned].T])))
    return np.vstack(parts)


def _unsettled(
    likelihood: Likelihood, beta: Floats, pairs: tuple[Ints, Ints], block: Block
) -> Floats:
    return likelihood.unsettled(block.eta(beta), block.response, pairs)


def _not_separated(likelihood: Likelihood, direction: Floats, block: Block) -> tuple[int]:
    escapes = likelihood.escapes(block.response)
    perfect = (opened(likelihood, direction, block) | ~escapes).all(axis=0) & escapes.any(axis=0)
    return (int((~perfect).sum()),)


def _cleaned(rows: Floats) -> Floats:
    return np.asarray(rows * (np.abs(rows) > TIE))


def _null_space(rows: Floats) -> Floats:
    _, lengths, directions = np.linalg.svd(np.linalg.qr(rows, mode="r"))
    return np.asarray(directions[int((lengths > 1e-8 * lengths[0]).sum()) :])


def _pivots(span: Floats) -> Ints:
    """Coefficients that, once fixed, leave no direction of `span` open."""
    from scipy.linalg import qr

    return np.asarray(qr(span, mode="r", pivoting=True)[1][: len(span)])
