"""Mirror and inverted repeats: two arms that pair around a spacer."""

import numpy as np

from genoscan.core.alphabet import Codes, T
from genoscan.core.arrays import Index, Integers
from genoscan.core.finder import create_sites
from genoscan.core.intervals import Intervals
from genoscan.core.jit import inlined, kernel
from genoscan.structures.bit_planes import MARGIN, Words, pack_bit_planes
from genoscan.structures.merging import RANK_SCALE, decode_ranks, merge_hits, shorten_repeats
from genoscan.structures.prefilters import find_arm_centers

_MIN_CORE_PAIRS = 7


def find_mirror_sites(codes: Codes, min_arm: int, max_arm: int, max_spacer: int) -> Intervals:
    codes, restore_positions = shorten_repeats(codes, 2 * min_arm, 2 * max_arm + max_spacer)
    start, end, rank = _find_unions(codes, pack_bit_planes(codes), min_arm, max_arm, max_spacer, False).T
    arm, spacer = decode_ranks(rank)
    return create_sites(restore_positions(start), restore_positions(end), arm, spacer=spacer)


def find_inverted_sites(
    codes: Codes, min_arm: int, max_arm: int, max_spacer: int, long_arm: int, short_spacer: int
) -> Intervals:
    """An arm shorter than `long_arm` needs a spacer of at most `short_spacer`."""
    codes, restore_positions = shorten_repeats(codes, 2 * min_arm, 2 * max_arm + max_spacer)
    planes = pack_bit_planes(codes)
    short_spacer_unions = _find_unions(codes, planes, min_arm, max_arm, min(short_spacer, max_spacer), True)
    long_arm_unions = _find_unions(codes, planes, max(long_arm, min_arm), max_arm, max_spacer, True)
    start, end, rank = merge_hits(np.concatenate((short_spacer_unions, long_arm_unions))).T
    arm, spacer = decode_ranks(rank)

    cruciform_starts = short_spacer_unions[decode_ranks(short_spacer_unions[:, 2])[0] >= long_arm, 0]
    is_cruciform = np.zeros(len(start), np.bool_)
    is_cruciform[np.searchsorted(end, cruciform_starts)] = True
    return create_sites(restore_positions(start), restore_positions(end), arm, spacer=spacer, cruciform=is_cruciform)


def _find_unions(
    codes: Codes, planes: Words, min_arm: int, max_arm: int, max_spacer: int, is_inverted: bool
) -> Integers:
    if min_arm > max_arm:
        return np.empty((0, 3), np.int64)
    centers = find_arm_centers(planes, MARGIN, min_arm, max_spacer, _MIN_CORE_PAIRS, is_inverted)
    code_difference = T if is_inverted else 0
    return merge_hits(_find_repeats(codes, centers, min_arm, max_arm, max_spacer, code_difference, RANK_SCALE))


@inlined
def _is_paired(codes: Codes, left: int, right: int, code_difference: int) -> bool:
    left_code = codes[Index(left)]
    return (left_code ^ codes[Index(right)] == code_difference) & (left_code <= T)


@kernel
def _find_repeats(
    codes: Codes, centers: Integers, min_arm: int, max_arm: int, max_spacer: int, code_difference: int, rank_scale: int
) -> Integers:
    """Return the (start, end, rank) of the union of the repeats around each center that has any.

    Centers count half bases. Two bases pair if the XOR of their codes is `code_difference`.
    """
    hits, count = np.empty((len(centers), 3), np.int64), 0
    for center in centers:
        left, right = center // 2 - 1, (center + 1) // 2  # pair t is the bases left - t and right + t
        last_first_pair = (max_spacer - (center & 1)) // 2
        pair_count = min(left + 1, len(codes) - right, last_first_pair + max_arm)
        first_pair = radius = rank = 0
        while first_pair <= min(last_first_pair, pair_count - min_arm):
            # Test the shortest arm from its outer end, so that a mismatch rules out every start up to it.
            pair = first_pair + min_arm - 1
            while pair >= first_pair and _is_paired(codes, left - pair, right + pair, code_difference):
                pair -= 1
            if pair >= first_pair:
                first_pair = pair + 1
                continue
            max_spacer_code = 0
            for position in range(left + 1 - first_pair, right + first_pair):
                max_spacer_code = max(max_spacer_code, codes[Index(position)])
            if max_spacer_code > T:
                break
            radius = first_pair + min_arm
            while radius < pair_count and _is_paired(codes, left - radius, right + radius, code_difference):
                radius += 1
            spacer = 2 * first_pair + (center & 1)
            rank = max(rank, min(radius - first_pair, max_arm) * rank_scale - spacer)
            first_pair = radius + 1
        if radius:
            hits[count, 0], hits[count, 1], hits[count, 2] = left + 1 - radius, right + radius, rank
            count += 1
    return hits[:count]
