"""Aggregation of windows into fixed bins."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Integers
from genoscan.core.jit import reducing_kernel
from genoscan.tracks.track import Track

BinStatistic = Literal["mean", "max"]


class Binning(NamedTuple):
    size: int
    statistic: BinStatistic
    anchor_offset: int  # from an item's start to the base that determines its bin

    def aggregate_track(self, windows: Track, contig_lengths: Integers) -> Track:
        """`contig_lengths` is parallel to the runs. No bin may have windows in another chunk."""
        max_count = np.minimum(windows.size, windows.size * windows.step // self.size + 2).sum()
        values, (runs, bin_indexes) = np.empty(max_count, np.float32), np.empty((2, max_count), np.int64)
        count = _fill_bins(
            windows.values,
            windows.value_table,
            windows.contig,
            windows.start + self.anchor_offset,
            windows.first,
            windows.size,
            windows.step,
            self.size,
            self.statistic == "max",
            values,
            runs,
            bin_indexes,
        )
        values, runs, bin_indexes = values[:count], runs[:count], bin_indexes[:count]
        contig, start = windows.contig[runs], bin_indexes * self.size
        width = np.minimum(self.size, contig_lengths[runs] - start)
        starts_run = np.ones(count, np.bool_)
        starts_run[1:] = (np.diff(bin_indexes) != 1) | (np.diff(contig) != 0) | (np.diff(width) != 0)
        first = np.flatnonzero(starts_run)
        size = np.diff(first, append=count)
        return Track(windows.metadata, values, contig[first], start[first], first, size, width[first], self.size, 0)


@reducing_kernel
def _fill_bins(
    scores: NDArray,
    value_table: NDArray[np.float32] | None,
    contig: Integers,
    anchor: Integers,
    first: Integers,
    size: Integers,
    step: int,
    bin_size: int,
    is_maximum: bool,
    values: NDArray[np.float32],
    runs: Integers,
    bin_indexes: Integers,
) -> int:
    """For each bin that holds a window, fill its value, one of its runs and its index. Return the bin count."""
    row, total, maximum, count = -1, 0.0, scores.dtype.type(0), 0
    for run in range(len(size)):
        item = 0
        while item < size[run]:
            position = anchor[run] + item * step
            bin_index = position // bin_size
            end_item = min(size[run], item + ((bin_index + 1) * bin_size - position - 1) // step + 1)
            part = scores[first[run] + item : first[run] + end_item]
            if row < 0 or bin_indexes[row] != bin_index or contig[runs[row]] != contig[run]:
                row += 1
                runs[row], bin_indexes[row] = run, bin_index
                total, maximum, count = 0.0, part[0], 0
            if is_maximum:
                for offset in range(len(part)):
                    maximum = part[offset] if part[offset] > maximum else maximum
                values[row] = maximum if value_table is None else value_table[maximum]
            else:
                for offset in range(len(part)):
                    total += part[offset] if value_table is None else value_table[part[offset]]
                count += len(part)
                values[row] = total / count
            item = end_item
    return row + 1
