"""Z-Hunt's constants, and the tables that follow from them."""

from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Floats

RT = 0.59004  # kcal/mol
K = -0.2521201
SIGMA = 16.94800353
JUNCTION_TWIST = 0.8
DINUCLEOTIDE_TWIST = 0.357

# Linking differences lie on a grid: index k is GRID_ORIGIN + k * GRID_STEP, for k from 1 to GRID_SIZE.
GRID_BITS = 16
GRID_SIZE = 1 << GRID_BITS
GRID_ORIGIN = 10.0
GRID_STEP = 40 / GRID_SIZE

_MEAN, _DEVIATION = 29.6537135, 2.71997  # of the linking difference in random sequence

# (3, 16) in kcal/mol: anti-syn, syn-anti, and a change of state; columns are AA, AC, ... TT.
COSTS = np.array(
    [
        [4.4, 5.2, 3.4, 6.2, 1.4, 2.4, 0.66, 3.4, 3.3, 4.2, 2.4, 5.2, 2.5, 3.3, 1.4, 4.4],
        [4.4, 1.4, 3.3, 2.5, 5.2, 2.4, 4.2, 3.3, 3.4, 0.66, 2.4, 1.4, 6.2, 3.4, 5.2, 4.4],
        [6.2, 5.2, 5.2, 6.2, 5.2, 4.0, 4.0, 5.2, 5.2, 4.0, 4.0, 5.2, 6.2, 5.2, 5.2, 6.2],
    ]
)
BOLTZMANN = np.pad(np.exp(-COSTS / RT), ((0, 0), (0, 1)))  # with a last column of 0, for an invalid dinucleotide


def compute_linking_difference(index: NDArray[np.integer]) -> Floats:
    return GRID_ORIGIN + index * GRID_STEP


def compute_subsequence_weights(max_dinucleotides: int, linking: float) -> Floats:
    """Return at [n - 1, m - 1] what a subsequence of m in a window of n dinucleotides adds to the balance.

    That is for each unit of its Boltzmann factor. The window flips when the balance reaches 1.
    """
    counts = np.arange(1, max_dinucleotides + 1)
    twist, target = JUNCTION_TWIST + DINUCLEOTIDE_TWIST * counts, DINUCLEOTIDE_TWIST / 2 * counts[:, None]
    return np.tril(np.exp(K * twist * (twist - 2 * linking) - SIGMA) * (twist - target) / target)


@cache
def build_score_table() -> Floats:
    """The score at each grid index; NaN at 0, which stands for no result.

    Z-Hunt's own series and its short constant: an exact Gaussian tail differs in the fourth digit of high scores.
    """
    linking = compute_linking_difference(np.arange(GRID_SIZE + 1))
    z = np.abs(linking - _MEAN) / _DEVIATION
    term = z * 0.70710678118654752440
    factor, square, total = 0.564189583546 * np.exp(-term * term), z * z, np.zeros_like(z)
    divisor = 1
    while (total + term > total)[[0, -1]].any():  # the ends of the grid converge last
        total += term
        divisor += 2
        term *= square / divisor
    tail = 0.5 - factor * total
    scores = np.where(linking > _MEAN, tail, 1 / tail)
    scores[0] = np.nan
    return scores


@lru_cache
def find_threshold_index(threshold: float) -> int:
    return int(np.flatnonzero(build_score_table() >= threshold)[-1])
