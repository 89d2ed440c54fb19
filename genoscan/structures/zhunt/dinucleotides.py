"""Windows as dinucleotides, laid out for loops that vectorize.

One array holds the dinucleotides of many windows, shared where windows overlap in phase. A window's offset is the index
of its first. The dinucleotides AA, AC, ... TT are 0 to 15.
"""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes, T
from genoscan.core.arrays import Integers
from genoscan.core.jit import kernel

Dinucleotides = NDArray[np.uint8]

INVALID_DINUCLEOTIDE = 16  # a pair that holds something other than a base, or runs off the end
LANES = 64  # windows solved in parallel; with more, the working arrays exceed the first-level cache

_HASH_BITS = 12
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def encode_dinucleotides(codes: Codes, starts: Integers, max_dinucleotides: int) -> tuple[Dinucleotides, Integers]:
    """Return the dinucleotides and the offsets of the windows at `starts`, which are sorted."""
    dinucleotides = np.empty(min(len(starts) * max_dinucleotides, len(codes) + 2 * max_dinucleotides), np.uint8)
    offsets, size = np.empty(len(starts), np.int64), 0
    for parity in range(2):
        encoded_end = 0
        for index in range(len(starts)):
            start = starts[index]
            if start & 1 != parity:
                continue
            for offset in range(max(start, encoded_end), start + 2 * max_dinucleotides, 2):
                dinucleotides[np.uint64(size)] = INVALID_DINUCLEOTIDE
                if offset + 1 < len(codes):
                    first, second = codes[np.uint64(offset)], codes[np.uint64(offset + 1)]
                    dinucleotides[np.uint64(size)] = (
                        4 * first + second if (first | second) <= T else INVALID_DINUCLEOTIDE
                    )
                size += 1
            encoded_end, offsets[index] = start + 2 * max_dinucleotides, size - max_dinucleotides
    return dinucleotides[:size], offsets


@kernel
def deduplicate_windows(
    dinucleotides: Dinucleotides, offsets: Integers, max_dinucleotides: int
) -> tuple[Integers, Integers]:
    """Return `offsets` without most duplicate windows, as in a microsatellite, and each window's index among them."""
    unique_offsets, unique_indexes, count = np.empty(len(offsets), np.int64), np.empty(len(offsets), np.int64), 0
    hash_table = np.empty(1 << _HASH_BITS, np.int64)
    for entry in range(len(hash_table)):
        hash_table[entry] = 0
    for index in range(len(offsets)):
        window_offset, key = np.uint64(offsets[index]), np.uint64(0)
        for offset in range(np.uint64(max_dinucleotides)):
            key = key * np.uint64(INVALID_DINUCLEOTIDE + 1) + np.uint64(dinucleotides[window_offset + offset])
        bucket = (key * _HASH_MULTIPLIER) >> np.uint64(64 - _HASH_BITS)
        unique_offsets[count] = window_offset
        previous_offset, difference = np.uint64(unique_offsets[hash_table[bucket]]), np.uint8(0)
        for offset in range(np.uint64(max_dinucleotides)):
            difference |= dinucleotides[window_offset + offset] ^ dinucleotides[previous_offset + offset]
        if difference or count == 0:
            hash_table[bucket] = count
            count += 1
        unique_indexes[index] = hash_table[bucket]
    return unique_offsets[:count], unique_indexes


@kernel
def transpose_to_lanes(dinucleotides: Dinucleotides, offsets: Integers, max_dinucleotides: int) -> Dinucleotides:
    """(blocks, max_dinucleotides, LANES). The last window fills the unused lanes."""
    blocks = np.empty((-(-len(offsets) // LANES), max_dinucleotides, LANES), np.uint8)
    for block in range(len(blocks)):
        for lane in range(LANES):
            window_offset = offsets[min(block * LANES + lane, len(offsets) - 1)]
            for j in range(max_dinucleotides):
                blocks[block, j, lane] = dinucleotides[np.uint64(window_offset + j)]
    return blocks
