"""Merges hits into sites, and shortens the tandem repeats in which hits are dense."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Integers, compute_offsets
from genoscan.core.intervals import Intervals, merge_sorted_intervals
from genoscan.core.jit import kernel

# A repeat's rank is arm * RANK_SCALE - spacer: the longest arm is best, then the shortest spacer. A tandem
# repeat's length and period are ranked in the same way.
RANK_SCALE = 128

_PROBE_STEP = 512
_MAX_PERIOD = 20


def decode_ranks(rank: Integers) -> tuple[Integers, Integers]:
    """Return the arms and the spacers."""
    return -(-rank // RANK_SCALE), -rank % RANK_SCALE


def concatenate_strands(plus_rows: Integers, minus_rows: Integers) -> tuple[NDArray[np.int8], Integers]:
    """Return the strand of each row, and the columns of all rows."""
    strand = np.repeat(np.array([1, -1], np.int8), [len(plus_rows), len(minus_rows)])
    return strand, np.concatenate((plus_rows, minus_rows)).T.copy()


def merge_hits(hits: Integers) -> Integers:
    """Merge rows of (start, end, rank) that overlap or touch. Return the sorted unions with their highest ranks."""
    start, end, rank = hits.take(np.argsort(hits[:, 0], kind="stable"), axis=0).T
    unions, first_rows = merge_sorted_intervals(Intervals(np.zeros(len(start), np.int64), start, end))
    return np.column_stack((unions.start, unions.end, np.maximum.reduceat(rank, first_rows)))


def shorten_repeats(
    codes: Codes, min_hit_length: int, max_context: int
) -> tuple[Codes, Callable[[Integers], Integers]]:
    """Return `codes` without the middles of long tandem repeats, and the function that maps positions back.

    This changes no union of hits that have at least `min_hit_length` bases and depend on at most `max_context`. If the
    period is at most `min_hit_length`, a hit inside a repeat touches its own next copy, so the middle of the repeat
    either has no hit or lies within one site, however many periods long it is.
    """
    cuts = _find_repeat_middles(codes, min(min_hit_length, _MAX_PERIOD), 2 * max_context + _MAX_PERIOD)
    cut_start, cut_end = cuts.T
    removed_lengths = compute_offsets(cut_end - cut_start)
    junctions = cut_start - removed_lengths[:-1]
    if len(junctions):
        kept_bounds = zip([0, *cut_end], [*cut_start, len(codes)], strict=True)
        codes = np.concatenate([codes[start:end] for start, end in kept_bounds])
    return codes, lambda positions: positions + removed_lengths[np.searchsorted(junctions, positions)]


@kernel
def _find_repeat_middles(codes: Codes, max_period: int, flank: int) -> Integers:
    """Return (cuts, 2): intervals of whole periods that have `flank` bases of the same repeat on each side."""
    cuts, count = np.empty((len(codes) // _PROBE_STEP + 1, 2), np.int64), 0
    start = 0
    while start < len(codes):
        probe, length = codes[start:], 0
        for period in range(1, max_period + 1):
            shifted, length = codes[start + period :], 0
            # Eight bases first, without a branch for each: they reject nearly every probe.
            difference = 0
            for index in range(min(8, len(shifted))):
                difference |= probe[index] ^ shifted[index]
            while not difference and length < len(shifted) and probe[np.uint64(length)] == shifted[np.uint64(length)]:
                length += 1
            if length >= 2 * flank + period:
                cuts[count, 0] = start + flank
                cuts[count, 1] = start + flank + (length - 2 * flank) // period * period
                count += 1
                break
        start += max(length, _PROBE_STEP)
    return cuts[:count]
