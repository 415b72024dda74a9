"""The rows' margins, as sparse linear functions of a point among the suspects."""

from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints
from mlecli.likelihoods import Likelihood
from mlecli.machine import reserve
from mlecli.optimum.separation.cone import Sparse, stacked
from mlecli.optimum.separation.suspects import Subspace
from mlecli.rows.block import Block
from mlecli.rows.matrix import TIE, drift
from mlecli.solvers.problem import Problem

SLICE_CELLS = 1_000_000
FAINT = 1e-3
"""A term that is this share of the rounding cannot change a margin."""


def changed_by(problem: Problem, space: Subspace) -> Sparse:
    """Every distinct margin that the directions in `space` change."""
    parts, cells = [], 0
    for part in problem.rows.map(partial(_of_block, problem.likelihood, space)):
        parts.append(part)
        cells += 9 * part.nnz
        reserve(cells, "Proving which rows are separated", "Use --prior gaussian.")
    return stacked(parts)


def _of_block(likelihood: Likelihood, space: Subspace, block: Block) -> Sparse:
    # Most directions move one class or a few.
    sizes = np.abs(space.span).max(axis=2)
    moves = np.argwhere(sizes > FAINT * TIE * sizes.max(axis=1, keepdims=True))
    largest = np.abs(space.span).max(axis=1, keepdims=True)
    slices = block.slices(SLICE_CELLS // (len(moves) + 4 * likelihood.outputs) + 1)
    return stacked([_of_slice(likelihood, space, moves, largest, each) for each in slices])


def _of_slice(
    likelihood: Likelihood, space: Subspace, moves: Ints, largest: Floats, block: Block
) -> Sparse:
    rounding, each = drift(block.x, largest)[1], np.arange(len(block))
    changes = _changes(space, moves, FAINT * rounding, block)
    terms = [
        changes[(output * len(block) + each).ravel()] * sign.reshape(-1, 1)
        for output, sign in likelihood.margin_terms(block.response)
    ]
    margins = sum(terms[1:], terms[0]).tocoo()
    spanned = np.flatnonzero(margins.col < len(space.span))
    noise = rounding[margins.col[spanned], margins.row[spanned] % len(block)]
    margins.data[spanned] *= np.abs(margins.data[spanned]) > noise
    margins = margins.tocsr()
    # A margin that cannot escape may move neither way.
    return stacked([margins, -margins[~likelihood.escapes(block.response).ravel()]])


def _changes(space: Subspace, moves: Ints, least: Floats, block: Block) -> Sparse:
    """What each coordinate adds to eta, with a row for each output of each row.

    `moves` are the pairs of a direction and an output that it moves.
    """
    from scipy.sparse import csr_array

    direction, output = moves.T
    change = block.x.times(space.span[direction, output])
    move, row = np.nonzero(np.abs(change) > least[direction])
    numbers = np.zeros(block.x.width)
    numbers[space.levels] = len(space.span) + 1 + np.arange(len(space.levels))
    level = block.x.times(numbers).astype(np.intp) - 1
    in_level = np.flatnonzero(level >= 0)
    values = np.r_[change[move, row], np.ones(len(in_level))]
    places = (
        np.r_[output[move] * len(block) + row, in_level],
        np.r_[direction[move], level[in_level]],
    )
    return csr_array((values, places), (space.span.shape[1] * len(block), len(space)))
