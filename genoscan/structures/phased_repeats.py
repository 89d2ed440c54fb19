"""A-phased repeats: A-tracts one helical turn apart, as non-B_gfa defines them (Cer et al. 2013)."""

from functools import lru_cache

import numpy as np

from genoscan.core.alphabet import Codes, T
from genoscan.core.arrays import Index, Integers
from genoscan.core.finder import create_sites
from genoscan.core.intervals import Intervals
from genoscan.core.jit import kernel
from genoscan.structures.bit_planes import MARGIN, pack_bit_planes
from genoscan.structures.prefilters import find_weak_runs

# Between the centers of successive tracts, in half bases.
_MIN_SPACING, _MAX_SPACING = 20, 22
_NO_TRACT = -1


def find_phased_sites(codes: Codes, min_tract_length: int, max_tract_length: int, min_tracts: int) -> Intervals:
    starts, keys = find_weak_runs(pack_bit_planes(codes), MARGIN, min_tract_length, max_tract_length)
    center_offsets, run_lengths = _build_tract_tables(min_tract_length, max_tract_length)
    start, end, tract_count = _find_chains(codes, starts, keys, center_offsets, run_lengths, min_tracts).T
    return create_sites(start.copy(), end.copy(), tract_count)


@lru_cache
def _build_tract_tables(min_length: int, max_length: int) -> tuple[Integers, Integers]:
    """Return for each key of `find_weak_runs` its tract's center in half bases, or _NO_TRACT, and its run's length."""
    center_offsets, run_lengths = np.full(2 << max_length, _NO_TRACT), np.zeros(2 << max_length, np.int64)
    for key in range(1 << min_length, 2 << max_length):
        run_lengths[key] = length = key.bit_length() - 1
        is_thymine = [bool(key >> position & 1) for position in range(length)]
        forward_value, forward_center = _measure_tract(is_thymine)
        reverse_value, reverse_center = _measure_tract([not flag for flag in reversed(is_thymine)])
        if max(forward_value, reverse_value) >= min_length:
            center_offsets[key] = forward_center if forward_value >= reverse_value else 2 * length - reverse_center
    return center_offsets, run_lengths


def _measure_tract(is_thymine: list[bool]) -> tuple[int, int]:
    """Return the length of a run's longest AnTm (m <= n) less that of its longest other Tn, and the former's center."""
    adenine_count = paired_count = unpaired_count = max_unpaired_count = max_tract_length = center = 0
    tract_length = 0
    for position, flag in enumerate(is_thymine):
        if not flag:
            follows_thymine = position > 0 and is_thymine[position - 1]
            adenine_count, tract_length = (0, 0) if follows_thymine else (adenine_count + 1, tract_length + 1)
            paired_count = unpaired_count = 0
        elif paired_count < adenine_count:
            paired_count, tract_length = paired_count + 1, tract_length + 1
        else:
            unpaired_count += 1
            adenine_count = paired_count = tract_length = 0
        max_unpaired_count = max(max_unpaired_count, unpaired_count)
        if tract_length > max_tract_length:
            max_tract_length, center = tract_length, 2 * (position + 1) - tract_length
    return max_tract_length - max_unpaired_count, center


@kernel
def _find_chains(
    codes: Codes, starts: Integers, keys: Integers, center_offsets: Integers, run_lengths: Integers, min_tracts: int
) -> Integers:
    """Return (sites, 3): start, end and tract count. `starts` and `keys` are overwritten."""
    tract_count = 0
    for row in range(len(starts)):  # branch-free: about half of the runs are tracts
        key = keys[row]
        starts[Index(tract_count)], keys[Index(tract_count)] = starts[row], key
        tract_count += center_offsets[Index(key)] != _NO_TRACT
    chains, count = np.empty((tract_count // min_tracts + 1, 3), np.int64), 0
    chain_length, previous_center = 0, -2 * _MAX_SPACING
    for row in range(tract_count):
        center = 2 * starts[row] + center_offsets[Index(keys[row])]
        is_linked = Index(center - previous_center - _MIN_SPACING) <= Index(_MAX_SPACING - _MIN_SPACING)
        previous_center = center
        if is_linked:
            for position in range(starts[row - 1], starts[row]):
                is_linked &= codes[Index(position)] <= T
        chain_length = chain_length + 1 if is_linked else 1
        if chain_length == min_tracts:
            chains[count, 0] = starts[row - min_tracts + 1]
            count += 1
        if chain_length >= min_tracts:
            chains[count - 1, 1], chains[count - 1, 2] = starts[row] + run_lengths[keys[row]], chain_length
    return chains[:count]
