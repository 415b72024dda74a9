"""The machine's cores and memory, and how work is spread over them."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import copy_context
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from mlecli.errors import BadInput

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 8
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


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
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":
        return nullcontext()
    return _blas_threads(1)


def all_blas_threads() -> AbstractContextManager[object]:
    """For one product or factorisation so large that nothing else runs beside it."""
    return _blas_threads(cores())


def _blas_threads(count: int) -> AbstractContextManager[object]:
    return _controller("scipy.linalg" in sys.modules).limit(limits=count, user_api="blas")  # type: ignore[no-any-return]


@cache
def _controller(with_scipy: bool) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def memory_limit() -> int:
    """The bytes this process may use: the least of the RAM, a container's limit and `ulimit`."""
    limits = []
    with suppress(ImportError):
        import resource

        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits += [resource.getrlimit(cap)[0] for cap in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for path in CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min((limit for limit in limits if limit > 0), default=8 << 30)


def reserve(cells: float, job: str, remedy: str) -> None:
    """Refuse `job` before it starts if its `cells` floats would not fit in memory."""
    if 8 * cells > 0.8 * memory_limit():
        raise BadInput(
            f"{job} would need {8 * cells / 1e9:,.1f} GB of memory, "
            f"and this process may use {memory_limit() / 1e9:,.1f} GB.",
            remedy,
        )
