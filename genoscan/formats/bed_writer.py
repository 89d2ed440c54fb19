"""Segments as BED6, written in the same pass as a track. The driver merges those that cross a chunk boundary."""

import numpy as np

from genoscan.core.intervals import Intervals, concatenate_intervals
from genoscan.formats.arrow import format_tab_lines, to_arrow_array, to_dictionary_array
from genoscan.formats.text import TextWriter
from genoscan.tracks.segments import SegmentRule, Segments

# Formatting has a fixed cost, which the few segments of one chunk would not amortize.
_MAX_PENDING_ROWS = 1 << 15
_MAX_PENDING_CHUNKS = 16


class SegmentWriter:
    def __init__(self, text_writer: TextWriter, rule: SegmentRule, contig_names: list[str]) -> None:
        self.encoder = rule.find_chunk_segments
        self._text_writer, self._rule, self._contig_names = text_writer, rule, contig_names
        self._pending = [Segments(Intervals(*np.empty((3, 0), np.int64)), np.empty(0, np.float32))]
        self._pending_row_count = 0
        self.segment_counts, self.base_counts = np.zeros((2, len(contig_names)), np.int64)  # for each contig

    def append(self, segments: Segments) -> None:
        self._pending.append(segments)
        self._pending_row_count += len(segments.score)
        if self._pending_row_count >= _MAX_PENDING_ROWS or len(self._pending) > _MAX_PENDING_CHUNKS:
            merged = self._merge_pending()
            self._write_segments(merged.take(slice(-1)))
            self._pending, self._pending_row_count = [merged.take(slice(-1, None))], 0  # the last may continue

    def finish(self) -> None:
        self._write_segments(self._merge_pending())
        self._text_writer.finish()

    def _merge_pending(self) -> Segments:
        intervals, scores = zip(*self._pending, strict=True)
        return self._rule.merge_segments(Segments(concatenate_intervals(intervals), np.concatenate(scores)))

    def _write_segments(self, segments: Segments) -> None:
        intervals, score = self._rule.filter_by_length(segments)
        if not len(score):
            return
        contigs = slice(intervals.contig[0], intervals.contig[-1] + 1)
        contig, zeros = intervals.contig - contigs.start, np.zeros(len(score), np.int32)
        columns = [
            to_dictionary_array(self._contig_names[contigs], contig),
            to_arrow_array(intervals.start),
            to_arrow_array(intervals.end),
            to_dictionary_array([self._rule.name], zeros),
            to_arrow_array(np.rint(1000 * self._rule.normalize_score(score)).astype(np.int64)),
            to_dictionary_array(["."], zeros),
        ]
        self._text_writer.write_text(format_tab_lines(columns))
        self.segment_counts[contigs] += np.bincount(contig)
        self.base_counts[contigs] += np.bincount(contig, intervals.lengths).astype(np.int64)
