"""Mirror repeats that can fold into a triplex."""

import numpy as np

from genoscan.core.alphabet import Codes, T
from genoscan.core.arrays import Integers
from genoscan.core.finder import create_sites
from genoscan.core.intervals import Intervals
from genoscan.core.jit import inlined, kernel
from genoscan.structures.bit_planes import MARGIN, pack_bit_planes
from genoscan.structures.hdna_mismatches import find_imperfect_repeats
from genoscan.structures.merging import RANK_SCALE, concatenate_strands, decode_ranks, merge_hits, shorten_repeats
from genoscan.structures.prefilters import find_arm_centers

_MIN_CORE_PAIRS = 6  # one center in 4,096 has as many mirrored pairs by chance
_RING_SIZE = 2048  # of the running counts; it exceeds an arm and half a spacer
_ROUNDING_TOLERANCE = 1e-9  # 0.55 * 100 is slightly above 55


def find_hdna_sites(
    codes: Codes, min_arm: int, max_arm: int, max_spacer: int, purity: float, max_mismatch: float
) -> Intervals:
    codes, restore_positions = shorten_repeats(codes, 2 * min_arm, 2 * max_arm + max_spacer)
    arm_lengths = np.arange(max_arm + 1)
    min_pure_counts = np.ceil(arm_lengths * purity - _ROUNDING_TOLERANCE).astype(np.int64)
    max_mismatch_counts = np.floor(arm_lengths * max_mismatch + _ROUNDING_TOLERANCE).astype(np.int64)
    if max_mismatch_counts.any():
        plus, minus = find_imperfect_repeats(codes, min_arm, max_spacer, min_pure_counts, max_mismatch_counts)
    else:
        centers = find_arm_centers(pack_bit_planes(codes), MARGIN, min_arm, max_spacer, _MIN_CORE_PAIRS, False)
        plus, minus = _find_perfect_repeats(codes, centers, min_pure_counts, min_arm, max_spacer, RANK_SCALE)
    strand, (start, end, rank) = concatenate_strands(merge_hits(plus), merge_hits(minus))
    arm, spacer = decode_ranks(rank)
    return create_sites(restore_positions(start), restore_positions(end), arm, strand, spacer=spacer)


@inlined
def _find_pure_arm(
    running_counts: Integers, start: int, arm: int, min_pure_counts: Integers, min_arm: int, is_pyrimidine: bool
) -> int:
    """Return the length of the longest pure arm from `start`, at most `arm`, or 0."""
    while arm >= min_arm:
        pyrimidine_count = running_counts[(start + arm) & (_RING_SIZE - 1)] - running_counts[start & (_RING_SIZE - 1)]
        deficit = min_pure_counts[arm] - (pyrimidine_count if is_pyrimidine else arm - pyrimidine_count)
        if deficit <= 0:
            return arm
        arm -= deficit  # removing a base reduces the deficit by at most 1
    return 0


@kernel
def _find_perfect_repeats(
    codes: Codes, centers: Integers, min_pure_counts: Integers, min_arm: int, max_spacer: int, rank_scale: int
) -> tuple[Integers, Integers]:
    """Return for each strand the (start, end, rank) of the union of the repeats around each center that has any.

    Centers count half bases. An arm of k bases is pure if it has `min_pure_counts[k]` purines, or pyrimidines.
    """
    hits, hit_counts = np.empty((2, len(centers), 3), np.int64), np.empty(2, np.int64)
    running_counts, counted_end = np.empty(_RING_SIZE, np.int64), 0  # of pyrimidines
    hit_counts[0] = hit_counts[1] = running_counts[0] = 0
    for center in centers:
        left, right = center // 2 - 1, (center + 1) // 2  # pair t is the bases left - t and right + t
        pair_count = min(left + 1, len(codes) - right)
        if pair_count < min_arm or (center & 1 and codes[left + 1] > T):
            continue
        plus_radius = plus_rank = minus_radius = minus_rank = end_pair = 0
        for first_pair in range(min((max_spacer - (center & 1)) // 2, pair_count - min_arm) + 1):
            if max(codes[left - first_pair], codes[right + first_pair]) > T:
                break
            end_pair, limit = max(end_pair, first_pair), min(first_pair + len(min_pure_counts) - 1, pair_count)
            while end_pair < limit and codes[np.uint64(left - end_pair)] == codes[np.uint64(right + end_pair)] <= T:
                end_pair += 1
            max_arm = end_pair - first_pair
            if max_arm < min_arm:
                continue
            if counted_end < right:  # only differences matter, so the count can restart
                counted_end, running_counts[right & (_RING_SIZE - 1)] = right, 0
            for position in range(counted_end, right + end_pair):
                previous_count = running_counts[position & (_RING_SIZE - 1)]
                running_counts[(position + 1) & (_RING_SIZE - 1)] = previous_count + (codes[position] & 1)
            counted_end, spacer = max(counted_end, right + end_pair), 2 * first_pair + (center & 1)
            arm = _find_pure_arm(running_counts, right + first_pair, max_arm, min_pure_counts, min_arm, False)
            if arm:
                plus_radius, plus_rank = max(plus_radius, first_pair + arm), max(plus_rank, arm * rank_scale - spacer)
            arm = _find_pure_arm(running_counts, right + first_pair, max_arm, min_pure_counts, min_arm, True)
            if arm:
                minus_radius = max(minus_radius, first_pair + arm)
                minus_rank = max(minus_rank, arm * rank_scale - spacer)
        for strand_index, radius, rank in ((0, plus_radius, plus_rank), (1, minus_radius, minus_rank)):
            if radius:
                row = hit_counts[strand_index]
                hits[strand_index, row, 0], hits[strand_index, row, 1] = left + 1 - radius, right + radius
                hits[strand_index, row, 2] = rank
                hit_counts[strand_index] += 1
    return hits[0, : hit_counts[0]], hits[1, : hit_counts[1]]
