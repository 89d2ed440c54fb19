"""The QuadParser motif, without backtracking."""

import numpy as np

from genoscan.core.alphabet import C, Codes, G, T
from genoscan.core.arrays import Integers
from genoscan.core.finder import create_sites
from genoscan.core.intervals import Intervals
from genoscan.core.jit import kernel
from genoscan.structures.bit_planes import MARGIN, pack_bit_planes
from genoscan.structures.merging import concatenate_strands
from genoscan.structures.prefilters import find_chain_words


def find_g4_sites(codes: Codes, min_run: int, max_loop: int, min_runs: int) -> Intervals:
    planes, rule = pack_bit_planes(codes), (min_run, max_loop, min_runs)
    chains = [_find_chains(codes, find_chain_words(planes, MARGIN, base, *rule), base, *rule) for base in (G, C)]
    strand, (start, end, run_count, longest_gap) = concatenate_strands(*chains)
    return create_sites(start, end, run_count, strand, longest_gap=longest_gap)


@kernel
def _find_chains(codes: Codes, words: Integers, base: int, min_run: int, max_loop: int, min_runs: int) -> Integers:
    """Return (sites, 4): start, end, run count and longest gap of the chains that start in the 64-base `words`.

    A word may begin inside a chain. If that chain is a site, it was followed to its end from an earlier word.
    """
    chains, count = np.empty((len(words) * (64 // (min_run + 1) + 1), 4), np.int64), 0
    position = 0
    for word in words:
        position = max(position, 64 * word)
        while position < min(64 * word + 64, len(codes)):
            if codes[position] != base:
                position += 1
                continue
            start, end, run_count, longest_gap = position, position, 0, 0
            while position < len(codes) and position - end <= max_loop and codes[position] <= T:
                run_start = position
                while position < len(codes) and codes[position] == base:
                    position += 1
                if position - run_start >= min_run:
                    # A long run counts as several, separated by loops of one G.
                    run_count += (position - run_start + 1) // (min_run + 1)
                    longest_gap, end = max(longest_gap, run_start - end), position
                elif run_count == 0:
                    break
                elif position == run_start:
                    position += 1
            if run_count >= min_runs:
                chains[count, 0], chains[count, 1] = start, end
                chains[count, 2], chains[count, 3] = run_count, longest_gap
                count += 1
    return chains[:count]
