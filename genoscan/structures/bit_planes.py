"""Base codes as bit planes, so that one operation tests 64 positions. Bit b of word w is position 64 * w + b."""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import UNKNOWN, Codes
from genoscan.core.arrays import Bytes
from genoscan.core.jit import inlined, kernel

Words = NDArray[np.uint64]

MARGIN = 20  # zero words on each side of a plane, which cover the longest distance that any kernel reads across

_BYTE_LOW_BITS = np.uint64(0x0101010101010101)
_GATHER_MULTIPLIER = np.uint64(0x0102040810204080)  # moves each byte's low bit into the top byte


def pack_bit_planes(codes: Codes) -> Words:
    """Return (3, MARGIN + words + MARGIN): each code's low bit, its high bit, and whether it is a base."""
    planes = np.zeros((3, -(-len(codes) // 64) + 2 * MARGIN), np.uint64)
    low, high, is_base = planes.view(np.uint8)[:, 8 * MARGIN :]
    octet_count, remainder = divmod(len(codes), 8)
    tail = np.full(8, UNKNOWN, np.uint8)
    tail[:remainder] = codes[8 * octet_count :]
    _pack_octets(np.ascontiguousarray(codes[: 8 * octet_count]).view(np.uint64), low, high, is_base)
    _pack_octets(tail.view(np.uint64), low[octet_count:], high[octet_count:], is_base[octet_count:])
    return planes


@inlined
def _gather_low_bits(octet: np.uint64) -> np.uint8:
    return np.uint8(((octet & _BYTE_LOW_BITS) * _GATHER_MULTIPLIER) >> np.uint64(56))


@kernel
def _pack_octets(octets: Words, low: Bytes, high: Bytes, is_base: Bytes) -> None:
    """Each of `octets` holds eight codes, and gives one byte of each plane."""
    for index in range(len(octets)):
        octet = octets[index]
        low[index] = _gather_low_bits(octet)
        high[index] = _gather_low_bits(octet >> np.uint64(1))
        is_base[index] = _gather_low_bits(~octet >> np.uint64(2))
