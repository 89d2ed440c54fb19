"""Parquet's value encodings, as page bodies: bit-packed dictionary indexes, and DELTA_BINARY_PACKED integers."""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Bytes, Index, Integers
from genoscan.core.buffers import allocate_pooled_array
from genoscan.core.jit import inlined, nonallocating_kernel
from genoscan.formats.thrift import encode_varint, encode_zigzag

# Values per block, which is a single miniblock. The format requires a multiple of 128.
_CONSTANT_BLOCK_SIZE = 2048
_DELTA_BLOCK_SIZE = 128
_MAX_BLOCK_HEADER_SIZE = 11

# fastparquet misreads deltas of more than 28 bits, so a page must end before a larger jump than this.
MAX_DELTA = (1 << 27) - 1


def get_index_width(dictionary_size: int) -> int:
    return max(dictionary_size - 1, 1).bit_length()


def encode_index_runs(run_lengths: list[int]) -> bytes:
    """Encode `run_lengths[i]` repetitions of the dictionary index i."""
    width = get_index_width(len(run_lengths))
    byte_count = -(-width // 8)
    runs = [
        encode_varint(length << 1) + index.to_bytes(byte_count, "little") for index, length in enumerate(run_lengths)
    ]
    return bytes([width]) + b"".join(runs)


def encode_indexes(indexes: NDArray[np.uint16], width: int) -> memoryview:
    """Encode dictionary indexes of `width` bits as one bit-packed run."""
    group_count = -(-len(indexes) // 8)
    header = bytes([width]) + encode_varint(group_count << 1 | 1)
    # 64 indexes fill exactly `width` words. The header ends the first word, so that the others are aligned.
    batch_count, remainder = divmod(len(indexes), 64)
    words = allocate_pooled_array("packed indexes", 1 + (batch_count + 1) * width, np.uint64)
    words[0] = int.from_bytes(header.rjust(8, b"\0"), "little")
    _pack_words(indexes[: 64 * batch_count].view(np.uint64), width, words[1:])
    if remainder:
        last_batch = np.zeros(64, np.uint16)
        last_batch[:remainder] = indexes[-remainder:]
        _pack_words(last_batch.view(np.uint64), width, words[-width:])
    return words.view(np.uint8)[8 - len(header) : 8 + group_count * width].data


@nonallocating_kernel
def _pack_words(quads: NDArray[np.uint64], width: int, words: NDArray[np.uint64]) -> None:
    """`quads` (16 n,) hold four 16-bit indexes each; the first `width * n` of `words` are filled."""
    bits, quad_bits = Index(width), Index(4 * width)
    even_lanes = Index(0x0000FFFF0000FFFF)
    pending = pending_bits = position = Index(0)
    for index in range(len(quads)):
        pairs = quads[index] & even_lanes | (quads[index] >> Index(16) & even_lanes) << bits
        quad = pairs & Index(0xFFFFFFFF) | pairs >> Index(32) << Index(2) * bits
        pending |= quad << pending_bits
        pending_bits += quad_bits
        if pending_bits >= Index(64):
            words[position] = pending
            position += Index(1)
            pending_bits -= Index(64)
            pending = quad >> Index(1) >> quad_bits - pending_bits - Index(1)  # a shift by 64 is undefined


def _encode_delta_header(block_size: int, count: int, first_value: int) -> bytes:
    return encode_varint(block_size) + encode_varint(1) + encode_varint(count) + encode_zigzag(first_value)


def encode_progression(first_value: int, step: int, count: int) -> bytes:
    """Encode `first_value + i * step`. Every delta equals its block's minimum, so it takes no bits."""
    block_count = -(-(count - 1) // _CONSTANT_BLOCK_SIZE)
    return _encode_delta_header(_CONSTANT_BLOCK_SIZE, count, first_value) + (encode_zigzag(step) + b"\0") * block_count


def encode_deltas(values: Integers) -> bytes:
    """Encode integers whose neighbors differ by at most MAX_DELTA."""
    block_count = -(-len(values) // _DELTA_BLOCK_SIZE)
    blocks = np.empty(block_count * (_MAX_BLOCK_HEADER_SIZE + 4 * _DELTA_BLOCK_SIZE), np.uint8)
    size = _write_delta_blocks(values, blocks)
    return _encode_delta_header(_DELTA_BLOCK_SIZE, len(values), int(values[0])) + blocks[:size].tobytes()


@inlined
def _write_zigzag(output: Bytes, position: int, value: int) -> int:
    remainder = value << 1 ^ value >> 63
    while remainder > 127:
        output[position] = remainder & 127 | 128
        position, remainder = position + 1, remainder >> 7
    output[position] = remainder
    return position + 1


@nonallocating_kernel
def _write_delta_blocks(values: Integers, output: Bytes) -> int:
    """Write each block's minimum delta, bit width and bit-packed excesses. Return the number of bytes."""
    position = 0
    for block_start in range(0, len(values) - 1, _DELTA_BLOCK_SIZE):
        block = values[block_start : block_start + _DELTA_BLOCK_SIZE + 1]
        minimum = maximum = block[1] - block[0]
        for index in range(len(block) - 1):
            delta = block[index + 1] - block[index]
            minimum, maximum = min(minimum, delta), max(maximum, delta)
        width = 0
        while (maximum - minimum) >> width:
            width += 1
        position = _write_zigzag(output, position, minimum)
        output[position] = width
        position += 1
        pending = pending_bits = 0
        for index in range(_DELTA_BLOCK_SIZE if width else 0):
            if index < len(block) - 1:
                pending |= block[index + 1] - block[index] - minimum << pending_bits
            pending_bits += width
            while pending_bits >= 8:
                output[position] = pending & 255
                position, pending, pending_bits = position + 1, pending >> 8, pending_bits - 8
    return position
