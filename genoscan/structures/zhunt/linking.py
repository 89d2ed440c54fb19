"""The minimum linking difference at which each window flips, as an index on Z-Hunt's grid.

A window's balance at linking difference x is junction(x) * (c_1 y + c_2 y^2 + ... + c_n y^n), where y and junction grow
exponentially with x. So bisection needs only multiplications, and all windows take the same steps in parallel.
"""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Floats
from genoscan.core.jit import kernel

_TERMS_PER_PASS = 4  # of the polynomial, for each pass over the lanes


@kernel
def _fill_coefficients(factors: Floats, weights: Floats, products: Floats, coefficients: Floats) -> None:
    """Row m - 1 becomes the weighted sum, over all subsequences of m dinucleotides, of the product of their factors."""
    n, lane_count = factors.shape
    for m in range(len(coefficients)):
        for lane in range(lane_count):
            coefficients[m, lane] = 0
        for j in range(n - m):
            if m == 0:
                for lane in range(lane_count):
                    products[j, lane] = factors[j, lane]
                    coefficients[m, lane] += factors[j, lane] * weights[m]
            else:
                for lane in range(lane_count):
                    product = products[j, lane] * factors[j + m, lane]
                    products[j, lane] = product
                    coefficients[m, lane] += product * weights[m]


@kernel
def _bisect_grid(coefficients: Floats, growth: Floats, buffers: Floats) -> Floats:
    """The last grid index at which the balance is below 1, or 0.

    `growth` is (bits, 2): what y and junction are multiplied by over 2^bit grid steps.
    """
    lane_count = coefficients.shape[1]
    below, y, junction, balance = buffers[0], buffers[1], buffers[2], buffers[3]
    for lane in range(lane_count):
        below[lane], y[lane], junction[lane], balance[lane] = 0, 1, 1, 0
    for bit in range(len(growth) - 1, -1, -1):
        stride, y_growth, junction_growth = float(1 << bit), growth[bit, 0], growth[bit, 1]
        for m in range(len(coefficients) - _TERMS_PER_PASS, -1, -_TERMS_PER_PASS):
            for lane in range(lane_count):
                total, trial = balance[lane], y[lane] * y_growth
                for term in range(_TERMS_PER_PASS - 1, -1, -1):
                    total = (total + coefficients[m + term, lane]) * trial
                balance[lane] = total
        for lane in range(lane_count):
            is_below = balance[lane] * junction[lane] * junction_growth < 1
            below[lane] += stride if is_below else 0.0
            y[lane] *= y_growth if is_below else 1.0
            junction[lane] *= junction_growth if is_below else 1.0
            balance[lane] = 0
    return below


@kernel
def find_min_linking(
    dinucleotides: NDArray[np.uint8],
    strings: NDArray[np.int32],
    tables: tuple[Floats, Floats, Floats],
    first_bit: int,
    min_dinucleotides: int,
) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """(blocks, lanes) twice: the minimum grid index over all lengths, and the first length in bases that has it.

    Both are 0 where not even the shortest window holds only bases. `tables` are the Boltzmann factors (0 for what
    is no dinucleotide), the subsequence weights at the origin of the grid, and the growth along it.
    """
    boltzmann, weights, growth = tables
    block_count, max_dinucleotides, lane_count = dinucleotides.shape
    indexes, lengths = np.zeros((block_count, lane_count), np.int32), np.zeros((block_count, lane_count), np.uint8)
    choices, factors = np.empty((3, max_dinucleotides, lane_count)), np.empty((max_dinucleotides, lane_count))
    products, coefficients, buffers = (
        np.empty((max_dinucleotides, lane_count)),
        np.empty((max_dinucleotides + _TERMS_PER_PASS, lane_count)),
        np.empty((4, lane_count)),
    )
    for block in range(block_count):
        for j in range(max_dinucleotides):
            for lane in range(lane_count):
                dinucleotide = dinucleotides[block, j, lane]
                for choice in range(3):
                    choices[choice, j, lane] = boltzmann[choice, dinucleotide]
        for n in range(min_dinucleotides, max_dinucleotides + 1):
            for j in range(n):
                current_bit, previous_bit = 1 << (first_bit - j), 1 << (first_bit - max(j - 1, 0))
                for lane in range(lane_count):
                    string = strings[block, n - 1, lane]
                    is_syn, was_syn = (string & current_bit) != 0, (string & previous_bit) != 0
                    anti, syn, change = choices[0, j, lane], choices[1, j, lane], choices[2, j, lane]
                    factors[j, lane] = change if is_syn != was_syn else syn if is_syn else anti
            terms = coefficients[: -(-n // _TERMS_PER_PASS) * _TERMS_PER_PASS]
            _fill_coefficients(factors[:n], weights[n - 1], products, terms)
            below = _bisect_grid(terms, growth, buffers)
            for lane in range(lane_count):
                index, best = np.int32(below[lane] + 1), indexes[block, lane]
                is_better = (products[0, lane] > 0) & ((best == 0) | (index < best))  # the whole window's product
                indexes[block, lane] = index if is_better else best
                lengths[block, lane] = np.uint8(2 * n) if is_better else lengths[block, lane]
    return indexes, lengths
