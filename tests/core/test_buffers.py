import numpy as np
import pyarrow as pa
import pytest

from genoscan.core.buffers import MIN_POOLED_BYTES, allocate_pooled_array, clear_pools


@pytest.fixture(autouse=True)
def empty_pools():
    clear_pools()


def allocate_bytes(size=MIN_POOLED_BYTES):
    return allocate_pooled_array("test", size, np.uint8)


@pytest.mark.parametrize(
    "create_view", [lambda array: array[8:][8:].view(np.uint64), lambda array: array[8:].data, pa.py_buffer]
)
def test_allocate_pooled_array_reuses_memory_only_after_the_last_view_is_deleted(create_view):
    array = allocate_bytes()
    address, view = array.ctypes.data, create_view(array)
    array.fill(7)
    del array
    other_array = allocate_bytes()
    assert other_array.ctypes.data != address
    del view
    reused_array = allocate_bytes()
    assert reused_array.ctypes.data == address
    assert (reused_array == 7).all()


def test_allocate_pooled_array_replaces_a_buffer_that_is_too_small():
    allocate_bytes()
    assert allocate_pooled_array("test", MIN_POOLED_BYTES, np.int64).shape == (MIN_POOLED_BYTES,)
