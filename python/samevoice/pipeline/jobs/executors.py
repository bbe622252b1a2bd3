"""Where the parts of a long job run: on this machine's threads, or on a Dask cluster."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Protocol

from threadpoolctl import ThreadpoolController

from samevoice import _core
from samevoice.errors import MachineError, SamevoiceError, warn
from samevoice.pipeline import cancellation

_PATIENCE_SECONDS = 5
"""How long to wait for a result before looking whether the cluster has any workers."""


@contextmanager
def limit_blas() -> Iterator[None]:
    """Keep BLAS within our own count of threads, and never raise a lower limit such as OPENBLAS_NUM_THREADS."""
    libraries = ThreadpoolController().select(user_api="blas")
    with ExitStack() as stack:
        for library in libraries.info():
            if library["num_threads"] > _core.thread_count():
                stack.enter_context(libraries.select(filepath=library["filepath"]).limit(limits=_core.thread_count()))
        yield


class Executor(Protocol):
    def map[Item, Outcome](
        self, task: Callable[[Item], Outcome], items: Sequence[Item], most_at_once: int
    ) -> Generator[Outcome]:
        """Yield the outcomes in order, and hold at most `most_at_once` that wait for their turn."""

    def close(self, clean_up: Callable[[], None]) -> None:
        """Run `clean_up` on every other machine that took part."""


class Threads:
    """One item on each core. Kernels and BLAS then stay on their caller's thread."""

    def map[Item, Outcome](
        self, task: Callable[[Item], Outcome], items: Sequence[Item], most_at_once: int
    ) -> Generator[Outcome]:
        threads = min(_core.thread_count(), len(items), most_at_once)
        if threads <= 1:
            yield from map(task, items)
            return
        stop = threading.Event()
        pool = ThreadPoolExecutor(threads, initializer=self._start_worker, initargs=(stop,))
        with ThreadpoolController().limit(limits=1, user_api="blas"):
            try:
                window = min(2 * threads, most_at_once)
                yield from _in_order(lambda item: pool.submit(task, item), Future.result, items, window)
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)

    def close(self, clean_up: Callable[[], None]) -> None:
        pass

    @staticmethod
    def _start_worker(stop: threading.Event) -> None:
        _core.use_threads(1)
        cancellation.watch(stop)


class Cluster:
    """A Dask cluster. Tasks name their audio and features, so a lost worker's share is simply done again."""

    def __init__(self, scheduler: Any) -> None:
        """`scheduler` is an address, a client, or a cluster such as dask-jobqueue's."""
        try:
            from distributed import Client
        except ImportError as error:
            raise SamevoiceError("a scheduler needs Dask; run pip install 'samevoice[dask]'") from error
        self._is_own = not isinstance(scheduler, Client)
        try:
            connect: Callable[..., Any] = Client
            self._client = connect(scheduler, set_as_default=False) if self._is_own else scheduler
        except (OSError, TypeError, ValueError) as error:
            raise SamevoiceError(f"{scheduler}: no Dask scheduler answers ({error}); check the address") from error
        self._address = self._client.scheduler.address
        self._is_waiting = False

    def map[Item, Outcome](
        self, task: Callable[[Item], Outcome], items: Sequence[Item], most_at_once: int
    ) -> Generator[Outcome]:
        import dask
        from distributed import KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm.core import CommClosedError

        def submit(item: Item) -> Any:
            return self._client.submit(_run, shared, _Parcel(item), pure=False)

        try:
            # The task holds the model. As a task's result it is sent once and, unlike scattered data, survives
            # the loss of a worker.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "100GB"}):
                shared = self._client.submit(_Parcel(task).open, pure=False)
            yield from _in_order(submit, self._result, items, min(4 * max(self._count_threads(), 4), most_at_once))
        except KilledWorker as error:
            cause = "one task killed every worker that tried it, as a lack of memory does"
            raise MachineError(f"{self._address}: {cause}; see the workers' logs") from error
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise MachineError(f"{self._address}: the scheduler has gone or cancelled the job; see its log") from error

    def close(self, clean_up: Callable[[], None]) -> None:
        with suppress(OSError, RuntimeError):  # a lost scheduler must not hide the job's own outcome
            if self._client.status == "running":
                self._client.run(clean_up, on_error="ignore")
        if self._is_own:
            self._client.close()

    def _result(self, future: Any) -> Any:
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=_PATIENCE_SECONDS)
            if not future.done():
                self._count_threads()
        return future.result()

    def _count_threads(self) -> int:
        """Waiting is right, as a batch queue may take hours to start workers. But the user is told, once a spell."""
        if self._client.status != "running":
            raise CancelledError
        threads = sum(self._client.nthreads().values())
        if not threads and not self._is_waiting:
            warn(f"{self._address} has no workers; waiting for one, such as `dask worker {self._address}`")
        self._is_waiting = not threads
        return int(threads)


class _Parcel:
    """Keeps Dask from searching an argument for tasks."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def open(self) -> Any:
        return self._content


def _run[Outcome](task: Callable[[Any], Outcome], item: _Parcel) -> Outcome:
    before = _core.use_threads(1)  # A worker already runs one task for each of its threads.
    try:
        return task(item.open())
    finally:
        _core.use_threads(before)


def _in_order[Item](
    submit: Callable[[Item], Any], result: Callable[[Any], Any], items: Iterable[Item], window: int
) -> Generator[Any]:
    pending: deque[Any] = deque()
    for item in items:
        if len(pending) >= window:
            yield result(pending.popleft())
        pending.append(submit(item))
    while pending:
        yield result(pending.popleft())
