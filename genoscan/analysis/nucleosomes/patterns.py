"""The nucleosome patterns of Tevanyan and Poptsova 2019, from the coverage around a center."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import ttest_ind_from_stats

from genoscan.core.arrays import Floats, Integers
from genoscan.core.jit import kernel

PATTERNS = ("background", "flat", "one_sided", "two_sided")
BACKGROUND, FLAT, ONE_SIDED, TWO_SIDED = range(4)

REGION_LENGTH = 500
FLANK = 250
SIGNIFICANCE = 0.05
MAX_PEAK_RATIO = 10  # to the background's mean; a higher peak is an artifact of mapping
# A fraction of the mean, so that the coverage's unit does not matter. It puts a base without reads, which is mostly a
# repeat that reads cannot map to, at the depth of a deep nucleosome-free region and not far below it.
PSEUDOCOUNT = 0.1

Signal = NDArray[np.float32]


class Background(NamedTuple):
    """The distribution of the mean coverage of random regions."""

    mean: float
    variance: float
    regions: int


class RegionStatistics(NamedTuple):
    """One value for each region."""

    mean: Floats
    variance: Floats
    midpoint_coverage: Floats  # of base 250, counted from 0
    left_peak: Floats
    center_peak: Floats
    right_peak: Floats

    @property
    def peak(self) -> Floats:
        return np.maximum(self.center_peak, np.maximum(self.left_peak, self.right_peak))


def get_window_start(center_start: Integers, center_end: Integers, length: int) -> Integers:
    return (center_start + center_end) // 2 - length // 2


def measure_regions(coverage: Signal, center_start: Integers, center_end: Integers) -> RegionStatistics:
    """Positions index `coverage`, which is never negative and contains every center with both its flanks."""
    start = get_window_start(center_start, center_end, REGION_LENGTH)
    mean, variance = _compute_moments(coverage, start)
    edges = (center_start - FLANK, center_start, center_end, center_end + FLANK)
    # Non-negative floats sort like their bits, and LLVM vectorizes only the integer maximum.
    bits = coverage.view(np.int32)
    peaks = (_compute_maxima(bits, *part).view(np.float32).astype(np.float64) for part in pairwise(edges))
    return RegionStatistics(mean, variance, coverage[start + REGION_LENGTH // 2].astype(np.float64), *peaks)


def estimate_background(means: Floats, peaks: Floats) -> Background | None:
    """Summarize the regions that would be labeled; None if under two remain.

    The limit on a peak is a multiple of the mean of the regions within that limit, so it is applied until it is stable.
    """
    is_kept = means > 0
    while np.count_nonzero(is_kept) >= 2:
        kept_means = means[is_kept]
        is_outlier = is_kept & (peaks > MAX_PEAK_RATIO * kept_means.mean())
        if not is_outlier.any():
            return Background(float(kept_means.mean()), float(kept_means.var(ddof=1)), len(kept_means))
        is_kept &= ~is_outlier
    return None


def classify_regions(statistics: RegionStatistics, background: Background, fold: float) -> NDArray[np.int8]:
    """Return indexes into PATTERNS."""
    threshold = fold * statistics.center_peak
    higher_flank_count = (statistics.left_peak > threshold).astype(np.int8) + (statistics.right_peak > threshold)
    sample = statistics.mean, np.sqrt(statistics.variance), REGION_LENGTH
    reference = background.mean, np.sqrt(background.variance), background.regions
    welch_test = ttest_ind_from_stats(*sample, *reference, equal_var=False, alternative="greater")
    return np.where(welch_test.pvalue < SIGNIFICANCE, FLAT + higher_flank_count, np.int8(BACKGROUND))


def compute_occupancy(statistics: RegionStatistics, background: Background) -> NDArray[np.float32]:
    ratio = statistics.midpoint_coverage / background.mean
    return np.log2((ratio + PSEUDOCOUNT) / (1 + PSEUDOCOUNT)).astype(np.float32)


def compute_cohen_kappa(confusion: Integers) -> float | None:
    """From the (2, 2) counts of two labelings. None where chance alone would make them agree everywhere."""
    total = int(confusion.sum())
    marginals = zip(confusion.sum(0).tolist(), confusion.sum(1).tolist(), strict=True)
    chance_agreement = sum(row * column for row, column in marginals)
    if chance_agreement == total**2:
        return None
    return (total * int(confusion.trace()) - chance_agreement) / (total**2 - chance_agreement)


@kernel
def sum_profiles(
    coverage: Signal, starts: Integers, patterns: NDArray[np.int8], is_reversed: NDArray[np.bool_]
) -> Floats:
    """(patterns, REGION_LENGTH): the summed coverage of the regions from `starts`."""
    sums = np.zeros((len(PATTERNS), REGION_LENGTH))
    for row, start in enumerate(starts):
        for index in range(REGION_LENGTH):
            offset = REGION_LENGTH - 1 - index if is_reversed[row] else index
            sums[patterns[row], index] += coverage[start + offset]
    return sums


@kernel
def _compute_moments(coverage: Signal, starts: Integers) -> Floats:
    """(2, regions): the mean and the sample variance of the REGION_LENGTH bases from each start."""
    moments = np.empty((2, len(starts)))
    for row, start in enumerate(starts):
        values = coverage[start : start + REGION_LENGTH]
        origin = np.float64(values[0])  # shifting by it avoids cancellation in the variance
        even_sum = odd_sum = even_squares = odd_squares = 0.0  # two independent chains of additions
        for pair in range(REGION_LENGTH // 2):
            even, odd = values[2 * pair] - origin, values[2 * pair + 1] - origin
            even_sum, even_squares = even_sum + even, even_squares + even * even
            odd_sum, odd_squares = odd_sum + odd, odd_squares + odd * odd
        total = even_sum + odd_sum
        moments[0, row] = origin + total / REGION_LENGTH
        moments[1, row] = (even_squares + odd_squares - total * total / REGION_LENGTH) / (REGION_LENGTH - 1)
    return moments


@kernel
def _compute_maxima(values: NDArray[np.int32], starts: Integers, ends: Integers) -> NDArray[np.int32]:
    maxima = np.empty(len(starts), np.int32)
    for row in range(len(starts)):
        part = values[starts[row] : ends[row]]
        maximum = np.int32(0)
        for index in range(len(part)):
            maximum = max(maximum, part[index])
        maxima[row] = maximum
    return maxima
