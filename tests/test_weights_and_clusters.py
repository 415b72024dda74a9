"""The two kinds of weights, and a cluster column that has another part too."""

import numpy as np
import pytest
from support import close, fit, refusal, settings, simulate, terms

from mlecli import BadInput
from mlecli.design import building, roles
from mlecli.options import Options
from mlecli.rows import folds


def built(frame, noise="gaussian", **more):
    keywords = settings(noise, **more)
    options = Options.of(keywords)
    return building.build(building.survey(roles.read_table(frame, options), options), options)


@pytest.mark.parametrize(
    ("rows", "weights", "told", "kind"),
    [
        (150, lambda f: 1 + f.index % 3, None, "counts"),
        (100, lambda f: 2 + f.index % 3, None, "counts"),
        (150, lambda f: 2 + f.index % 3, "counts", "counts"),
        (150, lambda f: 1 + f.index % 3, "sampling", "sampling"),
        (150, lambda f: 1.5 + f.index % 3, None, "sampling"),
        (150, lambda f: np.where(f.y == "yes", 1, 5), None, "sampling"),
        (
            150,
            lambda f: np.where((f.y == "yes") | (f.index == 77), 5, 1) + (f.index == 9),
            None,
            "counts",
        ),
        (12, lambda f: np.where(f.y == "yes", 1, 5), None, "counts"),
        (150, lambda f: 1, None, "counts"),
    ],
)
def test_the_kind_of_weights(rows, weights, told, kind):
    frame = simulate("bernoulli", rows).assign(w=weights)
    made = built(frame, "bernoulli", weights="w", weights_are=told)
    assert made.recipe.weights_are == kind
    assert made.totals.n == (rows if kind == "sampling" else frame.w.sum())


def test_many_whole_weights_with_no_one_are_ambiguous():
    frame = simulate("gaussian", 101).assign(w=lambda f: 200 + f.index)
    assert "--weights-are" in refusal(BadInput, fit, frame, "gaussian", weights="w")


def test_the_unit_of_sampling_weights_changes_nothing():
    frame = simulate("gaussian").assign(w=lambda f: 0.3 + f.index % 5)
    keywords = {"weights": "w", "target": None, "formula": "y ~ poly(a, 2) + scale(b) + g"}
    one, other = (
        fit(frame.assign(w=frame.w * unit), "gaussian", "gaussian", **keywords)
        for unit in (1e-4, 77.7)
    )
    close(one.coefficients.estimate, other.coefficients.estimate)
    close(one.log_likelihood, other.log_likelihood)


def test_a_row_with_a_sampling_weight_lies_whole_in_one_fold():
    made = built(simulate("gaussian").assign(w=lambda f: np.exp(2 * f.c)), weights="w")
    block = folds.deal(made.rows, made.likelihood, 10, 0, whole_rows=True).rows.gathered()
    assert ((block.held > 0).sum(axis=0) == 1).all()
    close(block.held.sum(axis=0), block.weight)


@pytest.mark.parametrize(
    "more",
    [{"features": "a,year"}, {"target": None, "formula": "y ~ a + YEAR"}],
)
def test_a_cluster_column_keeps_its_kind_as_a_feature(more):
    frame = simulate("gaussian").assign(year=lambda f: 2000 + 2 * (f.index % 12))
    model = fit(frame, "gaussian", cluster="year", **more)
    apart = fit(frame.assign(site=frame.year), "gaussian", cluster="site", features="a,year")
    assert terms(model) == ["(intercept)", "a", "year"]
    close(model.coefficients.std_error, apart.coefficients.std_error)


@pytest.mark.parametrize("more", [{}, {"weights": "k"}])
def test_clusters_are_numbered_over_the_rows_used(more):
    frame = simulate("gaussian").assign(k=lambda f: 1 + 2 * (f.index % 7))
    made = built(frame.assign(a=frame.a.where(frame.k != 5)), cluster="k", **more)
    assert "k" not in made.recipe.terms and made.clusters == 6
    assert set(made.rows.gathered().cluster) == set(range(6))
