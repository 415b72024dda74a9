"""A real scheduler and two worker processes, on loopback, give the answers of one process."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from distributed import Client, LocalCluster
from support import assert_same, cli, fit, refusal, simulate, written

import mlecli
from mlecli import BadInput, NoEstimate, progress
from mlecli.cluster import byte_ranges, connection, holdings, on_cluster
from mlecli.reading import Chunk, read
from mlecli.reading.cells import levels
from mlecli.rows.subset import filtered


@contextmanager
def started(workers):
    unseen = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    where = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": unseen}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, processes=True, **where) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with started(2) as client:
        yield client


@pytest.fixture(autouse=True)
def small_shares(monkeypatch):
    monkeypatch.setattr(byte_ranges, "SMALLEST_SHARE", 1)
    monkeypatch.setattr(byte_ranges, "LARGEST_SHARE", 4000)
    monkeypatch.setattr(holdings, "ADDED_AT_ONCE", 3)


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def holds_nothing(client):
    return not any(client.has_what().values())


def untidy(noise, n=200):
    """A level that only the last rows have, one in two letter cases, and gaps."""
    frame = simulate(noise, n)
    frame = frame.assign(w=1 + frame.index % 3, site=frame.index % 11)
    frame.loc[n - 14 :, "g"] = ["late", "LATE"] * 7
    frame.loc[[3, n - 20], "a"] = np.nan
    return frame


def assert_spreads(client, call, *arguments, rel=1e-9, **keywords):
    here = call(*arguments, **keywords)
    there = call(*arguments, **keywords, scheduler=client)
    assert_same(there.to_dict(), here.to_dict(), rel, ("optimizer", "cross_validation"))
    return there


@pytest.mark.parametrize(
    ("noise", "prior", "more"),
    [
        ("gaussian", None, {"cluster": "site", "test_terms": True}),
        ("gaussian", "laplace", {"tune": "cv", "folds": 3, "weights": "w", "features": "a,b,c"}),
        ("poisson", None, {"se": "robust", "missing": "fill"}),
        ("categorical", "gaussian", {}),
        ("laplace", None, {"features": "a,b"}),
        ("uniform", None, {}),
        ("negative-binomial", None, {"where": "b > 0 & g != 'late'"}),
    ],
    ids=str,
)
def test_fits(client, tmp_path, noise, prior, more):
    path = written(untidy(noise.replace("negative-binomial", "poisson")), tmp_path / "data.csv")
    assert_spreads(client, fit, path, noise, prior, **{"features": "a,b,c,g"} | more)


def test_aliasing_separation_and_scores_from_files_of_several_kinds(client, tmp_path, monkeypatch):
    frame = untidy("bernoulli").assign(twin=lambda f: f.a - f.b)
    frame.loc[frame.index >= 186, "y"] = frame.y.min()
    written(frame[:50], tmp_path / "part1.csv.gz")
    frame[50:90].to_parquet(tmp_path / "part2.parquet", index=False)
    written(frame[:0], tmp_path / "part3.csv")
    written(frame[90:].iloc[:, ::-1], tmp_path / "part4.csv")
    monkeypatch.chdir(tmp_path)  # The workers were started in another folder.
    model = assert_spreads(client, fit, "part*", "bernoulli")
    assert set(model.coefficients.status) == {"ok", "aliased", "diverges"}
    assert model.to_dict()["rows"]["read"] == 200
    assert_spreads(client, model.score, "part*")
    assert_spreads(client, model.effects, "part*", rel=1e-6, where="c > -1")
    assert_spreads(client, mlecli.inspect, "part*", target="y")


def test_compare_and_mixture(client, tmp_path):
    path = written(untidy("gaussian"), tmp_path / "data.csv")
    options = {"target": "y", "noise": "gaussian", "prior": "none,gaussian", "folds": 3}
    assert_spreads(client, mlecli.compare, path, **options)
    mixture = assert_spreads(client, mlecli.mixture, path, features="a,y", components=2)
    assert_spreads(client, mixture.score, path)


def described(table):
    """All that a table says of its columns, rows and lines."""
    chunks = list(table.map(Chunk.load))
    columns = [replace(column, fault=str(column.fault)) for column in table.columns]
    numbers = np.hstack([chunk.numbers for chunk in chunks])
    codes = np.hstack([chunk.codes for chunk in chunks])
    starts = [chunk.start for chunk in chunks]
    assert starts == [0, *np.cumsum(list(map(len, chunks)))[:-1]]
    places = [table.locate(row) for row in range(table.rows - 1, 0, -97)]
    return columns, str(numbers.tolist()), codes.tolist(), places, table.notes


def rows(count=600, cell="x"):
    return [f"{'ab'[i % 2]}{i // 100},{cell},{i % 7 + 1},{i}.5" for i in range(count)]


def with_subtotals():
    lines = rows()
    for end in range(600, 0, -150):
        block = range(end - 150, end)
        lines.insert(end, f"Total,,{sum(i % 7 + 1 for i in block)},{sum(block) + 75}")
    return [*lines, "a9,x,1,1.5"]


LAYOUTS = {
    "cells of many lines": rows(200, '"one\ntwo, ""three""\n\nfour\nfive"'),
    "a long cell": [*rows(), 'c,"' + "word\n" * 2500 + '",1,2', *rows()],
    "odd lines": [*rows(), "", "# remark", "g,h,x,y", "c,short", *rows(), "# again", *rows()],
    "a footer above empty rows": [*rows(), "Total,,1,2", *[",,,"] * 3000],
    "subtotals": with_subtotals(),
    "late labels in a column of numbers": rows(1100, "7") + rows(1500, "seven"),
    "a late bad cell and unit": [*rows(), "a,x,oops,1", *rows(), "a,x,worse,$2", *rows()],
    "a late NA among codes": [*rows(cell="DE"), "a,NA,1,2", *rows(cell="FR")],
}


@pytest.mark.parametrize(
    ("layout", "end"), [*((layout, "\n") for layout in LAYOUTS), ("odd lines", "\r\n")]
)
def test_byte_ranges_give_the_table_of_the_whole_file(client, tmp_path, layout, end):
    path = tmp_path / "data.csv"
    path.write_bytes(end.join(["\ufeffA title", "g,h,x,y", *LAYOUTS[layout]]).encode())
    with on_cluster(path, {"scheduler": client}) as source:
        table = read(source)
        assert len(table.handles.futures) > 1
        assert described(table) == described(read(path))


def test_some_rows_are_a_table_of_their_own(client, tmp_path):
    (path := tmp_path / "data.csv").write_text("\n".join(["g,h,x,y", *rows()]))
    with on_cluster(path, {"scheduler": client}) as source:
        assert described(filtered(read(source), odd_x)) == described(filtered(read(path), odd_x))


def odd_x(chunk):
    return (chunk.numbers[0] % 2 == 1) & (chunk.numbers[1] > 250)


@pytest.mark.parametrize(
    "fault", ['a,"open,1,2', "a,x,1,2,3", "\nOther sales\ng,h,x,y", "a,caf\udce9,1,2"]
)
def test_a_line_at_fault_is_named_as_it_is_here(client, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(byte_ranges, "LARGEST_SHARE", 80_000)
    lines = ["g,h,x,y", *rows(20_000), fault, *rows(10_000)]
    (path := tmp_path / "data.csv").write_bytes("\n".join(lines).encode(errors="surrogateescape"))
    here = refusal(BadInput, mlecli.fit, path)
    assert "line 2000" in here
    assert refusal(BadInput, mlecli.fit, path, scheduler=client) == here


@pytest.mark.parametrize(
    ("kind", "noise", "change"),
    [
        (BadInput, "gaussian", lambda f: f.assign(b=f.b.astype(str).where(f.index != 147, "oops"))),
        (BadInput, "poisson", lambda f: f.assign(y=f.y.where(f.index != 147, -1))),
        (NoEstimate, "bernoulli", lambda f: f.assign(y=f.a > 0)),
    ],
)
def test_refusals_are_word_for_word(client, tmp_path, kind, noise, change):
    frame = change(simulate(noise))
    paths = [written(frame[:20], tmp_path / "a.csv"), written(frame[20:], tmp_path / "b.csv")]
    here = refusal(kind, fit, paths, noise)
    assert refusal(kind, fit, paths, noise, scheduler=client) == here
    soon(lambda: holds_nothing(client))


def test_an_identifier_is_known_as_one_though_no_share_is_long_enough_to_tell(
    client, tmp_path, monkeypatch
):
    monkeypatch.setattr(levels, "IDENTIFIER_LEVELS", 100)
    frame = untidy("gaussian").assign(who=lambda f: "p" + f.index.astype(str))
    model = assert_spreads(client, fit, written(frame, tmp_path / "data.csv"), "gaussian")
    assert not any(term.startswith("who") for term in model.coefficients.term)


@contextmanager
def at_pass(number, action):
    """Do something once, when that many passes have ended."""
    ended = count(1)

    def watch(stage, done, total):
        if stage == "pass" and done == total and next(ended) == number:
            action()

    token = progress.watcher.set(watch)
    try:
        yield
    finally:
        progress.watcher.reset(token)
    assert next(ended) > number


def test_a_worker_killed_in_mid_fit_costs_only_time(client, tmp_path):
    path = written(untidy("bernoulli"), tmp_path / "data.csv")

    def kill():
        held = client.has_what()
        os.kill(client.run(os.getpid)[max(held, key=lambda at: len(held[at]))], signal.SIGKILL)

    before = set(client.run(os.getpid).values())
    with at_pass(4, kill):
        there = fit(path, "bernoulli", scheduler=client)
    assert_same(there.to_dict(), fit(path, "bernoulli").to_dict())
    client.wait_for_workers(2, 60)
    assert set(client.run(os.getpid).values()) != before


def test_an_interruption_frees_the_cluster_and_leaves_the_client_open(client, tmp_path):
    def interrupt():
        assert not holds_nothing(client)
        raise KeyboardInterrupt

    path = written(untidy("gaussian"), tmp_path / "data.csv")
    with pytest.raises(KeyboardInterrupt) as caught, at_pass(2, interrupt):
        fit(path, "gaussian", scheduler=client)
    soon(lambda: holds_nothing(client))
    assert caught.traceback and client.status == "running"


def test_a_file_that_changes_meanwhile_is_refused(client, tmp_path):
    path = written(untidy("gaussian"), tmp_path / "data.csv")
    with on_cluster(path, {"scheduler": client}) as source:
        written(untidy("gaussian", 100), path)
        assert "has changed" in refusal(BadInput, read, source)


def test_what_the_workers_cannot_read_is_refused(client, tmp_path):
    frame, there = untidy("gaussian"), {"scheduler": client}
    os.mkfifo(pipe := tmp_path / "pipe")
    assert "a data frame" in refusal(BadInput, mlecli.fit, frame, **there)
    assert "standard input" in refusal(BadInput, mlecli.fit, "-", **there)
    assert "the pipe" in refusal(BadInput, mlecli.fit, pipe, **there)
    assert "no file" in refusal(BadInput, mlecli.fit, tmp_path / "*.tsv", **there)
    with written(frame, tmp_path / "data.csv").open() as file:
        ours_alone = f"/dev/fd/{file.fileno()}"
        assert "the worker at" in refusal(BadInput, mlecli.fit, ours_alone, **there)


@pytest.mark.parametrize("groups", [{"absorb": "g"}, {"groups": "g"}, {"formula": "y ~ a + (1|g)"}])
def test_groups_are_refused_before_a_row_is_read(client, tmp_path, groups):
    path = written(untidy("gaussian", 12_000), tmp_path / "data.csv")
    path.write_text(path.read_text() + "too,many" * 20)
    assert "cannot spread" in refusal(BadInput, mlecli.fit, path, scheduler=client, **groups)


def test_another_version_on_a_worker_is_refused(client, tmp_path):
    path, worker = written(untidy("gaussian"), tmp_path / "data.csv"), min(client.nthreads())

    def claim(version):
        sys.modules["mlecli.version"].__version__ = version

    mlecli.inspect(path, scheduler=client)
    client.run(claim, "0.0.1", workers=[worker])
    try:
        message = refusal(BadInput, mlecli.fit, path, scheduler=client)
    finally:
        client.run(claim, mlecli.__version__, workers=[worker])
    assert f"{worker} has mlecli 0.0.1" in message


def test_no_scheduler_or_no_workers(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_WORKER_SECONDS", 0.3)
    path = written(untidy("gaussian"), tmp_path / "data.csv")
    with started(0) as idle:
        outcome = cli("fit", path, "--scheduler", idle.scheduler.address)
    assert (outcome.status, "no workers" in outcome.err) == (2, True)
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome = cli("fit", path, "--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert (outcome.status, "No Dask scheduler answers" in outcome.err) == (2, True)
    assert "cannot be ''" in refusal(BadInput, mlecli.fit, path, scheduler="")


def test_the_command_prints_the_same_report(client, tmp_path):
    path = written(untidy("gaussian"), tmp_path / "data.csv")
    there = cli("inspect", path, "-y", "y", "--scheduler", client.scheduler.address)
    assert (there.status, there.out) == (0, cli("inspect", path, "-y", "y").out)


def test_without_a_scheduler_dask_is_not_imported(tmp_path):
    path = written(untidy("gaussian"), tmp_path / "data.csv")
    code = (
        "import sys, mlecli.cli.app; mlecli.inspect(sys.argv[1]); sys.exit('dask' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)
