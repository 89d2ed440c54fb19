"""Large buffers that tasks reuse, because the page faults of a new one cost as much as filling it."""

import weakref
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike, NDArray

from genoscan.core.arrays import Bytes

MIN_POOLED_BYTES = 1 << 20

_FREE_BUFFERS: dict[str, list[Bytes]] = {}


def allocate_pooled_array(pool_name: str, size: int, dtype: DTypeLike) -> NDArray:
    """Return an uninitialized array, whose memory returns to the pool when its last view is deleted.

    Only the pages that are written take memory, so `size` can be a generous bound.
    """
    byte_count = size * np.dtype(dtype).itemsize
    if byte_count < MIN_POOLED_BYTES:
        return np.empty(size, dtype)
    free_buffers = _FREE_BUFFERS.setdefault(pool_name, [])
    buffer = np.empty(0, np.uint8)
    with suppress(IndexError):
        buffer = free_buffers.pop()
    if len(buffer) < byte_count:
        buffer = np.empty(byte_count + byte_count // 8, np.uint8)
    array = np.frombuffer(buffer.data, dtype, size)  # through a memoryview, so that views refer to `array`
    weakref.finalize(array, free_buffers.append, buffer)
    return array


def clear_pools() -> None:
    """Free the unused buffers now, and those in use with their arrays."""
    _FREE_BUFFERS.clear()
