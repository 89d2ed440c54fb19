"""A scorer's segments as sites."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import OUTSIDE, Codes, decode_letters
from genoscan.core.arrays import Floats, compute_offsets, concatenate_ranges
from genoscan.core.finder import ColumnTypes, create_sites
from genoscan.core.intervals import Intervals
from genoscan.core.scorer import Scorer, SupportsThresholdFilter, ThresholdFilter, orient_scores
from genoscan.tracks.segments import SegmentRule, Segments

_STATISTICS_COLUMNS: ColumnTypes = {"mean_score": np.float32, "area": np.float32, "gc": np.float32, "sequence": str}
_LETTER_TABLE = decode_letters(np.arange(OUTSIDE + 1, dtype=np.uint8)).tobytes().ljust(256)
_MIN_PROBABILITY = 2.0**-25  # half of float32's spacing below 1; it keeps the log-odds of 0 and 1 finite


@dataclass(frozen=True)
class SegmentFinder:
    scorer: Scorer
    rule: SegmentRule
    has_statistics: bool = False  # whether the sites have the columns mean_score, area, gc and sequence
    threshold_filter: ThresholdFilter | None = None

    @property
    def name(self) -> str:
        return self.rule.name

    @property
    def context(self) -> int:
        spec = self.scorer.spec
        return spec.window + spec.context + spec.step + self.rule.max_gap + self.rule.min_length

    @property
    def alignment(self) -> int:
        return self.scorer.spec.step

    @property
    def columns(self) -> ColumnTypes:
        return _STATISTICS_COLUMNS if self.has_statistics else {}

    def add_threshold_filter(self, base_count: int) -> "SegmentFinder":
        """Return an equivalent finder, which is faster if the scorer has a filter that `base_count` amortizes."""
        if self.threshold_filter is not None or not isinstance(self.scorer, SupportsThresholdFilter):
            return self
        threshold_filter = self.scorer.create_threshold_filter(self.rule.threshold, self.rule.direction, base_count)
        return replace(self, threshold_filter=threshold_filter)

    def find_sites(self, codes: Codes) -> Intervals:
        hits = self._find_hits(codes)
        segments, score = self.rule.filter_by_length(self.rule.merge_segments(hits))
        columns = {}
        if self.has_statistics:
            columns = self._summarize_hits(hits, segments) | _summarize_bases(codes, segments)
        return create_sites(segments.start, segments.end, score, **columns)

    def normalize_score(self, score: Floats) -> Floats:
        return self.rule.normalize_score(score)

    def _find_hits(self, codes: Codes) -> Segments:
        """Return the scored spans of the windows that pass the threshold."""
        spec = self.scorer.spec
        lengths: NDArray | int = spec.span_length
        window_count = spec.count_windows(len(codes))
        if self.threshold_filter is not None and window_count > 0:
            offsets, scores, _ = self.threshold_filter(codes, np.zeros(1, np.int64), np.array([window_count]))
        else:
            all_scores, all_lengths = self.scorer.score(codes)
            indexes = self.rule.find_hits(all_scores)
            offsets, scores = indexes * spec.step, all_scores[indexes]
            lengths = lengths if all_lengths is None else all_lengths[indexes]
        start = offsets + spec.span_offset
        # Only a gap can bridge the OUTSIDE between two contigs.
        contig = np.searchsorted(np.flatnonzero(codes == OUTSIDE), start) if self.rule.max_gap else np.zeros_like(start)
        return Segments(Intervals(contig, start, start + lengths), scores)

    def _summarize_hits(self, hits: Segments, segments: Intervals) -> dict[str, NDArray]:
        first_rows = np.searchsorted(hits.intervals.start, segments.start)
        hit_counts = np.searchsorted(hits.intervals.start, segments.end) - first_rows
        scores = hits.score[concatenate_ranges(first_rows, hit_counts)]
        margins = self._compute_margins(scores) - self._compute_margins(np.array([self.rule.threshold], np.float32))
        offsets = compute_offsets(hit_counts)[:-1]
        mean_score = np.add.reduceat(scores.astype(np.float64), offsets) / hit_counts
        area = np.add.reduceat(margins, offsets)
        return {"mean_score": mean_score.astype(np.float32), "area": area.astype(np.float32)}

    def _compute_margins(self, scores: NDArray[np.float32]) -> Floats:
        """Return the scores on an additive scale on which larger is better."""
        margins = scores.astype(np.float64)
        if self.rule.spec.link == "logit":
            probabilities = np.clip(margins, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
            margins = np.log(probabilities / (1 - probabilities))
        elif self.rule.spec.log_scale:
            margins = np.log10(np.maximum(margins, np.finfo(np.float32).tiny))
        return np.asarray(orient_scores(margins, self.rule.direction), np.float64)


def _summarize_bases(codes: Codes, segments: Intervals) -> dict[str, NDArray]:
    bounds = zip(segments.start.tolist(), segments.end.tolist(), strict=True)
    sequences = [codes[start:end].tobytes().translate(_LETTER_TABLE).decode() for start, end in bounds]
    gc = [(text.count("G") + text.count("C")) / (len(text) - text.count("N")) for text in sequences]
    return {"gc": np.array(gc, np.float32), "sequence": np.array(sequences, object)}
