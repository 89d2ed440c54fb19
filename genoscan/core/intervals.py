"""Intervals on a genome, as arrays: 0-based, half-open, with contigs by index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Integers
from genoscan.core.jit import kernel

# Contigs lie this far apart in global coordinates, so that one sort or search serves all of them.
CONTIG_STRIDE = 1 << 36


@dataclass(frozen=True, eq=False)
class Intervals:
    """Arrays of equal length, one entry for each interval."""

    contig: Integers
    start: Integers
    end: Integers
    strand: NDArray[np.int8] | None = None  # 1, -1, or 0 for none
    columns: Mapping[str, Any] = field(default_factory=dict)  # NumPy or Arrow arrays

    def __len__(self) -> int:
        return len(self.start)

    @property
    def coordinates(self) -> tuple[Integers, Integers, Integers]:
        return self.contig, self.start, self.end

    @property
    def lengths(self) -> Integers:
        return self.end - self.start

    def take(self, rows: NDArray | slice) -> "Intervals":
        """Select by a slice, an array of indexes or a boolean mask."""
        if isinstance(rows, slice):
            columns = {name: column[rows] for name, column in self.columns.items()}
        else:
            indexes = np.flatnonzero(rows) if self.columns and rows.dtype == np.bool_ else rows
            columns = {name: _take_rows(column, indexes) for name, column in self.columns.items()}
        strand = None if self.strand is None else self.strand[rows]
        return Intervals(self.contig[rows], self.start[rows], self.end[rows], strand, columns)

    def replace(self, **fields: Any) -> "Intervals":
        return replace(self, **fields)

    def expand(self, flank: int) -> "Intervals":
        """Add `flank` bases on both sides. The result may extend past a contig's ends."""
        return self.replace(start=self.start - flank, end=self.end + flank)

    def to_global_coordinates(self) -> tuple[Integers, Integers]:
        origin = self.contig * CONTIG_STRIDE
        return origin + self.start, origin + self.end


def _take_rows(column: Any, indexes: Integers) -> Any:
    if isinstance(column, np.ndarray):
        return column.take(indexes)
    import pyarrow as pa

    # Given a NumPy array, Arrow's `take` would import pandas.
    buffer = pa.py_buffer(np.ascontiguousarray(indexes, np.int64))
    return column.take(pa.Array.from_buffers(pa.int64(), len(indexes), [None, buffer]))


def concatenate_intervals(parts: Sequence[Intervals]) -> Intervals:
    """Join one or more parts that have the same NumPy columns."""
    contig, start, end = np.hstack([part.coordinates for part in parts])
    strands = [part.strand for part in parts if part.strand is not None]
    strand = np.concatenate(strands) if len(strands) == len(parts) else None
    columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
    return Intervals(contig, start, end, strand, columns)


def merge_sorted_intervals(intervals: Intervals, max_gap: int = 0) -> tuple[Intervals, Integers]:
    """Return the unions of sorted intervals at most `max_gap` apart, and the first row of each union."""
    contig, start, end = (np.ascontiguousarray(column, np.int64) for column in intervals.coordinates)
    contig, start, end, first_rows = _compute_unions(contig, start, end, max_gap)
    return Intervals(contig, start, end), first_rows


@kernel
def _compute_unions(contig: Integers, start: Integers, end: Integers, max_gap: int) -> Integers:
    """(4, unions): contig, start, end and first row."""
    first_rows, ends = np.empty(len(start) + 1, np.int64), np.empty(len(start) + 1, np.int64)
    count, max_end, last_contig = 0, 0, -1
    for row in range(len(start)):  # branch-free: `is_new` is unpredictable
        is_new = (contig[row] != last_contig) | (start[row] > max_end + max_gap)
        first_rows[count] = row
        count += is_new
        max_end = end[row] if is_new else max(max_end, end[row])
        last_contig = contig[row]
        ends[count] = max_end
    unions = np.empty((4, count), np.int64)
    for union in range(count):
        row = first_rows[union]
        unions[0, union], unions[1, union] = contig[row], start[row]
        unions[2, union], unions[3, union] = ends[union + 1], row
    return unions


def merge_intervals(intervals: Intervals, max_gap: int = 0) -> Intervals:
    """Return the sorted unions of the non-empty intervals at most `max_gap` apart, without strand or columns."""
    nonempty = Intervals(*intervals.coordinates).take(intervals.lengths > 0)
    order = np.argsort(nonempty.to_global_coordinates()[0], kind="stable")
    return merge_sorted_intervals(nonempty.take(order), max_gap)[0]


def locate_overlaps(intervals: Intervals, merged: Intervals) -> tuple[Integers, Integers]:
    """For each interval, return the first row of the sorted, disjoint `merged` that it overlaps, and how many."""
    start, end = intervals.to_global_coordinates()
    merged_start, merged_end = merged.to_global_coordinates()
    first_row = np.searchsorted(merged_end, start, side="right")
    return first_row, np.maximum(np.searchsorted(merged_start, end) - first_row, 0)


def find_overlaps(intervals: Intervals, merged: Intervals) -> NDArray[np.bool_]:
    """Return whether each interval shares a base with any of `merged`."""
    return locate_overlaps(intervals, merged)[1] > 0
