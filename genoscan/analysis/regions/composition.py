"""Strata of G+C, CpG, unknown bases and motif count, for any window of a sequence in constant time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Floats, Index, Integers
from genoscan.core.jit import inlined, kernel
from genoscan.structures.bit_planes import MARGIN, pack_bit_planes

Words = NDArray[np.uint64]
Strata = NDArray[np.int32]

_MOTIF_LEVEL_BOUNDS = (0, 0.5, 0.85, 1.5, 2.5, 4.5, 8.5)  # in occurrences, which count in part at a window's edge
MOTIF_LEVELS = len(_MOTIF_LEVEL_BOUNDS) + 1
UNKNOWN_LEVELS = 12  # none, steps of 10%, or all
GC_LEVELS = 51  # steps of 2%
CPG_LEVELS = 33  # the rounded square root of the count
STRATUM_SHAPE = (MOTIF_LEVELS, UNKNOWN_LEVELS, GC_LEVELS, CPG_LEVELS)
STRATUM_COUNT = MOTIF_LEVELS * UNKNOWN_LEVELS * GC_LEVELS * CPG_LEVELS
ALL_UNKNOWN = UNKNOWN_LEVELS - 1

# The CpG count of a longer window is scaled to this length, or its strata would be too narrow to fill.
MAX_CPG_LENGTH = 2000

_KNOWN, _GC, _CPG = range(3)
_ONE = np.uint64(1)


@dataclass(frozen=True)
class CompositionIndex:
    """One bit for each base, and running totals for each 64 bases."""

    words: Words  # (words, 3, 2): known, G+C and CpG; the bits, and how many are set in earlier words

    @classmethod
    def from_codes(cls, codes: Codes) -> "CompositionIndex":
        low, high, known = pack_bit_planes(codes)[:, MARGIN:]
        return cls(_index_words(low, high, known))

    def assign_strata(self, starts: Integers, lengths: Integers | int, reference_length: int) -> Strata:
        """Return the stratum of each window, with its CpG count scaled to `reference_length` and no motif."""
        lengths = np.broadcast_to(lengths, starts.shape)
        return _assign_strata(self.words, starts, lengths, min(reference_length, MAX_CPG_LENGTH))


def add_motif_levels(strata: Strata, motif_counts: Floats) -> Strata:
    levels = np.searchsorted(_MOTIF_LEVEL_BOUNDS, motif_counts)
    return (strata + levels * (STRATUM_COUNT // MOTIF_LEVELS)).astype(np.int32)


@inlined
def _count_bits(word: np.uint64) -> np.uint64:
    """LLVM compiles this to one instruction."""
    word = word - ((word >> _ONE) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel
def _index_words(low: Words, high: Words, known: Words) -> Words:
    """The planes must end in two empty words."""
    words = np.empty((len(low) - 1, 3, 2), np.uint64)
    known_total = gc_total = cpg_total = np.uint64(0)
    for word in range(len(words)):
        is_c = low[word] & ~high[word] & known[word]
        is_g = high[word] & ~low[word] & known[word]
        next_is_g = high[word + 1] & ~low[word + 1] & known[word + 1]
        is_cpg = is_c & ((is_g >> _ONE) | (next_is_g << np.uint64(63)))
        words[word, _KNOWN, 0], words[word, _KNOWN, 1] = known[word], known_total
        words[word, _GC, 0], words[word, _GC, 1] = is_c | is_g, gc_total
        words[word, _CPG, 0], words[word, _CPG, 1] = is_cpg, cpg_total
        known_total += _count_bits(known[word])
        gc_total += _count_bits(is_c | is_g)
        cpg_total += _count_bits(is_cpg)
    return words


@inlined
def _count_before(words: Words, kind: int, position: int) -> int:
    word = Index(position) >> Index(6)
    mask = (_ONE << (Index(position) & Index(63))) - _ONE
    return np.int64(words[word, kind, 1] + _count_bits(words[word, kind, 0] & mask))  # type: ignore[return-value]


@kernel
def _assign_strata(words: Words, starts: Integers, lengths: Integers, cpg_length: int) -> Strata:
    """(windows,): indexes into an array of STRATUM_SHAPE."""
    strata = np.empty(len(starts), np.int32)
    for row in range(len(starts)):
        start, length = starts[row], lengths[row]
        end = start + length
        known = _count_before(words, _KNOWN, end) - _count_before(words, _KNOWN, start)
        gc = _count_before(words, _GC, end) - _count_before(words, _GC, start)
        cpg = _count_before(words, _CPG, end - 1) - _count_before(words, _CPG, start)
        unknown_level = 0
        if known < length:
            unknown_level = (10 * (length - known) + length - 1) // length if known else ALL_UNKNOWN
        gc_level = int((GC_LEVELS - 1) * gc / max(known, 1) + 0.5)
        cpg_level = int(np.sqrt(cpg * cpg_length / length) + 0.5)
        strata[row] = (unknown_level * GC_LEVELS + gc_level) * CPG_LEVELS + cpg_level
    return strata
