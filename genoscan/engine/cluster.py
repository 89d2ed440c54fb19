"""The `Executor` on a Dask cluster.

Tasks travel in batches, because a Dask task costs the driver and the scheduler about a millisecond. A batch's payloads
stay on its worker, which writes them once the driver has assigned their offsets.
"""

import pickle
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice
from operator import length_hint
from time import monotonic
from types import NoneType
from typing import Any, NamedTuple

from distributed import Client, Future, KilledWorker, Security, rpc
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError
from distributed.utils import LoopRunner

from genoscan.core.errors import GenoscanError
from genoscan.core.version import __version__
from genoscan.engine.cluster_tasks import (
    BatchOutcome,
    IncompleteWrite,
    JobPlugin,
    check_version,
    repeat_and_write_batch,
    run_batch,
    sum_write_times,
    write_batch,
)
from genoscan.engine.executor import PayloadLister, SchedulerClient, list_no_payloads

_CONNECT_TIMEOUT_SECONDS = 10
_FIRST_WORKER_TIMEOUT_SECONDS = 600  # a batch queue may be slow to start one
_WORKER_LOSS_TIMEOUT_SECONDS = 30  # long enough for a nanny to restart one
_POLL_INTERVAL_SECONDS = 2

_BATCHES_PER_THREAD = 2
_MAX_BATCH_SECONDS = 1
_MAX_BATCH_BYTES = 180_000_000
_MAX_BATCH_TASKS = 32


class ClusterExecutor:
    def __init__(self, client: Client) -> None:
        self._client = client

    @property
    def thread_count(self) -> int:
        return sum(self._client.nthreads().values())

    def run(
        self,
        job: Callable[[Any], Any],
        tasks: Iterable[Any],
        consume: Callable[[Any], object],
        list_payloads: PayloadLister = list_no_payloads,
    ) -> int:
        """See `Executor.run`."""
        try:
            self._check_cluster()
            with _ClusterRun(self._client, job, list_payloads) as cluster_run:
                return cluster_run.run_tasks(tasks, consume)
        except (KilledWorker, FutureCancelledError, CommClosedError) as error:
            raise GenoscanError(f"the cluster failed: {error}; see the scheduler's and workers' logs") from error

    def _check_cluster(self) -> None:
        # The scheduler unpickles every task, so it must import genoscan too. It is checked before any waiting.
        self._check_versions()
        if not self.thread_count:
            try:
                self._client.wait_for_workers(1, _FIRST_WORKER_TIMEOUT_SECONDS)
            except TimeoutError as error:
                raise GenoscanError("the cluster has no worker; start one with: dask worker ADDRESS") from error
            self._check_versions()

    def _check_versions(self) -> None:
        def get_version() -> str | None:
            """As a local function this is pickled by value, so it also runs where genoscan is missing."""
            try:
                from genoscan.core import version
            except ImportError:
                return None
            return version.__version__

        check_version("the scheduler", self._client.run_on_scheduler(get_version), __version__)
        for address, worker_version in self._client.run(get_version, on_error="ignore").items():
            check_version(f"the worker {address}", worker_version, __version__)


class _Batch(NamedTuple):
    future: Future  # of its run, or later of its write
    pickled_tasks: bytes
    pickled_destinations: bytes = b""


class _ClusterRun:
    """The futures of one `Executor.run`. They are cancelled on exit."""

    def __init__(self, client: Client, job: Callable[[Any], Any], list_payloads: PayloadLister) -> None:
        self._client, self._list_payloads = client, list_payloads
        self._name = f"genoscan-{secrets.token_hex(8)}"
        self._batches: deque[_Batch] = deque()
        self._writes: deque[_Batch] = deque()
        self._key_indexes = count()
        self._max_batch_size = 1
        self._count_threads()
        client.register_plugin(JobPlugin(job, list_payloads), name=self._name)

    def __enter__(self) -> "_ClusterRun":
        return self

    def __exit__(self, *_: object) -> None:
        if self._client.status == "running":
            with suppress(OSError):
                self._client.cancel([batch.future for batch in (*self._batches, *self._writes)])
                self._client.unregister_worker_plugin(self._name)

    def run_tasks(self, tasks: Iterable[Any], consume: Callable[[Any], object]) -> int:
        iterator, remaining_count = iter(tasks), length_hint(tasks)
        has_length = remaining_count > 0
        while True:
            if monotonic() - self._thread_count_time > _POLL_INTERVAL_SECONDS:  # workers join and leave
                self._count_threads()
            queue_length = _BATCHES_PER_THREAD * max(self._thread_count, 1)
            batch_size = self._max_batch_size
            if has_length:  # batches shrink toward the end, so that the workers finish together
                batch_size = min(batch_size, max(2 * remaining_count // queue_length, batch_size // 4, 1))
            if len(self._batches) < queue_length and (batch := list(islice(iterator, batch_size))):
                self._submit_batch(batch)
                remaining_count -= len(batch)
            elif self._batches:
                self._consume_batch(consume)
                while self._writes and (self._writes[0].future.done() or len(self._writes) > queue_length):
                    self._complete_write()
            elif self._writes:
                self._complete_write()
            else:
                return sum(self._client.run(sum_write_times, self._name, on_error="ignore").values())

    def _count_threads(self) -> None:
        self._thread_count = sum(self._client.nthreads().values())
        self._thread_count_time = monotonic()

    def _make_key(self, kind: str) -> tuple[str, str, int]:
        return f"genoscan_{kind}", self._name, next(self._key_indexes)

    def _submit_batch(self, batch: list[Any]) -> None:
        # Dask would search the tasks for futures and unpickle them on the scheduler; bytes are opaque to it.
        pickled_tasks = pickle.dumps(batch)
        future = self._client.submit(run_batch, self._name, pickled_tasks, key=self._make_key("run"), fifo_timeout="0s")
        self._batches.append(_Batch(future, pickled_tasks))

    def _submit_write(self, function: Callable[..., IncompleteWrite | None], *arguments: Any) -> Future:
        return self._client.submit(function, self._name, *arguments, key=self._make_key("write"), priority=1)

    def _consume_batch(self, consume: Callable[[Any], object]) -> None:
        batch = self._batches[0]
        outcome: BatchOutcome = self._wait_for_result(batch.future)
        destinations = []
        for result in outcome.results:
            payloads = self._list_payloads(result)
            consume(result)
            destinations += [payload.destination for payload in payloads]
        if destinations:
            # If the worker dies first, Dask runs the batch again elsewhere, and the same ranges are written.
            pickled_destinations = pickle.dumps(destinations)
            future = self._submit_write(write_batch, batch.future, pickled_destinations)
            self._writes.append(_Batch(future, batch.pickled_tasks, pickled_destinations))
        self._batches.popleft()
        load = max(outcome.cpu_seconds / _MAX_BATCH_SECONDS, outcome.byte_count / _MAX_BATCH_BYTES)
        self._max_batch_size = max(1, min(int(len(outcome.results) / load), _MAX_BATCH_TASKS))

    def _complete_write(self) -> None:
        batch = self._writes[0]
        # The scheduler announces a result's type. Fetching the result would take two more round trips.
        incomplete: IncompleteWrite | None = (
            None if batch.future.type is NoneType else self._wait_for_result(batch.future)
        )
        self._writes.popleft()
        if incomplete is None:
            return
        if incomplete.unwritten is None:
            future = self._submit_write(repeat_and_write_batch, batch.pickled_tasks, batch.pickled_destinations)
            self._writes.append(batch._replace(future=future))
            return
        for destination, parts in incomplete.unwritten:
            destination.write([part.data for part in parts])

    def _wait_for_result(self, future: Future) -> Any:
        """`Future.result` alone waits for ever on a cluster without workers."""
        timeout, last_worker_time = _POLL_INTERVAL_SECONDS, monotonic()
        while True:
            try:
                if not future.done():
                    future.exception(timeout)  # after a timeout, `result` would leave a task that logs an error
                return future.result(timeout)
            except TimeoutError:
                if future.status == "error":
                    return future.result()
            self._count_threads()
            if self._thread_count:
                last_worker_time = monotonic()
                timeout *= 2 if future.done() else 1  # the timeout interrupted a slow transfer
            elif monotonic() - last_worker_time > _WORKER_LOSS_TIMEOUT_SECONDS:
                raise GenoscanError(
                    f"the cluster lost all its workers, and none joined within {_WORKER_LOSS_TIMEOUT_SECONDS} seconds; "
                    "see the workers' logs"
                )


async def _ping_scheduler(address: str) -> None:
    async with rpc(address, connection_args=Security().get_connection_args("client")) as scheduler:
        await scheduler.identity()


@contextmanager
def connect_cluster(scheduler: str | SchedulerClient) -> Iterator[ClusterExecutor]:
    if isinstance(scheduler, Client):
        yield ClusterExecutor(scheduler)
        return
    try:
        # A Client would wait for ever on a port that is open but does not answer, such as the dashboard's.
        LoopRunner().run_sync(_ping_scheduler, scheduler, callback_timeout=_CONNECT_TIMEOUT_SECONDS)
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False, direct_to_workers=True)
    except (OSError, ValueError) as error:
        raise GenoscanError(
            f"cannot reach a Dask scheduler at {scheduler}; set `scheduler` to the address that 'dask scheduler' prints"
        ) from error
    with client:
        yield ClusterExecutor(client)
