"""Streams tasks into one output table, for the commands that write rows in the order of their input."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import pyarrow as pa

from genoscan.core.paths import PathLike, wrap_write_errors
from genoscan.core.progress import show_progress
from genoscan.core.summary import Summary, attach_summary
from genoscan.engine.chunks import TaskResult
from genoscan.engine.pipeline import MIN_DETACHED_SIZE, list_payloads
from genoscan.engine.run import Run
from genoscan.formats.memory import MemoryWriter
from genoscan.formats.writer import OutputSpec

TableJob = Callable[[Any], tuple[pa.Table, Counter]]


def _encode_rows(job: TableJob, encoder: Callable[[pa.Table], Any], task: Any) -> tuple[TaskResult, int]:
    table, counters = job(task)
    return TaskResult([encoder(table)], counters), len(table)


def _list_row_payloads(result: tuple[TaskResult, int]) -> list[Any]:
    return list_payloads(MIN_DETACHED_SIZE, result[0])


class TableOutput:
    """A file, or without a `path` the table to return. Create it before the work, so that a bad path is refused."""

    def __init__(self, run: Run, path: PathLike | None) -> None:
        self._run = run
        self._spec = None if path is None else OutputSpec(run.outputs, path)
        self._memory = MemoryWriter()

    def write_rows(
        self,
        title: str,
        job: TableJob,
        tasks: Iterable[Any],
        schema: pa.Schema | None = None,
        check_counters: Callable[[Counter], object] | None = None,
    ) -> Counter:
        """Return the sum of the job's counters, which `check_counters` sees after each task."""
        self._memory = MemoryWriter(schema=schema)
        writer = self._spec.open_table_writer(schema) if self._spec else self._memory
        name, counters = self._spec.path if self._spec else "the table", Counter[Any]()
        with show_progress(title, None, self._run.progress and name != "-", "rows") as advance:

            def consume_result(result: tuple[TaskResult, int]) -> None:
                (encoded_chunks, task_counters, *_), row_count = result
                counters.update(task_counters)
                if check_counters:
                    check_counters(counters)
                with wrap_write_errors(name):
                    writer.append(encoded_chunks[0])
                advance(row_count)

            self._run.executor.run(
                partial(_encode_rows, job, writer.encoder), tasks, consume_result, _list_row_payloads
            )
        with wrap_write_errors(name):
            writer.finish()
        return counters

    def get_result(self, summary: Summary) -> Summary | pa.Table:
        """Return what a Python caller gets: the summary if a file was written, else the table."""
        return summary if self._spec else attach_summary(self._memory.table, summary)
