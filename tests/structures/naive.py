"""Direct implementations of the Z-DNA and G-quadruplex rules. A site is (start, end, strand, score, *columns)."""

import math
import re
from functools import cache
from itertools import groupby

import numpy as np

from tests.structures import naive_repeats
from tests.structures.naive_repeats import is_known, merge_hits

# anti-syn, syn-anti, change of state
COSTS = {
    "AA": (4.4, 4.4, 6.2), "AC": (5.2, 1.4, 5.2), "AG": (3.4, 3.3, 5.2), "AT": (6.2, 2.5, 6.2),
    "CA": (1.4, 5.2, 5.2), "CC": (2.4, 2.4, 4.0), "CG": (0.66, 4.2, 4.0), "CT": (3.4, 3.3, 5.2),
    "GA": (3.3, 3.4, 5.2), "GC": (4.2, 0.66, 4.0), "GG": (2.4, 2.4, 4.0), "GT": (5.2, 1.4, 5.2),
    "TA": (2.5, 6.2, 6.2), "TC": (3.3, 3.4, 5.2), "TG": (1.4, 5.2, 5.2), "TT": (4.4, 4.4, 6.2),
}  # fmt: skip


def _find_cheapest_costs(costs):
    """(windows, n, 3) -> (windows, n): each dinucleotide's cost in the first cheapest of all 2^n strings."""
    windows, n, _ = costs.shape
    totals = np.zeros((windows, 1), np.float32)
    for j in range(n):
        was_syn = np.arange(totals.shape[1]) % 2 == 1
        anti, syn, change = costs[:, j].T[:, :, None]
        anti_cost = np.where(was_syn, change, anti).astype(np.float32)
        syn_cost = np.where(was_syn | (j == 0), syn, change)
        totals = np.stack(
            (totals + anti_cost, (totals + anti_cost - anti_cost + syn_cost).astype(np.float32)), axis=2
        ).reshape(windows, -1)
    states = totals.argmin(axis=1)[:, None] >> np.arange(n)[::-1] & 1
    choice = np.where(np.diff(states, prepend=states[:, :1]) != 0, 2, states)
    return np.take_along_axis(costs, choice[:, :, None], axis=2)[:, :, 0]


def _compute_linking_differences(costs):
    n = costs.shape[1]
    factors = np.exp(-costs / 0.59004)
    sums = np.transpose([sum(factors[:, j : j + m].prod(axis=1) for j in range(n - m + 1)) for m in range(1, n + 1)])
    twist = 0.8 + 0.357 * np.arange(1, n + 1)
    low, high = np.full(len(costs), 10.0), np.full(len(costs), 50.0)
    for _ in range(16):
        middle = (low + high) / 2
        weights = sums * np.exp(-0.2521201 * twist * (twist - 2 * middle[:, None]) - 16.94800353)
        flipped = weights @ twist / (1 + weights.sum(axis=1)) >= 0.1785 * n
        low, high = np.where(flipped, low, middle), np.where(flipped, middle, high)
    return high


@cache
def _compute_score(linking):
    z = abs(linking - 29.6537135) / 2.71997
    t = z * 0.70710678118654752440
    total, term, divisor = 0.0, t, 1
    while total + term > total:
        total, divisor = total + term, divisor + 2
        term *= z * z / divisor
    tail = 0.5 - 0.564189583546 * math.exp(-t * t) * total
    return tail if linking > 29.6537135 else 1 / tail


def score_zhunt_windows(sequence, min_dinucleotides=6, max_dinucleotides=12):
    """(start, end, score, linking difference) for each start that has a result."""
    best = {}
    for n in range(min_dinucleotides, max_dinucleotides + 1):
        starts = [
            position for position in range(len(sequence) - 2 * n + 1) if is_known(sequence[position : position + 2 * n])
        ]
        if starts:
            costs = np.array(
                [
                    [COSTS[sequence[position : position + 2]] for position in range(start, start + 2 * n, 2)]
                    for start in starts
                ]
            )
            for start, linking in zip(
                starts, _compute_linking_differences(_find_cheapest_costs(costs)).tolist(), strict=True
            ):
                best[start] = min(best.get(start, (math.inf, 0)), (linking, n))
    return [(start, start + 2 * n, _compute_score(linking), linking) for start, (linking, n) in sorted(best.items())]


def find_z_dna(sequence, threshold=700, **lengths):
    hits = [
        (start, end, (score, linking))
        for start, end, score, linking in score_zhunt_windows(sequence, **lengths)
        if score >= threshold
    ]
    return [(start, end, ".", *best) for start, end, best in merge_hits(hits)]


def find_g4(sequence, min_run=3, max_loop=7, min_runs=4):
    sites = []
    for strand, base in ("+G", "-C"):
        run = f"{base}{{{min_run},}}"
        for match in re.finditer(f"({run}[ACGT]{{1,{max_loop}}}){{{min_runs - 1},}}{run}", sequence):
            runs = len(re.findall(f"{base}{{{min_run}}}.?", match[0]))
            sites.append((*match.span(), strand, runs, max(map(len, re.split(run, match[0])))))
    return sites


def _compute_base_scores(sequence):
    runs = [(base, len(list(run))) for base, run in groupby(sequence)]
    return [{"G": 1, "C": -1}.get(base, 0) * min(length, 4) for base, length in runs for _ in range(length)]


def score_g4hunter_windows(sequence, window=25):
    """(start, end, mean) for each window that holds only bases."""
    scores = _compute_base_scores(sequence)
    spans = [(start, start + window) for start in range(len(sequence) - window + 1)]
    return [(start, end, sum(scores[start:end]) / window) for start, end in spans if is_known(sequence[start:end])]


def find_g4hunter(sequence, threshold=1.2, window=25):
    scores, windows, sites = _compute_base_scores(sequence), score_g4hunter_windows(sequence, window), []
    for strand, base, sign in (("+", "G", 1), ("-", "C", -1)):
        for start, end, best in merge_hits(
            (first, last, sign * mean) for first, last, mean in windows if sign * mean >= threshold
        ):
            if start > 0:
                start = len(sequence[: sequence.index(base, start)].rstrip(base))
            if end < len(sequence):
                end = len(sequence) - len(sequence[sequence.rindex(base, 0, end) :].lstrip(base))
            sites.append((start, end, strand, sum(scores[start:end]) / (end - start), sign * best))
    return sites


FINDERS = {
    "z-dna": find_z_dna,
    "h-dna": naive_repeats.find_hdna,
    "g4": find_g4,
    "g4hunter": find_g4hunter,
    "inverted-repeat": naive_repeats.find_inverted_repeats,
    "mirror-repeat": naive_repeats.find_mirror_repeats,
    "direct-repeat": naive_repeats.find_direct_repeats,
    "tandem-repeat": naive_repeats.find_tandem_repeats,
    "a-phased-repeat": naive_repeats.find_phased_repeats,
}
