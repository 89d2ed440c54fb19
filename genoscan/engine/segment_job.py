"""The task of a scan for segments alone, which needs no array of every window's score."""

from collections import Counter
from dataclasses import dataclass
from time import thread_time_ns

import numpy as np

from genoscan.core.intervals import Intervals
from genoscan.core.scorer import Scorer, SupportsThresholdFilter, ThresholdFilter
from genoscan.engine.chunks import Chunk, TaskResult
from genoscan.engine.window_counts import sum_span_counts
from genoscan.engine.window_layout import read_chunk
from genoscan.tracks.segments import SegmentRule, Segments


@dataclass(frozen=True)
class SegmentJob:
    """Returns the chunk's segments and its WindowCounts, as a WindowJob with one segment encoder does."""

    threshold_filter: ThresholdFilter
    rule: SegmentRule
    skip_masked: bool

    def __call__(self, chunk: Chunk) -> TaskResult:
        spec = self.rule.spec
        start_time = thread_time_ns()
        codes, layout = read_chunk(chunk, spec, self.skip_masked)
        read_time = thread_time_ns()
        hits = self.threshold_filter(codes, layout.first, layout.size)
        score_time = thread_time_ns()
        hit_counts = np.diff(np.searchsorted(hits.offsets, layout.first), append=len(hits.offsets))
        start = hits.offsets + np.repeat(layout.start - layout.first + spec.span_offset, hit_counts)
        intervals = Intervals(np.repeat(chunk.spans.contig, hit_counts), start, start + spec.span_length)
        segments = self.rule.merge_chunk_hits(Segments(intervals, hits.values))
        window_counts = sum_span_counts(chunk, layout.size, hits.scored_counts, hit_counts)
        times = Counter(read=read_time - start_time, score=score_time - read_time, encode=thread_time_ns() - score_time)
        return TaskResult([segments, window_counts], times)


def create_segment_job(scorer: Scorer, rule: SegmentRule, base_count: int, skip_masked: bool) -> SegmentJob | None:
    """Return None where a WindowJob is needed or is faster."""
    if not isinstance(scorer, SupportsThresholdFilter) or rule.spec.gc_range:
        return None
    threshold_filter = scorer.create_threshold_filter(rule.threshold, rule.direction, base_count)
    return SegmentJob(threshold_filter, rule, skip_masked) if threshold_filter else None
