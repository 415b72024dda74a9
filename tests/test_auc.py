"""Ranks that are added up in parts, exact or rounded, give scikit-learn's area."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mlecli.model import auc
from mlecli.rows.partitions import total


@pytest.mark.parametrize("rounded", [False, True])
def test_parts_add_up_to_the_whole(monkeypatch, rounded):
    monkeypatch.setattr(auc, "ROUNDED_AT_ONCE", 100)
    rng = np.random.default_rng(0)
    odds = np.r_[rng.normal(size=2998).round(2), -np.inf, np.inf]
    y, weights = rng.logistic(odds) > 0, rng.uniform(0.1, 3, 3000)
    ranks = total(
        tuple(auc.Ranks.of(odds[r], weights[r], rounded) for r in (rows[~y[rows]], rows[y[rows]]))
        for rows in np.array_split(np.arange(3000), 50)
    )
    expected = roc_auc_score(y, np.clip(odds, -99, 99), sample_weight=weights)
    assert auc.area_under_curve(*ranks) == pytest.approx(expected, rel=1e-12)
    assert (sum(part.shape[1] for part in ranks[0].parts) < 600) == rounded
