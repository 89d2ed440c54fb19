"""The feature values of a dataset's rows, on one strand or both."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Integers
from genoscan.core.errors import GenoscanError
from genoscan.features.counting import count_features
from genoscan.features.feature_set import FeatureSet
from genoscan.training.dataset import Dataset

MAX_CELLS = 4_000_000_000
_BATCH_CELLS = 1 << 23


class FeatureMatrix(NamedTuple):
    values: NDArray  # (strands, rows, features); counts have the smallest type that holds them

    @property
    def strand_count(self) -> int:
        return len(self.values)

    def take_rows(self, rows: Integers) -> NDArray[np.floating]:
        """Return (strands * rows, features): the forward strand's rows, then the reverse strand's."""
        values = self.values.take(rows, axis=1).reshape(-1, self.values.shape[2])
        return values.astype(np.result_type(values.dtype, np.float32), copy=False)


def count_matrix(dataset: Dataset, features: FeatureSet, both_strands: bool = False) -> FeatureMatrix:
    shape = (2 if both_strands else 1, len(dataset), len(features))
    if np.prod(shape) > MAX_CELLS:
        raise GenoscanError(
            f"{dataset.source}: {len(dataset):,} rows of {len(features):,} features exceed {MAX_CELLS:,} values; "
            "use fewer rows, a smaller k or fewer zones"
        )
    lengths = dataset.sequences.lengths
    max_count = max(block.zone[1] - block.zone[0] if block.zone else lengths.max() for block in features.blocks)
    has_fractions = any(block.gc for block in features.blocks)
    values = np.empty(shape, np.float64 if has_fractions else np.min_scalar_type(max_count))
    batch_bases = max(_BATCH_CELLS * int(lengths.min()) // max(len(features), max_count), 1)
    first_row = 0
    for batch in dataset.sequences.iter_batches(batch_bases):
        rows = slice(first_row, first_row + len(batch.lengths))
        values[0, rows] = count_features(features, batch)
        if both_strands:
            values[1, rows] = count_features(features, batch.reverse_complement())
        first_row = rows.stop
    return FeatureMatrix(values)


def compute_gc_fractions(dataset: Dataset) -> NDArray[np.float64]:
    return count_matrix(dataset, FeatureSet.parse([{"gc": True}])).values[0, :, 0]
