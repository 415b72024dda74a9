"""Robust errors for clusters of rows, from how far each cluster moves the estimates.

`plain` moves them by H^-1 u, for a cluster with score u. `corrected` leaves the cluster out of the
Hessian too, (H - H_g)^-1 u. Those systems are solved for all clusters at once, by conjugate
gradients with one pass over the rows a step, so no cluster's own Hessian is ever stored.

With two cluster columns the covariance is that of the first, plus that of the second, less that
of their pairs (Cameron, Gelbach and Miller).

Pushes and moves are held in the basis in which H is the identity.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.inference.sandwich import FULL_LEVERAGE, Sandwich
from mlecli.machine import reserve
from mlecli.rows.block import Block
from mlecli.rows.matrix import group_sums
from mlecli.solvers.information import Information, RowDerivatives, quadratic_forms
from mlecli.solvers.linalg import square_root

KEPT = 1e-9
"""The share of a cluster that stays in the Hessian, so that it is never singular."""
TOLERANCE = 1e-4
MOST_STEPS = 100
SLICE_CELLS = 500_000


def plain(
    information: Information, contrasts: Floats, ways: Sequence[Ints], n: float, rank: int
) -> Sandwich:
    """`ways` are the design's. Of two columns, the one with fewer clusters sets the correction."""
    fewest = min(way.max() + 1 for way in ways)
    correction = np.sqrt(fewest / (fewest - 1) * (n - 1) / (n - rank))
    parts = [_plain(each, contrasts, count) for each, count in _each_way(information, ways)]
    if len(parts) == 1:
        return Sandwich(correction * parts[0].root, parts[0].blind)
    first, second, pairs = parts
    root = _excess(information, np.vstack([first.root, second.root]), pairs.root)
    return Sandwich(correction * root, first.blind + second.blind)


def corrected(
    information: Information, sampling: bool, contrasts: Floats, ways: Sequence[Ints]
) -> Sandwich:
    """Of two columns, neither is taken to lessen the covariance, as by chance it may seem to."""
    each_way = _each_way(information, ways)
    parts = [_corrected(each, sampling, contrasts, count) for each, count in each_way]
    if len(parts) == 1:
        return parts[0]
    first, second, pairs = parts
    assert first.freedom is not None and second.freedom is not None
    roots = [pairs.root, *(_excess(information, way.root, pairs.root) for way in (first, second))]
    freedom = np.minimum(first.freedom, second.freedom)
    return Sandwich(np.vstack(roots), first.blind + second.blind, freedom)


def _each_way(information: Information, ways: Sequence[Ints]) -> Iterator[tuple[Information, int]]:
    """The rows as each column clusters them, and then as the codes do; and the clusters' count."""
    problem = information.problem
    for way in ways if len(ways) > 1 else ():
        rows = problem.original_rows.then(partial(_reclustered, way))
        yield replace(information, problem=replace(problem, original_rows=rows)), way.max() + 1
    yield information, len(ways[0])


def _reclustered(way: Ints, block: Block) -> Block:
    return replace(block, cluster=way[block.cluster])


def _excess(information: Information, more: Floats, less: Floats) -> Floats:
    """The root of one covariance less another, with 0 for any variance that would be negative."""
    more, less = (np.linalg.solve(information.root.T, root.T) for root in (more, less))
    variances, directions = np.linalg.eigh(more @ more.T - less @ less.T)
    return np.asarray((directions * np.sqrt(np.maximum(variances, 0))).T @ information.root)


def _plain(information: Information, contrasts: Floats, clusters: int) -> Sandwich:
    scores = _scores(information, clusters)
    root = square_root(scores.T @ scores) @ information.inverse
    return Sandwich(root, _blind(information, contrasts, _decisive(information, clusters)))


def _corrected(
    information: Information, sampling: bool, contrasts: Floats, clusters: int
) -> Sandwich:
    """Each contrast has one degree of freedom fewer than the clusters it effectively rests on."""
    scores, decisive = _scores(information, clusters), _decisive(information, clusters)
    whitening, weights = information.working_root, slice(len(information.weights))
    pushes = scores[:, weights] @ whitening.T
    if decisive.any():
        pushes -= _decided(information, pushes * decisive[:, None])
    moves = _left_out(information, pushes, TOLERANCE)
    # Leaving a cluster out overshoots. Each move is cut to the length that CR2 gives it.
    squares = np.vecdot(moves, moves)
    moves *= np.sqrt(_ratio(np.vecdot(pushes, moves), squares, squares > 0))
    scores[:, weights] = np.linalg.solve(whitening, moves.T).T
    root = square_root(scores.T @ scores) @ information.inverse

    directions = information.shaped(contrasts @ information.inverse)
    shares = _shares(information, directions, clusters, 2 if sampling else 1)
    effective = np.square(shares.sum(axis=0)) / np.square(shares).sum(axis=0)
    return Sandwich(root, _blind(information, contrasts, decisive), np.maximum(effective - 1, 1))


def _decisive(information: Information, clusters: int) -> Mask:
    """The clusters with enough leverage to determine some direction alone."""
    leverage = _shares(information, information.shaped(information.working_root), clusters).sum(
        axis=1
    )
    return np.asarray(leverage >= FULL_LEVERAGE)


def _decided(information: Information, pushes: Floats) -> Floats:
    """The part of each cluster's push along the directions that it determines alone.

    Leaving the cluster out magnifies just those, by 1 / KEPT.
    """
    return KEPT * _left_out(information, pushes, TOLERANCE / 100)


def _blind(information: Information, contrasts: Floats, decisive: Mask) -> Floats:
    """About the variance of each contrast along such directions, from a random push."""
    if not decisive.any():
        return np.zeros(len(contrasts))
    pushes = np.random.default_rng(0).standard_normal((len(decisive), len(information.weights)))
    moves = _decided(information, pushes * decisive[:, None]) @ information.working_root
    return np.asarray(np.square(moves @ contrasts[:, : moves.shape[1]].T).sum(axis=0))


def _left_out(information: Information, pushes: Floats, tolerance: float) -> Floats:
    """(H - H_g)^-1 u, for each cluster's row u of `pushes`."""
    root, residual = information.working_root, pushes.copy()
    solution, direction = np.zeros_like(residual), pushes
    size = np.vecdot(residual, residual)
    enough = tolerance**2 * size.mean()
    for _ in range(MOST_STEPS):
        if not (going := size > enough).any():
            break
        bend = partial(_own_bend, information.derivatives, information.shaped(direction @ root))
        own = _by_cluster(information, bend, len(pushes), information.problem.weight_count)
        image = direction - (1 - KEPT) * own[:, information.weights] @ root.T
        length = _ratio(size, np.vecdot(direction, image), going)
        solution += length * direction
        residual -= length * image
        size, before = np.vecdot(residual, residual), size
        direction = residual + _ratio(size, before, going) * direction
    return solution


def _shares(information: Information, directions: Floats, clusters: int, power: int = 1) -> Floats:
    """(clusters, directions): the curvature along each, with the weights raised to `power`."""
    work = partial(_own_shares, information.derivatives, directions, power)
    return _by_cluster(information, work, clusters, len(directions))


def _ratio(top: Floats, bottom: Floats, wanted: Mask) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(top), where=wanted & (bottom > 0))[:, None]


def _scores(information: Information, clusters: int) -> Floats:
    size = len(information.problem.free)
    reserve(8 * clusters * size, "Clustered errors", "Use fewer, larger clusters.")
    work = partial(_own_scores, information.derivatives)
    return _by_cluster(information, work, clusters, size)[:, information.problem.free]


ClusterSums = Callable[[Block, Ints, int], Floats]
"""From a block, its rows' clusters numbered from 0, and their count, to (clusters, any) sums."""


def _by_cluster(information: Information, work: ClusterSums, clusters: int, size: int) -> Floats:
    total = np.zeros((clusters, size))
    rows = SLICE_CELLS // size + 1
    for parts in information.problem.rows.map(partial(_in_slices, work, rows)):
        for present, sums in parts:
            total[present] += sums
    return total


def _in_slices(work: ClusterSums, rows: int, block: Block) -> list[tuple[Ints, Floats]]:
    """Sorted by cluster, each slice holds few of them."""
    assert block.cluster is not None
    parts = []
    for part in block.take(np.argsort(block.cluster, kind="stable")).slices(rows):
        assert part.cluster is not None
        present, member = np.unique(part.cluster, return_inverse=True)
        parts.append((present, work(part, member, len(present))))
    return parts


def _own_scores(derivatives: RowDerivatives, block: Block, member: Ints, count: int) -> Floats:
    slope, curvature = derivatives(block)
    by_output, by_shape = np.split(slope * block.weight, [len(curvature)])
    sums = block.x.grouped_sums(member, count, by_output).reshape(count, -1)
    return np.hstack([sums, group_sums(member, by_shape, count).T])


def _own_bend(
    derivatives: RowDerivatives, moves: Floats, block: Block, member: Ints, count: int
) -> Floats:
    """Each cluster's own Hessian times its own row of `moves`."""
    assert block.cluster is not None
    _, curvature = derivatives(block)
    bend = np.einsum("klr,lr->kr", curvature, block.x.grouped_times(block.cluster, moves))
    return block.x.grouped_sums(member, count, bend * block.weight).reshape(count, -1)


def _own_shares(
    derivatives: RowDerivatives,
    directions: Floats,
    power: int,
    block: Block,
    member: Ints,
    count: int,
) -> Floats:
    _, curvature = derivatives(block)
    shares = quadratic_forms(block, directions, curvature * block.weight**power)
    return group_sums(member, shares, count).T
