"""H-DNA with mismatches.

A long arm may begin with many mismatches, so no short core of matching pairs is a sound prefilter. Instead, purity
bounds the arm's length at each position, and so the mismatches that its first pairs may have.
"""

import numpy as np

from genoscan.core.alphabet import OUTSIDE, Codes, T
from genoscan.core.arrays import Bytes, Index, Integers
from genoscan.core.jit import kernel, subroutine
from genoscan.structures.bit_planes import MARGIN, Words, pack_bit_planes
from genoscan.structures.merging import RANK_SCALE

_BLOCK_SIZE = 4096  # positions that go through all passes together, while they are in the cache
_MAX_PREFIX_PAIRS = 16


def find_imperfect_repeats(
    codes: Codes, min_arm: int, max_spacer: int, min_pure_counts: Integers, max_mismatch_counts: Integers
) -> tuple[Integers, Integers]:
    """Return for each strand rows of (start, end, rank) that cover the repeats of which either arm is pure.

    An arm of k bases needs `min_pure_counts[k]` purines, or pyrimidines, and may have `max_mismatch_counts[k]`
    mismatches.
    """
    padding = np.full(len(min_pure_counts) + max_spacer, OUTSIDE, np.uint8)
    forward_codes = np.concatenate((padding, codes, padding))
    strands = forward_codes, _reverse_codes(forward_codes)
    planes = [pack_bit_planes(strand) for strand in strands]
    levels = _list_purity_levels(min_arm, min_pure_counts, max_mismatch_counts)
    max_arms = np.cumsum(np.bincount(max_mismatch_counts)) - 1  # the longest arm for each limit on mismatches
    rule = (min_arm, max_spacer, min_pure_counts, max_mismatch_counts, max_arms, MARGIN, RANK_SCALE)
    strand_hits = []
    for index, strand in enumerate(strands):
        arm_ends = _find_arm_ends(strand, levels, len(padding), max_spacer)
        strand_hits.append(_extend_left_arms(strand, arm_ends, planes[index], planes[1 - index], *rule))
    strand_hits[1][:, :2] = len(forward_codes) - strand_hits[1][:, 1::-1]
    hits = np.concatenate(strand_hits)
    hits[:, :2] -= len(padding)
    is_pyrimidine = hits[:, 3] == 1
    return hits[~is_pyrimidine, :3], hits[is_pyrimidine, :3]


def _list_purity_levels(min_arm: int, min_pure_counts: Integers, max_mismatch_counts: Integers) -> Integers:
    """Return a row for each range of arm lengths that allow the same number of impure bases.

    A row is the range's shortest arm, that arm's minimum of pure bases, and the longest arm's maximum of mismatches.
    If any arm of a range is pure, so is its prefix of the shortest length.
    """
    arms = np.arange(min_arm, len(min_pure_counts))
    min_arms = arms[np.diff(arms - min_pure_counts[arms], prepend=-1) > 0]
    max_arms = np.append(min_arms[1:] - 1, arms[-1])
    return np.column_stack((min_arms, min_pure_counts[min_arms], max_mismatch_counts[max_arms]))


@kernel
def _reverse_codes(codes: Codes) -> Codes:
    """This vectorizes, unlike NumPy's copy with a negative stride."""
    reversed_codes = np.empty_like(codes)
    for index in range(len(codes)):
        reversed_codes[index] = codes[Index(len(codes) - 1 - index)]
    return reversed_codes


@subroutine
def _load_bits(planes: Words, plane: int, position: int) -> np.uint64:
    word, shift = Index(position >> 6), np.uint64(position & 63)
    return (planes[plane, word] >> shift) | (planes[plane, word + Index(1)] << np.uint64(1) << (np.uint64(63) - shift))


@subroutine
def _count_bits(bits: np.uint64) -> int:
    """LLVM compiles this idiom to one instruction."""
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56)))


@subroutine
def _compare_pairs(left_planes: Words, left: int, right_planes: Words, right: int) -> np.uint64:
    """Return a bit for each of 64 pairs that is set if it differs. `left` and `right` are positions in their planes."""
    low_differs = _load_bits(left_planes, 0, left) ^ _load_bits(right_planes, 0, right)
    return low_differs | (_load_bits(left_planes, 1, left) ^ _load_bits(right_planes, 1, right))


@subroutine
def _count_prefix_bits(words: Words, length: int) -> int:
    """Count the set bits among the first `length`, which is at least 1."""
    last_word = (length - 1) >> 6
    count = _count_bits(words[Index(last_word)] << np.uint64(-length & 63))
    word = 0
    while word < last_word:
        count += _count_bits(words[Index(word)])
        word += 1
    return count


@subroutine
def _minimize_mismatches(
    codes: Codes, start: int, parity: int, prefix_length: int, max_spacer: int, counts: Bytes, min_counts: Bytes
) -> None:
    """Lower `min_counts` to the mismatches in the first `prefix_length` pairs, over the spacers of one parity.

    Entry i is for the left arm that ends at `start` + i. Pair t of center c is the bases c - 1 - t and c + parity + t,
    and `counts` sums a window of pairs that slides outward.
    """
    last_first_pair = (max_spacer - parity) // 2
    center_count = len(min_counts) + last_first_pair
    for index in range(center_count):
        counts[index] = 0
    for pair in range(last_first_pair + prefix_length):
        left, right = codes[start - 1 - pair :], codes[start + parity + pair :]
        for index in range(center_count):
            counts[index] += np.uint8(left[index] != right[index])
        first_pair = pair + 1 - prefix_length
        if first_pair >= 0:
            arm_counts = counts[first_pair:]
            for index in range(len(min_counts)):
                min_counts[index] = min(min_counts[index], arm_counts[index])
            left, right = codes[start - 1 - first_pair :], codes[start + parity + first_pair :]
            for index in range(center_count):
                counts[index] -= np.uint8(left[index] != right[index])


@kernel
def _find_arm_ends(codes: Codes, levels: Integers, padding: int, max_spacer: int) -> Integers:
    """Return in order rows of a position at which a repeat's pure left arm may end, and a limit on its mismatches."""
    prefix_length = min(levels[0, 0], _MAX_PREFIX_PAIRS)
    arm_ends, count = np.empty((len(codes), 2), np.int64), 0
    limits = np.empty(_BLOCK_SIZE, np.int16)  # of mismatches; -1 where no pure arm ends
    mismatch_counts, min_counts = np.empty(_BLOCK_SIZE + max_spacer, np.uint8), np.empty(_BLOCK_SIZE, np.uint8)
    running_counts = np.zeros(padding + _BLOCK_SIZE + 1, np.int16)  # of pyrimidines, from `padding` before a block
    is_candidate = np.empty(_BLOCK_SIZE, np.uint8)
    candidate_octets = is_candidate.view(np.uint64)
    for start in range(padding, len(codes) - padding, _BLOCK_SIZE):
        size = min(_BLOCK_SIZE, len(codes) - padding - start)
        for index in range(size):
            limits[index], min_counts[index] = -1, prefix_length
        flanked_codes, total = codes[start - padding :], 0
        for index in range(padding + size):
            total += flanked_codes[index] & 1
            running_counts[index + 1] = total
        for arm, min_pure_count, max_mismatch_count in levels:
            end_counts, start_counts = running_counts[padding:], running_counts[padding - arm :]
            low, high, limit = np.int16(arm - min_pure_count), np.int16(min_pure_count), np.int16(max_mismatch_count)
            for index in range(size):
                pyrimidine_count, previous_limit = np.int16(end_counts[index] - start_counts[index]), limits[index]
                is_pure = (pyrimidine_count <= low) | (pyrimidine_count >= high)
                limits[index] = max(previous_limit, limit if is_pure else np.int16(-1))
        for parity in range(min(max_spacer + 1, 2)):
            _minimize_mismatches(codes, start, parity, prefix_length, max_spacer, mismatch_counts, min_counts[:size])
        block_codes = codes[start:]
        for index in range(_BLOCK_SIZE):
            is_candidate[index] = 0
        for index in range(size):
            is_candidate[index] = (min_counts[index] <= limits[index]) & (block_codes[index] <= T)
        for octet in range(len(candidate_octets)):
            if candidate_octets[octet]:
                for index in range(8 * octet, 8 * octet + 8):
                    arm_ends[count, 0], arm_ends[count, 1] = start + index, limits[index]
                    count += is_candidate[index]
    return arm_ends[:count]


@kernel
def _extend_left_arms(
    codes: Codes,
    arm_ends: Integers,
    planes: Words,
    reversed_planes: Words,
    min_arm: int,
    max_spacer: int,
    min_pure_counts: Integers,
    max_mismatch_counts: Integers,
    max_arms: Integers,
    margin: int,
    rank_scale: int,
) -> Integers:
    """Return (hits, 4): start, end, rank and is_pyrimidine of the repeats whose pure left arms share an end."""
    hits, count = np.empty((2 * len(arm_ends), 4), np.int64), 0
    word_count, prefix_shift = len(min_pure_counts) // 64 + 1, np.uint64(64 - min(min_arm, 64))
    pure_bits, mismatch_bits = np.empty(word_count, np.uint64), np.empty(word_count, np.uint64)
    known_start = known_end = 0  # the maximal interval of bases around `arm_end`; `codes` is padded with OUTSIDE
    for row in range(len(arm_ends)):
        arm_end, max_arm = arm_ends[row, 0], max_arms[arm_ends[row, 1]]
        if arm_end >= known_end:
            known_start = known_end = arm_end
            while codes[Index(known_start - 1)] <= T:
                known_start -= 1
            while not ~_load_bits(planes, 2, 64 * margin + known_end):
                known_end += 64
            while codes[Index(known_end)] <= T:
                known_end += 1
        left, max_arm = 64 * margin + len(codes) - arm_end, min(max_arm, arm_end - known_start)
        for is_pyrimidine in range(2):
            for word in range((max_arm + 63) >> 6):
                pure_bits[word] = _load_bits(reversed_planes, 0, left + 64 * word) ^ np.uint64(is_pyrimidine - 1)
            pure_arm = max_arm
            while pure_arm >= min_arm:
                deficit = min_pure_counts[Index(pure_arm)] - _count_prefix_bits(pure_bits, pure_arm)
                if deficit <= 0:
                    break
                pure_arm -= deficit  # removing a base reduces the deficit by at most 1
            if pure_arm < min_arm:
                continue
            radius = rank = 0
            for spacer in range(max_spacer + 1):
                right = 64 * margin + arm_end + spacer
                mismatch_bits[0] = _compare_pairs(reversed_planes, left, planes, right)
                if _count_bits(mismatch_bits[0] << prefix_shift) > max_mismatch_counts[Index(pure_arm)]:
                    continue
                arm, word = min(pure_arm, known_end - arm_end - spacer), 1
                while 64 * word < arm:
                    mismatch_bits[word] = _compare_pairs(reversed_planes, left + 64 * word, planes, right + 64 * word)
                    word += 1
                while arm >= max(min_arm, radius - spacer + 1):  # a shorter arm would not change the hit
                    excess = _count_prefix_bits(mismatch_bits, arm) - max_mismatch_counts[Index(arm)]
                    deficit = min_pure_counts[Index(arm)] - _count_prefix_bits(pure_bits, arm)
                    if max(excess, deficit) <= 0:
                        radius, rank = spacer + arm, max(rank, arm * rank_scale - spacer)
                        break
                    arm -= max(excess, deficit)
            if rank:
                hits[count, 0], hits[count, 1] = arm_end + -rank // rank_scale, arm_end + radius
                hits[count, 2], hits[count, 3] = rank, is_pyrimidine
                count += 1
    return hits[:count]
