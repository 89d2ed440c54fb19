"""A forest's margins for a matrix of feature values."""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Floats, Index, Integers
from genoscan.core.jit import kernel
from genoscan.model.forest.evaluator import (
    Bands,
    Evaluator,
    allocate_aligned,
    compute_block_size,
    compute_row_stride,
    to_count_thresholds,
)
from genoscan.model.forest.simd import VECTOR_BYTES
from genoscan.model.forest.trees import Forest

_BLOCK_BYTES = 1 << 19
_MAX_BLOCK_SIZE = 8192


class BatchEvaluator:
    def __init__(self, forest: Forest) -> None:
        column, threshold = forest.feature[~forest.is_leaf], forest.value[~forest.is_leaf]
        # A G+C fraction is not an integer, but its rank among the thresholds is.
        is_gc = forest.features.is_gc_column
        self._gc_columns = np.flatnonzero(is_gc)
        self._gc_thresholds = np.unique(threshold[is_gc[column]])
        gc_rank = np.searchsorted(self._gc_thresholds, threshold)
        self._bands = bands = Bands.from_splits(
            column, np.where(is_gc[column], gc_rank, to_count_thresholds(threshold))
        )
        self._block_size = compute_block_size(len(bands.source), _BLOCK_BYTES, _MAX_BLOCK_SIZE)
        self._stride = compute_row_stride(self._block_size + VECTOR_BYTES)
        self._evaluator = Evaluator(
            forest, bands.split_band * self._stride, np.zeros_like(column), bands.split_threshold, self._block_size
        )
        self._linear_term = forest.linear_term

    def compute_margins(self, matrix: NDArray[np.floating]) -> Floats:
        """`matrix` is (rows, features), as `count_features` returns it. A row of NaN gives NaN."""
        margins, workspace = np.empty(len(matrix)), self._evaluator.create_workspace()
        values = allocate_aligned(max(len(self._bands.source), 1) * self._stride, np.int8)
        for first_row in range(0, len(matrix), self._block_size):
            rows = np.nan_to_num(matrix[first_row : first_row + self._block_size]).astype(np.float64, copy=False)
            linear_margins = self._linear_term.compute_margins(rows) if self._linear_term else 0
            rows[:, self._gc_columns] = np.searchsorted(self._gc_thresholds, rows[:, self._gc_columns])
            _fill_bands(rows, self._bands.source, self._bands.floor, values.reshape(-1, self._stride))
            tree_margins = self._evaluator.compute_margins(values, len(rows), workspace)
            margins[first_row : first_row + len(rows)] = tree_margins + linear_margins
        margins[np.isnan(matrix[:, 0])] = np.nan
        return margins


@kernel
def _fill_bands(rows: Floats, columns: Integers, floors: Integers, bands: NDArray[np.int8]) -> None:
    """rows is (rows, features); columns and floors are (bands,); bands is (bands, at least rows)."""
    for row in range(len(rows)):
        for band in range(len(columns)):
            excess = int(rows[row, Index(columns[band])]) - floors[band]
            bands[band, row] = min(max(excess, 0), 255) - 128
