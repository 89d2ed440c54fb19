"""A forest's scores for the windows along a sequence. Only the counts that its trees test are computed."""

from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Integers
from genoscan.features.counting import index_kmers
from genoscan.features.kmers import canonicalize_kmers, reverse_complement_kmers
from genoscan.features.rolling import VECTOR_LANES
from genoscan.features.sliding_counter import CountBuffers, SlidingCounter, find_count_sources
from genoscan.model.forest.evaluator import (
    Bands,
    Evaluator,
    allocate_aligned,
    compute_block_size,
    compute_row_stride,
    to_count_thresholds,
)
from genoscan.model.forest.linear_term import SlidingLinearTerm
from genoscan.model.forest.simd import Workspace
from genoscan.model.forest.trees import Forest
from genoscan.model.window_kernels import mask_unknown_windows

_BLOCK_BYTES = 1 << 20
_MAX_BLOCK_SIZE = 8192


class _Buffers(NamedTuple):
    bands: NDArray[np.int8]  # (bands, stride)
    counting: CountBuffers
    workspace: Workspace


class SlidingForest:
    """Shared by threads."""

    def __init__(self, forest: Forest, window: int, step: int, both_strands: bool) -> None:
        self._forest, self._window, self._step, self._both_strands = forest, window, step, both_strands
        self._linear_term = forest.linear_term and SlidingLinearTerm(
            forest.linear_term, forest.features, window, step, both_strands
        )
        column, threshold = forest.feature[~forest.is_leaf], _compute_count_thresholds(forest, window)
        columns = _describe_columns(forest, window)
        if both_strands:  # the other strand's margin is that of the same trees on mirrored columns
            column, threshold = np.append(column, column + len(columns)), np.tile(threshold, 2)
            columns, forest = np.vstack([columns, _mirror_columns(columns, window)]), _duplicate_trees(forest)
        tested_columns, column = np.unique(column, return_inverse=True)
        sources = find_count_sources(columns[tested_columns], step)
        bands = Bands.from_splits(sources.column_source[column], threshold)

        self._block_size = compute_block_size(len(bands.source), _BLOCK_BYTES, _MAX_BLOCK_SIZE)
        self._band_count = max(len(bands.source), 1)
        self._stride = compute_row_stride(self._block_size + VECTOR_LANES + int(sources.column_shift.max(initial=0)))
        self._counter = SlidingCounter(sources, bands.source, bands.floor, window, step, self._stride)
        self._max_k = max(self._counter.max_k, self._linear_term.max_k if self._linear_term else 1)
        self._evaluator = Evaluator(
            forest,
            bands.split_band * self._stride,
            sources.column_shift[column],
            bands.split_threshold,
            self._block_size,
        )
        self._buffer_pool: SimpleQueue[_Buffers] = SimpleQueue()

    def __reduce__(self) -> tuple[Any, ...]:
        return SlidingForest, (self._forest, self._window, self._step, self._both_strands)

    def score(self, codes: Codes) -> NDArray[np.float32]:
        """Return the scores of the windows at 0, step, 2 * step, ...; NaN for a window with an unknown base."""
        window, step = self._window, self._step
        scores = np.zeros(max((len(codes) - window) // step + 1, 0), np.float32)
        mask_unknown_windows(codes, window, step, scores)
        buffers = self._acquire_buffers()
        for first_window in range(0, len(scores), self._block_size):
            block = scores[first_window : first_window + self._block_size]
            if np.isnan(block[0]) and np.isnan(block).all():
                continue
            block_codes = codes[first_window * step :][: (len(block) - 1) * step + window]
            block += self._score_block(block_codes, len(block), buffers)  # NaN stays
        self._buffer_pool.put(buffers)
        return scores

    def _score_block(self, codes: Codes, window_count: int, buffers: _Buffers) -> NDArray[np.float32]:
        kmers = np.empty(len(codes), np.uint16)
        index_kmers(codes, self._max_k, kmers)
        self._counter.fill_bands(kmers, self._max_k, window_count, buffers.counting, buffers.bands)
        margins = self._evaluator.compute_margins(buffers.bands.reshape(-1), window_count, buffers.workspace)
        if self._linear_term:
            self._linear_term.add_margins(kmers, self._max_k, margins)
        return self._forest.apply_link(margins)

    def _acquire_buffers(self) -> _Buffers:
        """Reuse buffers that no other thread holds: page faults on new ones would cost a tenth of a chunk's time."""
        with suppress(Empty):
            return self._buffer_pool.get_nowait()
        bands = allocate_aligned(self._band_count * self._stride, np.int8).reshape(-1, self._stride)
        return _Buffers(bands, self._counter.create_buffers(), self._evaluator.create_workspace())


def _describe_columns(forest: Forest, window: int) -> Integers:
    """Return (features, 5): k, whether symmetric, the zone's start and end, and the k-mer."""
    blocks = forest.features.blocks
    zones = forest.features.expand_to_columns([(block.k, block.symmetric, *block.get_zone(window)) for block in blocks])
    kmers = [canonicalize_kmers(block.kmers, block.k) if block.symmetric else block.kmers for block in blocks]
    return np.column_stack([zones, np.concatenate(kmers)])


def _mirror_columns(columns: Integers, window: int) -> Integers:
    k, symmetric, start, end, kmer = columns.T
    kmer = kmer.copy()
    for length in np.unique(k):
        is_stranded = (k == length) & (symmetric == 0)
        kmer[is_stranded] = reverse_complement_kmers(kmer[is_stranded], length)
    return np.column_stack([k, symmetric, window - end, window - start, kmer])


def _duplicate_trees(forest: Forest) -> Forest:
    """Return a forest with every tree twice, at half its output."""
    roots = np.append(forest.roots, forest.roots[1:] + forest.roots[-1])
    value = np.where(forest.is_leaf, forest.value / 2, forest.value)
    nodes = np.tile(forest.feature, 2), np.tile(value, 2), np.tile(forest.cover, 2)
    return Forest(forest.features, forest.link, forest.base, roots, *nodes)


def _compute_count_thresholds(forest: Forest, window: int) -> Integers:
    """Return the largest count that each split sends left."""
    column, threshold = forest.feature[~forest.is_leaf], forest.value[~forest.is_leaf]
    block_widths = [block.get_width(window) if block.gc else 0 for block in forest.features.blocks]
    gc_width = forest.features.expand_to_columns(block_widths)[column]
    counts = to_count_thresholds(threshold)
    for width in np.unique(gc_width[gc_width > 0]):
        fractions = np.arange(width + 1) / width  # `threshold * width` could round to the wrong side
        counts[gc_width == width] = np.searchsorted(fractions, threshold[gc_width == width], "right") - 1
    return counts
