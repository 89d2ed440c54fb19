"""Runs a job on every chunk, and passes the encoded chunks to the writers in order."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from time import thread_time_ns

from genoscan.core.paths import PathLike, wrap_write_errors
from genoscan.core.payloads import EncodedChunk, FileCopy, Payload, run_copies
from genoscan.core.progress import show_progress
from genoscan.engine.chunks import Chunk, ChunkPlan, TaskResult
from genoscan.engine.executor import Executor
from genoscan.formats.writer import CopyingWriter, Writer

NamedWriters = Sequence[tuple[PathLike, Writer]]

# Fewer bytes cost the driver less to write than to delegate.
MIN_DETACHED_SIZE = 1 << 12
MIN_DISTRIBUTED_COPY_SIZE = 1 << 24


def list_payloads(min_size: int, result: TaskResult) -> list[Payload]:
    """Return the payloads that the task should write itself."""
    return [
        payload
        for encoded_chunk in result.encoded_chunks
        if isinstance(encoded_chunk, EncodedChunk)
        for payload in encoded_chunk.payloads
        if payload.is_detachable and payload.size >= min_size
    ]


def run_pipeline(
    executor: Executor,
    title: str,
    job: Callable[[Chunk], TaskResult],
    plan: ChunkPlan,
    writers: NamedWriters,
    progress: bool,
) -> Counter:
    """Return the sum of the tasks' counters, with the CPU time of writing, in nanoseconds, as "write"."""
    counters: Counter = Counter()
    base_counts = iter(plan.base_counts)
    with show_progress(title, sum(plan.base_counts) / 1e6, progress, "Mb") as advance:

        def consume_result(result: TaskResult) -> None:
            start_time = thread_time_ns()
            for (path, writer), encoded_chunk in zip(writers, result.encoded_chunks, strict=True):
                with wrap_write_errors(path):
                    writer.append(encoded_chunk)
            counters.update(result.counters)
            counters["write"] += thread_time_ns() - start_time
            advance(next(base_counts) / 1e6)

        task_write_time = executor.run(job, plan, consume_result, partial(list_payloads, MIN_DETACHED_SIZE))
    start_time = thread_time_ns()
    for path, writer in writers:
        with wrap_write_errors(path):
            if isinstance(writer, CopyingWriter):
                writer.finish_with_copies(partial(_distribute_copies, executor, counters))
            else:
                writer.finish()
    counters["write"] += thread_time_ns() - start_time + task_write_time
    return counters


def _distribute_copies(executor: Executor, counters: Counter, copies: list[FileCopy]) -> None:
    def consume_outcome(outcome: list[FileCopy] | int) -> None:
        if isinstance(outcome, list):
            run_copies(outcome)
        else:
            counters["write"] += outcome

    if sum(copy.destination.size for copy in copies) < MIN_DISTRIBUTED_COPY_SIZE:
        run_copies(copies)
    else:
        task_count = min(max(executor.thread_count, 1), len(copies))
        executor.run(_try_copies, [copies[first::task_count] for first in range(task_count)], consume_outcome)


def _try_copies(copies: list[FileCopy]) -> list[FileCopy] | int:
    """Return the CPU time in nanoseconds, or `copies` itself if this worker cannot see their files."""
    if not all(os.access(copy.source_path, os.R_OK) and os.access(copy.destination.path, os.W_OK) for copy in copies):
        return copies
    start_time = thread_time_ns()
    run_copies(copies)
    return thread_time_ns() - start_time
