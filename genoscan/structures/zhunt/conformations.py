"""The cheapest string of anti-syn and syn-anti states for each window, with ties broken as Z-Hunt breaks them.

Z-Hunt adds costs in float32 while it walks through all strings in dictionary order, and keeps the first with the least
total. Tied strings give different scores, so every rounding here is deliberate.

A string is an int32 whose bit FIRST_BIT - j is set where dinucleotide j is syn-anti, so that smaller means earlier.
Windows lie along the last axis of each array, and the innermost loops vectorize across them.
"""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.jit import inlined, kernel

Float32 = np.float32
StateString = np.int32

FIRST_BIT = 30
_AMBIGUOUS_BIT = np.int32(1)  # marks a string that an earlier one may tie with
_TIE_TOLERANCE = np.float32(0.01)  # true totals differ by 0.02 or more


def find_cheapest_strings(
    dinucleotides: NDArray[np.uint8], costs: NDArray[np.float64], min_dinucleotides: int
) -> NDArray[StateString]:
    """Return an array shaped like `dinucleotides`, whose row n - 1 is for the first n, for n >= `min_dinucleotides`."""
    min_totals, strings = _find_candidate_strings(dinucleotides, costs, min_dinucleotides)
    for n in range(min_dinucleotides, dinucleotides.shape[1] + 1):
        _resolve_ties(dinucleotides, costs, n, min_totals, strings)
    return strings


@inlined
def _compute_next_totals(total: Float32, anti_cost: float, syn_cost: float) -> tuple[Float32, Float32]:
    """Z-Hunt tries anti-syn first, and subtracts its cost again before it tries syn-anti."""
    anti = total + Float32(anti_cost)
    return anti, Float32(np.float64(anti - Float32(anti_cost)) + syn_cost)


@inlined
def _select_cheaper(
    total: Float32, string: StateString, other_total: Float32, other_string: StateString
) -> StateString:
    """The cheaper string, or the earlier of equals. A tie is ambiguous if either string is."""
    is_cheaper = (total < other_total) | ((total == other_total) & (string < other_string))
    ambiguous_bit = (
        StateString((string | other_string) & _AMBIGUOUS_BIT)
        if abs(total - other_total) < _TIE_TOLERANCE
        else StateString(0)
    )
    return StateString((string if is_cheaper else other_string) | ambiguous_bit)


@inlined
def _select_survivor(
    total: Float32, string: StateString, other_total: Float32, other_string: StateString
) -> StateString:
    """If an earlier string costs more only by rounding, later rounding may make it equal again."""
    is_ambiguous = (
        (total != other_total)
        & (abs(total - other_total) < _TIE_TOLERANCE)
        & ((total < other_total) != (string < other_string))
    )
    return StateString(_select_cheaper(total, string, other_total, other_string) | StateString(is_ambiguous))


@kernel
def _propagate_totals(costs: NDArray[np.float64], anti: NDArray[Float32], syn: NDArray[Float32]) -> None:
    """Carry the minimum total for each last state through the dinucleotides whose `costs` are (n, 3, windows)."""
    for j in range(len(costs)):
        anti_cost, syn_cost, change_cost = costs[j, 0], costs[j, 1], costs[j, 2]
        for lane_index in range(len(anti)):
            anti_anti, anti_syn = _compute_next_totals(anti[lane_index], anti_cost[lane_index], change_cost[lane_index])
            syn_anti, syn_syn = _compute_next_totals(syn[lane_index], change_cost[lane_index], syn_cost[lane_index])
            anti[lane_index], syn[lane_index] = min(anti_anti, syn_anti), min(anti_syn, syn_syn)


@kernel
def _resolve_ties(
    dinucleotides: NDArray[np.uint8],
    costs: NDArray[np.float64],
    n: int,
    min_totals: NDArray[Float32],
    strings: NDArray[StateString],
) -> None:
    """Replace each ambiguous string of `n`: take anti-syn wherever the minimum total can still be reached after it."""
    block_count, _, lane_count = strings.shape
    ambiguous_windows, count = np.empty((block_count * lane_count, 2), np.int64), 0
    for block in range(block_count):
        for lane in range(lane_count):
            ambiguous_windows[count, 0], ambiguous_windows[count, 1] = block, lane
            count += strings[block, n - 1, lane] & _AMBIGUOUS_BIT
    for first in range(0, count, lane_count):
        size = min(lane_count, count - first)
        lane_costs, string = np.empty((n, 3, size)), np.empty(size, StateString)
        totals = np.empty((5, size), Float32)
        target, if_anti, if_syn, anti, syn = totals[0], totals[1], totals[2], totals[3], totals[4]
        for lane_index in range(size):
            block, lane = ambiguous_windows[first + lane_index, 0], ambiguous_windows[first + lane_index, 1]
            for j in range(n):
                for choice in range(3):
                    lane_costs[j, choice, lane_index] = costs[choice, dinucleotides[block, j, lane]]
            target[lane_index], string[lane_index] = min_totals[block, n - 1, lane], 0
            if_anti[lane_index], if_syn[lane_index] = _compute_next_totals(
                Float32(0), lane_costs[0, 0, lane_index], lane_costs[0, 1, lane_index]
            )
        for j in range(n):
            for lane_index in range(size):
                anti[lane_index], syn[lane_index] = if_anti[lane_index], np.inf
            _propagate_totals(lane_costs[j + 1 :], anti, syn)
            bit, next_costs = StateString(1 << (FIRST_BIT - j)), lane_costs[min(j + 1, n - 1)]
            for lane_index in range(size):
                is_syn = min(anti[lane_index], syn[lane_index]) > target[lane_index]
                string[lane_index] |= bit * is_syn
                after_anti = _compute_next_totals(
                    if_anti[lane_index], next_costs[0, lane_index], next_costs[2, lane_index]
                )
                after_syn = _compute_next_totals(
                    if_syn[lane_index], next_costs[2, lane_index], next_costs[1, lane_index]
                )
                if_anti[lane_index], if_syn[lane_index] = after_syn if is_syn else after_anti
        for lane_index in range(size):
            strings[ambiguous_windows[first + lane_index, 0], n - 1, ambiguous_windows[first + lane_index, 1]] = string[
                lane_index
            ]


@kernel
def _find_candidate_strings(
    dinucleotides: NDArray[np.uint8], costs: NDArray[np.float64], min_dinucleotides: int
) -> tuple[NDArray[Float32], NDArray[StateString]]:
    """The minimum totals, and a string that has each. Unless it is marked ambiguous, it is the first that does.

    Rounding never reverses the order of two totals, so keeping one string for each last state finds the minimum total.
    """
    block_count, max_dinucleotides, lane_count = dinucleotides.shape
    min_totals, strings = (
        np.empty((block_count, max_dinucleotides, lane_count), Float32),
        np.empty((block_count, max_dinucleotides, lane_count), StateString),
    )
    anti, syn = np.empty(lane_count, Float32), np.empty(lane_count, Float32)
    anti_string, syn_string = np.empty(lane_count, StateString), np.empty(lane_count, StateString)
    anti_cost, syn_cost, change_cost = np.empty(lane_count), np.empty(lane_count), np.empty(lane_count)
    for block in range(block_count):
        for j in range(max_dinucleotides):
            bit = StateString(1 << (FIRST_BIT - j))
            for lane in range(lane_count):
                dinucleotide = dinucleotides[block, j, lane]
                anti_cost[lane], syn_cost[lane], change_cost[lane] = (
                    costs[0, dinucleotide],
                    costs[1, dinucleotide],
                    costs[2, dinucleotide],
                )
            if j == 0:
                for lane in range(lane_count):
                    anti[lane], syn[lane] = _compute_next_totals(Float32(0), anti_cost[lane], syn_cost[lane])
                    anti_string[lane], syn_string[lane] = 0, bit
            else:
                for lane in range(lane_count):
                    after_anti, after_syn = anti_string[lane], syn_string[lane]
                    anti_anti, anti_syn = _compute_next_totals(anti[lane], anti_cost[lane], change_cost[lane])
                    syn_anti, syn_syn = _compute_next_totals(syn[lane], change_cost[lane], syn_cost[lane])
                    anti[lane], syn[lane] = min(anti_anti, syn_anti), min(anti_syn, syn_syn)
                    anti_string[lane] = _select_survivor(anti_anti, after_anti, syn_anti, after_syn)
                    syn_string[lane] = _select_survivor(anti_syn, after_anti, syn_syn, after_syn) | bit
            if j + 1 < min_dinucleotides:
                continue
            for lane in range(lane_count):
                min_totals[block, j, lane] = min(anti[lane], syn[lane])
                strings[block, j, lane] = _select_cheaper(anti[lane], anti_string[lane], syn[lane], syn_string[lane])
    return min_totals, strings
