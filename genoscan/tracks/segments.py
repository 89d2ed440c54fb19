"""Segments: unions of the windows that pass a threshold."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Floats, Integers
from genoscan.core.errors import OptionError
from genoscan.core.intervals import Intervals, merge_sorted_intervals
from genoscan.core.jit import nonallocating_kernel
from genoscan.core.limits import Gap, MinLength, Score
from genoscan.core.scorer import MISSING_INDEX, Direction, ScorerSpec, orient_scores, passes_threshold
from genoscan.core.validation import convert_argument
from genoscan.tracks.track import Track, compute_hit_bounds

SegmentDirection = Literal["higher", "lower"]

_NORMALIZED_DEFAULT_THRESHOLD = 0.1
_MIN_PROBABILITY = 1e-4  # bounds the log-odds at both ends of the scale


class Segments(NamedTuple):
    intervals: Intervals
    score: NDArray[np.float32]

    def take(self, rows: NDArray | slice) -> "Segments":
        return Segments(self.intervals.take(rows), self.score[rows])


@nonallocating_kernel
def _find_best_scores(
    scores: NDArray[np.float32], oriented: NDArray[np.floating], first_rows: Integers, best: NDArray[np.float32]
) -> None:
    """Fill `best` with the best score from each of `first_rows` to the next. A tie goes to the positive score."""
    end = len(scores)
    for union in range(len(first_rows) - 1, -1, -1):
        maximum = oriented[first_rows[union]]
        for row in range(first_rows[union] + 1, end):
            maximum = max(maximum, oriented[row])
        best[union] = -np.inf
        for row in range(first_rows[union], end):
            best[union] = max(best[union], scores[row] if oriented[row] == maximum else -np.inf)
        end = first_rows[union]


@dataclass(frozen=True)
class SegmentRule:
    spec: ScorerSpec  # with the rule's direction applied
    threshold: float
    min_length: int
    max_gap: int

    @classmethod
    def from_options(
        cls,
        spec: ScorerSpec,
        threshold: float | None = None,
        min_length: int | None = None,
        max_gap: int = 0,
        direction: SegmentDirection | None = None,
    ) -> "SegmentRule":
        """Validate the options. None means the model's default for `direction`."""
        spec = spec.apply_direction(convert_argument("direction", direction, SegmentDirection | None))
        threshold = spec.segment_threshold if threshold is None else threshold
        if threshold is None:
            raise OptionError(
                f"`threshold` is required: the model {spec.name} has no default for segments of {spec.direction} scores"
            )
        min_length = spec.segment_min_length if min_length is None else min_length
        return cls(
            spec,
            convert_argument("threshold", threshold, Score),
            convert_argument("min_length", min_length, MinLength),
            convert_argument("max_gap", max_gap, Gap),
        )

    @property
    def name(self) -> str:
        return re.sub(r"\s+", "_", self.spec.name)  # BED's fields end at white space

    @property
    def direction(self) -> Direction:
        return self.spec.direction

    def find_hits(self, scores: NDArray[np.float32]) -> NDArray[np.intp]:
        return np.flatnonzero(passes_threshold(scores, self.threshold, self.direction))

    def merge_segments(self, parts: Segments) -> Segments:
        """Merge sorted windows, or parts of segments. Each union keeps its best score."""
        intervals, first_rows = merge_sorted_intervals(parts.intervals, self.max_gap)
        best = np.empty(len(first_rows), np.float32)
        _find_best_scores(parts.score, orient_scores(parts.score, self.direction), first_rows, best)
        return Segments(intervals, best)

    def filter_by_length(self, segments: Segments, keep_outer: bool = False) -> Segments:
        is_kept = segments.intervals.lengths >= self.min_length
        if keep_outer:
            is_kept[:1] = is_kept[-1:] = True
        return segments.take(np.flatnonzero(is_kept))

    def find_chunk_segments(self, windows: Track) -> Segments:
        """Return the parts of segments that one chunk holds."""
        offsets = self._find_track_hits(windows)
        hits = Segments(windows.locate_items(offsets), windows.decode_values(windows.values[offsets]))
        # If windows differ in length, a long one of the previous chunk may bridge several short parts.
        return self.merge_chunk_hits(hits) if windows.lengths is None else self.merge_segments(hits)

    def _find_track_hits(self, windows: Track) -> NDArray[np.intp]:
        if windows.value_table is None:
            return self.find_hits(windows.values)
        low, high = compute_hit_bounds(self.threshold, self.direction, windows.value_table)
        is_hit = windows.values >= high
        is_hit &= windows.values != MISSING_INDEX
        if low:
            is_hit |= windows.values < low
        return np.flatnonzero(is_hit)

    def merge_chunk_hits(self, hits: Segments) -> Segments:
        """Merge one chunk's hits, all of one length. The outer parts may continue, so they are kept even if short."""
        return self.filter_by_length(self.merge_segments(hits), keep_outer=True)

    def normalize_score(self, score: NDArray[np.floating]) -> Floats:
        """Map scores to [0, 1], for BED's score column. The mapping depends only on the model and the direction.

        It is linear (in log-odds, for a probability) from the worst score to the default threshold, and from there to
        the best score. The second interval takes most of the scale, because that is where segments lie.
        """
        spec = self.spec
        worst, best = spec.score_range if spec.log_scale else self._linearize_scores(np.array(spec.score_range))
        default_threshold = np.nan if spec.segment_threshold is None else spec.segment_threshold
        values = np.append(score, default_threshold).astype(np.float64)
        values = np.abs(values) if spec.direction == "magnitude" else values
        fractions = (self._linearize_scores(values) - worst) / ((best - worst) or 1)
        if not 0 < fractions[-1] < 1:
            return np.clip(fractions[:-1], 0, 1)
        return np.interp(fractions[:-1], [0, fractions[-1], 1], [0, _NORMALIZED_DEFAULT_THRESHOLD, 1])

    def _linearize_scores(self, scores: Floats) -> Floats:
        if self.spec.link == "logit":
            probabilities = np.clip(scores, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
            return np.log(probabilities / (1 - probabilities))
        return np.log10(scores) if self.spec.log_scale else scores
