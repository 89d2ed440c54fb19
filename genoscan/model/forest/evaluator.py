"""A forest in the layout of the `simd` and `traversal` kernels, which compare single bytes."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Bytes, Floats, Integers, compute_offsets, concatenate_ranges
from genoscan.core.errors import GenoscanError
from genoscan.core.limits import MAX_WINDOW
from genoscan.model.forest.simd import (
    GROUP_LEAVES,
    LANES,
    MASK_BYTES,
    MAX_DIGITS,
    VECTOR_BYTES,
    Comparisons,
    Trees,
    Workspace,
    add_small_trees,
)
from genoscan.model.forest.traversal import add_large_trees
from genoscan.model.forest.trees import Forest

CACHE_LINE = 64
BAND_WIDTH = 255  # the number of thresholds that a byte distinguishes
MAX_BANDS = 400_000  # so that their bytes' offsets fit 32 bits
MAX_SIMD_LEAVES = 512  # traversal is faster for larger trees
MAX_ROUNDING_ERROR = 4e-6  # of a margin, from rounding all the leaves
MIN_BYTE = -128  # bytes are signed, since AVX2 has no unsigned comparison


class Bands(NamedTuple):
    """Integers as bytes: a band holds `clip(integer - floor, 0, 255) - 128` for one source of integers.

    A source whose thresholds span more than 255 has several bands. One that no split tests has none.
    """

    source: Integers  # (bands,), ascending
    floor: Integers  # (bands,)
    split_band: Integers  # (splits,)
    split_threshold: Integers  # (splits,): to compare with the band's bytes

    @classmethod
    def from_splits(cls, source: Integers, threshold: Integers) -> Self:
        """Split i tests whether an integer from source[i] is above threshold[i]."""
        min_threshold = np.full(source.max(initial=0) + 1, threshold.max(initial=0))
        np.minimum.at(min_threshold, source, threshold)
        rank, remainder = np.divmod(threshold - min_threshold[source], BAND_WIDTH)
        key = source * (rank.max(initial=0) + 1) + rank
        _, first_split, band = np.unique(key, return_index=True, return_inverse=True)
        if len(first_split) > MAX_BANDS:
            raise GenoscanError(f"the trees test over {MAX_BANDS:,} ranges of counts; train with fewer features")
        return cls(source[first_split], (threshold - remainder)[first_split], band, remainder + MIN_BYTE)


def to_count_thresholds(thresholds: Floats) -> Integers:
    """Return the largest count that each split sends left."""
    return np.clip(np.floor(thresholds), -1, MAX_WINDOW).astype(np.int64)


def allocate_aligned(size: int, dtype: type[np.number]) -> NDArray:
    """Return zeros that start at a cache line: a vector that spans two lines takes twice as long to load."""
    byte_count = size * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + CACHE_LINE, np.uint8)
    offset = -buffer.ctypes.data % CACHE_LINE
    return buffer[offset : offset + byte_count].view(dtype)


def compute_row_stride(length: Any) -> Any:
    """Round up to an odd number of cache lines, so that rows spread over all the cache's sets."""
    return (-(-length // CACHE_LINE) | 1) * CACHE_LINE


def compute_block_size(band_count: int, byte_budget: int, max_size: int) -> int:
    """Return the number of rows to evaluate at once, for their bands to take about `byte_budget`."""
    row_count = byte_budget // max(band_count, 1)
    return min(max(row_count // LANES, 1) * LANES, max_size)


class Evaluator:
    """For row r of a block, split i tests `values[band_offset[i] + shift[i] + r] > threshold[i]`."""

    def __init__(
        self, forest: Forest, band_offset: Integers, shift: Integers, threshold: Integers, block_size: int
    ) -> None:
        is_leaf, node_counts = forest.is_leaf, np.diff(forest.roots)
        is_small_tree = node_counts < 2 * MAX_SIMD_LEAVES
        is_small_node = np.repeat(is_small_tree, node_counts)
        is_small_split = is_small_node[~is_leaf]
        self._comparisons, mask_offset, self._mask_bytes = _build_comparisons(
            band_offset[is_small_split], shift[is_small_split], threshold[is_small_split], block_size // 8
        )

        previous_leaves: Integers = np.cumsum(is_leaf) - is_leaf
        first_leaf: Integers = previous_leaves - np.repeat(previous_leaves[forest.roots[:-1]], node_counts)
        splits = np.flatnonzero(is_small_node & ~is_leaf)
        moves = np.column_stack([first_leaf[splits], first_leaf[forest.right_child[splits]]]).astype(np.uint16)
        split_counts = node_counts[is_small_tree] // 2
        leaves = _quantize_leaves(forest.value[is_small_node & is_leaf], split_counts)
        self._trees = Trees(compute_offsets(split_counts), mask_offset, moves, leaves.first_digit, leaves.digits)
        self._unit, self._base = leaves.unit, forest.base + leaves.offset
        self._leaf_mask_count = int(split_counts.max(initial=0)) + GROUP_LEAVES + 1
        self._block_size = block_size
        self._max_value_offset = int((band_offset + shift).max(initial=0)) + VECTOR_BYTES

        self._large_trees = None
        if not is_small_tree.all():
            offsets, thresholds = np.zeros(len(is_leaf), np.uint32), np.zeros(len(is_leaf), np.int8)
            offsets[~is_leaf], thresholds[~is_leaf] = band_offset + shift, threshold
            children = np.column_stack([np.arange(len(is_leaf)) + ~is_leaf, forest.right_child]).astype(np.uint32)
            self._large_trees = offsets, thresholds, children, forest.value, forest.roots[:-1][~is_small_tree]

    def create_workspace(self) -> Workspace:
        """Return the buffers for one thread's calls of `compute_margins`."""
        return Workspace(
            masks=allocate_aligned(self._mask_bytes, np.uint8),
            leaf_masks=allocate_aligned(self._leaf_mask_count * MASK_BYTES, np.uint8),
            leaf_indexes=allocate_aligned(LANES, np.uint8),
            sums=allocate_aligned(MAX_DIGITS * LANES, np.uint16),
        )

    def compute_margins(self, values: NDArray[np.int8], row_count: int, workspace: Workspace) -> Floats:
        margins = np.full(-(-row_count // LANES) * LANES, self._base, np.float64)
        assert len(margins) <= self._block_size and self._max_value_offset + len(margins) <= len(values)
        add_small_trees(values, self._comparisons, self._trees, self._unit, workspace, margins)
        if self._large_trees:
            add_large_trees(values, *self._large_trees, margins[:row_count])
        return margins[:row_count]


def _build_comparisons(
    band_offset: Integers, shift: Integers, threshold: Integers, segment_size: int
) -> tuple[Comparisons, Integers, int]:
    """Return the distinct comparisons, the offset of each split's mask, and the size of all masks."""
    _, first_split, comparison = np.unique(band_offset * 256 + threshold, return_index=True, return_inverse=True)
    min_shift, max_shift = shift[first_split], shift[first_split]
    np.minimum.at(min_shift, comparison, shift)
    np.maximum.at(max_shift, comparison, shift)
    extra_rows = max_shift - min_shift
    mask_offsets = compute_offsets(compute_row_stride(segment_size + extra_rows))
    comparisons = Comparisons(
        band_offset[first_split] + min_shift, threshold[first_split].astype(np.int8), extra_rows, mask_offsets[:-1]
    )
    return comparisons, mask_offsets[comparison] + shift - min_shift[comparison], int(mask_offsets[-1])


class _QuantizedLeaves(NamedTuple):
    """The trees' total output is `offset + unit * (the sum of an integer for each group)`. See `Trees`."""

    first_digit: Integers
    digits: Bytes
    unit: float
    offset: float


def _quantize_leaves(outputs: Floats, split_counts: Integers) -> _QuantizedLeaves:
    first_leaf = compute_offsets(split_counts + 1)[:-1]
    group_counts = -(-split_counts // GROUP_LEAVES)
    table = np.zeros((group_counts.sum(), GROUP_LEAVES + 1))
    leaf_slots = concatenate_ranges(compute_offsets(group_counts)[:-1] * GROUP_LEAVES, split_counts)
    group, index = np.divmod(leaf_slots, GROUP_LEAVES)
    other_outputs = outputs[concatenate_ranges(first_leaf + 1, split_counts)]
    table[group, index + 1] = other_outputs - np.repeat(outputs[first_leaf], split_counts)
    group_minima = table.min(axis=1)
    table -= group_minima[:, None]

    # Finer for tiny outputs, as a float32 would be; coarser only for outputs that no float32 could distinguish.
    max_output = max(table.max(initial=0), 1e-200)
    unit_range = max_output * 2.0 ** (2 - 8 * MAX_DIGITS), max_output * 2**-22
    max_unit = np.clip(2 * MAX_ROUNDING_ERROR / max(len(table), 1), *unit_range)
    unit = math.ldexp(0.5, math.frexp(max_unit)[1])
    integers = np.rint(table / unit).astype(np.int64)
    shifted = integers[:, None, :] >> 8 * np.arange(MAX_DIGITS)[:, None]
    has_digit = shifted.any(axis=2)
    return _QuantizedLeaves(
        first_digit=compute_offsets(has_digit.sum(axis=1)),
        digits=shifted[has_digit].astype(np.uint8).ravel(),
        unit=unit,
        offset=outputs[first_leaf].sum() + group_minima.sum(),
    )
