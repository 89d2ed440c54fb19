"""The `Executor` interface, and its implementation on Dask's threaded scheduler."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from operator import length_hint
from threading import Lock
from time import thread_time_ns
from typing import Any, NamedTuple, Protocol, runtime_checkable

from dask.local import get_async
from dask.system import CPU_COUNT
from dask.task_spec import Task, TaskRef

from genoscan.core.buffers import clear_pools
from genoscan.core.payloads import Buffer, Payload

PayloadLister = Callable[[Any], list[Payload]]

_DRAIN_TIMEOUT_SECONDS = 2
_MAX_GRAPH_TASKS = 4096
_NO_TASK = object()


def list_no_payloads(result: object) -> list[Payload]:
    return []


class Executor(Protocol):
    @property
    def thread_count(self) -> int: ...

    def run(
        self,
        job: Callable[[Any], Any],
        tasks: Iterable[Any],
        consume: Callable[[Any], object],
        list_payloads: PayloadLister = list_no_payloads,
    ) -> int:
        """Call `consume(job(task))` for every task: the jobs in parallel, `consume` in order and one at a time.

        `tasks` may be a generator of any length: only a few tasks per thread are requested ahead of `consume`.
        The payloads that `list_payloads` finds in a result reach `consume` without their data. `consume` assigns
        their destinations, and the workers write them. Returns the CPU time of these writes, in nanoseconds.
        """


@runtime_checkable
class SchedulerClient(Protocol):
    """A `distributed.Client`, which is slow to import."""

    def scheduler_info(self) -> Any: ...


class _Assignment(NamedTuple):
    """A thread's next work: to write the payloads of a consumed result, then to run a task."""

    writes: list[tuple[Payload, list[Buffer]]]
    task: Any


class LocalExecutor:
    def __init__(self, thread_count: int | None) -> None:
        # Dask's count respects CPU affinity and container limits.
        self.thread_count = CPU_COUNT if thread_count is None else thread_count

    def run(
        self,
        job: Callable[[Any], Any],
        tasks: Iterable[Any],
        consume: Callable[[Any], object],
        list_payloads: PayloadLister = list_no_payloads,
    ) -> int:
        """See `Executor.run`."""
        iterator = iter(tasks)
        write_times: list[int] = []
        run_assignment = partial(_run_assignment, job, Lock(), write_times)
        consume_result = partial(_consume_result, consume, list_payloads, iterator)
        queue_length = self.thread_count + 2
        assignments = [_Assignment([], next(iterator, _NO_TASK)) for _ in range(queue_length)]
        # A graph has a fixed size, so a stream of unknown length runs as a series of growing graphs.
        graph_size = length_hint(tasks) + queue_length
        while any(assignment.writes or assignment.task is not _NO_TASK for assignment in assignments):
            graph_size = min(graph_size, _MAX_GRAPH_TASKS)
            graph = _build_graph(assignments, graph_size, run_assignment, consume_result)
            last_keys = [("assignment", graph_size + index) for index in range(queue_length)]
            assignments = list(self._compute_graph(graph, last_keys))
            graph_size *= 2
        return sum(write_times)

    def _compute_graph(self, graph: dict[Any, Any], keys: list[Any]) -> Any:
        pool = ThreadPoolExecutor(self.thread_count, "genoscan")
        pending_futures: set[Future] = set()

        def submit_call(*call: Any) -> Future:
            future = pool.submit(*call)
            pending_futures.add(future)
            future.add_done_callback(pending_futures.discard)
            return future

        try:
            # One task more than there are threads, so that a thread need not wait for the scheduler.
            return get_async(submit_call, self.thread_count + 1, graph, keys)
        finally:
            # After a failure, running tasks end before their files are removed, unless one is blocked on a pipe.
            pool.shutdown(wait=False, cancel_futures=True)
            wait([future for future in pending_futures.copy() if not future.cancelled()], _DRAIN_TIMEOUT_SECONDS)
            clear_pools()


def _build_graph(
    assignments: list[_Assignment], size: int, run_assignment: Callable[..., Any], consume_result: Callable[..., Any]
) -> dict[Any, Task]:
    """Consuming result i yields assignment i + len(assignments), which bounds the results in memory."""
    nodes = []
    for index in range(size):
        is_initial = index < len(assignments)
        if is_initial:
            nodes.append(Task(("result", index), partial(run_assignment, assignments[index])))
        else:
            nodes.append(Task(("result", index), run_assignment, TaskRef(("assignment", index))))
        next_index = index + len(assignments)
        predecessor = [TaskRef(("assignment", next_index - 1))] if index else []
        nodes.append(Task(("assignment", next_index), consume_result, TaskRef(("result", index)), *predecessor))
    return {node.key: node for node in nodes}


def _run_assignment(
    job: Callable[[Any], Any], write_lock: Lock, write_times: list[int], assignment: _Assignment
) -> Any:
    """Write before the job, to free the buffers, unless another thread is writing: its file lock would block."""

    def write_payloads() -> None:
        while assignment.writes:
            write_times.append(_write_payload(*assignment.writes.pop()))

    if write_lock.acquire(blocking=False):
        try:
            write_payloads()
        finally:
            write_lock.release()
    result = _NO_TASK if assignment.task is _NO_TASK else job(assignment.task)
    write_payloads()
    return result


def _write_payload(payload: Payload, parts: list[Buffer]) -> int:
    start_time = thread_time_ns()
    assert payload.destination is not None
    payload.destination.write(parts)
    return thread_time_ns() - start_time


def _consume_result(
    consume: Callable[[Any], object], list_payloads: PayloadLister, tasks: Iterator[Any], result: Any, *_: object
) -> _Assignment:
    if result is _NO_TASK:
        return _Assignment([], _NO_TASK)
    writes = [(payload, payload.detach_parts()) for payload in list_payloads(result)]
    consume(result)
    return _Assignment(writes, next(tasks, _NO_TASK))
