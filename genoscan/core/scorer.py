"""The interface between scorers and the engine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Integers

Direction = Literal["higher", "lower", "magnitude"]
# What a score describes: its whole window, or the central `step` bases, for which the flanks are only context.
ScoredSpan = Literal["window", "center"]
# "logit" if the score is a probability, so that differences between scores are measured in log-odds.
Link = Literal["identity", "logit"]

ValueIndexes = NDArray[np.uint16]
MISSING_INDEX = 0xFFFF  # the value index of a window without a score


def orient_scores(scores: NDArray[np.floating], direction: Direction) -> NDArray[np.floating]:
    """Return `scores` transformed so that larger is better."""
    if direction == "higher":
        return scores
    return -scores if direction == "lower" else np.abs(scores)


def passes_threshold(scores: NDArray[np.float32], threshold: float, direction: Direction) -> NDArray[np.bool_]:
    """Compare in float32, so that a score printed as 1.2 passes a threshold typed as 1.2. NaN never passes."""
    return orient_scores(scores, direction) >= orient_scores(np.array(threshold, np.float32), direction)


@dataclass(frozen=True, kw_only=True)
class ScorerSpec:
    name: str
    checksum: str
    window: int  # the shortest, where windows differ in length
    step: int
    context: int = 0  # further bases on each side of a window that its score may depend on
    anchor: Literal["centre", "start"] = "centre"  # where in the window the value lies
    scored_span: ScoredSpan = "window"
    direction: Direction = "higher"
    link: Link = "identity"
    score_range: tuple[float, float]  # (worst, best); in log10 units if `log_scale`
    log_scale: bool = False  # bigWig and bedGraph hold log10 of the score
    grid: float | None = None  # the power of two that bigWig and bedGraph values are rounded to
    threshold: float | None = None  # the class threshold
    segment_threshold: float | None = None
    segment_min_length: int = 0
    opposite_segment_threshold: float | None = None  # the defaults for segments in the opposite direction
    opposite_segment_min_length: int = 0
    organism: str | None = None  # that the training data came from
    caveat: str | None = None  # a sentence for the run's summary
    gc_range: tuple[float, float] | None = None  # of the training data, if windows outside it are to be counted

    @property
    def display_offset(self) -> int:
        """From a window's start to the `min(window, step)` bases that hold its value in a bigWig."""
        return max(0, self.window - self.step) // 2 if self.anchor == "centre" else 0

    @property
    def span_offset(self) -> int:
        """From a window's start to the bases that its score describes."""
        return self.display_offset if self.scored_span == "center" else 0

    @property
    def span_length(self) -> int:
        return min(self.window, self.step) if self.scored_span == "center" else self.window

    def apply_direction(self, direction: Direction | None) -> "ScorerSpec":
        """Return the spec with the score range and segment defaults of `direction`. None keeps the scorer's."""
        if direction is None or direction == self.direction:
            return self
        worst, best = self.score_range
        if self.direction == "magnitude":
            sign = -1 if direction == "lower" else 1
            threshold = None if self.segment_threshold is None else sign * abs(self.segment_threshold)
            score_range = sign * worst, sign * best
            return replace(self, direction=direction, score_range=score_range, segment_threshold=threshold)
        return replace(
            self,
            direction=direction,
            score_range=(best, worst),
            segment_threshold=self.opposite_segment_threshold,
            segment_min_length=self.opposite_segment_min_length,
            opposite_segment_threshold=self.segment_threshold,
            opposite_segment_min_length=self.segment_min_length,
        )

    def describe_model(self) -> dict[str, str | None]:
        """Return the `model` entry of a run's summary."""
        return {"name": self.name, "checksum": self.checksum, "organism": self.organism, "caveat": self.caveat}

    def count_windows(self, base_count: int) -> int:
        return max((base_count - self.window) // self.step + 1, 0)


class Scores(NamedTuple):
    values: NDArray[np.float32]  # (windows,), NaN where there is no score
    lengths: NDArray[np.uint8] | None = None  # (windows,), for a scorer whose windows differ in length


class IndexedScores(NamedTuple):
    """Scores with few distinct values: window i has the score `value_table[indexes[i]]`."""

    indexes: ValueIndexes  # (windows,), MISSING_INDEX where there is no score
    value_table: NDArray[np.float32]  # ascending, with at most MISSING_INDEX entries

    def decode_scores(self) -> Scores:
        return Scores(np.append(self.value_table, np.float32(np.nan)).take(self.indexes, mode="clip"))


class Scorer(Protocol):
    """Shared by threads, and pickled once for each worker of a cluster."""

    @property
    def spec(self) -> ScorerSpec: ...

    def score(self, codes: Codes) -> Scores:
        """Score the `(len(codes) - window) // step + 1` windows at 0, step, 2 * step, ... (none if too short).

        `codes` may hold several contigs. No score may depend on what lies beyond an OUTSIDE.
        """
        ...


@runtime_checkable
class SupportsValueIndexes(Protocol):
    """A scorer that may have few enough distinct scores for 16-bit indexes."""

    def compute_value_indexes(self, codes: Codes) -> IndexedScores | None:
        """Return the scores of `Scorer.score` as indexes, or None if only floats are available."""
        ...


@runtime_checkable
class SupportsScoreMerging(Protocol):
    """A scorer that looks its value indexes up in a table."""

    def merge_scores(self, merge: Callable[[IndexedScores], IndexedScores]) -> Scorer:
        """Return a scorer whose `compute_value_indexes` uses `merge(table)`. `merge` must be picklable."""
        ...


class Hits(NamedTuple):
    """The windows that pass a threshold."""

    offsets: Integers  # (hits,), each window's start in the codes
    values: NDArray[np.float32]  # (hits,)
    scored_counts: Integers  # (runs,), the windows that have a score


# Takes codes, and the first window and window count of each run in them.
ThresholdFilter = Callable[[Codes, Integers, Integers], Hits]


@runtime_checkable
class SupportsThresholdFilter(Protocol):
    """A scorer that may find its hits faster than it scores every window."""

    def create_threshold_filter(
        self, threshold: float, direction: Direction, base_count: int
    ) -> ThresholdFilter | None:
        """Return a filter for `threshold`, or None if `base_count` is too small to amortize its construction."""
        ...


@runtime_checkable
class ScorerSource(Protocol):
    """What `load_model` returns."""

    def scorer(self, window: int | None = None, step: int | None = None) -> Scorer:
        """Create a scorer. None means the model's default; a `window` outside its range raises OptionError."""
        ...
