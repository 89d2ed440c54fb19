"""Read coverage around centers, from one or more bigWigs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genoscan.analysis.nucleosomes.patterns import FLANK, RegionStatistics, Signal, measure_regions
from genoscan.core.arrays import Integers
from genoscan.core.errors import GenoscanError
from genoscan.core.intervals import Intervals, locate_overlaps, merge_intervals
from genoscan.formats.bigwig.reader import BigWigReader


class CoverageBatch(NamedTuple):
    signals: list[Signal]  # the summed coverage, then each file's if there are several
    center_start: Integers  # in each signal
    center_end: Integers

    def measure_signals(self) -> list[RegionStatistics]:
        return [measure_regions(signal, self.center_start, self.center_end) for signal in self.signals]


class Coverage:
    """On a contig that a file has, a base without a value is 0. A contig that any file lacks is missing data."""

    def __init__(self, readers: Sequence[BigWigReader], contig_names: list[str]) -> None:
        self._readers, self._contig_names = readers, contig_names
        self.has_contig = np.logical_and.reduce([reader.has_contig for reader in readers])
        paths = [reader.path for reader in readers]
        self.signal_names = paths if len(paths) == 1 else [" + ".join(paths), *paths]

    def read_batch(self, centers: Intervals) -> CoverageBatch:
        spans = merge_intervals(centers.expand(FLANK))
        signals = []
        for reader in self._readers:
            values, offsets = reader.read(spans)
            self._check_values(reader.path, values, spans, offsets)
            signals.append(np.fmax(values, 0, out=values))
        if len(signals) > 1:
            signals.insert(0, sum(signals[1:], signals[0]))
        span = locate_overlaps(centers, spans)[0]
        shift = offsets[span] - spans.start[span]
        return CoverageBatch(signals, centers.start + shift, centers.end + shift)

    def _check_values(self, path: str, values: Signal, spans: Intervals, offsets: Integers) -> None:
        if np.fmin.reduce(values, initial=0) < 0 or np.fmax.reduce(values, initial=0) == np.inf:
            index = np.argmax(np.isinf(values) | (values < 0))
            row = np.searchsorted(offsets, index, side="right") - 1
            position = f"{self._contig_names[spans.contig[row]]}:{spans.start[row] + index - offsets[row] + 1:,}"
            raise GenoscanError(f"{path} holds {values[index]:g} at {position}; give read coverage, not a log ratio")
