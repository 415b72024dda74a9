"""The machine's cores and memory, and how work is spread over them."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

import proclimits
from threadpoolctl import ThreadpoolController

from mlecli.errors import BadInput

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 8


@cache
def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MOST_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process: threads do not survive a fork."""
    return ThreadPoolExecutor(cores())


def in_order(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` over threads. Results keep their order, and only a few are in flight at a time.

    `work` must not call this function again: it would wait for its own thread.
    """
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2 or cores() == 1:
        yield from map(work, chain(first, rest))
        return
    running: deque[Future[R]] = deque()
    try:
        for item in chain(first, rest):
            running.append(_pool(os.getpid()).submit(copy_context().run, work, item))
            if len(running) > cores() + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def one_blas_thread() -> AbstractContextManager[object]:
    """NumPy's and SciPy's BLAS pools fight each other and ours, so they get one thread each."""
    return _BLAS.limited(1)


def all_blas_threads() -> AbstractContextManager[object]:
    """For one product or factorisation so large that nothing else runs beside it."""
    return _BLAS.limited(cores())


class _BlasThreads:
    """BLAS has one setting for the whole process, so the last call to end restores the caller's."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._requests: list[int] = []
        self._before: dict[str, int] = {}

    @contextmanager
    def limited(self, count: int) -> Iterator[None]:
        try:
            self._update(self._requests.append, count)
            yield
        finally:
            self._update(self._requests.remove, count)

    def _update(self, change: Callable[[int], None], count: int) -> None:
        with self._lock:
            change(count)
            for library in _blas_libraries("scipy.linalg" in sys.modules):
                before = self._before.setdefault(library.filepath, library.num_threads)
                library.set_num_threads(max(self._requests, default=before))
            if not self._requests:
                self._before.clear()


_BLAS = _BlasThreads()


@cache
def _blas_libraries(with_scipy: bool) -> list[Any]:
    """Those that are loaded. SciPy brings one of its own."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def memory_limit() -> int:
    """The bytes this process may use: the least of the RAM, its group's limit and `ulimit`."""
    group = proclimits.get_memory_budget()
    limits = [proclimits.get_machine_memory_bytes(), group.limit if group else None]
    if sys.platform != "win32":
        import resource

        limits += [resource.getrlimit(cap)[0] for cap in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min((limit for limit in limits if limit and limit > 0), default=sys.maxsize)


def reserve(cells: float, job: str, remedy: str) -> None:
    """Refuse `job` before it starts if its `cells` floats would not fit in memory."""
    if 8 * cells > 0.8 * memory_limit():
        raise BadInput(
            f"{job} would need {8 * cells / 1e9:,.1f} GB of memory, "
            f"and this process may use {memory_limit() / 1e9:,.1f} GB.",
            remedy,
        )
