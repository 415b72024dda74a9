"""The shortcuts for large samples agree with SciPy."""

import numpy as np
import pytest
from scipy import stats

from mlecli.estimation import tails


@pytest.mark.parametrize("freedom", [None, 3, 49_999, 50_000, 1e7])
def test_p_values_and_critical_values(freedom):
    theirs = stats.norm() if freedom is None else stats.t(freedom)
    scores = np.r_[np.linspace(-37, 37, 149), np.nan]
    np.testing.assert_allclose(tails.p_values(scores, freedom), 2 * theirs.sf(abs(scores)), 1e-10)
    for level in (0.1, 0.95, 1 - 1e-9):
        expected = theirs.isf((1 - level) / 2)
        assert tails.critical_value(level, freedom) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("freedom", [None, 2, 1_000, 1e7])
@pytest.mark.parametrize("df", [1, 30, 20_000])
def test_a_tail_is_0_only_where_it_underflows(df, freedom):
    chi2 = np.geomspace(1, 1e9, 400)
    expected = stats.chi2.sf(chi2, df) if freedom is None else stats.f.sf(chi2 / df, df, freedom)
    np.testing.assert_allclose([tails.upper_tail(x, df, freedom) for x in chi2], expected, 1e-10)
