"""A table of the scores of all 4^window windows, in front of any scorer with a short window."""

from collections.abc import Callable
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes
from genoscan.core.scorer import MISSING_INDEX, Direction, IndexedScores, Scorer, ScorerSpec, Scores
from genoscan.model.bitmap_filter import BitmapFilter
from genoscan.model.window_kernels import (
    MAX_KMER_LENGTH,
    fill_de_bruijn_sequence,
    look_up_windows,
    mask_unknown_windows,
)

ScorerFactory = Callable[[ScorerSpec], Scorer]
ScoreMerge = Callable[[IndexedScores], IndexedScores]

_HASH_MASK = (1 << 18) - 1
_BATCH_SIZE = 1 << 20


def add_lookup_table(spec: ScorerSpec, create_scorer: ScorerFactory) -> Scorer:
    """Return `create_scorer(spec)`, behind a lookup table if scores depend on at most MAX_KMER_LENGTH bases.

    `create_scorer` must be picklable, and is also called with a step of 1.
    """
    if spec.window > MAX_KMER_LENGTH or spec.context:
        return create_scorer(spec)
    return LookupTableScorer(spec, create_scorer)


class LookupTableScorer:
    """Calls the wrapped scorer until enough windows have been requested to amortize the table.

    The wrapped scorer fills the table, so the switch changes no score.
    """

    def __init__(self, spec: ScorerSpec, create_scorer: ScorerFactory, merge: ScoreMerge | None = None) -> None:
        self.spec, self._create_scorer, self._merge = spec, create_scorer, merge
        self._scorer = create_scorer(spec)
        self._lock = Lock()
        self._table: NDArray[np.float32] | None = None  # the score of every k-mer
        self._indexed_table: IndexedScores | None = None  # set with `_table`, if it has few distinct scores
        self._window_count = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return LookupTableScorer, (self.spec, self._create_scorer, self._merge)

    def merge_scores(self, merge: ScoreMerge) -> "LookupTableScorer":
        return LookupTableScorer(self.spec, self._create_scorer, merge)

    def score(self, codes: Codes) -> Scores:
        table = self._get_table(self.spec.count_windows(len(codes)))
        return self._scorer.score(codes) if table is None else Scores(self._look_up_codes(codes, table))

    def compute_value_indexes(self, codes: Codes) -> IndexedScores | None:
        window_count = self.spec.count_windows(len(codes))
        # Indexes and floats encode to different bytes, so the choice must not depend on which chunks came before.
        if not self._amortizes_table(window_count):
            return None
        self._get_table(window_count)
        table = self._indexed_table
        return None if table is None else table._replace(indexes=self._look_up_codes(codes, table.indexes))

    def create_threshold_filter(self, threshold: float, direction: Direction, base_count: int) -> BitmapFilter | None:
        table = self._get_table(base_count) if self.spec.step == 1 else None
        if table is None or np.isnan(table).any():
            return None
        return BitmapFilter(self.spec.window, table, threshold, direction)

    def _look_up_codes(self, codes: Codes, table: NDArray) -> NDArray:
        codes, window, step = np.ascontiguousarray(codes), self.spec.window, self.spec.step
        entries = np.empty(self.spec.count_windows(len(codes)), table.dtype)
        look_up_windows(codes, window, step, table, entries)
        mask_unknown_windows(codes, window, step, entries)
        return entries

    def _amortizes_table(self, window_count: int) -> bool:
        return 2 * window_count >= 4**self.spec.window

    def _get_table(self, window_count: int) -> NDArray[np.float32] | None:
        with self._lock:
            self._window_count += window_count
            if self._table is None and self._amortizes_table(self._window_count):
                self._table = _score_all_kmers(self._create_scorer(replace(self.spec, step=1)))
                indexed_table = _index_scores(self._table)
                self._indexed_table = self._merge(indexed_table) if indexed_table and self._merge else indexed_table
            return self._table


def _score_all_kmers(scorer: Scorer) -> NDArray[np.float32]:
    window = scorer.spec.window
    codes, kmers = np.zeros(4**window + window - 1, np.uint8), np.empty(4**window, np.uint32)
    fill_de_bruijn_sequence(window, np.zeros(window, np.uint8), codes, kmers)
    scores = np.empty(4**window, np.float32)
    for first in range(0, len(scores), _BATCH_SIZE):
        batch_codes = codes[first : first + _BATCH_SIZE + window - 1]
        scores[kmers[first : first + _BATCH_SIZE]] = scorer.score(batch_codes).values
    return scores


def _index_scores(scores: NDArray[np.float32]) -> IndexedScores | None:
    """Return `scores` as value indexes, or None if they have too many distinct values."""
    value_table = np.empty(0, np.float32)
    batches = [slice(first, first + _BATCH_SIZE) for first in range(0, len(scores), _BATCH_SIZE)]
    for batch in batches:
        value_table = np.union1d(value_table, scores[batch])
        if len(value_table) > MISSING_INDEX:
            return None
    value_table = value_table[~np.isnan(value_table)]
    indexes = np.concatenate([_find_value_indexes(value_table, scores[batch]) for batch in batches])
    indexes[np.isnan(scores)] = MISSING_INDEX
    return IndexedScores(indexes, value_table)


def _find_value_indexes(value_table: NDArray[np.float32], scores: NDArray[np.float32]) -> NDArray[np.uint16]:
    """A hash table finds most scores several times faster than a binary search, which resolves the collisions."""
    slots = np.zeros(_HASH_MASK + 1, np.uint16)
    slots[value_table.view(np.uint32) & _HASH_MASK] = np.arange(len(value_table))
    indexes = slots.take(scores.view(np.uint32) & _HASH_MASK)
    collisions = np.flatnonzero(np.append(value_table, np.float32(np.nan)).take(indexes) != scores)
    indexes[collisions] = np.searchsorted(value_table, scores[collisions])
    return indexes
