"""The two passes of `label`: one measures the background, and the other labels regions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genoscan.analysis.nucleosomes import patterns
from genoscan.analysis.nucleosomes.coverage import Coverage
from genoscan.analysis.nucleosomes.patterns import (
    MAX_PEAK_RATIO,
    ONE_SIDED,
    PATTERNS,
    REGION_LENGTH,
    Background,
    get_window_start,
)
from genoscan.analysis.nucleosomes.sampling import draw_random_centers
from genoscan.core.alphabet import OUTSIDE, UNKNOWN, decode_letters
from genoscan.core.arrays import Floats, Integers
from genoscan.core.errors import GenoscanError
from genoscan.core.intervals import Intervals, find_overlaps
from genoscan.engine.interval_job import IntervalMapper, SequenceBatch
from genoscan.formats.arrow import build_string_array, to_arrow_array, to_dictionary_array, to_string_array

RANDOM_REGION_COUNT = 200_000
LEFT_OUT_REASONS = (
    "unknown_contig",
    "contig_end",
    "missing_coverage",
    "excluded",
    "with_n",
    "no_coverage",
    "high_peak",
)

_MIN_BACKGROUND_CHUNK_SIZE = 1 << 20  # the random regions hold 100 Mb, however small the genome
_COLUMN_TYPES = {"chrom": pa.string(), "start": pa.int64(), "end": pa.int64(), "sequence": pa.string()}
TILE_SCHEMA = pa.schema(_COLUMN_TYPES | {"pattern": pa.string(), "label": pa.int8(), "occupancy": pa.float32()})
SITE_SCHEMA = pa.schema([*TILE_SCHEMA, ("name", pa.string()), ("strand", pa.string())])

Masks = dict[str, NDArray[np.bool_]]


def build_windows(centers: Intervals, length: int) -> Intervals:
    """Return the intervals whose sequences are read, with their centers as columns."""
    start = get_window_start(centers.start, centers.end, length)
    columns = {**centers.columns, "center_start": centers.start, "center_end": centers.end}
    return centers.replace(start=start, end=start + length, columns=columns)


def _get_centers(windows: Intervals) -> Intervals:
    return Intervals(windows.contig, windows.columns["center_start"], windows.columns["center_end"])


@dataclass(frozen=True)
class RegionFilter:
    """The reasons for leaving a region out that do not depend on its coverage values."""

    contig_lengths: Integers
    has_coverage: NDArray[np.bool_]  # by contig
    excluded: Intervals | None

    def find_invalid_regions(self, batch: SequenceBatch, length: int) -> Masks:
        centers, max_codes = _get_centers(batch.intervals), batch.codes.reshape(-1, length).max(axis=1)
        masks = {
            "contig_end": (max_codes == OUTSIDE) | (centers.end > self.contig_lengths[centers.contig]),
            "missing_coverage": ~self.has_coverage[centers.contig],
        }
        if self.excluded is not None:
            masks["excluded"] = find_overlaps(build_windows(centers, REGION_LENGTH), self.excluded)
        return masks | {"with_n": max_codes == UNKNOWN}


@dataclass(frozen=True)
class _BackgroundJob:
    coverage: Coverage
    region_filter: RegionFilter

    def __call__(self, batch: SequenceBatch) -> Floats:
        """Return (1 + 2 * signals, valid regions): the contig, then each signal's mean and peak."""
        is_invalid = np.logical_or.reduce(list(self.region_filter.find_invalid_regions(batch, REGION_LENGTH).values()))
        centers = _get_centers(batch.intervals).take(~is_invalid)
        statistics = self.coverage.read_batch(centers).measure_signals()
        return np.vstack([centers.contig, *(row for signal in statistics for row in (signal.mean, signal.peak))])


def measure_backgrounds(
    mapper: IntervalMapper, coverage: Coverage, region_filter: RegionFilter, seed: int
) -> list[Background]:
    """Return one for each signal. A contig on which a file has no value at all is then marked as missing."""
    lengths = mapper.genome.lengths
    if lengths.max() < REGION_LENGTH:
        raise GenoscanError(
            f"no contig has the {REGION_LENGTH} bases of a region; give the genome that the coverage is for"
        )
    windows = build_windows(draw_random_centers(lengths, RANDOM_REGION_COUNT, seed), REGION_LENGTH)
    mapper = replace(mapper, chunk_size=max(mapper.chunk_size, _MIN_BACKGROUND_CHUNK_SIZE))
    measurements = np.hstack(mapper("Background", windows, _BackgroundJob(coverage, region_filter)))
    contig, means, peaks = measurements[0].astype(np.int64), measurements[1::2], measurements[2::2]
    if len(contig) < 2:
        raise GenoscanError(
            "nearly every region holds N, is excluded, or lies on a contig that a coverage file lacks; "
            "check the genome, `exclude` and `coverage`"
        )
    # Tools list every contig in a bigWig's header, also in a file that was made for a few.
    has_values = np.array([np.bincount(contig, signal_means, len(lengths)) > 0 for signal_means in means])
    region_filter.has_coverage[has_values.any(axis=0) & ~has_values.all(axis=0)] = False
    is_kept = region_filter.has_coverage[contig]
    backgrounds: list[patterns.Background] = []
    for index in reversed(range(len(means))):  # the files first, so that an error names one of them
        background = patterns.estimate_background(means[index][is_kept], peaks[index][is_kept])
        if background is None:
            name = coverage.signal_names[int(has_values.sum(axis=1).argmin())]
            raise GenoscanError(f"{name} has next to no coverage on the genome; check the file and `exclude`")
        backgrounds.insert(0, background)
    return backgrounds


@dataclass(frozen=True)
class LabelJob:
    coverage: Coverage
    region_filter: RegionFilter
    backgrounds: Sequence[Background]
    contig_names: pa.Array
    fold: float
    context: int
    with_profiles: bool

    def __call__(self, batch: SequenceBatch) -> tuple[pa.Table, Counter]:
        """The counters' keys are reasons, (contig, pattern), (file, later file, label, label), and "profiles"."""
        counters: Counter = Counter()
        masks = self.region_filter.find_invalid_regions(batch, self.context)
        rows = _select_valid_rows(masks, len(batch.intervals), counters)
        coverage = self.coverage.read_batch(_get_centers(batch.intervals).take(rows))
        statistics = coverage.measure_signals()
        summed, background = statistics[0], self.backgrounds[0]
        masks = {"no_coverage": summed.mean == 0, "high_peak": summed.peak > MAX_PEAK_RATIO * background.mean}
        kept = _select_valid_rows(masks, len(rows), counters)

        pairs = zip(statistics, self.backgrounds, strict=True)
        pattern, *file_patterns = (patterns.classify_regions(*pair, self.fold)[kept] for pair in pairs)
        keys, counts = np.unique(batch.intervals.contig[rows[kept]] * len(PATTERNS) + pattern, return_counts=True)
        counters.update(
            {divmod(key, len(PATTERNS)): count for key, count in zip(keys.tolist(), counts.tolist(), strict=True)}
        )
        for (first, first_pattern), (second, second_pattern) in combinations(enumerate(file_patterns), 2):
            label_pairs = 2 * (first_pattern >= ONE_SIDED) + (second_pattern >= ONE_SIDED)
            for label_pair, count in enumerate(np.bincount(label_pairs).tolist()):
                counters[first, second, *divmod(label_pair, 2)] = count
        if self.with_profiles:
            starts = get_window_start(coverage.center_start, coverage.center_end, REGION_LENGTH)[kept]
            is_reversed = (pattern == ONE_SIDED) & (summed.left_peak > summed.right_peak)[kept]
            counters["profiles"] = patterns.sum_profiles(coverage.signals[0], starts, pattern, is_reversed)  # type: ignore[assignment]
        return self._build_table(
            batch, rows[kept], pattern, patterns.compute_occupancy(summed, background)[kept]
        ), counters

    def _build_table(self, batch: SequenceBatch, rows: Integers, pattern: NDArray, occupancy: NDArray) -> pa.Table:
        windows, letters = batch.intervals.take(rows), decode_letters(batch.codes.reshape(-1, self.context)[rows])
        columns = [
            self.contig_names.take(to_arrow_array(windows.contig)),
            to_arrow_array(windows.start),
            to_arrow_array(windows.end),
            build_string_array(np.arange(len(rows) + 1) * self.context, letters.ravel()),
            to_string_array(PATTERNS).take(to_arrow_array(pattern)),
            to_arrow_array((pattern >= ONE_SIDED).astype(np.int8)),
            to_arrow_array(occupancy),
        ]
        if windows.strand is None:
            return pa.Table.from_arrays(columns, schema=TILE_SCHEMA)
        strand = to_dictionary_array("-.+", windows.strand + 1).cast(pa.string())
        return pa.Table.from_arrays([*columns, windows.columns["name"], strand], schema=SITE_SCHEMA)


def _select_valid_rows(masks: Masks, row_count: int, counters: Counter) -> Integers:
    """Count each other row under its first reason."""
    is_valid = np.ones(row_count, np.bool_)
    for reason, mask in masks.items():
        counters[reason] = int(np.count_nonzero(is_valid & mask))
        is_valid &= ~mask
    return np.flatnonzero(is_valid)
