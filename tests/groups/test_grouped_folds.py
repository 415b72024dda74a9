"""Cross-validation and `compare`, with groups and with clusters."""

import shlex

import numpy as np
import pytest
from grouped_cases import grouped
from support import cli, close, refusal, written

import mlecli
from mlecli.design import building, roles
from mlecli.options import Options
from mlecli.rows.folds import deal


def held_out(frame, **keywords):
    options = Options.of(keywords)
    design = building.build(building.survey(roles.read_table(frame, options), options), options)
    return deal(design.rows, design.likelihood, 10, 0).rows.gathered().held > 0


def test_a_cluster_lies_whole_in_one_fold():
    frame = grouped(levels=(25, 6))
    held = held_out(frame, formula="y ~ a", cluster="g")
    assert (held.sum(axis=0) == 1).all() and held.any(axis=1).all()
    assert frame.assign(fold=held.argmax(axis=0)).groupby("g").fold.nunique().max() == 1
    assert len(held_out(frame, formula="y ~ a", cluster="h")) == 6
    rare = frame.assign(y=np.where(frame.g == "g00", "rare", frame.k))
    assert not held_out(rare, formula="y ~ a", cluster="g")[:, frame.g == "g00"].any()


def test_whole_clusters_keep_a_prior_from_learning_them_by_heart():
    frame, rng = grouped(n=600, levels=(30, 1)), np.random.default_rng(0)
    traits = rng.normal(size=(30, 25))[frame.g.str[1:].astype(int)]
    frame = frame[["g", "y"]].assign(**{f"t{j}": trait for j, trait in enumerate(traits.T)})
    by_row = mlecli.fit(frame, target="y", drop="g", prior="gaussian")
    by_cluster = mlecli.fit(frame, target="y", cluster="g", prior="gaussian")
    assert by_cluster.prior.strength > 20 * by_row.prior.strength
    assert "whole clusters of g" in str(by_cluster)
    assert "--cluster" in refusal(
        mlecli.BadInput, mlecli.fit, frame, cluster="g", prior="gaussian", lambda_=1
    )


def test_the_held_out_loss_with_absorbed_effects_is_that_with_indicators():
    frame, options = grouped(), {"target": "y", "prior": "laplace"}
    absorbed = mlecli.fit(frame, features="a,b", absorb="g", **options).prior.tuning
    listed = mlecli.fit(frame, features="a,b,g", unpenalized="g", **options).prior.tuning
    close(absorbed.strengths[:20], listed.strengths[:20], 1e-3)
    close(absorbed.means[:20], listed.means[:20], 1e-3)


@pytest.mark.parametrize(
    "more", [{"groups": "g"}, {"groups": "g", "cluster": "g"}, {"absorb": "g"}]
)
def test_compare_finds_the_noise_beside_groups(more):
    frame = grouped("negative-binomial", n=400, levels=(12, 1))
    options = {
        "target": "y",
        "features": "a,b",
        "noise": "poisson,negative-binomial",
        "prior": "none,gaussian",
    }
    ranked = mlecli.compare(frame, folds=3, **options, **more).candidates
    assert [each.noise for each in ranked] == 2 * ["negative-binomial"] + 2 * ["poisson"]
    if "cluster" not in more:
        pooled = mlecli.compare(frame, folds=3, **options | {"prior": "none"}).candidates
        assert ranked[0].held_out_log_likelihood > pooled[0].held_out_log_likelihood + 10


def test_the_winner_s_command_runs_where_clusters_only_made_the_folds(tmp_path):
    path = written(grouped(), tmp_path / "rows.csv")
    options = [
        "-x",
        "a",
        "--groups",
        "g",
        "--cluster",
        "g",
        "--noise",
        "gaussian",
        "--prior",
        "none",
    ]
    command = cli("compare", path, *options, "--format", "json").json["command"]
    assert cli(*shlex.split(command)[1:]).status == 0
    assert cli("fit", path, "-x", "", "--absorb", "g", "--format", "csv").status == 0


def test_the_drawn_path_lets_the_effects_follow_the_weights():
    frame, options = (
        grouped(),
        {"target": "y", "features": "a,b", "absorb": "g", "prior": "laplace"},
    )
    traces = mlecli.fit(frame, lambda_=5, diagnostics=True, **options).diagnostics.traces
    there = mlecli.fit(frame, lambda_=traces.strengths[5], **options).coefficients.estimate
    close(np.sort(traces.values[5]), np.sort(there * frame[["a", "b"]].std(ddof=0).to_numpy()))
