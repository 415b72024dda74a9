"""Tiny blocks on disk, visited by another process, give the answers of rows held in memory."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from processes import Processes
from support import (
    NOISES,
    PAIRS,
    PENALISED,
    assert_same,
    cli,
    fit,
    refusal,
    simulate,
    sparse_truth,
    written,
)

import mlecli
from mlecli import BadInput, NoEstimate
from mlecli.reading import Chunk
from mlecli.reading.delimited import opening, pieces
from mlecli.rows import partitions, passes


@cache
def pool():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


@contextmanager
def tiny_blocks(piece=3000):
    """Fails unless several chunks went to disk, and every pass over them ran in another process."""
    tables = {}

    def in_processes(table):
        key = id(table.handles)
        if key not in tables:
            tables[key] = table, Processes(pool(), [handle.load() for handle in table.handles])
        return tables[key][1]

    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "HEAD_BYTES", piece // 4)
        patch.setattr(pieces, "PIECE_BYTES", piece)
        patch.setattr(opening, "BYTES_A_COLUMN", 1)
        patch.setattr(passes, "SLICE_CELLS", piece // 4)
        stack.callback(partitions.provider.reset, partitions.provider.set(in_processes))
        yield {"memory": "1k"}
    assert any(
        len(t.handles) > 2 and not isinstance(t.handles[0], Chunk) for t, _ in tables.values()
    )


def untidy(noise, n=161):
    """A level first seen near the end, gaps, and a long run of rows with weight 0."""
    frame = simulate(noise, n)
    frame = frame.assign(w=(1 + frame.index % 3) * (frame.index // 40 != 1), site=frame.index % 11)
    frame.loc[n - 14 :, "g"] = "late"
    frame.loc[[3, n - 20], "a"] = np.nan
    return frame


def assert_streams(path, noise, prior=None, piece=3000, **more):
    whole = fit(path, noise, prior, **more)
    with tiny_blocks(piece) as small:
        streamed = fit(path, noise, prior, **more, **small)
    # A level's median need not be unique, and rounding moves the choice among equal optima.
    closeness = 1e-7 if noise == "laplace" and whole.recipe.factors else 1e-9
    assert_same(streamed.to_dict(), whole.to_dict(), closeness, ("optimizer", "cross_validation"))
    assert_same(streamed.objective, whole.objective)
    # The path is solved only as closely as the choice of lambda needs.
    if whole.prior and whole.prior.tuning:
        assert_same(
            streamed.to_dict()["cross_validation"], whole.to_dict()["cross_validation"], 1e-4
        )
    return whole


@pytest.mark.parametrize(
    ("noise", "prior", "more"),
    [(*pair, {}) for pair in PAIRS]
    + [(noise, None, {"cluster": "site", "test_terms": True}) for noise in NOISES[:-1]]
    + [(noise, None, {"se": "robust", "weights": "w"}) for noise in NOISES[:-1]]
    + [(*pair, {"tune": "cv", "folds": 3}) for pair in PENALISED[:4] + PENALISED[-2:]]
    + [
        ("uniform", None, {"weights": "w"}),
        ("categorical", "laplace", {"tune": "cv-1se", "weights": "w", "folds": 3}),
        ("poisson", "gaussian", {"tune": "evidence", "offset": "c", "features": "a,g"}),
        ("gaussian", "laplace", {"prior_scale": 0.1}),
        ("gaussian", None, {"formula": "y ~ poly(b, 3) + a*g", "target": None, "features": None}),
    ],
    ids=str,
)
def test_fits(tmp_path, noise, prior, more):
    path = written(untidy(noise), tmp_path / "data.csv")
    assert_streams(path, noise, prior, **{"features": "a,b,c,g"} | more)


@pytest.mark.parametrize("noise", NOISES)
def test_aliasing_separation_and_scores(tmp_path, noise):
    frame = untidy(noise).assign(twin=lambda f: f.a - f.b)
    if separable := noise in NOISES[1:5]:
        frame.loc[frame.g == "late", "y"] = frame.y.min()
    path = written(frame, tmp_path / "data.csv")
    model = assert_streams(path, noise)
    assert set(model.coefficients.status) == {"ok", "aliased", *["diverges"] * separable}
    score, predicted = (
        model.score(path),
        model.save(tmp_path / "m") or cli("predict", tmp_path / "m", path),
    )
    with tiny_blocks() as small:
        assert_same(model.score(path, **small).to_dict(), score.to_dict())
        assert_frame_equal(cli("predict", tmp_path / "m", path).csv, predicted.csv, rtol=1e-9)


@pytest.mark.parametrize(
    ("noise", "prior"),
    [("laplace", None), ("laplace", "laplace"), ("uniform", None), ("bernoulli", None)],
)
def test_enough_rows_to_be_screened_or_sampled(tmp_path, noise, prior):
    path = written(simulate(noise, 9001).round(5), tmp_path / "data.csv")
    assert_streams(path, noise, prior, piece=50_000)


def test_an_ill_conditioned_design_sorted_by_its_target(tmp_path):
    frame = simulate("gaussian", 200).sort_values("y")
    frame = frame.assign(t=1.7e9 + np.arange(200), b2=frame.b**2, b3=frame.b**3)
    assert_streams(written(frame, tmp_path / "data.csv"), "gaussian")


@pytest.mark.parametrize(
    "call",
    [mlecli.inspect, lambda *a, **k: mlecli.compare(*a, prior="none,gaussian", folds=3, **k)],
)
def test_inspect_and_compare(tmp_path, call):
    path = written(untidy("bernoulli"), tmp_path / "data.csv")
    whole = call(path, target="y").to_dict()
    with tiny_blocks() as small:
        assert_same(call(path, target="y", **small).to_dict(), whole, 1e-6)


@pytest.mark.parametrize(
    ("kind", "noise", "change"),
    [
        (BadInput, "gaussian", lambda f: f.assign(b=f.b.astype(str).where(f.index != 147, "oops"))),
        (BadInput, "poisson", lambda f: f.assign(y=f.y.where(f.index != 147, -1))),
        (NoEstimate, "bernoulli", lambda f: f.assign(y=f.a > 0)),
    ],
)
def test_refusals_are_word_for_word(tmp_path, kind, noise, change):
    path = written(change(simulate(noise)), tmp_path / "data.csv")
    whole = refusal(kind, fit, path, noise)
    with tiny_blocks() as small:
        assert refusal(kind, fit, path, noise, **small) == whole
        fit(path, "gaussian", target="a", features="c", **small)  # A refusal may need no pass.


def test_several_compressed_files_are_one_table(tmp_path):
    frame = untidy("bernoulli")
    paths = [written(frame[at : at + 60], tmp_path / f"{at}.csv.gz") for at in (0, 60, 120)]
    several = assert_streams(paths, "bernoulli", "gaussian", tune="cv", folds=3)
    one = fit(written(frame, tmp_path / "all.csv"), "bernoulli", "gaussian", tune="cv", folds=3)
    assert_same(several.to_dict(), one.to_dict(), ignore=("optimizer", "cross_validation"))
    odd = written(frame.drop(columns="b"), tmp_path / "odd.csv.gz")
    assert "odd.csv.gz" in refusal(BadInput, fit, [*paths, odd], "bernoulli")


def test_a_wide_fit_that_cannot_stream_says_so():
    frame = sparse_truth("gaussian", 20, 400)
    assert "--memory" in refusal(BadInput, fit, frame, "gaussian", "gaussian", memory="1k")


def test_splines_filters_effects_and_curves_stream(tmp_path):
    path, where = written(untidy("bernoulli"), tmp_path / "data.csv"), "c > -1 & g != 'r'"

    def results(**reading):
        formula = "y ~ ns(a, 3) + cut(b, 2) + g"
        model = mlecli.fit(path, formula=formula, weights="w", where=where, **reading)
        score = model.score(path, where=where, diagnostics=True, **reading)
        asked = [model.effects(path, where=where, at=at, **reading) for at in ((), "a=0,1")]
        curve = np.array(score.rankings[0].roc()).tolist()
        return [*(each.to_dict() for each in (model, score, *asked)), curve]

    whole = results()
    with tiny_blocks() as small:
        assert_same(results(**small), whole, 1e-6)
