"""Observed and expected hits of regions, from the hit rates of their strata."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from genoscan.analysis.regions.background import (
    FIRST_HITS,
    MAX_REGION_LENGTH,
    MIN_COMPOSITION_LENGTH,
    NO_CLASS,
    OVERLAPPING_PAIRS,
    WINDOWS,
    StratumCounts,
    count_strata,
)
from genoscan.analysis.regions.composition import ALL_UNKNOWN, CPG_LEVELS, GC_LEVELS, MAX_CPG_LENGTH, STRATUM_SHAPE
from genoscan.analysis.regions.fold_statistic import BinomialCount, compare_rates
from genoscan.analysis.regions.motif import Motif
from genoscan.core.arrays import Floats, Integers
from genoscan.core.finder import Finder
from genoscan.core.intervals import Intervals, merge_intervals
from genoscan.engine.run import Run

_COMMON_LENGTH = 500  # at which the CpG levels of different length classes are compared
_MIN_VARIANCE_RATIO = 0.1  # strata whose rates are all 0 or 1 must not pass for an exact expectation
_MIN_REGIONS_FOR_GAIN = 10  # with fewer, such agreement is likely to be chance, so stratifying earns no precision


class FeatureEnrichment(msgspec.Struct):
    """One row of `enrich`'s table. The test's fields are None if no region is tested."""

    feature: str
    region_count: int
    tested_count: int
    observed: int
    expected: float
    fold: float | None = None
    fold_low: float | None = None
    fold_high: float | None = None
    p_value: float | None = None


class UntestedCounts(msgspec.Struct):
    """Regions that are not tested, by cause."""

    too_long: int
    without_known_base: int
    without_background: int

    def describe_causes(self) -> str:
        causes = {
            f"longer than {MAX_REGION_LENGTH:,} bases": self.too_long,
            "without a known base": self.without_known_base,
            "without a window of the same composition elsewhere in the genome": self.without_background,
        }
        return ", ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)


class Enrichment(NamedTuple):
    features: list[FeatureEnrichment]
    is_tested: NDArray[np.bool_]  # for each region
    untested: UntestedCounts
    background_windows: int  # in the tested regions' strata


class _Cells(NamedTuple):
    """One row for each length class and stratum that has tested regions."""

    region_counts: Integers
    background: Integers  # (cells, FIRST_HITS + features)
    length_classes: Integers
    compositions: Integers  # equal for the cells of different length classes that draw on the same sequence


def merge_overlapping(regions: Intervals) -> Intervals:
    """Join the regions that share a base, so that none counts twice. Those that only touch stay apart."""
    return merge_intervals(regions, max_gap=-1)


def measure_enrichment(
    run: Run,
    finders: Sequence[Finder],
    regions: Intervals,
    excluded: Intervals | None = None,
    motif: Motif | None = None,
) -> Enrichment:
    """Compare the sorted, disjoint `regions` with the genome outside `excluded`, which defaults to them."""
    counts = count_strata(run, finders, regions, regions if excluded is None else excluded, motif)
    is_too_long = counts.length_classes == NO_CLASS
    is_unknown = np.unravel_index(counts.strata, STRATUM_SHAPE)[1] == ALL_UNKNOWN
    cells, region_cells = _collect_cells(counts, ~is_too_long & ~is_unknown)
    is_tested = region_cells >= 0
    features = []
    for index, finder in enumerate(finders):
        region_hits = np.bincount(region_cells[is_tested], counts.hits[is_tested, index], len(cells.region_counts))
        features.append(_compare_feature(finder.name, len(regions), cells, region_hits, index))
    without_background = ~is_tested & ~is_too_long & ~is_unknown
    untested = UntestedCounts(*(int(mask.sum()) for mask in (is_too_long, is_unknown, without_background)))
    return Enrichment(features, is_tested, untested, int(cells.background[:, WINDOWS].sum()))


def _collect_cells(counts: StratumCounts, is_eligible: NDArray[np.bool_]) -> tuple[_Cells, Integers]:
    """Return the cells that have a background, and each region's cell or -1."""
    keys = np.column_stack((counts.length_classes, counts.strata))[is_eligible]
    keys, eligible_cells, region_counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    length_classes, strata = keys.T
    background = np.zeros((len(keys), FIRST_HITS + counts.hits.shape[1]), np.int64)
    for length_class, table in enumerate(counts.tables):
        is_member = length_classes == length_class
        background[is_member] = _look_up_background(table, strata[is_member])

    lengths = np.clip(np.array(counts.window_lengths, int)[length_classes], MIN_COMPOSITION_LENGTH, MAX_CPG_LENGTH)
    other_levels, cpg_levels = np.divmod(strata, CPG_LEVELS)
    common_cpg_levels = np.rint(cpg_levels * np.sqrt(_COMMON_LENGTH / lengths)).astype(int)
    compositions = other_levels * CPG_LEVELS + common_cpg_levels

    has_background = background[:, WINDOWS] > 0
    region_cells = np.full(len(is_eligible), -1)
    region_cells[is_eligible] = np.where(has_background, np.cumsum(has_background) - 1, -1)[eligible_cells.ravel()]
    columns = (region_counts, background, length_classes, compositions)
    return _Cells(*(column[has_background] for column in columns)), region_cells


def _look_up_background(table: Integers, strata: Integers) -> Integers:
    """Return each stratum's row. An empty stratum gets the sum of those one step away in G+C and CpG."""
    _, _, gc_levels, cpg_levels = np.unravel_index(strata, STRATUM_SHAPE)
    pooled = np.zeros_like(table[strata])
    for gc_step, cpg_step in product((-1, 0, 1), repeat=2):
        gc_level, cpg_level = gc_levels + gc_step, cpg_levels + cpg_step
        is_valid = (gc_level >= 0) & (gc_level < GC_LEVELS) & (cpg_level >= 0) & (cpg_level < CPG_LEVELS)
        pooled[is_valid] += table[strata[is_valid] + gc_step * CPG_LEVELS + cpg_step]
    # Neighboring windows fall into neighboring strata, so the pooled ones repeat each other more than their pairs say.
    pooled[:, OVERLAPPING_PAIRS] = np.minimum(3 * pooled[:, OVERLAPPING_PAIRS], pooled[:, WINDOWS] ** 2)
    return np.where(table[strata, WINDOWS, None] > 0, table[strata], pooled)


def _compare_feature(
    name: str, region_count: int, cells: _Cells, region_hits: NDArray, index: int
) -> FeatureEnrichment:
    tested_count, observed = int(cells.region_counts.sum()), int(region_hits.sum())
    if not tested_count:
        return FeatureEnrichment(name, region_count, 0, 0, 0.0)
    rates = cells.background[:, FIRST_HITS + index] / cells.background[:, WINDOWS]
    expected = float(np.sum(cells.region_counts * rates))
    region_size, background_size = _estimate_effective_sizes(cells, region_hits, rates)
    test = compare_rates(
        BinomialCount(observed / tested_count, region_size), BinomialCount(expected / tested_count, background_size)
    )
    return FeatureEnrichment(name, region_count, tested_count, observed, expected, *test)


def _estimate_effective_sizes(cells: _Cells, region_hits: NDArray, rates: Floats) -> tuple[float, float]:
    """Return the sizes of two unstratified samples whose rates would vary as the observed and the expected do.

    Each cell's variance comes from its regions and windows together, as in the Mantel-Haenszel test, so a cell whose
    few windows all agree does not count as certain.
    """
    region_counts, tested_count = cells.region_counts, cells.region_counts.sum()
    independent_windows = cells.background[:, WINDOWS].astype(float) ** 2 / cells.background[:, OVERLAPPING_PAIRS]
    sizes = region_counts + independent_windows
    pooled_rates = (region_hits + rates * independent_windows) / sizes
    overall_rate = np.average(pooled_rates, weights=region_counts)
    variances = pooled_rates * (1 - pooled_rates) * sizes / (sizes - 1)
    overall_variance = overall_rate * (1 - overall_rate)
    min_ratio = np.clip(_MIN_REGIONS_FOR_GAIN / tested_count, _MIN_VARIANCE_RATIO, 1)
    if overall_variance <= 0:  # no hit anywhere, or nothing but hits
        variance_ratios = np.ones_like(variances)
    elif (mean_variance := np.average(variances, weights=region_counts)) < min_ratio * overall_variance:
        variance_ratios = (variances - mean_variance) / overall_variance + min_ratio
    else:
        variance_ratios = variances / overall_variance
    region_variance = np.sum(region_counts * variance_ratios)
    expected_variance = _combine_variances(cells, region_counts**2 * variance_ratios / independent_windows)
    return float(tested_count**2 / region_variance), float(tested_count**2 / expected_variance)


def _combine_variances(cells: _Cells, variances: Floats) -> float:
    """Windows of one composition and different lengths cover the same sequence, so their errors add linearly."""
    keys = np.column_stack((cells.compositions, cells.length_classes))
    keys, groups = np.unique(keys, axis=0, return_inverse=True)
    deviations = np.sqrt(np.bincount(groups.ravel(), variances))
    return float(np.sum(np.bincount(keys[:, 0], deviations) ** 2))
