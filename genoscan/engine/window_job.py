"""The task of a scan: read a chunk, score its windows and encode them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import thread_time_ns
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import C, Codes, G
from genoscan.core.arrays import Index, Integers, concatenate_ranges
from genoscan.core.buffers import allocate_pooled_array
from genoscan.core.jit import nonallocating_kernel
from genoscan.core.scorer import MISSING_INDEX, Direction, Scorer, ScorerSpec, SupportsValueIndexes
from genoscan.engine.chunks import Chunk, TaskResult
from genoscan.engine.window_counts import WindowCounts, sum_span_counts
from genoscan.engine.window_layout import WindowLayout, get_anchor_offset, read_chunk
from genoscan.tracks.binning import Binning
from genoscan.tracks.track import Track, compute_hit_bounds

_GROUP_SIZE = 512  # scores tested at once for a gap, in a loop that vectorizes


@dataclass(frozen=True)
class WindowJob:
    """Returns each encoder's result, and then the chunk's WindowCounts."""

    scorer: Scorer
    skip_masked: bool
    binning: Binning | None
    threshold: float | None
    direction: Direction
    encoders: Sequence[tuple[Callable[[Track], Any], bool]]  # each with whether it takes bins rather than windows

    def __call__(self, chunk: Chunk) -> TaskResult:
        spec = self.scorer.spec
        start_time = thread_time_ns()
        codes, layout = read_chunk(chunk, spec, self.skip_masked)
        read_time = thread_time_ns()
        windows, window_counts = self._score_chunk(chunk, codes, layout)
        counters: Counter = Counter()
        if spec.gc_range is not None:
            counters["outside_gc_range"] = _count_outside_gc_range(codes, windows, spec, *spec.gc_range)
        del codes  # the encoders reuse its memory
        score_time = thread_time_ns()
        bins = windows
        if self.binning:
            contig_lengths = chunk.reader.lengths[np.searchsorted(chunk.spans.contig, windows.contig)]
            bins = self.binning.aggregate_track(windows, contig_lengths)
        encoded_chunks = [encode(bins if takes_bins else windows) for encode, takes_bins in self.encoders]
        counters.update(read=read_time - start_time, score=score_time - read_time, encode=thread_time_ns() - score_time)
        return TaskResult([*encoded_chunks, window_counts], counters)

    def _score_chunk(self, chunk: Chunk, codes: Codes, layout: WindowLayout) -> tuple[Track, WindowCounts]:
        scorer, spec = self.scorer, self.scorer.spec
        values: NDArray
        if isinstance(scorer, SupportsValueIndexes) and (indexed := scorer.compute_value_indexes(codes)):
            values, value_table, lengths = indexed.indexes, indexed.value_table, None
        else:
            (values, lengths), value_table = scorer.score(codes), None
        missing = values.dtype.type(np.nan if value_table is None else MISSING_INDEX)
        values[_list_padding(layout, len(values))] = missing
        if lengths is not None:
            region_end = chunk.region_end + spec.window - 1 - get_anchor_offset(spec)
            values[_list_overhanging_windows(lengths, layout, region_end, spec.step)] = missing

        edges = allocate_pooled_array("run edges", len(values) + 2, np.int32)
        hit_counts = np.zeros(len(layout.size), np.int64)
        low, high = compute_hit_bounds(self.threshold or 0, self.direction, value_table)
        edge_count = _find_runs(values, missing, low, high, layout.first, layout.size, edges, hit_counts)
        first, end = edges[:edge_count:2].astype(np.int64), edges[1:edge_count:2]
        size, span = end - first, np.searchsorted(layout.first, first, side="right") - 1
        start = layout.start[span] + (first - layout.first[span]) * spec.step + spec.span_offset
        runs = chunk.spans.contig[span], start, first, size, np.full_like(size, spec.span_length)
        shift = spec.display_offset - spec.span_offset
        scored_counts = np.bincount(span, size, len(layout.size))
        return (
            Track(chunk.metadata, values, *runs, spec.step, shift, lengths, value_table),
            sum_span_counts(chunk, layout.size, scored_counts, hit_counts),
        )


def _list_padding(layout: WindowLayout, score_count: int) -> Integers:
    """Return the offsets of the scores that lie between the spans' runs."""
    start = np.minimum(np.append(0, layout.first + layout.size), score_count)
    end = np.minimum(np.append(layout.first, score_count), score_count)
    return concatenate_ranges(start, end - start)


def _list_overhanging_windows(
    lengths: NDArray[np.uint8], layout: WindowLayout, region_end: Integers, step: int
) -> Integers:
    """Where windows differ in length, the last few of a span may extend past its region's end."""
    candidate_counts = np.minimum(layout.size, np.iinfo(lengths.dtype).max // step + 1)
    item = concatenate_ranges(layout.size - candidate_counts, candidate_counts)
    span = np.repeat(np.arange(len(candidate_counts)), candidate_counts)
    offsets = layout.first[span] + item
    return offsets[layout.start[span] + item * step + lengths[offsets] > region_end[span]]


@nonallocating_kernel
def _find_runs(
    values: NDArray,
    missing: Any,
    low: Any,
    high: Any,
    first: Integers,
    size: Integers,
    edges: NDArray[np.int32],
    hit_counts: Integers,
) -> int:
    """Fill `edges` with the start and end of each run without a missing value, and return the number of edges.

    Also count the values of each span that are < `low` or >= `high`.
    """
    edge_count = 0
    for span in range(len(size)):
        span_values = values[first[span] : first[span] + size[span]]
        for group_start in range(0, len(span_values), _GROUP_SIZE):
            group = span_values[group_start : group_start + _GROUP_SIZE]
            scored_count = hit_count = np.uint16(0)
            for offset in range(len(group)):
                value = group[offset]
                is_scored = (value == value) & (value != missing)
                scored_count = np.uint16(scored_count + is_scored)
                hit_count = np.uint16(hit_count + (is_scored & ((value < low) | (value >= high))))
            hit_counts[span] += hit_count
            if scored_count != (len(group) if edge_count & 1 else 0):
                for offset in range(len(group)):
                    if ((group[offset] == group[offset]) & (group[offset] != missing)) != edge_count & 1:
                        edges[edge_count] = first[span] + group_start + offset
                        edge_count += 1
        if edge_count & 1:
            edges[edge_count] = first[span] + size[span]
            edge_count += 1
    return edge_count


def _count_outside_gc_range(codes: Codes, windows: Track, spec: ScorerSpec, minimum: float, maximum: float) -> int:
    """Count the scored windows whose G+C fraction lies outside `[minimum, maximum]`."""
    fractions = np.arange(spec.window + 1) / spec.window
    is_outside = (fractions < minimum) | (fractions > maximum)
    return _count_flagged_windows(codes, windows.first, windows.size, spec.window, spec.step, is_outside)


@nonallocating_kernel
def _count_flagged_windows(
    codes: Codes, first: Integers, size: Integers, window: int, step: int, is_flagged: NDArray[np.bool_]
) -> int:
    """Count the windows of the runs for whose G+C count `is_flagged` is set."""
    flagged_count, shared_count = 0, max(window - step, 0)
    for run in range(len(size)):
        start, gc_count = first[run] * step, 0
        for position in range(start, start + shared_count):
            gc_count += (codes[position] == C) | (codes[position] == G)
        for _ in range(size[run]):
            leaving_count = 0
            for offset in range(window - shared_count):
                entering, leaving = codes[Index(start + shared_count + offset)], codes[Index(start + offset)]
                gc_count += (entering == C) | (entering == G)
                leaving_count += (leaving == C) | (leaving == G)
            flagged_count += is_flagged[Index(gc_count)]
            gc_count -= leaving_count
            start += step
    return flagged_count
