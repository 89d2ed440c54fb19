"""Feature values of whole sequences, as a training matrix."""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Index, Integers
from genoscan.core.jit import nonallocating_kernel
from genoscan.core.sequences import Sequences, pack_sequences
from genoscan.core.validation import validate_arguments
from genoscan.features.feature_set import FeatureDescription, FeatureSet
from genoscan.features.kmers import build_kmer_slots


@validate_arguments
def count_features(features: FeatureDescription, sequences: "Sequences") -> NDArray[np.floating]:
    """Count the features of each sequence.

    Parameters
    ----------
    features : str or list of dict
        `steps`, `kmers81` or a list of feature blocks.
    sequences : str, list of str, or a pandas, polars or Arrow column

    Returns
    -------
    numpy.ndarray
        (sequences, features); float32, which holds counts exactly, or float64 if a feature is a G+C fraction.
        A sequence with any other letter than A, C, G, T or U gets a row of NaN.
    """
    features, packed = FeatureSet.parse(features), pack_sequences(sequences)
    offsets, lengths = packed.offsets[:-1], packed.lengths
    dtype = np.float64 if any(block.gc for block in features.blocks) else np.float32
    matrix = np.empty((packed.row_count, len(features)), dtype)
    kmers = np.empty(lengths.max(initial=0), np.uint16)
    first_column = 0
    for block in features.blocks:
        start, end = np.minimum.outer(block.zone, lengths) if block.zone else (0, lengths)
        slots = build_kmer_slots(block.kmers, block.k, block.symmetric)
        counts = np.zeros(len(block.kmers) + 1, np.uint32)
        _count_kmers(packed.codes, block.k, slots, offsets + start, offsets + end, matrix, first_column, kmers, counts)
        if block.gc:
            matrix[:, first_column] /= np.maximum(end - start, 1)
        first_column += len(block.kmers)
    matrix[packed.has_unknown] = np.nan
    return matrix


@nonallocating_kernel
def index_kmers(codes: Codes, k: int, kmers: NDArray[np.uint16]) -> None:
    """Set kmers[i] to the k-mer that starts at codes[i]. Unknown bases read as `code & 3`, those past the end as A."""
    size = Index(len(codes))
    for position in range(size):
        kmers[position] = 0
    for shift in range(Index(k)):  # one pass for each base of the k-mer, so that the loop vectorizes
        shifted_size = size - shift if size > shift else Index(0)
        for position in range(shifted_size):
            kmers[position] = kmers[position] << 2 | codes[position + shift] & 3
        for position in range(shifted_size, size):
            kmers[position] <<= 2


@nonallocating_kernel
def _count_kmers(
    codes: Codes,
    k: int,
    slots: NDArray[np.uint32],
    starts: Integers,
    ends: Integers,
    matrix: NDArray[np.floating],
    first_column: int,
    kmers: NDArray[np.uint16],
    counts: NDArray[np.uint32],
) -> None:
    """Write the counts of the k-mers inside codes[starts[i] : ends[i]] to matrix[i], from `first_column` on.

    `kmers` is a buffer for one interval. `counts` holds a zero for each column, and one for the other k-mers.
    """
    for row in range(len(starts)):
        index_kmers(codes[starts[row] : ends[row]], k, kmers)
        for position in range(ends[row] - starts[row] - k + 1):
            counts[slots[kmers[position]]] += 1
        for slot in range(len(counts) - 1):
            matrix[row, first_column + slot] = counts[slot]
            counts[slot] = 0
