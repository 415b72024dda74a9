"""A checked connection to a Dask scheduler. Every task goes out, and every result comes back, here.

Dask decides where and when a task runs, and runs it again if its worker dies.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, TypeAlias, TypeVar
from uuid import uuid4
from weakref import WeakSet

import distributed
import numpy as np
from distributed.comm.core import CommClosedError

from mlecli.errors import BadInput
from mlecli.machine import one_blas_thread
from mlecli.version import __version__

T = TypeVar("T")
Future: TypeAlias = Any

CONNECT_SECONDS = 4
FIRST_WORKER_SECONDS = 4
RESTART_SECONDS = 60
"""How long a cluster that has lost all its workers in mid-fit is given to start another."""
POLL_SECONDS = 2
RESULTS_AT_ONCE = 8


class Connection:
    def __init__(self, client: Any) -> None:
        self._client, self._futures = client, WeakSet[Future]()

    @property
    def threads(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def submit(self, name: str, task: Callable[..., Any], *inputs: Future) -> Future:
        """`task` of the results of the `inputs`. Dask shows it under `name`."""
        return self._kept([self._client.submit(_run, _packed(task), *inputs, key=_key(name))])[0]

    def submit_all(self, name: str, tasks: Iterable[Callable[[], Any]]) -> list[Future]:
        """Dask shares out tasks more evenly if it gets them together."""
        packed = list(map(_packed, tasks))
        return self._kept(self._client.map(_run, packed, key=[_key(name) for _ in packed]))

    def each(self, name: str, task: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Future]:
        """`task` of each input: a future, or a list of them."""
        run = partial(_run, _packed(task))
        return self._kept(self._client.map(run, inputs, key=[_key(name) for _ in inputs]))

    def wait(self, futures: Sequence[Future]) -> None:
        """The first of them that fails raises its error."""
        for future in futures:
            while not self._ended(future):
                self._await_workers(RESTART_SECONDS)

    def results(self, futures: Sequence[Future]) -> Iterator[Any]:
        """In order, and only a few at a time."""
        for start in range(0, len(futures), RESULTS_AT_ONCE):
            some = futures[start : start + RESULTS_AT_ONCE]
            self.wait(some)
            yield from self._client.gather(some)

    def result(self, name: str, task: Callable[..., T], *inputs: Future) -> T:
        result: T = next(self.results([self.submit(name, task, *inputs)]))
        return result

    def on_every_worker(self, task: Callable[[], T]) -> dict[str, T]:
        """By their addresses. One that dies meanwhile is left out."""
        return dict(self._client.run(task, on_error="ignore"))

    def check(self) -> None:
        """Refuse a cluster that has no workers, or that would not compute as this process does."""

        def installed() -> str:  # A local function is sent whole, so it runs without mlecli.
            try:
                from mlecli.version import __version__
            except ImportError:
                return "no mlecli"
            return f"mlecli {__version__}"

        _check_version("The scheduler", self._client.run_on_scheduler(installed))
        self._await_workers(FIRST_WORKER_SECONDS)
        for worker, version in self.on_every_worker(installed).items():
            _check_version(f"The worker at {worker}", version)

    def release(self) -> None:
        """A traceback or a cycle may keep a future alive, so none is left to the collector."""
        if self._client.status == "running":
            with suppress(OSError):
                self._client.cancel(list(self._futures))

    def _kept(self, futures: list[Future]) -> list[Future]:
        self._futures.update(futures)
        return futures

    def _ended(self, future: Future) -> bool:
        try:
            error = future.exception(POLL_SECONDS)
        except TimeoutError:
            return False
        if error is not None:
            raise error
        return True

    def _await_workers(self, seconds: float) -> None:
        try:
            self._client.wait_for_workers(1, seconds)
        except TimeoutError:
            raise BadInput(
                f"The scheduler has had no workers for {seconds} seconds.",
                "Start some with: dask worker ADDRESS",
            ) from None


@contextmanager
def connected(scheduler: object) -> Iterator[Connection]:
    """`scheduler` is an address, or the caller's own `Client`, which stays open."""
    with ExitStack() as stack:
        client: Any = scheduler
        if not isinstance(scheduler, distributed.Client):
            client = _client(scheduler)
            stack.callback(client.close)
        connection = Connection(client)
        stack.callback(connection.release)
        try:
            connection.check()
            yield connection
        except distributed.KilledWorker:
            raise BadInput(
                "Each worker that took on one part of the input died, perhaps for lack of memory.",
                "Give the workers more, or split compressed files: one worker holds all of one.",
            ) from None
        except Exception as error:
            lost = isinstance(error, CancelledError | CommClosedError)
            if not lost and client.status == "running":
                raise
            raise BadInput(
                "The connection to the scheduler was lost, or it cancelled the work.",
                "See the scheduler's log, and run the command again.",
            ) from error


def _client(address: object) -> Any:
    remedy = "Give the address that the scheduler printed, such as tcp://scheduler:8786."
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster itself.
        raise BadInput(f"--scheduler cannot be {address!r}.", remedy)
    client: Any = distributed.Client
    try:
        return client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="mlecli")
    except Exception as error:  # Each transport has exceptions of its own.
        if address.startswith("tls"):
            remedy += " The certificates come from Dask's own configuration."
        reason = str(error.__cause__ or error).rpartition(">: ")[2].strip().partition("\n")[0]
        raise BadInput(
            f"No Dask scheduler answers at {address!r}: {reason or 'timed out'}.", remedy
        ) from error


def _check_version(who: str, installed: str, wanted: str = __version__) -> None:
    if installed != f"mlecli {wanted}":
        raise BadInput(
            f"{who} has {installed}, and this is mlecli {wanted}.",
            "Install the same version on the scheduler and on every worker, and restart them.",
        )


def _key(name: str) -> str:
    return f"mlecli_{name}-{uuid4().hex}"


def _packed(task: Callable[..., Any]) -> bytes:
    """Pickled now and once: the task may change afterwards, and Dask need not look inside it."""
    return pickle.dumps((__version__, np.geterr(), pickle.dumps(task)))


def _run(packed: bytes, *inputs: Any) -> Any:
    version, errors, pickled = pickle.loads(packed)
    _check_version("A worker that joined later", f"mlecli {__version__}", version)
    task = pickle.loads(pickled)  # It may import SciPy, whose BLAS must be limited too.
    with np.errstate(**errors), one_blas_thread():
        return task(*inputs)
