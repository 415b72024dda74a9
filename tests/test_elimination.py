"""Eliminating a text column's levels gives what dense algebra gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mlecli.rows.matrix import Matrix
from mlecli.solvers.arrow import Arrows, PseudoInverse
from mlecli.solvers.linalg import invert, square_root, times_square


def coded(random, dense, levels, rows=2_000):
    """Each text column's first level has no column."""
    width, ends = dense + sum(levels) - len(levels), dense + np.cumsum([n - 1 for n in levels])
    columns = [np.r_[width, end - n + 1 : end] for n, end in zip(levels, ends, strict=True)]
    codes = np.array([random.permutation(rows) % n for n in levels], dtype=np.intp)
    values = random.normal(size=(dense, rows))
    return Matrix(width, values, np.arange(dense), codes.reshape(-1, rows), tuple(columns))


@pytest.mark.parametrize(("dense", "levels"), [(3, [300]), (0, [300]), (2, [4, 280, 7])])
def test_roots_around_a_diagonal_block(dense, levels):
    random = np.random.default_rng(0)
    x = coded(random, dense, levels)
    array = x.to_array()
    singular = x.grams(1.0 * (random.random((1, len(x))) < 0.1))[0]
    root = square_root(singular)
    assert_allclose(root.T @ root, singular, atol=1e-10)
    assert len(root) == np.linalg.matrix_rank(singular)
    inverse = np.linalg.inv(array @ array.T)
    assert_allclose(times_square(root, invert(array @ array.T).root), root @ inverse, atol=1e-10)
    assert_allclose(x.quadratic(inverse), np.vecdot(array.T @ inverse, array.T))


@pytest.mark.parametrize(("dense", "levels"), [(3, []), (3, [30]), (0, [30]), (2, [4, 28, 7])])
@pytest.mark.parametrize("sets", [1, 4])
def test_an_arrow_solves_what_its_matrix_solves(dense, levels, sets):
    random = np.random.default_rng(0)
    x = coded(random, dense, levels, 200)
    x = x.select(random.permutation(x.width)[1:])
    array, weights = x.to_array(), random.random((sets, len(x)))
    vectors, extra = random.normal(size=(sets, x.width)), random.random(x.width)
    arrow = Arrows(x).of(weights)
    arrow.add_to_diagonal(extra)
    matrices = array * weights[:, None] @ array.T + np.diag(extra)
    assert_allclose(np.matvec(matrices, arrow.solver(0.0)(vectors)), vectors, atol=1e-10)

    few = 1.0 * (np.arange(len(x)) < x.width // 2)
    inverse = PseudoInverse(Arrows(x).of(few[None]), 1e-13)
    expected = vectors @ np.linalg.pinv(array * few @ array.T, 1e-11)
    assert_allclose(inverse.times(vectors), expected, atol=1e-8)
