"""Finds the windows that pass a threshold with one bit for each k-mer, which fits a smaller cache than its score."""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes, T
from genoscan.core.arrays import Index, Integers
from genoscan.core.jit import nonallocating_kernel, subroutine
from genoscan.core.scorer import Direction, Hits, passes_threshold

_GROUP_SIZE = 256  # codes tested at once for an unknown base, in a loop that vectorizes
_MAX_KMER_COUNT = 1 << 24


class BitmapFilter:
    def __init__(self, window: int, table: NDArray[np.float32], threshold: float, direction: Direction) -> None:
        """`table` (4^window,) holds each k-mer's score, and no NaN."""
        self._window, self._table = window, table
        bitmap = np.packbits(passes_threshold(table, threshold, direction), bitorder="little")
        self._bitmap = np.pad(bitmap, (0, -len(bitmap) % 8)).view(np.uint64)

    def __call__(self, codes: Codes, first: Integers, size: Integers) -> Hits:
        hits = np.empty(size.sum() + 1, np.uint64)  # only the pages that are written take memory
        scored_counts = np.zeros(len(size), np.int64)
        hit_count = _find_hits(codes, self._window, first, size, self._bitmap, hits, scored_counts)
        offsets, kmers = np.divmod(hits[:hit_count].view(np.int64), _MAX_KMER_COUNT)
        return Hits(offsets, self._table[kmers], scored_counts)


@nonallocating_kernel
def _find_hits(
    codes: Codes,
    window: int,
    first: Integers,
    size: Integers,
    bitmap: NDArray[np.uint64],
    hits: NDArray[np.uint64],
    scored_counts: Integers,
) -> int:
    """Fill `hits` with `offset * _MAX_KMER_COUNT + kmer`, and return their count."""
    hit_count, kmer_mask = Index(0), Index((1 << 2 * window) - 1)
    for run in range(len(first)):
        start, end = first[run], first[run] + size[run] + window - 1
        while start + window <= end:
            known_end, kmer = start + _count_known_prefix(codes[start:end]), Index(0)
            for position in range(start, start + window - 1):
                kmer = kmer * Index(4) + Index(codes[position])
            last_codes, scaled_offset = codes[start + window - 1 : known_end], Index(start * _MAX_KMER_COUNT)
            for position in range(len(last_codes)):  # branch-free: hits are unpredictable
                kmer = kmer * Index(4) + Index(last_codes[position])
                entry = kmer & kmer_mask
                hits[hit_count] = scaled_offset + entry
                hit_count += bitmap[entry >> Index(6)] >> (entry & Index(63)) & Index(1)
                scaled_offset += Index(_MAX_KMER_COUNT)
            scored_counts[run] += len(last_codes)
            start = known_end
            while start < end and codes[start] > T:
                start += 1
    return int(hit_count)


@subroutine
def _count_known_prefix(codes: Codes) -> int:
    """Return the number of codes before the first unknown one."""
    for first in range(0, len(codes), _GROUP_SIZE):
        group, union = codes[first : first + _GROUP_SIZE], np.uint8(0)
        for offset in range(len(group)):
            union = np.uint8(union | group[offset])
        if union > T:
            for offset in range(len(group)):
                if group[offset] > T:
                    return first + offset
    return len(codes)
