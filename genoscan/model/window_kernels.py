"""Kernels over the windows at 0, step, 2 * step, ... of an array of base codes."""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes, T
from genoscan.core.arrays import Bytes, Index, Integers
from genoscan.core.jit import nonallocating_kernel
from genoscan.core.scorer import ValueIndexes

MISSING_UNITS = np.iinfo(np.int64).min
MAX_KMER_LENGTH = 12

_GROUP_SIZE = 256  # codes tested at once for an unknown base, in a loop that vectorizes

u8 = np.uint8


def mask_unknown_windows(codes: Codes, window: int, step: int, scores: NDArray[np.float32] | ValueIndexes) -> None:
    """Set all bits of the score of each window that holds a code above T. That is NaN, and also MISSING_INDEX."""
    _mask_bytes(codes, window, step, scores.itemsize, scores.view(np.uint8))


@nonallocating_kernel
def _mask_bytes(codes: Codes, window: int, step: int, item_size: int, scores: Bytes) -> None:
    position = masked_end = 0
    while position < len(codes):
        group, union = codes[position : position + _GROUP_SIZE], u8(0)
        for offset in range(len(group)):
            union = u8(union | group[offset])
        if union <= T:
            position += _GROUP_SIZE
            continue
        while codes[Index(position)] <= T:
            position += 1
        first = (position - window) // step + 1
        first = masked_end if first < masked_end else first
        while position < len(codes) and codes[Index(position)] > T:
            position += 1
        masked_end = (position - 1) // step + 1
        masked = scores[first * item_size : masked_end * item_size]
        for offset in range(len(masked)):
            masked[offset] = 0xFF


@nonallocating_kernel
def look_up_windows(codes: Codes, window: int, step: int, table: NDArray, scores: NDArray) -> None:
    """Set `scores[i]` to the entry of `table` (4^window,) for window i. Unknown bases give an arbitrary entry."""
    kmer, kmer_mask = Index(0), Index(len(table) - 1)
    new_count = Index(step if step < window else window)  # of a window's bases, those that the previous one lacks
    shared_count = Index(window) - new_count
    for position in range(shared_count if len(scores) else Index(0)):
        kmer = kmer * Index(4) + codes[position]
    if step == 1:  # the loop below, without its overhead
        for item in range(Index(len(scores))):
            kmer = kmer * Index(4) + codes[shared_count + item]
            scores[item] = table[kmer & kmer_mask]
        return
    for item in range(Index(len(scores))):
        for offset in range(new_count):
            kmer = kmer * Index(4) + codes[shared_count + item * Index(step) + offset]
        scores[item] = table[kmer & kmer_mask]


@nonallocating_kernel
def fill_de_bruijn_sequence(k: int, word: Codes, codes: Codes, kmers: NDArray[np.uint32]) -> None:
    """Fill `codes` with a sequence that holds each k-mer once (Duval's algorithm), and `kmers` with those k-mers.

    `word` (k,) and `codes` (4^k + k - 1,) are zeros; `kmers` is (4^k,).
    """
    length, position = 1, 0
    while length:
        if k % length == 0:
            for offset in range(length):
                codes[position + offset] = word[offset]
            position += length
        for offset in range(length, k):
            word[offset] = word[offset - length]
        length = k
        while length and word[length - 1] == T:
            length -= 1
        word[length - 1] += 1
    kmer = 0
    for position in range(len(codes)):
        kmer = (kmer * 4 + codes[position]) & (len(kmers) - 1)
        if position >= k - 1:
            kmers[position - k + 1] = kmer


def compute_window_means(
    codes: Codes, k: int, window: int, step: int, units: Integers, unit: float, scores: NDArray[np.floating]
) -> None:
    """Set `scores[i]` to the mean of `units[kmer] * unit` over window i's k-mers, or NaN if one is MISSING_UNITS.

    Integer sums are exact, so a score cannot depend on where `codes` begins.
    """
    kmer_count = window - k + 1
    totals = np.zeros(1 << kmer_count.bit_length(), np.int64)
    _fill_window_means(codes, kmer_count, window, step, units, unit / kmer_count, totals, scores)


@nonallocating_kernel
def _fill_window_means(
    codes: Codes,
    kmer_count: int,
    window: int,
    step: int,
    units: Integers,
    scale: float,
    totals: Integers,
    scores: NDArray[np.floating],
) -> None:
    """`totals` is a ring buffer of running totals."""
    kmer_mask, ring_mask = Index(len(units) - 1), Index(len(totals) - 1)
    kmer, total, first_valid_end = Index(0), 0, 0
    item, next_end = Index(0), window - 1
    for position in range(len(codes)):
        kmer = kmer * Index(4) + Index(codes[position] & 3)
        value = units[kmer & kmer_mask]
        first_valid_end = position + kmer_count if value == MISSING_UNITS else first_valid_end
        total += value  # overflow does not affect differences
        totals[Index(position) & ring_mask] = total
        if position == next_end:
            mean = (total - totals[Index(position - kmer_count) & ring_mask]) * scale
            scores[item] = mean if position >= first_valid_end else np.nan
            item += Index(1)
            next_end += step
