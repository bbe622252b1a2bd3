"""Where the parts of a long job run: on this machine's threads, or on a Dask cluster."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

from samevoice import _core
from samevoice.errors import SamevoiceError
from samevoice.pipeline import cancellation

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Executor(Protocol):
    def map(
        self, task: Callable[[Item], Outcome], items: Sequence[Item], most_at_once: int
    ) -> Generator[Outcome, None, None]:
        """Yield the outcomes in order, and hold at most `most_at_once` that wait for their turn."""

    def close(self, clean_up: Callable[[], None]) -> None:
        """Run `clean_up` on every other machine that took part."""


class Threads:
    """One item on each core. Kernels and BLAS then stay on their caller's thread."""

    def map(
        self, task: Callable[[Item], Outcome], items: Sequence[Item], most_at_once: int
    ) -> Generator[Outcome, None, None]:
        threads = min(_core.thread_count(), len(items), most_at_once)
        if threads <= 1:
            yield from map(task, items)
            return
        stop = threading.Event()
        pool = ThreadPoolExecutor(threads, initializer=self._start_worker, initargs=(stop,))
        with ThreadpoolController().limit(limits=1, user_api="blas"):
            try:
                yield from _in_order(lambda item: pool.submit(task, item), items, min(2 * threads, most_at_once))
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

    def map(
        self, task: Callable[[Item], Outcome], items: Sequence[Item], most_at_once: int
    ) -> Generator[Outcome, None, None]:
        import dask

        # The task holds the model. As a task's result it is sent once and, unlike scattered data, survives
        # the loss of a worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "100GB"}):
            shared = self._client.submit(_Parcel(task).open, pure=False)
        window = min(4 * max(sum(self._client.nthreads().values()), 4), most_at_once)
        yield from _in_order(lambda item: self._client.submit(_run, shared, _Parcel(item), pure=False), items, window)

    def close(self, clean_up: Callable[[], None]) -> None:
        try:
            self._client.run(clean_up, on_error="ignore")
        finally:
            if self._is_own:
                self._client.close()


class _Parcel:
    """Keeps Dask from searching an argument for tasks."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def open(self) -> Any:
        return self._content


def _run(task: Callable[[Any], Outcome], item: _Parcel) -> Outcome:
    before = _core.use_threads(1)  # A worker already runs one task for each of its threads.
    try:
        return task(item.open())
    finally:
        _core.use_threads(before)


def _in_order(submit: Callable[[Item], Any], items: Iterable[Item], window: int) -> Generator[Any, None, None]:
    pending: deque[Any] = deque()
    for item in items:
        if len(pending) >= window:
            yield pending.popleft().result()
        pending.append(submit(item))
    while pending:
        yield pending.popleft().result()
