"""Merges the scores that neither a rounded track nor the count of hits can tell apart.

Encoders work faster on the few, evenly spaced values that remain.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genoscan.core.scorer import MISSING_INDEX, Direction, IndexedScores, passes_threshold
from genoscan.tracks.track import ValueTransform


@dataclass(frozen=True)
class ScoreMerger:
    grid: float
    threshold: float | None
    direction: Direction

    def __call__(self, scores: IndexedScores) -> IndexedScores:
        """Return indexes into a table with two entries for each multiple of the grid, or else `scores` itself.

        The entries are the lowest and the highest score that round to the multiple. Each score is replaced by the one
        on its side of the threshold.
        """
        table = scores.value_table
        rounded = ValueTransform(log_scale=False, grid=self.grid).transform_scores(table).astype(np.float64)
        if not len(table) or not 2 * (rounded[-1] - rounded[0] + self.grid) <= MISSING_INDEX * self.grid:
            return scores
        rows = ((rounded - rounded[0]) / self.grid).astype(np.int64)
        extremes = np.repeat(rounded[0] + np.arange(rows[-1] + 1) * self.grid, 2).astype(np.float32)
        extremes[2 * rows] = table[np.searchsorted(rows, rows, side="left")]
        extremes[2 * rows + 1] = table[np.searchsorted(rows, rows, side="right") - 1]
        is_hit = self._mark_hits(table)
        classes = 2 * rows + (is_hit != self._mark_hits(extremes[2 * rows]))
        if (self._mark_hits(extremes[classes]) != is_hit).any():  # both signs of a threshold round to one multiple
            return scores
        return IndexedScores(
            np.append(classes, MISSING_INDEX).astype(np.uint16).take(scores.indexes, mode="clip"), extremes
        )

    def _mark_hits(self, scores: NDArray[np.float32]) -> NDArray[np.bool_]:
        return passes_threshold(scores, self.threshold or 0, self.direction)
