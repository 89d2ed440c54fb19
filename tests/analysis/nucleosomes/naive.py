"""Labels worked out region by region, with SciPy's t-test."""

import math
from collections import Counter

from scipy.stats import ttest_ind_from_stats


def list_tile_centers(contigs, step):
    return [
        (name, start + 240, start + 260) for name, text in contigs.items() for start in range(0, len(text) - 499, step)
    ]


def classify_region(values, start, end, background, fold):
    middle = (start + end) // 2
    region = values[middle - 250 : middle + 250].astype(float)
    other = background["mean"], math.sqrt(background["variance"]), background["regions"]
    test = ttest_ind_from_stats(region.mean(), region.std(ddof=1), 500, *other, equal_var=False, alternative="greater")
    if not test.pvalue < 0.05:
        return "background"
    flanks = values[max(start - 250, 0) : start], values[end : end + 250]
    higher = sum(float(flank.max()) > fold * float(values[start:end].max()) for flank in flanks)
    return ("flat", "one_sided", "two_sided")[higher]


def label_regions(contigs, coverage, centers, background, *, fold=1.25, context=500, excluded=()):
    """The rows, and how many regions each reason leaves out."""
    rows, left_out = [], Counter()
    for chrom, start, end in centers:
        if chrom not in contigs:
            left_out["unknown_contig"] += 1
            continue
        end = max(end, start + 1)
        text, middle = contigs[chrom], (start + end) // 2
        values = coverage.get(chrom)
        first = middle - context // 2
        sequence = text[first : first + context].upper()
        if first < 0 or max(first + context, end) > len(text):
            left_out["contig_end"] += 1
        elif chrom not in coverage:
            left_out["missing_coverage"] += 1
        elif any(name == chrom and a < middle + 250 and b > middle - 250 for name, a, b in excluded):
            left_out["excluded"] += 1
        elif set(sequence) - set("ACGT"):
            left_out["with_n"] += 1
        elif not values[middle - 250 : middle + 250].any():
            left_out["no_coverage"] += 1
        elif values[max(start - 250, 0) : end + 250].max() > 10 * background["mean"]:
            left_out["high_peak"] += 1
        else:
            pattern = classify_region(values, start, end, background, fold)
            occupancy = math.log2((float(values[middle]) + 0.1 * background["mean"]) / (1.1 * background["mean"]))
            rows.append((chrom, first, first + context, sequence, pattern, int("sided" in pattern), occupancy))
    return rows, left_out
