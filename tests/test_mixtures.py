"""A mixture is at a peak of its likelihood, whatever the units, the order and the blocks."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.mixture import GaussianMixture
from support import refusal, simulate, written
from test_streaming import tiny_blocks

import mlecli
from mlecli import BadInput, NoEstimate

COVARIANCES = ["full", "tied", "diagonal", "spherical"]


def groups(sizes=(150, 90, 60), centres=((0, 0), (4, 1), (1, 5)), seed=0):
    noise = np.random.default_rng(seed).normal(size=(sum(sizes), len(centres[0])))
    x = np.repeat(centres, sizes, axis=0) + noise
    return pd.DataFrame(x, columns=list("abcd")[: x.shape[1]])


def arrays(model):
    parts = model.to_dict()["components"]
    return [np.array([part[key] for part in parts]) for key in ("weight", "mean", "covariance")]


def log_terms(x, weights, means, covariances):
    densities = [stats.multivariate_normal(m, c) for m, c in zip(means, covariances, strict=True)]
    return np.log(weights) + np.column_stack([density.logpdf(x) for density in densities])


def assert_same_mixture(model, other):
    assert (model.k, model.covariance) == (other.k, other.covariance)
    assert model.log_likelihood == pytest.approx(other.log_likelihood, rel=1e-10)
    for ours, theirs in zip(arrays(model), arrays(other), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7)


def said(model, words):
    return any(words in note for note in model.notes)


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_agrees_with_scikit_learn_run_to_convergence(covariance):
    frame = groups() * [1, 30]
    model = mlecli.mixture(frame, components=3, covariance=covariance)
    spread = frame.std(ddof=0).to_numpy()
    x, form = frame.to_numpy() / spread, covariance.replace("diagonal", "diag")
    peer = GaussianMixture(3, covariance_type=form, tol=1e-14, reg_covar=0, max_iter=2000)
    peer.set_params(random_state=0).fit(x)
    order, units = np.argsort(-peer.weights_), len(x) * np.log(spread).sum()
    weights, means, _ = arrays(model)
    assert weights == pytest.approx(peer.weights_[order], rel=1e-5)
    assert means == pytest.approx(peer.means_[order] * spread, abs=1e-4)
    assert model.log_likelihood == pytest.approx(len(x) * peer.score(x) - units, rel=1e-10)
    assert model.bic == pytest.approx(peer.bic(x) + 2 * units, rel=1e-10)
    density = special.logsumexp(log_terms(frame, *arrays(model)), axis=1)
    assert model.log_likelihood == pytest.approx(density.sum(), rel=1e-12)


def test_is_at_the_peak_where_em_crawls():
    x = groups((1200, 800), ((0,), (1.2,)))["a"].to_numpy()
    model = mlecli.mixture(pd.DataFrame({"a": x}), components=2, covariance="full")
    weights, means, variances = (array.ravel() for array in arrays(model))

    def slopes(parameters):
        share, mean, sd = parameters[0], parameters[1:3], parameters[3:]
        terms = [share, 1 - share] * stats.norm.pdf(x[:, None], mean, sd)
        r, z = terms / terms.sum(axis=1, keepdims=True), (x[:, None] - mean) / sd
        return np.r_[r[:, 0].mean() - share, (r * z).mean(axis=0), (r * (z * z - 1)).mean(axis=0)]

    ours = np.r_[weights[0], means, np.sqrt(variances)]
    peak = optimize.root(slopes, ours + 1e-4, tol=1e-13).x
    assert ours == pytest.approx(peak, abs=1e-7)
    assert model.optimizer.optimality <= 1e-8


def test_rounding_error_is_not_taken_for_a_flat_peak():
    """Newton's method lands within rounding of the peak, where the next step is all noise."""
    frame = simulate("gaussian", 200)[["a", "y"]].drop([3, 180])
    models = [mlecli.mixture(frame * (1 + i / 7) + i, components=2) for i in range(20)]
    assert not any(said(model, "no single peak") for model in models)


def test_units_change_nothing():
    frame, scale, shift = groups(), np.array([1e-6, 3e7]), np.array([0.5, -1e9])
    model, other = mlecli.mixture(frame), mlecli.mixture(frame * scale + shift)
    (weights, means, covariances), theirs = arrays(model), arrays(other)
    assert (other.k, other.covariance) == (3, model.covariance)
    assert theirs[0] == pytest.approx(weights, rel=1e-6)
    assert (theirs[1] - shift) / scale == pytest.approx(means, abs=1e-6)
    assert theirs[2] / np.outer(scale, scale) == pytest.approx(covariances, abs=1e-6)
    jacobian = len(frame) * np.log(scale).sum()
    assert other.log_likelihood + jacobian == pytest.approx(model.log_likelihood, rel=1e-9)


@pytest.mark.parametrize("times, options", [(1, {"components": 6}), (30, {"components": "2-4"})])
def test_row_order_changes_nothing(times, options):
    """Six components have many peaks, so even the starts must be the same. The other is sampled."""
    frame = groups(times * np.array([150, 90, 60]))
    shuffled = frame.sample(frac=1, random_state=1)
    assert_same_mixture(mlecli.mixture(frame, **options), mlecli.mixture(shuffled, **options))


@pytest.mark.parametrize("times", [1, 20])
def test_block_size_changes_nothing(tmp_path, times):
    frame = groups(times * np.array([150, 90, 60]))
    frame.loc[20], frame.loc[17, "a"] = 9999, np.nan
    frame.loc[40 : 40 + 9 * times] = 0.5
    path = written(frame, tmp_path / "groups.csv")
    options = {"components": "3-4", "covariance": "full", "starts": 3}
    model = mlecli.mixture(path, **options)
    with tiny_blocks(times * 1500) as small:
        streamed = mlecli.mixture(path, **options, **small)
        score = model.score(path, **small)
    assert_same_mixture(model, streamed)
    assert streamed.notes == model.notes and said(model, "outlier") and said(model, "duplicates")
    assert not said(model, "hardly tell")
    assert score.log_likelihood == pytest.approx(model.score(path).log_likelihood)


def test_counts_are_repeats():
    frame = groups().assign(w=np.random.default_rng(1).integers(0, 4, 300))
    counted = mlecli.mixture(frame, weights="w", components=3)
    repeated = mlecli.mixture(frame.loc[frame.index.repeat(frame.w), ["a", "b"]], components=3)
    assert_same_mixture(counted, repeated)
    assert counted.bic == pytest.approx(repeated.bic)
    assert counted.assignment.doubtful == pytest.approx(repeated.assignment.doubtful)


def test_sampling_weights_have_no_unit_and_no_bic():
    frame = groups().assign(w=np.random.default_rng(1).lognormal(0, 0.7, 300))
    model = mlecli.mixture(frame, weights="w")
    assert_same_mixture(model, mlecli.mixture(frame.assign(w=frame.w * 1e4), weights="w"))
    assert (model.k, model.bic, model.rows.n) == (3, None, 300)


def test_finds_thin_parallel_groups():
    rng = np.random.default_rng(0)
    along, across = rng.normal(0, 10, 450), np.repeat([0, 2, 4], 150) + rng.normal(0, 0.3, 450)
    model = mlecli.mixture(pd.DataFrame({"a": along + across, "b": along - across}))
    assert arrays(model)[0] == pytest.approx([1 / 3] * 3, abs=0.01)


def test_finds_a_group_too_small_for_a_plain_sample():
    model = mlecli.mixture(groups((40_000, 12), ((0, 0), (15, 15))), components="1-3")
    assert arrays(model)[0] * 40_012 == pytest.approx([40_000, 12])


def test_goes_past_nine_components_while_bic_falls():
    centres = [(10 * i, 10 * j) for i in range(4) for j in range(3)]
    assert mlecli.mixture(groups([40] * 12, centres)).k == 12


def test_groups_far_apart_keep_their_digits():
    frame = groups((100, 60), ((0, 0), (1e8, 3)))
    _, means, covariances = arrays(mlecli.mixture(frame, components=2, covariance="full"))
    for rows, mean, covariance in zip((frame[:100], frame[100:]), means, covariances, strict=True):
        assert mean == pytest.approx(rows.mean(), abs=1e-6)
        assert covariance == pytest.approx(rows.cov(ddof=0).to_numpy(), abs=1e-6)


@pytest.mark.parametrize("spread", [0.8, 1.5, 3])
@pytest.mark.parametrize("step", [1, 0.25])
def test_rounded_values_are_not_groups(spread, step):
    model = mlecli.mixture(step * (spread * groups((2000,), ((0, 0),))).round())
    assert model.k == 1


@pytest.mark.parametrize("seed", range(4))
def test_copies_of_a_row_are_fitted_but_are_not_a_group(seed):
    frame = groups((150, 150), ((0, 0), (5, 0)), seed)
    frame = pd.concat([frame, *[frame[:1]] * 39])
    model = mlecli.mixture(frame)
    assert model.k == 2 and said(model, "40 rows are duplicates")
    assert said(model, "hardly tell") == any(
        0 < (r.behind or 0) < 2 for r in model.rivals if r.k != 2
    )
    assert_same_mixture(model, mlecli.mixture(frame, components=2, covariance=model.covariance))
    density = special.logsumexp(log_terms(frame, *arrays(model)), axis=1)
    assert model.log_likelihood == pytest.approx(density.sum())


def test_no_component_sits_on_copies_of_a_far_row():
    frame = groups((200, 200), ((0, 0), (5, 0)))
    spoilt = pd.concat([frame, pd.DataFrame({"a": [10.0] * 25, "b": 10.0})])
    model = mlecli.mixture(spoilt)
    assert_same_mixture(model, mlecli.mixture(frame))
    assert said(model, "25 rows are duplicates") and said(model, "set aside")
    # With one covariance for all, such a component would have a spread, and only its rows tell.
    tied = {"components": 3, "covariance": "tied"}
    for data, weights in ((spoilt, None), (spoilt[:401].assign(w=[1] * 400 + [25]), "w")):
        model = mlecli.mixture(data, weights=weights, **tied)
        assert arrays(model)[1][:, 1].max() < 5 and said(model, "2 distinct rows or fewer")


def test_repeats_of_the_rows_are_no_evidence_of_more_groups():
    frame = groups()
    counts = np.random.default_rng(0).integers(1, 6, len(frame))
    repeated = mlecli.mixture(frame.loc[frame.index.repeat(counts)])
    assert repeated.k == 3 and said(repeated, "rows that they are worth")
    assert repeated.to_dict()["rows"]["used"] == counts.sum()
    assert_same_mixture(mlecli.mixture(frame.assign(w=counts), weights="w"), repeated)
    assert not said(mlecli.mixture(frame.round(), components="2-3"), "repeat another")


@pytest.mark.parametrize(
    "far",
    [[[999_999, 999_999]], [[40, 0]], [[1e3, 0], [0, -1e9]], [[-999, b / 7] for b in range(8)]],
)
def test_outliers_that_a_component_would_collapse_onto_are_set_aside(tmp_path, far):
    frame = groups()
    spoilt = pd.concat([frame[:55], pd.DataFrame(far, columns=frame.columns), frame[55:]])
    path = written(spoilt, tmp_path / "outliers.csv")
    model = mlecli.mixture(path, components="2-4")
    assert_same_mixture(model, mlecli.mixture(frame, components="2-4"))
    assert said(model, "set aside") and said(model, "line 57") and model.rows.used == 300
    assert mlecli.mixture(path, components=1).rows.used == len(spoilt)


def test_a_far_group_and_a_long_tail_are_no_outliers():
    model = mlecli.mixture(groups((300, 5), ((0, 0), (80, 80))), components="1-3")
    assert arrays(model)[0] * 305 == pytest.approx([300, 5])
    assert mlecli.mixture(np.exp(1.5 * groups((3000,), ((0,),))), components=2).rows.used == 3000


def test_a_row_that_stretches_its_component_is_named():
    frame = groups((150, 150), ((0, 0), (20, 20)))
    frame.loc[7] = [40, -10]
    assert said(mlecli.mixture(frame, components=2), "standard deviations from the nearest")


def test_a_close_rival_is_remarked_on():
    models = [mlecli.mixture(groups((50, 50), ((0,), (gap,)))) for gap in np.arange(2, 4, 0.2)]
    close = [any(r.k != m.k and r.behind < 2 for r in m.rivals if r.behind) for m in models]
    assert [said(model, "hardly tell") for model in models] == close and len(set(close)) == 2


def test_many_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 12)))
    frame[:150] = 3 + frame[:150] * np.linspace(0.3, 2, 12)
    model = mlecli.mixture(frame, components="1-3")
    assert model.covariance == "diagonal"
    assert arrays(model)[1][1] == pytest.approx(frame[:150].mean())


@pytest.mark.parametrize("components", ["2-4", "2:4", range(2, 5), [2, 3, 4]])
def test_a_range_of_components(components):
    model = mlecli.mixture(groups(), components=components, covariance="tied", starts=3)
    assert sorted(model.candidates.k) == [2, 3, 4] and len(model.table) == 3


def test_collapse_is_refused():
    frame = pd.DataFrame({"a": np.repeat([1.0, 2, 11, 12, 21, 22], [90, 10] * 3)})
    assert "collapsed" in refusal(
        NoEstimate, mlecli.mixture, frame, components=3, covariance="full"
    )


def test_columns_that_add_nothing_are_left_out_by_name():
    frame = groups().round(3)
    more = frame.assign(
        id=range(300),
        kind=["x", "y", "z"] * 100,
        level=[7.0] * 299 + [np.nan],
        total=frame.a + frame.b,
        inches=(frame.a / 2.54).round(2),
        flag=[0, 1] * 150,
    )
    model = mlecli.mixture(more)
    assert_same_mixture(model, mlecli.mixture(frame))
    for words in ("id left", "kind left", "level left", "total and inches left", "flag left"):
        assert said(model, words), words


@pytest.mark.parametrize(
    "kind, frame, options, words",
    [
        (NoEstimate, groups()[:8], {"components": 3}, "--components 2 or fewer"),
        (NoEstimate, groups()[:2], {}, "needs 3 distinct rows"),
        (NoEstimate, pd.DataFrame({"a": [5] * 9}), {}, "constant"),
        (BadInput, pd.DataFrame(np.eye(101)), {}, "at most 100 columns"),
        (BadInput, pd.DataFrame({"t": ["x", "y"] * 5}), {}, "No column of numbers"),
        (BadInput, groups().assign(t=["x", "y"] * 150), {"features": "a,t"}, "'t' holds"),
        (BadInput, groups().assign(a=[1, np.nan, np.nan] * 100), {}, "--missing drop"),
        (BadInput, groups() * 1e200, {}, "1e+100"),
        (BadInput, groups() * 1e-200, {}, "too large or too small"),
        (BadInput, groups().assign(w=1), {"features": "a,w", "weights": "w"}, "--weights"),
        (BadInput, groups().assign(w=-1), {"weights": "w"}, "negative"),
        (BadInput, groups(), {"missing": "fill"}, "--missing"),
        (BadInput, groups(), {"covariance": "diag"}, "'diagonal'"),
        (BadInput, groups(), {"starts": 0}, "--starts"),
        *(
            (BadInput, groups(), {"components": k}, "--components")
            for k in (0, "5-2", "x", 2.5, 999, [2, 4], ["a"], [])
        ),
    ],
)
def test_refusals(kind, frame, options, words):
    assert words in refusal(kind, mlecli.mixture, frame, **options)


def test_two_stray_values_beside_tied_ones_are_a_component():
    """Its faint share of the ties must not count against it."""
    tied = np.repeat(np.arange(20.0, 36), [1, 2, 2, 3, 5, 5, 6, 7, 7, 6, 5, 5, 3, 2, 2, 1])
    x = np.r_[tied, -44, -2]
    shares, means, spreads = np.array([0.95, 0.05]), np.array([27.0, -20]), np.array([5.0, 20])
    for _ in range(500):
        r = shares * np.exp(-(((x[:, None] - means) / spreads) ** 2) / 2) / spreads
        r /= r.sum(axis=1, keepdims=True)
        shares, means = r.mean(axis=0), x @ r / r.sum(axis=0)
        spreads = np.sqrt((r * (x[:, None] - means) ** 2).sum(axis=0) / r.sum(axis=0))
    found = mlecli.mixture(pd.DataFrame({"x": x}), components=2, covariance="full").to_dict()
    assert [each["mean"][0] for each in found["components"]] == pytest.approx(means, rel=1e-6)


def test_one_k_on_a_small_table_gets_more_starts():
    def starts(**options):
        model = mlecli.mixture(groups(), covariance="tied", **options)
        return model.to_dict()["optimizer"]["starts"]

    assert starts(components=2) == 60 and starts(components=2, starts=5) == 5
    assert starts(components="1-2") == 12
