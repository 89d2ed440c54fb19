"""Direct implementations of the repeat rules. A site is (start, end, strand, score, *columns)."""

import re
from fractions import Fraction
from itertools import groupby, pairwise

from tests.helpers import reverse_complement

COMPLEMENTS = dict(zip("ACGT", "TGCA", strict=True))
IDENTITIES = {base: base for base in "ACGT"}


def is_known(sequence):
    return set(sequence) <= set("ACGT")


def merge_hits(hits):
    """Merge (start, end, value) that overlap or touch. Each union has its greatest value."""
    unions = []
    for start, end, value in sorted(hits):
        if unions and start <= unions[-1][1]:
            unions[-1] = (unions[-1][0], max(end, unions[-1][1]), max(value, unions[-1][2]))
        else:
            unions.append((start, end, value))
    return unions


def list_arm_repeats(sequence, partners, min_arm, max_arm, max_spacer):
    """Return (start, end, arm, spacer) for the longest arms around each spacer."""
    repeats = []
    for left in range(1, len(sequence)):
        for right in range(left, min(left + max_spacer + 1, len(sequence))):
            arm, limit = 0, min(max_arm, left, len(sequence) - right)
            while arm < limit and partners.get(sequence[left - 1 - arm]) == sequence[right + arm]:
                arm += 1
            if arm >= min_arm and is_known(sequence[left:right]):
                repeats.append((left - arm, right + arm, arm, right - left))
    return repeats


def merge_arm_repeats(repeats):
    unions = merge_hits((start, end, (arm, -spacer)) for start, end, arm, spacer in repeats)
    return [(start, end, ".", arm, -negated_spacer) for start, end, (arm, negated_spacer) in unions]


def find_mirror_repeats(sequence, min_arm=10, max_arm=1000, max_spacer=100):
    return merge_arm_repeats(list_arm_repeats(sequence, IDENTITIES, min_arm, max_arm, max_spacer))


def find_inverted_repeats(sequence, min_arm=6, max_arm=1000, max_spacer=100, long_arm=10, short_spacer=4):
    candidates = list_arm_repeats(sequence, COMPLEMENTS, min_arm, max_arm, max_spacer)
    repeats = [repeat for repeat in candidates if repeat[2] >= long_arm or repeat[3] <= short_spacer]
    cruciform_starts = [start for start, _, arm, spacer in repeats if arm >= long_arm and spacer <= short_spacer]
    return [
        (*site, any(site[0] <= start < site[1] for start in cruciform_starts)) for site in merge_arm_repeats(repeats)
    ]


def list_runs(sequence, distance):
    """Return the start and length of each maximal run of positions i at which base i equals base i + `distance`."""
    pairs = zip(sequence, sequence[distance:], strict=False)
    matches = bytes(first == second and first in "ACGT" for first, second in pairs)
    return [(run.start(), len(run[0])) for run in re.finditer(b"\x01+", matches)]


def find_direct_repeats(sequence, min_arm=10, max_arm=300, max_spacer=10):
    return merge_arm_repeats(
        (start, start + distance + length, min(length, distance), max(0, distance - length))
        for distance in range(min_arm, max_arm + max_spacer + 1)
        for start, length in list_runs(sequence, distance)
        if length >= max(min_arm, distance - max_spacer) and is_known(sequence[start : start + distance + length])
    )


def find_tandem_repeats(sequence, max_period=9, min_length=10, min_copies=3):
    hits = [
        (start, start + length + period, (length + period, -period, -start, sequence[start : start + period]))
        for period in range(1, max_period + 1)
        for start, length in list_runs(sequence, period)
        if length + period >= min_length and (length + period) // period >= min_copies
    ]
    return [(start, end, ".", length, unit, length // len(unit)) for start, end, (length, *_, unit) in merge_hits(hits)]


def measure_tract(run):
    """Return the value and the center of a run of A and T, read on its own strand."""
    best_length, center, max_unpaired = 0, 0, 0
    for match in re.finditer("(A*)(T*)", run):
        skipped = int(match.start() > 0 and bool(match[1]))  # an A that follows a T does not count
        adenine_count = len(match[1]) - skipped
        paired_count = min(adenine_count, len(match[2]))
        max_unpaired = max(max_unpaired, len(match[2]) - paired_count)
        if adenine_count + paired_count > best_length:
            best_length = adenine_count + paired_count
            center = match.start() + skipped + best_length / 2
    return best_length - max_unpaired, center


def find_phased_repeats(sequence, min_tract_length=3, max_tract_length=9, min_tracts=3):
    tracts = []
    for run in re.finditer("[AT]+", sequence):
        if min_tract_length <= len(run[0]) <= max_tract_length:
            forward_value, forward_center = measure_tract(run[0])
            reverse_value, reverse_center = measure_tract(reverse_complement(run[0]))
            center = run.start() + forward_center if forward_value >= reverse_value else run.end() - reverse_center
            if max(forward_value, reverse_value) >= min_tract_length:
                tracts.append((*run.span(), center))

    def is_linked(pair):
        (start, _, center), (_, end, next_center) = pair
        return 9.9 <= next_center - center <= 11.1 and is_known(sequence[start:end])

    chains = [list(links) for is_chain, links in groupby(pairwise(tracts), is_linked) if is_chain]
    return [(links[0][0][0], links[-1][1][1], ".", len(links) + 1) for links in chains if len(links) + 1 >= min_tracts]


def find_hdna(sequence, min_arm=10, max_arm=100, max_spacer=8, purity=0.9, max_mismatch=0):
    hits = {"+": [], "-": []}
    min_pure_counts = [-(-Fraction(str(purity)) * arm // 1) for arm in range(max_arm + 1)]
    max_mismatch_counts = [Fraction(str(max_mismatch)) * arm // 1 for arm in range(max_arm + 1)]
    for left in range(len(sequence)):
        for right in range(left, left + max_spacer + 1):
            mismatch_count = 0
            for arm in range(1, min(max_arm, left, len(sequence) - right) + 1):
                mismatch_count += sequence[left - arm] != sequence[right + arm - 1]
                if mismatch_count > max_mismatch_counts[-1]:
                    break
                if arm < min_arm or mismatch_count > max_mismatch_counts[arm]:
                    continue
                if not is_known(sequence[left - arm : right + arm]):
                    break
                for strand, (first_base, second_base) in (("+", "AG"), ("-", "CT")):
                    arms = sequence[left - arm : left], sequence[right : right + arm]
                    if max(text.count(first_base) + text.count(second_base) for text in arms) >= min_pure_counts[arm]:
                        hits[strand].append((left - arm, right + arm, arm, right - left))
    return [(start, end, strand, *rest) for strand in hits for start, end, _, *rest in merge_arm_repeats(hits[strand])]
