"""Rule out most starts before any is solved, and never one that reaches the threshold.

A window flips only if the sum over its subsequences of weight * exp(-cost / RT) reaches 1. The second stage bounds that
sum, giving every subsequence its cheapest states and its largest weight. The first is looser. Take any `gain` for each
dinucleotide, and let exp(-min_profit / RT) be the sum of weight * exp(-gain * length / RT). Then some subsequence
must have gain * length - cost >= min_profit, and a maximum-subarray scan in bytes tells whether one does.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import OUTSIDE, Codes
from genoscan.core.arrays import Floats, Integers
from genoscan.core.jit import inlined, kernel
from genoscan.structures.zhunt.dinucleotides import Dinucleotides, encode_dinucleotides
from genoscan.structures.zhunt.thermodynamics import (
    BOLTZMANN,
    COSTS,
    GRID_ORIGIN,
    GRID_STEP,
    RT,
    compute_subsequence_weights,
)

Profits = NDArray[np.int8]
Flags = NDArray[np.bool_]

_UNITS_PER_KCAL = 20  # so that profits fit in a byte
_INVALID_PROFIT = -128  # the profit of an invalid dinucleotide
_TRIAL_GAINS = range(20, 89, 2)
_TRIAL_BASES = 1 << 16
_SCAN_BLOCK, _BOUND_BLOCK = 4096, 256  # starts whose working arrays stay in the first-level cache
_UNROLL_COUNT = 4  # dinucleotides for each pass over a block
_ROUNDING_TOLERANCE = 1e-9


def find_candidate_starts(codes: Codes, last_index: int, min_dinucleotides: int, max_dinucleotides: int) -> Integers:
    """In order, the starts whose grid index may be `last_index` or less."""
    max_weights, profits, min_profit = _build_prefilter_tables(last_index, min_dinucleotides, max_dinucleotides)
    padded = np.concatenate((codes, np.full(2 * (max_dinucleotides + _UNROLL_COUNT), OUTSIDE, np.uint8)))
    starts = np.flatnonzero(_scan_profits(padded, len(codes), profits, min_profit, max_dinucleotides))
    dinucleotides, offsets = encode_dinucleotides(codes, starts, max_dinucleotides)
    return starts[_test_balance_bounds(dinucleotides, BOLTZMANN, max_weights)[offsets]]


@lru_cache
def _build_prefilter_tables(
    last_index: int, min_dinucleotides: int, max_dinucleotides: int
) -> tuple[Floats, Profits, int]:
    """Return the second stage's maximum weights, and the first stage's profits and minimum profit.

    Weight [m - 1, j] is for the subsequence of m at offset j. Every gain is sound; this selects the one that passes the
    fewest positions of a random sequence.
    """
    weights = compute_subsequence_weights(max_dinucleotides, GRID_ORIGIN + last_index * GRID_STEP).clip(min=0)
    weights[: min_dinucleotides - 1] = 0
    suffix_maxima = np.maximum.accumulate(weights[::-1])[::-1]
    max_weights = np.zeros((max_dinucleotides, max_dinucleotides + _UNROLL_COUNT))
    for m in range(max_dinucleotides):
        max_weights[m, : max_dinucleotides - m] = suffix_maxima[m:, m]
    scans: list[tuple[Profits, int]] = []
    for gain in _TRIAL_GAINS:
        profits = (gain - np.floor(COSTS * _UNITS_PER_KCAL + _ROUNDING_TOLERANCE)).astype(np.int8)
        min_profit = -RT * np.log(
            max_weights.sum(axis=1) @ np.exp(-gain / _UNITS_PER_KCAL * np.arange(1, max_dinucleotides + 1) / RT)
        )
        # A lower minimum is sound too, and with this one no total overflows before it has passed.
        scans.append((profits, min(int(np.floor(min_profit * _UNITS_PER_KCAL)), 127 - int(profits.max()))))
    trial = np.random.default_rng(0).integers(4, size=2 * _TRIAL_BASES, dtype=np.uint8)
    passed = [
        np.count_nonzero(_scan_profits(trial, _TRIAL_BASES, profits, min_profit, max_dinucleotides))
        for profits, min_profit in scans
    ]
    return max_weights, *scans[np.argmin(passed)]


@inlined
def _select_max_int8(first: int | np.int8, second: int) -> np.int8:
    return max(np.int8(first), np.int8(second))


@kernel
def _look_up_profits(codes: Codes, profits: Profits, result: Profits) -> None:
    """The entry of `profits` for the dinucleotide at each position. Comparisons vectorize, where indexing would not."""
    for index in range(len(result)):
        result[index] = _INVALID_PROFIT
    for first in range(4):
        base, row = np.uint8(first), 4 * first
        then_a, then_c, then_g, then_t = profits[row], profits[row + 1], profits[row + 2], profits[row + 3]
        for index in range(len(result)):
            second, previous_profit = codes[index + 1], result[index]
            profit = then_a if second == 0 else np.int8(_INVALID_PROFIT)
            profit = then_c if second == 1 else profit
            profit = then_g if second == 2 else profit
            profit = then_t if second == 3 else profit
            result[index] = max(previous_profit, profit if codes[index] == base else np.int8(_INVALID_PROFIT))


@kernel
def _scan_profits(padded: Codes, count: int, profits: Profits, min_profit: int, max_dinucleotides: int) -> Flags:
    """Whether the window at each of the first `count` starts holds a subsequence whose profit reaches `min_profit`."""
    passed = np.empty(count, np.bool_)
    block_profits, totals = (
        np.empty((3, _SCAN_BLOCK + 2 * (max_dinucleotides + _UNROLL_COUNT)), np.int8),
        np.empty((3, _SCAN_BLOCK), np.int8),
    )
    anti_totals, syn_totals, best_totals = totals[0], totals[1], totals[2]
    for first in range(0, count, _SCAN_BLOCK):
        block = passed[first : first + _SCAN_BLOCK]
        for choice in range(3):
            _look_up_profits(
                padded[first:],
                profits[choice],
                block_profits[choice, : len(block) + 2 * (max_dinucleotides + _UNROLL_COUNT - 1)],
            )
        for index in range(len(block)):
            anti_totals[index] = syn_totals[index] = best_totals[index] = 0
        for offset in range(0, 2 * max_dinucleotides, 2 * _UNROLL_COUNT):
            as_anti, as_syn, as_change = block_profits[0, offset:], block_profits[1, offset:], block_profits[2, offset:]
            for index in range(len(block)):
                anti, syn, best = anti_totals[index], syn_totals[index], best_totals[index]
                for step in range(_UNROLL_COUNT):
                    position = index + 2 * step
                    anti, syn = (  # never under 0: a new subsequence may begin anywhere, after either state
                        _select_max_int8(_select_max_int8(anti + as_anti[position], syn + as_change[position]), 0),
                        _select_max_int8(_select_max_int8(syn + as_syn[position], anti + as_change[position]), 0),
                    )
                    best = max(best, max(anti, syn))
                anti_totals[index], syn_totals[index], best_totals[index] = anti, syn, best
        threshold = np.int8(max(min_profit, 0))
        for index in range(len(block)):
            block[index] = best_totals[index] >= threshold
    return passed


@kernel
def _test_balance_bounds(dinucleotides: Dinucleotides, boltzmann: Floats, max_weights: Floats) -> Flags:
    """Whether the bound on the balance reaches 1, for the window at each offset in `dinucleotides`."""
    max_dinucleotides = len(max_weights)
    span = _BOUND_BLOCK + max_dinucleotides + _UNROLL_COUNT
    passed, factors, buffers = (
        np.empty(len(dinucleotides), np.bool_),
        np.zeros((3, span + max_dinucleotides)),
        np.empty((4, span)),
    )
    anti_totals, syn_totals, best_totals, bounds = buffers[0], buffers[1], buffers[2], buffers[3]
    for first in range(0, len(dinucleotides), _BOUND_BLOCK):
        block_dinucleotides = dinucleotides[first : first + span]
        for index in range(len(block_dinucleotides)):
            for choice in range(3):
                factors[choice, index] = boltzmann[choice, block_dinucleotides[index]]
        for index in range(span):
            anti_totals[index], syn_totals[index], bounds[index] = 1, 1, 0
        for m in range(max_dinucleotides):
            as_anti, as_syn, as_change = factors[0, m:], factors[1, m:], factors[2, m:]
            for index in range(span):
                anti = max(anti_totals[index] * as_anti[index], syn_totals[index] * as_change[index])
                syn = max(syn_totals[index] * as_syn[index], anti_totals[index] * as_change[index])
                anti_totals[index], syn_totals[index], best_totals[index] = anti, syn, max(anti, syn)
            for j in range(0, max_dinucleotides - m, _UNROLL_COUNT):
                weights, best_factors = max_weights[m, j:], best_totals[j:]
                for index in range(_BOUND_BLOCK):
                    bound = bounds[index]
                    for step in range(_UNROLL_COUNT):
                        bound += weights[step] * best_factors[index + step]
                    bounds[index] = bound
        block = passed[first : first + _BOUND_BLOCK]
        for index in range(len(block)):
            block[index] = bounds[index] >= 1 - _ROUNDING_TOLERANCE
    return passed
