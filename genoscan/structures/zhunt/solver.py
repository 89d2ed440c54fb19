"""Z-Hunt's result for each start, and the sites that those make. ."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Floats, Integers
from genoscan.core.finder import create_sites
from genoscan.core.intervals import Intervals
from genoscan.core.scorer import Scores
from genoscan.structures.merging import merge_hits, shorten_repeats
from genoscan.structures.zhunt import thermodynamics as thermo
from genoscan.structures.zhunt.conformations import FIRST_BIT, find_cheapest_strings
from genoscan.structures.zhunt.dinucleotides import LANES, deduplicate_windows, encode_dinucleotides, transpose_to_lanes
from genoscan.structures.zhunt.linking import find_min_linking
from genoscan.structures.zhunt.prefilter import find_candidate_starts

_BATCH_SIZE = 512 * LANES
_COSTS = np.pad(thermo.COSTS, ((0, 0), (0, 1)), constant_values=1)  # an invalid dinucleotide is never part of a result


def compute_zhunt_scores(codes: Codes, step: int, min_dinucleotides: int, max_dinucleotides: int) -> Scores:
    """A window with no score has the shortest length."""
    indexes, lengths = solve_windows(
        codes, np.arange(0, len(codes) - 2 * min_dinucleotides + 1, step), min_dinucleotides, max_dinucleotides
    )
    return Scores(thermo.build_score_table().astype(np.float32)[indexes], np.maximum(lengths, 2 * min_dinucleotides))


def find_zdna_sites(codes: Codes, threshold: float, min_dinucleotides: int, max_dinucleotides: int) -> Intervals:
    codes, restore_positions = shorten_repeats(codes, 2 * min_dinucleotides, 2 * max_dinucleotides)
    last_index = thermo.find_threshold_index(threshold)
    starts = find_candidate_starts(codes, last_index, min_dinucleotides, max_dinucleotides)
    indexes, lengths = solve_windows(codes, starts, min_dinucleotides, max_dinucleotides)
    hits = np.flatnonzero((indexes > 0) & (indexes <= last_index))
    start, end, rank = merge_hits(np.column_stack((starts[hits], starts[hits] + lengths[hits], -indexes[hits]))).T
    score, linking = thermo.build_score_table()[-rank], thermo.compute_linking_difference(-rank)
    return create_sites(restore_positions(start), restore_positions(end), score, linking_difference=linking)


def solve_windows(
    codes: Codes, starts: Integers, min_dinucleotides: int, max_dinucleotides: int
) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """For each start, the grid index of its linking difference and its best length in bases; 0 where it has none."""
    indexes, lengths = np.empty(len(starts), np.int32), np.empty(len(starts), np.uint8)
    for first in range(0, len(starts), _BATCH_SIZE):
        batch = slice(first, first + _BATCH_SIZE)
        encoded_windows, offsets = encode_dinucleotides(codes, starts[batch], max_dinucleotides)
        offsets, unique_indexes = deduplicate_windows(encoded_windows, offsets, max_dinucleotides)
        dinucleotides = transpose_to_lanes(encoded_windows, offsets, max_dinucleotides)
        strings = find_cheapest_strings(dinucleotides, _COSTS, min_dinucleotides)
        results = find_min_linking(
            dinucleotides, strings, _build_linking_tables(max_dinucleotides), FIRST_BIT, min_dinucleotides
        )
        indexes[batch], lengths[batch] = (result.take(unique_indexes) for result in results)
    return indexes, lengths


@cache
def _build_linking_tables(max_dinucleotides: int) -> tuple[Floats, Floats, Floats]:
    strides = thermo.GRID_STEP * 2.0 ** np.arange(thermo.GRID_BITS)
    growth = np.exp(-2 * thermo.K * np.outer(strides, [thermo.DINUCLEOTIDE_TWIST, thermo.JUNCTION_TWIST]))
    return thermo.BOLTZMANN, thermo.compute_subsequence_weights(max_dinucleotides, thermo.GRID_ORIGIN), growth
