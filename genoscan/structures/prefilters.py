"""Bit-parallel prefilters. Each may pass a position that has no site, and never rejects one that has.

`planes` is the result of `pack_bit_planes`, and `margin` its number of zero words on each side.
"""

import numpy as np

from genoscan.core.arrays import Integers
from genoscan.core.jit import inlined, kernel
from genoscan.structures.bit_planes import Words

_BLOCK_WORDS = 512  # go through all passes together, while they are in the cache
_MAX_TESTED_RUNS = 4
_MAX_CORE_PAIRS = 12
_ALL_BITS = np.uint64(2**64 - 1)


@inlined
def _load_shifted(bits: Words, word: int, distance: int) -> np.uint64:
    """Return the 64 bits that lie `distance` positions after those of `word`."""
    index, shift = np.uint64(word + (distance >> 6)), np.uint64(distance & 63)  # unsigned, so that loops vectorize
    return (bits[index] >> shift) | (bits[index + np.uint64(1)] << np.uint64(1) << (np.uint64(63) - shift))


@inlined
def _find_lowest_bit(bits: np.uint64) -> int:
    return int(np.float64(bits & (~bits + np.uint64(1))).view(np.int64) >> 52) - 1023  # a power of two's exponent


@kernel
def find_chain_words(planes: Words, margin: int, base: int, min_run: int, max_loop: int, min_runs: int) -> Integers:
    """Return in order the words in which a chain of runs of `base` may start."""
    word_count = planes.shape[1] - 2 * margin
    link_count = min(min_runs, _MAX_TESTED_RUNS) - 1
    distance_count = min_run + max_loop  # the next run starts min_run + 1 to 2 * min_run + max_loop further on
    overlap = (link_count * (min_run + distance_count) + min_run) // 64 + 1
    size = _BLOCK_WORDS + overlap + margin
    runs, chains, buffer = np.empty(size, np.uint64), np.empty(size, np.uint64), np.empty(size, np.uint64)
    low_flip, high_flip = np.uint64((base & 1) - 1), np.uint64((base >> 1) - 1)
    candidates, count = np.empty(word_count, np.int64), 0
    for first_word in range(0, word_count, _BLOCK_WORDS):
        offset = margin + first_word
        low, high, is_base = planes[0, offset:], planes[1, offset:], planes[2, offset:]
        block_size = min(_BLOCK_WORDS + overlap, word_count - first_word)
        for word in range(block_size, block_size + margin):
            chains[word] = buffer[word] = 0
        for word in range(block_size):
            runs[word] = chains[word] = (low[word] ^ low_flip) & (high[word] ^ high_flip) & is_base[word]
        for distance in range(1, min_run):
            for word in range(block_size):
                runs[word] &= _load_shifted(chains, word, distance)
        for word in range(block_size):
            chains[word] = runs[word]
        for _ in range(link_count):
            covered_count = 1
            while covered_count < distance_count:
                distance = min(covered_count, distance_count - covered_count)
                for word in range(block_size):
                    buffer[word] = chains[word] | _load_shifted(chains, word, distance)
                chains, buffer = buffer, chains
                covered_count += distance
            for word in range(block_size):
                buffer[word] = runs[word] & _load_shifted(chains, word, min_run + 1)
            chains, buffer = buffer, chains
        for word in range(min(_BLOCK_WORDS, block_size)):
            if chains[word]:
                candidates[count] = first_word + word
                count += 1
    return candidates[:count]


@kernel
def _mark_centers(
    planes: Words, offset: int, parity: int, rule: tuple[int, int, int, bool], is_candidate: Words
) -> None:
    """Mark the centers of one parity in the `len(is_candidate)` words from word `offset` of `planes`.

    Pair t of center c is the bases c - 1 - t and c + parity + t. The arms that begin at any of `group_size` adjacent
    pairs all include the same `core_size` pairs, so one test serves them all.
    """
    min_arm, max_spacer, min_core_size, is_inverted = rule
    last_first_pair = (max_spacer - parity) // 2
    core_size = min(min_arm, max(min_arm - last_first_pair, min_core_size), _MAX_CORE_PAIRS)
    group_size = min_arm - core_size + 1
    flip = np.uint64(0) if is_inverted else _ALL_BITS  # complementary codes differ in both bits
    origin = 128  # the planes are sliced two words early, so that no distance is negative
    low, high, is_base = planes[0, offset - 2 :], planes[1, offset - 2 :], planes[2, offset - 2 :]
    matches = np.empty(len(is_candidate), np.uint64)
    for group_start in range(0, last_first_pair + 1, group_size):
        core_start = min(group_start + group_size - 1, last_first_pair)
        for word in range(len(matches)):
            matches[word] = _load_shifted(is_base, word, origin + parity + core_start)
        for pair in range(core_start, core_start + core_size):
            left, right = origin - 1 - pair, origin + parity + pair
            for word in range(len(matches)):
                low_matches = _load_shifted(low, word, left) ^ _load_shifted(low, word, right) ^ flip
                high_matches = _load_shifted(high, word, left) ^ _load_shifted(high, word, right) ^ flip
                matches[word] &= low_matches & high_matches
        for word in range(len(matches)):
            is_candidate[word] |= matches[word]


@kernel
def find_arm_centers(
    planes: Words, margin: int, min_arm: int, max_spacer: int, min_core_size: int, is_inverted: bool
) -> Integers:
    """Return in order, in half bases, the centers of possible mirror repeats, or of inverted ones.

    A larger `min_core_size` tests more pairs, and passes fewer centers.
    """
    word_count = planes.shape[1] - 2 * margin
    rule = (min_arm, max_spacer, min_core_size, is_inverted)
    centers, count = np.empty(2 * 64 * word_count + 1, np.int64), 0
    for first_word in range(0, word_count, _BLOCK_WORDS):
        is_candidate = np.zeros((2, min(_BLOCK_WORDS, word_count - first_word)), np.uint64)
        for parity in range(2):
            _mark_centers(planes, margin + first_word, parity, rule, is_candidate[parity])
        for word in range(is_candidate.shape[1]):
            bits = is_candidate[0, word] | is_candidate[1, word]
            while bits:
                bit = _find_lowest_bit(bits)
                for parity in range(2):
                    centers[count] = 2 * (64 * (first_word + word) + bit) + parity
                    count += int(np.int64(is_candidate[parity, word] >> np.uint64(bit))) & 1
                bits &= bits - np.uint64(1)
    return centers[:count]


@kernel
def _mark_run_starts(matches: Words, buffer: Words, word_count: int, run_length: int) -> Words:
    """Return the positions at which `run_length` bits of `matches` are set, for a length of at most 64.

    Both arrays are overwritten. `matches` holds `word_count + 2` words.
    """
    length = 1
    while length < run_length:
        distance = min(length, run_length - length)
        for word in range(word_count + 1):
            buffer[word] = matches[word] & _load_shifted(matches, word, distance)
        matches, buffer = buffer, matches
        length += distance
    return matches


@kernel
def _mark_full_lanes(matches: Words, word_count: int, lane_width: int) -> np.uint64:
    """Replace each word with the top bits of its aligned lanes whose bits are all set. Return the words' union."""
    lane_low_bits = _ALL_BITS // ((np.uint64(1) << np.uint64(lane_width)) - np.uint64(1))
    lane_top_bits = lane_low_bits << np.uint64(lane_width - 1)
    union = np.uint64(0)
    for word in range(word_count):
        matches[word] &= ((matches[word] & ~lane_top_bits) + lane_low_bits) & lane_top_bits
        union |= matches[word]
    return union


@kernel
def find_diagonal_seeds(planes: Words, margin: int, min_distance: int, min_runs: Integers, seeds: Integers) -> int:
    """Find positions in runs where base i equals base i + d, for each distance d from `min_distance` on.

    Every run of at least `min_runs[d - min_distance]` positions has a seed, and one distance's seeds are in order.
    Fill the rows of `seeds` with (position, distance), and return their number, which may exceed `len(seeds)`.
    """
    word_count = planes.shape[1] - 2 * margin
    matches, buffer = np.zeros(_BLOCK_WORDS + 2, np.uint64), np.zeros(_BLOCK_WORDS + 2, np.uint64)
    count = 0
    for first_word in range(0, word_count, _BLOCK_WORDS):
        offset = margin + first_word
        low, high, is_base = planes[0, offset:], planes[1, offset:], planes[2, offset:]
        block_size = min(_BLOCK_WORDS, word_count - first_word)
        for index in range(len(min_runs)):
            distance, min_run = min_distance + index, min_runs[index]
            for word in range(block_size + 1):
                low_differs = low[word] ^ _load_shifted(low, word, distance)
                high_differs = high[word] ^ _load_shifted(high, word, distance)
                matches[word] = is_base[word] & ~(low_differs | high_differs)
            # A run of 2 * w - 1 positions includes an aligned lane of w.
            lane_width = 32 if min_run >= 63 else 16 if min_run >= 31 else 1
            if lane_width == 1:
                marks = _mark_run_starts(matches, buffer, block_size, min_run)
            elif _mark_full_lanes(matches, block_size, lane_width):
                marks = matches
            else:
                continue
            for word in range(block_size):
                bits = marks[word]
                if not bits:
                    continue
                bits &= ~(bits << np.uint64(1))  # adjacent marks lie in one run
                while bits:
                    if count < len(seeds):
                        seeds[count, 0] = 64 * (first_word + word) + _find_lowest_bit(bits)
                        seeds[count, 1] = distance
                    count += 1
                    bits &= bits - np.uint64(1)
    return count


@kernel
def find_weak_runs(planes: Words, margin: int, min_length: int, max_length: int) -> tuple[Integers, Integers]:
    """Return the starts of the maximal runs of A and T of `min_length` to `max_length` bases, and their keys.

    A key is a 1 bit, followed by the run's bases from last to first, with 1 for T.
    """
    low, high, is_base = planes[0, margin - 1 :], planes[1, margin - 1 :], planes[2, margin - 1 :]
    word_count = planes.shape[1] - 2 * margin
    is_weak = np.empty(word_count + 3, np.uint64)
    for word in range(len(is_weak)):
        is_weak[word] = is_base[word] & ~(low[word] ^ high[word])
    capacity = 64 * word_count // (min_length + 1) + 2
    starts, keys, count = np.empty(capacity, np.int64), np.empty(capacity, np.int64), 0
    for word in range(word_count):
        bits = ~_load_shifted(is_weak, word, 63)
        for distance in range(min_length):
            bits &= _load_shifted(is_weak, word, 64 + distance)
        while bits:
            distance = 64 + _find_lowest_bit(bits)
            run_bits = _load_shifted(is_weak, word, distance)
            end_bit = (run_bits + np.uint64(1)) & ~run_bits
            starts[count] = 64 * word + distance - 64
            keys[count] = end_bit | (_load_shifted(low, word, distance) & (end_bit - np.uint64(1)))
            count += bool(end_bit - np.uint64(1) < np.uint64(1) << np.uint64(max_length))
            bits &= bits - np.uint64(1)
    return starts[:count], keys[:count]
