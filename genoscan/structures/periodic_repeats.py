"""Direct and tandem repeats: runs of positions i at which base i equals base i + d, for a distance d."""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes, T, decode_letters
from genoscan.core.arrays import Index, Integers
from genoscan.core.finder import create_sites
from genoscan.core.intervals import Intervals
from genoscan.core.jit import inlined, kernel
from genoscan.structures.bit_planes import MARGIN, pack_bit_planes
from genoscan.structures.merging import RANK_SCALE, decode_ranks, merge_hits, shorten_repeats
from genoscan.structures.prefilters import find_diagonal_seeds

_CODE_POINTS = decode_letters(np.arange(T + 1, dtype=np.uint8)).astype(np.int64)
_BASES_PER_SEED = 4  # sizes the first buffer, of which only the written pages take memory


def find_direct_sites(codes: Codes, min_arm: int, max_arm: int, max_spacer: int) -> Intervals:
    max_distance = max_arm + max_spacer
    codes, restore_positions = shorten_repeats(codes, 2 * min_arm, 2 * max_distance)
    min_runs = np.maximum(np.arange(min_arm, max_distance + 1) - max_spacer, min_arm)
    start, run_length, distance = _find_runs(codes, min_arm, min_runs)
    rank = np.minimum(run_length, distance) * RANK_SCALE - np.maximum(distance - run_length, 0)
    start, end, rank = merge_hits(np.column_stack((start, start + run_length + distance, rank))).T
    arm, spacer = decode_ranks(rank)
    return create_sites(restore_positions(start), restore_positions(end), arm, spacer=spacer)


def find_tandem_sites(codes: Codes, max_period: int, min_length: int, min_copies: int) -> Intervals:
    periods = np.arange(1, max_period + 1)
    start, run_length, period = _find_runs(codes, 1, np.maximum(min_length, min_copies * periods) - periods)
    # The best repeat of a site is the longest, then that of the shortest period, then the first.
    rank = (run_length + period) * RANK_SCALE - period
    site_start, site_end, site_rank = merge_hits(np.column_stack((start, start + run_length + period, rank))).T
    length, period = decode_ranks(site_rank)
    code_points = _extract_units(codes, site_start.copy(), length, period, max_period, _CODE_POINTS)
    unit = code_points.view(f"U{max_period}")[:, 0]
    return create_sites(site_start, site_end, length, unit=unit, copies=length // period)


@kernel
def _extract_units(
    codes: Codes, site_starts: Integers, lengths: Integers, periods: Integers, max_period: int, code_points: Integers
) -> NDArray[np.uint32]:
    """Return (sites, max_period): the zero-padded unit of each site's first repeat of the given length and period."""
    units = np.zeros((len(site_starts), max_period), np.uint32)
    for site in range(len(units)):
        start = position = site_starts[site]
        period = periods[site]
        while position - start < lengths[site] - period:
            if codes[Index(position)] != codes[Index(position + period)]:
                start = position + 1
            position += 1
        for offset in range(period):
            units[site, offset] = code_points[codes[start + offset]]
    return units


def _find_runs(codes: Codes, min_distance: int, min_runs: Integers) -> Integers:
    """Return (3, runs): start, length and distance d of the maximal runs of at least `min_runs[d - min_distance]`."""
    planes = pack_bit_planes(codes)
    seeds = np.empty((len(codes) // _BASES_PER_SEED, 2), np.int64)
    seed_count = find_diagonal_seeds(planes, MARGIN, min_distance, min_runs, seeds)
    if seed_count > len(seeds):
        seeds = np.empty((seed_count, 2), np.int64)
        find_diagonal_seeds(planes, MARGIN, min_distance, min_runs, seeds)
    return _extend_seeds(codes, seeds[:seed_count], min_distance, min_runs).T


@inlined
def _is_repeated(codes: Codes, position: int, distance: int) -> bool:
    code = codes[Index(position)]
    return (code == codes[Index(position + distance)]) & (code <= T)


@kernel
def _extend_seeds(codes: Codes, seeds: Integers, min_distance: int, min_runs: Integers) -> Integers:
    """Return (runs, 3). A run is dropped if anything but bases lies between it and its copy."""
    runs, count = np.empty((len(seeds), 3), np.int64), 0
    previous_ends = np.zeros(len(min_runs), np.int64)
    for row in range(len(seeds)):
        seed, distance = seeds[row, 0], seeds[row, 1]
        index, limit = distance - min_distance, len(codes) - distance
        if seed < previous_ends[index] or seed > limit:
            continue
        start = end = seed
        while start > previous_ends[index] and _is_repeated(codes, start - 1, distance):
            start -= 1
        while end < limit and _is_repeated(codes, end, distance):
            end += 1
        previous_ends[index] = end
        if end - start < min_runs[index]:
            continue
        max_spacer_code = 0
        for position in range(end, start + distance):
            max_spacer_code = max(max_spacer_code, codes[Index(position)])
        runs[count, 0], runs[count, 1], runs[count, 2] = start, end - start, distance
        count += max_spacer_code <= T
    return runs[:count]
