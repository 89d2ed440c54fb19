"""A sequence that is too long to be scored whole is summarized by its windows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import OUTSIDE, Codes
from genoscan.core.arrays import Floats, Index, Integers, compute_offsets
from genoscan.core.jit import kernel
from genoscan.core.scorer import Scorer, orient_scores, passes_threshold
from genoscan.core.sequences import PackedSequences


class WindowStatistics(NamedTuple):
    """Of each sequence's scored windows; NaN if it has none."""

    mean: Floats
    passing_fraction: Floats
    best_start: Floats  # of the first best window's scored span
    best_score: Floats


def join_sequences(sequences: PackedSequences, alignment: int = 1) -> tuple[Codes, Integers]:
    """Return one array with OUTSIDE between the sequences, and where each starts: a multiple of `alignment`."""
    offsets = compute_offsets(sequences.lengths // alignment + 1) * alignment
    codes = np.full(offsets[-1], OUTSIDE, np.uint8)
    _copy_sequences(sequences.codes, sequences.offsets, offsets, codes)
    return codes, offsets


def summarize_windows(scorer: Scorer, sequences: PackedSequences, sites: Integers | None = None) -> WindowStatistics:
    """With `sites`, (2, sequences), a window counts once for each base of its scored span within those bounds."""
    spec = scorer.spec
    codes, offsets = join_sequences(sequences, spec.step)
    scores = scorer.score(codes).values
    is_passing = passes_threshold(scores, np.nan if spec.threshold is None else spec.threshold, spec.direction)
    window_counts = np.maximum((sequences.lengths - spec.window) // spec.step + 1, 0)
    bounds = np.array([0 * window_counts, sequences.lengths]) if sites is None else sites
    statistics = np.full((4, len(window_counts)), np.nan)
    windows = offsets // spec.step, window_counts, spec.step, spec.span_offset, spec.span_length
    _summarize_scores(scores, orient_scores(scores, spec.direction), is_passing, *windows, bounds, statistics)
    if spec.threshold is None:
        statistics[1] = np.nan
    return WindowStatistics(*statistics)


@kernel
def _copy_sequences(source: Codes, source_offsets: Integers, target_offsets: Integers, target: Codes) -> None:
    for row in range(len(source_offsets) - 1):
        bases, slot = source[source_offsets[row] : source_offsets[row + 1]], target[target_offsets[row] :]
        for index in range(len(bases)):
            slot[index] = bases[index]


@kernel
def _summarize_scores(
    scores: NDArray[np.float32],
    oriented: NDArray[np.floating],
    is_passing: NDArray[np.bool_],
    first_windows: Integers,
    window_counts: Integers,
    step: int,
    span_offset: int,
    span_length: int,
    bounds: Integers,
    statistics: Floats,
) -> None:
    for row in range(len(window_counts)):
        total, total_weight, passing_weight, best_start, best, best_value = 0.0, 0, 0, 0, Index(0), -np.inf
        for window in range(window_counts[row]):
            index, span_start = Index(first_windows[row] + window), window * step + span_offset
            start = max(span_start, bounds[0, row])
            weight = min(span_start + span_length, bounds[1, row]) - start
            if weight > 0 and not np.isnan(scores[index]):
                total += weight * np.float64(scores[index])
                total_weight += weight
                passing_weight += weight * is_passing[index]
                if oriented[index] > best_value:
                    best, best_start, best_value = index, start - bounds[0, row], oriented[index]
        if total_weight:
            statistics[0, row], statistics[1, row] = total / total_weight, passing_weight / total_weight
            statistics[2, row], statistics[3, row] = best_start, scores[best]
