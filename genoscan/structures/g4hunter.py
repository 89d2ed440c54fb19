"""G4Hunter (Bedrat, Lacroix and Mergny 2016). Sums are integers, divided once."""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import OUTSIDE, C, Codes, G, T
from genoscan.core.finder import create_sites
from genoscan.core.intervals import Intervals
from genoscan.core.jit import inlined, kernel
from genoscan.structures.merging import concatenate_strands

Sums = NDArray[np.int16]

MAX_BASE_SCORE = 4
NO_SUM = np.iinfo(np.int16).min  # of a window that holds something other than a base
_BLOCK_SIZE = 4096  # windows that go through all passes together, while they are in the cache
_SKIP_SIZE = 64  # windows that are skipped together when none is a hit


def compute_window_sums(codes: Codes, window: int) -> Sums:
    """Return the sum of the base scores of each window at step 1, or NO_SUM."""
    return _compute_sums(_compute_base_scores(codes), window)


def find_g4hunter_sites(codes: Codes, threshold: float, window: int) -> Intervals:
    scores = _compute_base_scores(codes)
    sums = _compute_sums(scores, window)
    min_sum = int(np.searchsorted(np.arange(MAX_BASE_SCORE * window + 1) / window, threshold))
    strand, (start, end, total, best) = concatenate_strands(
        *(_refine_sites(codes, scores, _merge_hit_windows(sums, window, min_sum, sign), sign) for sign in (1, -1))
    )
    return create_sites(start, end, total / (end - start), strand, best_window=strand * best / window)


def _compute_base_scores(codes: Codes) -> Sums:
    margin = np.full(MAX_BASE_SCORE - 1, OUTSIDE, np.uint8)
    return _score_runs(np.concatenate((margin, codes, margin)))


@kernel
def _score_runs(padded: Codes) -> Sums:
    """A score depends on only three neighbors on each side, so the loop vectorizes."""
    scores = np.empty(len(padded) - 6, np.int16)
    for index in range(len(scores)):
        code = padded[index + 3]
        left1, right1 = padded[index + 2] == code, padded[index + 4] == code
        left2, right2 = left1 & (padded[index + 1] == code), right1 & (padded[index + 5] == code)
        left3, right3 = left2 & (padded[index] == code), right2 & (padded[index + 6] == code)
        run = min(np.int8(1 + left1 + left2 + left3 + right1 + right2 + right3), np.int8(MAX_BASE_SCORE))
        score = run if code == G else np.int8(-run) if code == C else np.int8(0)
        scores[index] = np.int16(score) if code <= T else np.int16(NO_SUM)
    return scores


def _compute_sums(scores: Sums, window: int) -> Sums:
    """Widths double, or grow by one, until they are `window`. Those passes vectorize, where a running sum would not."""
    widths = [window]
    while widths[-1] > 1:
        widths.append(widths[-1] - 1 if widths[-1] % 2 else widths[-1] // 2)
    return _sum_windows(scores, np.array(widths[::-1]))


@kernel
def _sum_windows(scores: Sums, widths: NDArray[np.int64]) -> Sums:
    window = widths[-1]
    sums = np.empty(max(len(scores) - window + 1, 0), np.int16)
    buffer, other_buffer = np.empty(_BLOCK_SIZE + window, np.int16), np.empty(_BLOCK_SIZE + window, np.int16)
    for first in range(0, len(sums), _BLOCK_SIZE):
        bases = partial_sums = scores[first : first + _BLOCK_SIZE + window - 1]
        for step in range(1, len(widths)):
            width, next_width = widths[step - 1], widths[step]
            next_sums = (partial_sums if next_width == 2 * width else bases)[width:]
            target = (sums[first:] if next_width == window else buffer)[: len(bases) - next_width + 1]
            for index in range(len(target)):
                left, right = partial_sums[index], next_sums[index]
                target[index] = np.int16(NO_SUM) if min(left, right) == NO_SUM else np.int16(left + right)
            partial_sums, buffer, other_buffer = target, other_buffer, buffer
    return sums


@inlined
def _apply_sign(total: np.int16, sign: int) -> np.int16:
    """NO_SUM is its own negative in 16 bits, so it is a hit on neither strand."""
    return np.int16(total * sign)


@kernel
def _merge_hit_windows(sums: Sums, window: int, min_sum: int, sign: int) -> NDArray[np.int64]:
    """Return (sites, 4): start, end, a column for `_refine_sites`, and the best window's sum times `sign`."""
    sites, count = np.empty((len(sums) // window + 1, 4), np.int64), 0
    for first in range(0, len(sums), _SKIP_SIZE):
        block, best = sums[first : first + _SKIP_SIZE], np.int16(0)
        for index in range(len(block)):
            best = max(best, _apply_sign(block[index], sign))
        if best < min_sum:
            continue
        for index in range(len(block)):
            total = _apply_sign(block[index], sign)
            if total >= min_sum:
                if count == 0 or first + index > sites[count - 1, 1]:
                    sites[count, 0], sites[count, 3] = first + index, 0
                    count += 1
                sites[count - 1, 1], sites[count - 1, 3] = first + index + window, max(sites[count - 1, 3], total)
    return sites[:count]


@kernel
def _adjust_edge(codes: Codes, position: int, outward: int, base: int) -> int:
    """Return the new position of a site's first or last base: the outer end of the nearest run of `base`."""
    if not 0 <= position + outward < len(codes) or codes[position + outward] == OUTSIDE:
        return position
    while codes[position] != base:
        position -= outward
    while 0 <= position + outward < len(codes) and codes[position + outward] == base:
        position += outward
    return position


@kernel
def _refine_sites(codes: Codes, scores: Sums, sites: NDArray[np.int64], sign: int) -> NDArray[np.int64]:
    """Adjust the ends of `sites`, and store the sum of their base scores in column 2."""
    base = G if sign > 0 else C
    for site in sites:
        site[0], site[1] = _adjust_edge(codes, site[0], -1, base), _adjust_edge(codes, site[1] - 1, 1, base) + 1
        site[2] = scores[site[0] : site[1]].sum()
    return sites
