"""The library as a guest in its caller's process."""

import resource
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import matplotlib
import proclimits
import pytest
from support import fit, simulate
from threadpoolctl import threadpool_info, threadpool_limits

from mlecli import machine


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_calls_hold_blas_to_one_thread_and_then_restore_it(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # It says nothing of another BLAS.
    first, second = machine.one_blas_thread(), machine.one_blas_thread()
    import scipy.linalg  # noqa: F401

    with threadpool_limits(2, "blas"):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


def test_calls_from_two_threads_leave_the_callers_settings(tmp_path):
    simulate("gaussian").to_excel(book := tmp_path / "rows.xlsx", index=False)
    together = threading.Barrier(2, timeout=60)

    def work(name):
        model = fit(book, "gaussian", diagnostics=True)
        together.wait()
        model.plot(tmp_path / name)
        return (tmp_path / name).read_bytes()

    fit(book, "gaussian", diagnostics=True).plot(alone := tmp_path / "alone.svg")
    before = matplotlib.rcParams.copy(), list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(work, ["a.svg", "b.svg"])) == {alone.read_bytes()}
    assert (matplotlib.rcParams.copy(), warnings.filters) == before


@pytest.mark.parametrize(
    ("group", "ulimit", "least"), [(None, -1, 900), (300, -1, 300), (300, 200, 200)]
)
def test_the_memory_limit_is_the_tightest_one(monkeypatch, group, ulimit, least):
    monkeypatch.setattr(proclimits, "get_machine_memory_bytes", lambda: 900)
    budget = group and SimpleNamespace(limit=group)
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: budget)
    monkeypatch.setattr(resource, "getrlimit", lambda cap: (ulimit, -1))
    assert machine.memory_limit.__wrapped__() == least
