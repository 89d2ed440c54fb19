"""Profiles: each bin's mean over the regions, and the mean that the bins' local composition predicts.

The driver adds the tasks' bins one by one, in order, so that no rounding depends on the chunk size.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.analysis.regions.anchors import BinLayout, expand_anchors, is_minus_strand
from genoscan.analysis.regions.composition import STRATUM_COUNT, CompositionIndex, Strata
from genoscan.analysis.regions.signals import Signal, SpanBatch, Values, average_bins
from genoscan.core.arrays import Floats, Integers, compute_offsets
from genoscan.core.intervals import Intervals
from genoscan.core.jit import kernel
from genoscan.core.paths import wrap_write_errors
from genoscan.engine.interval_job import SequenceBatch
from genoscan.engine.pipeline import NamedWriters
from genoscan.engine.run import Run
from genoscan.genome.fasta_reader import FastaReader
from genoscan.genome.reference import Genome

MAX_BACKGROUND_BASES = 100_000_000
MAX_HEAT_MAP_ROWS = 10_000
MAX_HEAT_MAP_COLUMNS = 400

_BACKGROUND_TILE_SIZE = 4000
_BIN_COST = 4  # the memory of one feature's bin, in bases
_COUNT, _TOTAL, _SQUARES, _EXPECTED = range(4)


class FeatureProfile(NamedTuple):
    """The first four arrays have one entry for each bin."""

    mean: Floats
    standard_error: Floats
    expected: Floats
    region_count: Integers
    name: str
    unit: str
    heat_map: Values  # evenly spaced regions, with neighboring bins averaged if there are many
    total_regions: int


class RegionBins(NamedTuple):
    """What the encoder of a matrix gets."""

    regions: Intervals
    values: list[Values]  # for each feature, (regions, bins)


class _Bins(NamedTuple):
    rows: slice
    values: list[Values]  # for each feature, (spans, bins) from 5' to 3'
    strata: list[Strata]
    encoded_chunks: list[Any]  # for each writer


@dataclass(frozen=True)
class _BinJob:
    signals: Sequence[Signal]
    bin_count: int
    bin_size: int
    reader: FastaReader  # of the whole genome
    skip_masked: bool
    encoders: Sequence[Callable[[RegionBins], Any]]

    @property
    def flank(self) -> int:
        return max(max(signal.read_flank, signal.composition_flank) for signal in self.signals)

    def __call__(self, sequences: SequenceBatch) -> _Bins:
        spans, length = sequences.intervals, self.bin_count * self.bin_size
        codes = sequences.codes.reshape(len(spans), length + 2 * self.flank)
        batch = SpanBatch(spans, length, codes, self.flank, self.reader.take(spans.contig), self.skip_masked)
        values = [signal.compute_bins(batch, self.bin_size) for signal in self.signals]

        index = CompositionIndex.from_codes(sequences.codes)
        strata = {}
        for flank in {signal.composition_flank for signal in self.signals}:
            starts = sequences.offsets[:-1, None] + (np.arange(0, length, self.bin_size) + self.flank - flank)
            local_length = self.bin_size + 2 * flank
            strata[flank] = index.assign_strata(starts.reshape(-1), local_length, local_length).reshape(starts.shape)

        minus_rows = np.flatnonzero(is_minus_strand(spans))
        for matrix in (*values, *strata.values()):
            matrix[minus_rows] = matrix[minus_rows, ::-1]
        encoded_chunks = []
        if self.encoders:
            regions = spans.replace(start=spans.columns["region_start"], end=spans.columns["region_end"])
            encoded_chunks = [encode(RegionBins(regions, values)) for encode in self.encoders]
        feature_strata = [strata[signal.composition_flank] for signal in self.signals]
        return _Bins(sequences.rows, values, feature_strata, encoded_chunks)


def _stream_bins(
    run: Run,
    title: str,
    signals: Sequence[Signal],
    spans: Intervals,
    bin_size: int,
    consume: Callable[[_Bins], Any],
    writers: NamedWriters = (),
) -> None:
    bin_count = int(spans.lengths[0]) // bin_size
    encoders = [writer.encoder for _, writer in writers]
    job = _BinJob(signals, bin_count, bin_size, run.genome.reader, run.skip_masked, encoders)
    run.map_intervals.stream(title, spans, job, consume, job.flank, _BIN_COST * bin_count * len(signals))


def select_background_tiles(genome: Genome, bin_size: int) -> Intervals:
    """Return evenly spaced tiles of whole bins: all of them, or about MAX_BACKGROUND_BASES of a larger genome."""
    tile_size = max(1, _BACKGROUND_TILE_SIZE // bin_size) * bin_size
    first_tiles = compute_offsets(-(-genome.lengths // tile_size))
    selected_count = min(first_tiles[-1], -(-MAX_BACKGROUND_BASES // tile_size))
    tiles = np.arange(selected_count) * first_tiles[-1] // selected_count
    contig = np.searchsorted(first_tiles, tiles, side="right") - 1
    start = (tiles - first_tiles[contig]) * tile_size
    return Intervals(contig, start, start + tile_size)


def _compute_stratum_means(run: Run, signals: Sequence[Signal], bin_size: int) -> list[Floats]:
    """For each signal, (STRATUM_COUNT,): NaN for a stratum without a bin."""
    sums = [np.zeros((STRATUM_COUNT, 2)) for _ in signals]

    def add_bins(bins: _Bins) -> None:
        for feature_sums, values, strata in zip(sums, bins.values, bins.strata, strict=True):
            _add_by_stratum(feature_sums, values.reshape(-1), strata.reshape(-1))

    _stream_bins(run, "Background", signals, select_background_tiles(run.genome, bin_size), bin_size, add_bins)
    return [_divide_counts(feature_sums[:, _TOTAL], feature_sums[:, _COUNT]) for feature_sums in sums]


def compute_profiles(
    run: Run,
    signals: Sequence[Signal],
    regions: Intervals,
    anchors: Integers,
    layout: BinLayout,
    writers: NamedWriters = (),
) -> list[FeatureProfile]:
    """Each region's bins go to `writers`, whose encoders take RegionBins."""
    stratum_means = _compute_stratum_means(run, signals, layout.bin_size)
    sums = [np.zeros((4, layout.bin_count)) for _ in signals]
    shown_count = min(len(regions), MAX_HEAT_MAP_ROWS)
    shown_rows = np.arange(shown_count) * len(regions) // shown_count
    bins_per_column = -(-layout.bin_count // MAX_HEAT_MAP_COLUMNS)
    heat_maps = [np.empty((shown_count, -(-layout.bin_count // bins_per_column)), np.float32) for _ in signals]

    def add_bins(bins: _Bins) -> None:
        shown = slice(*np.searchsorted(shown_rows, (bins.rows.start, bins.rows.stop)))
        for index, values in enumerate(bins.values):
            _add_by_column(sums[index], values, bins.strata[index], stratum_means[index])
            heat_maps[index][shown] = average_blocks(values[shown_rows[shown] - bins.rows.start], bins_per_column)
        for (path, writer), encoded_chunk in zip(writers, bins.encoded_chunks, strict=True):
            with wrap_write_errors(path):
                writer.append(encoded_chunk)

    spans = expand_anchors(regions, anchors, layout.upstream, layout.downstream)
    if writers:
        columns = {"name": regions.columns["name"], "region_start": regions.start, "region_end": regions.end}
        spans = spans.replace(columns=columns)
    _stream_bins(run, "Profiling", signals, spans, layout.bin_size, add_bins, writers)
    for path, writer in writers:
        with wrap_write_errors(path):
            writer.finish()
    return [
        FeatureProfile(*_summarize_columns(feature_sums), signal.name, signal.unit, heat_map, len(regions))
        for signal, feature_sums, heat_map in zip(signals, sums, heat_maps, strict=True)
    ]


def average_blocks(matrix: Values, block_size: int) -> Values:
    """Average each row's columns in blocks, without NaN. The last block may be shorter."""
    block_count = -(-matrix.shape[1] // block_size)
    padded = np.full((len(matrix), block_count * block_size), np.nan, np.float32)
    padded[:, : matrix.shape[1]] = matrix
    return average_bins(padded.reshape(-1), np.arange(len(matrix)) * padded.shape[1], block_count, block_size, None)


def _divide_counts(totals: Floats, counts: Floats) -> Floats:
    return totals / np.where(counts > 0, counts, np.nan)


def _summarize_columns(sums: Floats) -> tuple[Floats, Floats, Floats, Integers]:
    counts = sums[_COUNT]
    mean = _divide_counts(sums[_TOTAL], counts)
    variance = _divide_counts(np.maximum(sums[_SQUARES] - mean * sums[_TOTAL], 0), counts - 1)
    standard_error = np.sqrt(_divide_counts(variance, counts))
    return mean, standard_error, _divide_counts(sums[_EXPECTED], counts), counts.astype(np.int64)


@kernel
def _add_by_stratum(sums: Floats, values: Values, strata: Strata) -> None:
    """`sums` is (strata, 2): the count and the total."""
    for index in range(len(values)):
        if not np.isnan(values[index]):
            sums[strata[index], _COUNT] += 1
            sums[strata[index], _TOTAL] += values[index]


@kernel
def _add_by_column(sums: Floats, values: Values, strata: NDArray[np.int32], stratum_means: Floats) -> None:
    """`sums` is (4, bins); `values` and `strata` are (regions, bins)."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = np.float64(values[row, column])
            if not np.isnan(value):
                expected = stratum_means[strata[row, column]]
                sums[_COUNT, column] += 1
                sums[_TOTAL, column] += value
                sums[_SQUARES, column] += value * value
                # Where the background has no bin of this composition, this one is all that is known of it.
                sums[_EXPECTED, column] += value if np.isnan(expected) else expected
