"""Applies a function to the sequences of many intervals, in batches, on a run's executor."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Integers, compute_offsets
from genoscan.core.intervals import Intervals
from genoscan.core.progress import show_progress
from genoscan.core.sequences import PackedSequences
from genoscan.engine.executor import Executor
from genoscan.genome.fasta_reader import FastaReader
from genoscan.genome.reference import Genome

Result = TypeVar("Result")

ROW_COST = 32  # the fixed cost of a row, in bases


class IntervalTask(NamedTuple):
    rows: slice  # of all the intervals
    intervals: Intervals
    reader: FastaReader  # row i reads the contig of interval i
    flank: int
    skip_masked: bool

    def read_batch(self) -> "SequenceBatch":
        flanked = self.intervals.expand(self.flank)
        offsets = compute_offsets(flanked.lengths)
        codes = self.reader.read_codes(flanked.start, flanked.end, offsets, self.skip_masked)
        return SequenceBatch(self.rows, self.intervals, codes, offsets, self)


class SequenceBatch(NamedTuple):
    """Interval i, with its flanks, is `codes[offsets[i] : offsets[i + 1]]`, on the plus strand."""

    rows: slice  # of all the intervals
    intervals: Intervals  # without the flanks
    codes: Codes  # OUTSIDE beyond a contig's ends
    offsets: Integers
    task: IntervalTask | None = None

    @property
    def sequences(self) -> PackedSequences:
        return PackedSequences(self.codes, self.offsets)

    def read_again(self, rows: Integers, flank: int) -> "SequenceBatch":
        assert self.task is not None
        task = self.task._replace(intervals=self.intervals.take(rows), reader=self.task.reader.take(rows), flank=flank)
        return task.read_batch()


def apply_to_task(function: Callable[[SequenceBatch], Result], task: IntervalTask) -> Result:
    return function(task.read_batch())


def split_rows(costs: Integers, max_cost: int) -> Iterator[slice]:
    """Yield consecutive rows whose costs add up to about `max_cost`. No rows make one empty slice."""
    inner_bounds = np.flatnonzero(np.diff(compute_offsets(costs)[:-1] // max_cost)) + 1
    return (slice(start, end) for start, end in pairwise([0, *inner_bounds.tolist(), len(costs)]))


def _copy_rows(intervals: Intervals, rows: slice) -> Intervals:
    """A slice of an Arrow column would be pickled with its whole buffer, so that is copied."""
    sliced = intervals.take(rows)
    return sliced.replace(columns={name: _copy_column(column) for name, column in sliced.columns.items()})


def _copy_column(column: Any) -> Any:
    if isinstance(column, np.ndarray):
        return column
    import pyarrow as pa

    return pa.concat_arrays(column.chunks if isinstance(column, pa.ChunkedArray) else [column])


@dataclass(frozen=True)
class IntervalMapper:
    """The function must be picklable. It gets each interval's strand and columns with its sequence."""

    genome: Genome
    executor: Executor
    chunk_size: int
    skip_masked: bool
    progress: bool

    def __call__(
        self, title: str, intervals: Intervals, function: Callable[[SequenceBatch], Result], flank: int = 0
    ) -> list[Result]:
        """Return the result for each batch, in order. No intervals make one empty batch."""
        results: list[Result] = []
        self.stream(title, intervals, function, results.append, flank)
        return results

    def stream(
        self,
        title: str,
        intervals: Intervals,
        function: Callable[[SequenceBatch], Result],
        consume: Callable[[Result], object],
        flank: int = 0,
        row_cost: int = ROW_COST,
    ) -> None:
        """Pass each batch's result to `consume`, in order. A larger `row_cost`, in bases, makes batches smaller."""
        task_count = len(list(split_rows(intervals.lengths + 2 * flank + row_cost, self.chunk_size)))
        with show_progress(title, task_count, self.progress) as advance:

            def consume_result(result: Result) -> None:
                consume(result)
                advance(1)

            tasks = self.generate_tasks([intervals], flank, row_cost)
            self.executor.run(partial(apply_to_task, function), tasks, consume_result)

    def generate_tasks(
        self, parts: Iterable[Intervals], flank: int = 0, row_cost: int = ROW_COST
    ) -> Iterator[IntervalTask]:
        """Read `parts` lazily, so that only the tasks in flight take memory."""
        row_count = 0
        for part in parts:
            for rows in split_rows(part.lengths + 2 * flank + row_cost, self.chunk_size):
                intervals = part if rows == slice(0, len(part)) else _copy_rows(part, rows)
                all_rows = slice(row_count + rows.start, row_count + rows.stop)
                yield IntervalTask(
                    all_rows, intervals, self.genome.reader.take(intervals.contig), flank, self.skip_masked
                )
            row_count += len(part)
