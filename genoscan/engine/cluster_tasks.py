"""What the workers of a cluster run: batches of tasks, and the writes of their payloads."""

import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from time import thread_time, thread_time_ns
from typing import Any, NamedTuple, cast

import numpy as np
from dask.sizeof import sizeof
from distributed import Worker, WorkerPlugin, get_worker
from numpy.typing import NDArray

from genoscan.core.buffers import clear_pools
from genoscan.core.errors import GenoscanError
from genoscan.core.payloads import FileRange, RangeWrite, merge_writes
from genoscan.core.version import __version__
from genoscan.engine.executor import PayloadLister

Parts = list[NDArray[np.uint8]]  # unlike a memoryview, an array can be pickled


class JobPlugin(WorkerPlugin):
    """Sends the job, model included, once to each worker, also to one that joins later."""

    def __init__(self, job: Callable[[Any], Any], list_payloads: PayloadLister) -> None:
        self.driver_version = __version__
        self.pickled_job = pickle.dumps((job, list_payloads))
        self.loaded_job: tuple[Callable[[Any], Any], PayloadLister] | None = None
        self.write_nanoseconds: list[int] = []

    def teardown(self, worker: object) -> None:
        clear_pools()


@dataclass
class BatchOutcome:
    """Pickling omits `payload_parts`, so that the driver fetches the results without the payloads' data."""

    results: list[Any]
    cpu_seconds: float
    byte_count: int  # of the results and their payloads
    payload_parts: list[Parts] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchOutcome, (self.results, self.cpu_seconds, self.byte_count)

    def __sizeof__(self) -> int:
        return self.byte_count  # keeps the scheduler from moving the write to another worker


class IncompleteWrite(NamedTuple):
    unwritten: list[tuple[FileRange, Parts]] | None  # for the driver to write; None if the batch must run again


def check_version(node: str, version: str | None, driver_version: str) -> None:
    if version != driver_version:
        actual = "cannot import genoscan" if version is None else f"runs genoscan {version}"
        raise GenoscanError(f"{node} {actual}; install genoscan {driver_version}, as on this machine, and restart it")


def _get_plugin(worker: Worker, plugin_name: str) -> JobPlugin:
    return cast(JobPlugin, worker.plugins[plugin_name])


def sum_write_times(plugin_name: str, dask_worker: Worker) -> int:
    """Return the CPU time of a worker's writes, in nanoseconds."""
    return sum(_get_plugin(dask_worker, plugin_name).write_nanoseconds)


def run_batch(plugin_name: str, pickled_tasks: bytes) -> BatchOutcome:
    worker = get_worker()
    plugin = _get_plugin(worker, plugin_name)
    check_version(f"the worker {worker.address}", __version__, plugin.driver_version)
    if plugin.loaded_job is None:
        plugin.loaded_job = pickle.loads(plugin.pickled_job)
    job, list_payloads = plugin.loaded_job
    start_time = thread_time()
    try:
        results = [job(task) for task in pickle.loads(pickled_tasks)]
    except (GenoscanError, FileNotFoundError) as error:
        cause = error.__cause__ or error
        if not isinstance(cause, FileNotFoundError):
            raise
        raise GenoscanError(
            f"the worker {worker.address} cannot see {cause.filename}; "
            "keep the inputs on a file system that all workers share, under the same path"
        ) from error
    payloads = [payload for result in results for payload in list_payloads(result)]
    buffers = [[np.frombuffer(part, np.uint8) for part in payload.detach_parts()] for payload in payloads]
    byte_count = sizeof(results) + sum(payload.size for payload in payloads)
    return BatchOutcome(results, thread_time() - start_time, byte_count, buffers)


def write_batch(plugin_name: str, outcome: BatchOutcome, pickled_destinations: bytes) -> IncompleteWrite | None:
    """Write each payload whose file this worker can see. Temporary names are random, so a match is the same file.

    Return None if all are written.
    """
    if outcome.payload_parts is None:
        return IncompleteWrite(None)  # Dask has moved or spilled `outcome`
    start_time = thread_time_ns()
    destinations: list[FileRange] = pickle.loads(pickled_destinations)
    if len(destinations) != len(outcome.payload_parts):
        raise GenoscanError("a repeated task gave another result; install the same package versions on every worker")
    writes: list[RangeWrite] = []
    unwritten = []
    for destination, parts in zip(destinations, outcome.payload_parts, strict=True):
        if os.access(destination.path, os.W_OK):
            writes.append((destination, [part.data for part in parts]))
        else:
            unwritten.append((destination, parts))
    for destination, buffers in merge_writes(writes):
        destination.write(buffers)
    _get_plugin(get_worker(), plugin_name).write_nanoseconds.append(thread_time_ns() - start_time)
    return IncompleteWrite(unwritten) if unwritten else None


def repeat_and_write_batch(
    plugin_name: str, pickled_tasks: bytes, pickled_destinations: bytes
) -> IncompleteWrite | None:
    return write_batch(plugin_name, run_batch(plugin_name, pickled_tasks), pickled_destinations)
