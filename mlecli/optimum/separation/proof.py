"""Prove that some rows can be predicted perfectly, and formulate the limit of the fit as they are.

A fit that has nearly stopped improving shows which outcomes could be involved: those it already
finds unlikely. A separating direction must leave all the others unchanged, which confines it to a
subspace of suspects. There a linear programme, checked against every row, decides.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.errors import NoEstimate
from mlecli.likelihoods import Likelihood
from mlecli.optimum.separation import margins, suspects
from mlecli.optimum.separation.cone import Cone, Sparse, null_space, stacked
from mlecli.optimum.separation.suspects import Subspace
from mlecli.rows.block import Block
from mlecli.rows.matrix import TIE, drift
from mlecli.solvers.newton.convergence import RULED_OUT
from mlecli.solvers.problem import Problem


class CompleteSeparation(Exception):
    def __init__(self, direction: Floats) -> None:
        self.direction = direction


@dataclass(frozen=True)
class Separation:
    """Directions are for the design's columns."""

    unseen: Subspace
    """The directions that the remaining rows cannot see."""
    cone: Cone
    """Those of them that separate."""
    inside: Floats
    """A point inside the cone."""

    @property
    def direction(self) -> Floats:
        """(outputs, width): one along which every separated outcome vanishes."""
        return self.unseen.at(self.inside)

    def signs(self, span: Floats) -> dict[int, int | None]:
        """For each coefficient that diverges, by its flat position, its sign if that is settled.

        `span` is that of `unseen`, in the units of the report and with its rounding cleared.
        """
        from scipy.sparse import csr_array, eye_array, hstack

        size = span.shape[1] * span.shape[2]
        own = eye_array(size, format="csc")[:, self.unseen.levels]
        functions = hstack([csr_array(span.reshape(len(span), size).T), own], format="csr")
        diverging = np.flatnonzero(np.diff(functions.indptr))
        signs = self.cone.signs(functions[diverging], self.inside) if len(diverging) else []
        return dict(zip(diverging.tolist(), signs, strict=True))

    def moves(self, columns: list[int]) -> bool:
        in_span = np.abs(self.unseen.span[..., columns]).max(initial=0) > TIE
        return bool(in_span or np.isin(self.unseen.levels, columns).any())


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
    _refuse_complete(problem, beta * (problem.free & problem.penalty.flat & problem.is_weight))
    space, guess = suspects.find(problem, beta)
    if not len(space):
        return None
    cone = Cone(margins.changed_by(problem, space))
    inside, apart = cone.interior(guess)
    if not apart.any():
        return None
    if not apart.all():
        space, change = _unseen_by(cone.rows[~apart], space)
        rows, inside = cone.rows[apart] @ change.T, change @ inside
        rows.data[np.abs(rows.data) <= TIE] = 0
        cone = Cone(stacked([rows]))
    direction = space.at(inside)
    _refuse_complete(problem, direction.ravel())

    span = space.span.reshape(len(space.span), problem.weight_count)
    frozen = _pivots(span, space.levels)
    free, start = problem.free.copy(), beta.copy()
    free[frozen] = free[space.levels] = False
    start[problem.is_weight] -= np.linalg.solve(span[:, frozen].T, beta[frozen]) @ span
    limit = partial(in_the_limit, problem.at(beta), problem.basis.original(direction))
    rows = problem.original_rows.then(limit).cached()
    found = Separation(replace(space, span=problem.original(span)), cone, inside)
    return replace(problem, original_rows=rows, free=free, start=start * free), found


def refuse_runaway(problem: Problem, beta: Floats) -> NoReturn:
    """For a fit of many classes that was given up at `beta`."""
    _refuse_complete(problem, beta)
    raise NoEstimate(
        f"Near separation: the columns all but tell the {problem.likelihood.outputs} classes "
        f"apart. With no prior, the log-odds against most outcomes passed {RULED_OUT:,.0f} while "
        "the likelihood was still rising, so the fit was given up.",
        "Add --prior gaussian --lambda 1 for finite estimates, or name another target with -y.",
    )


def _refuse_complete(problem: Problem, direction: Floats) -> None:
    if separates_all(problem, direction):
        raise CompleteSeparation(problem.original(direction))


def _unseen_by(rows: Sparse, space: Subspace) -> tuple[Subspace, Sparse]:
    """The part of `space` that these rows cannot see, and its axes as points of the whole."""
    from scipy.sparse import csr_array, eye_array, vstack

    axes, count = eye_array(len(space), format="csr"), len(space.span)
    untouched = np.setdiff1d(np.arange(len(space)), rows.indices)
    mixed = [csr_array(basis) @ axes[columns] for columns, basis in null_space(rows)]
    spanning = vstack([axes[untouched[untouched < count]], *mixed], format="csr")
    levels = untouched[untouched >= count]
    unseen = Subspace(space.at(spanning.toarray()), space.levels[levels - count])
    return unseen, vstack([spanning, axes[levels]], format="csr")


def _not_separated(likelihood: Likelihood, direction: Floats, block: Block) -> tuple[int]:
    escapes = likelihood.escapes(block.response)
    perfect = (opened(likelihood, direction, block) | ~escapes).all(axis=0) & escapes.any(axis=0)
    return (int((~perfect).sum()),)


def _pivots(span: Floats, levels: Ints) -> Ints:
    """Coefficients that, once fixed beside the `levels`, leave no direction of `span` open."""
    from scipy.linalg import qr

    moved = np.setdiff1d(np.flatnonzero((np.abs(span) > TIE).any(axis=0)), levels)
    if not len(moved):
        return moved
    return np.asarray(moved[qr(span[:, moved], mode="r", pivoting=True)[1][: len(span)]])
