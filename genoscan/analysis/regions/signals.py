"""What a profile shows: the value of a model, a structure or a bigWig at each base, averaged in bins."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from genoscan.analysis.regions.span_sites import search_spans
from genoscan.core.alphabet import OUTSIDE, Codes
from genoscan.core.arrays import Index, Integers
from genoscan.core.finder import Finder
from genoscan.core.intervals import Intervals
from genoscan.core.jit import kernel
from genoscan.core.scorer import MISSING_INDEX, Scorer, SupportsValueIndexes
from genoscan.formats.bigwig.reader import BigWigReader
from genoscan.genome.fasta_reader import FastaReader

Values = NDArray[np.float32]

MIN_COMPOSITION_FLANK = 50


class SpanBatch(NamedTuple):
    """Spans of one length, which may extend past their contigs' ends."""

    spans: Intervals
    length: int
    codes: Codes  # (spans, flank + length + flank)
    flank: int
    reader: FastaReader  # row i reads the contig of span i
    skip_masked: bool


class Signal(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def unit(self) -> str:
        """For an axis label."""

    @property
    def composition_flank(self) -> int:
        """The bases on each side of a bin that count toward its local composition."""

    @property
    def read_flank(self) -> int:
        """The bases on each side of a span that `compute_bins` needs in `codes`."""

    def compute_bins(self, batch: SpanBatch, bin_size: int) -> Values:
        """(spans, bins), from left to right: the mean of the bases that have a value, or NaN."""


@dataclass(frozen=True)
class ModelSignal:
    """The values of an exact bigWig of the scorer."""

    scorer: Scorer
    name: str
    is_absolute: bool = False

    @property
    def unit(self) -> str:
        return "log10 score" if self.scorer.spec.log_scale else "absolute score" if self.is_absolute else "score"

    @property
    def composition_flank(self) -> int:
        return max(MIN_COMPOSITION_FLANK, self.scorer.spec.window // 2)

    @property
    def read_flank(self) -> int:
        spec = self.scorer.spec
        return spec.window + spec.context + 3 * spec.step

    def compute_bins(self, batch: SpanBatch, bin_size: int) -> Values:
        spec, step = self.scorer.spec, self.scorer.spec.step
        row_count, row_length = batch.codes.shape
        # Windows start at multiples of `step` on the contig, so each row is cut to whole steps from such a position.
        shifts = (batch.flank - batch.spans.start) % step
        aligned_length = (row_length - step + 1) // step * step
        codes = batch.codes
        if step > 1:
            codes = sliding_window_view(codes, aligned_length, axis=1)[np.arange(row_count), shifts]
        first_bases = np.arange(row_count) * aligned_length + batch.flank - shifts - spec.display_offset
        bin_count = batch.length // bin_size
        if step == 1 and isinstance(self.scorer, SupportsValueIndexes):
            indexed = self.scorer.compute_value_indexes(codes.reshape(-1))
            if indexed is not None:
                value_table = np.full(MISSING_INDEX + 1, np.nan, np.float32)
                value_table[: len(indexed.value_table)] = self._transform_scores(indexed.value_table)
                return average_bins(indexed.indexes, first_bases, bin_count, bin_size, value_table)
        scores = self._transform_scores(self.scorer.score(codes.reshape(-1)).values)
        if step > 1:
            base_values = np.full((len(scores), step), np.nan, np.float32)
            base_values[:, : spec.window] = scores[:, None]
            scores = base_values.reshape(-1)
        return average_bins(scores, first_bases, bin_count, bin_size, None)

    def _transform_scores(self, scores: Values) -> Values:
        scores = np.abs(scores) if self.is_absolute else scores
        return np.log10(scores) if self.scorer.spec.log_scale else scores


@dataclass(frozen=True)
class StructureSignal:
    """1 inside a site, else 0."""

    finder: Finder
    name: str
    unit = "site coverage (fraction)"
    composition_flank = MIN_COMPOSITION_FLANK
    read_flank = 0

    def compute_bins(self, batch: SpanBatch, bin_size: int) -> Values:
        spans = batch.spans
        start, end = (np.clip(bound, 0, batch.reader.lengths) for bound in (spans.start, spans.end))
        span_sites = search_spans([self.finder], Intervals(spans.contig, start, end), batch.reader, batch.skip_masked)
        sites = span_sites.sites[0]
        span_rows = np.searchsorted(start + span_sites.origins, sites.start, side="right") - 1
        row_starts = np.arange(len(spans)) * batch.length
        shifts = (row_starts - spans.start - span_sites.origins)[span_rows]
        is_outside = batch.codes[:, batch.flank : batch.flank + batch.length] == OUTSIDE
        values = np.zeros(is_outside.size, np.float32)
        values[is_outside.reshape(-1)] = np.nan
        _fill_ranges(values, sites.start + shifts, sites.end + shifts)
        return average_bins(values, row_starts, batch.length // bin_size, bin_size, None)


@dataclass(frozen=True)
class TrackSignal:
    reader: BigWigReader
    name: str
    unit = "track value"
    composition_flank = MIN_COMPOSITION_FLANK
    read_flank = 0

    def compute_bins(self, batch: SpanBatch, bin_size: int) -> Values:
        values, offsets = self.reader.read(batch.spans)
        return average_bins(values, offsets[:-1], batch.length // bin_size, bin_size, None)


@kernel
def _fill_ranges(values: Values, start: Integers, end: Integers) -> None:
    for row in range(len(start)):
        values[start[row] : end[row]] = 1


@kernel
def average_bins(
    values: NDArray, first_indexes: Integers, bin_count: int, bin_size: int, value_table: Values | None
) -> Values:
    """(rows, bin_count): the means, without NaN, of consecutive bins from each of `first_indexes`.

    With a `value_table`, `values` are indexes into it.
    """
    means = np.empty((len(first_indexes), bin_count), np.float32)
    for row in range(len(first_indexes)):
        for column in range(bin_count):
            first = Index(first_indexes[row] + column * bin_size)
            total, count = 0.0, bin_size
            for index in range(first, first + Index(bin_size)):
                total += values[index] if value_table is None else value_table[values[index]]
            if np.isnan(total):  # rare, so the common loop has no test
                total, count = 0.0, 0
                for index in range(first, first + Index(bin_size)):
                    value = values[index] if value_table is None else value_table[values[index]]
                    if not np.isnan(value):
                        total += value
                        count += 1
            means[row, column] = total / count
    return means
