"""Array aliases and index arithmetic."""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Bytes = NDArray[np.uint8]
Index = np.uint64  # in a kernel, an unsigned index skips Numba's check for negative ones


def compute_offsets(sizes: Integers) -> Integers:
    """Return the start of each of consecutive items of these sizes, followed by their total size."""
    return np.concatenate(([0], np.cumsum(sizes)))


def concatenate_ranges(starts: Integers, counts: Integers, step: int = 1) -> Integers:
    """Return `counts[i]` integers from each `starts[i]`, `step` apart, in one array."""
    offsets = compute_offsets(counts)
    values = np.arange(0, offsets[-1] * step, step)
    values += np.repeat(starts - offsets[:-1] * step, counts)
    return values
