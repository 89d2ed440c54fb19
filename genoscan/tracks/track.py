"""One chunk's scores, as the encoders receive them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Integers
from genoscan.core.intervals import Intervals
from genoscan.core.jit import nonallocating_kernel
from genoscan.core.scorer import MISSING_INDEX, Direction, ScorerSpec

_MIN_MEAN_SLICE_SIZE = 2000  # for shorter runs, a boolean mask is faster than a slice for each


class ChunkMetadata(NamedTuple):
    chunk_index: int
    first_contig: int
    names: list[str]  # of the contigs from `first_contig` on


class Track(NamedTuple):
    """Gapless runs of items (windows or bins), in order. Item j of run i starts at `start[i] + j * step`.

    With a `value_table`, `values` holds indexes into it, and MISSING_INDEX outside the runs. Without one, it holds the
    scores, and NaN outside the runs.
    """

    metadata: ChunkMetadata
    values: NDArray  # float32, or uint16
    contig: Integers  # (runs,)
    start: Integers  # (runs,)
    first: Integers  # (runs,), the offset of the run in `values`
    size: Integers  # (runs,), its item count
    width: Integers  # (runs,), the bases in each of its items
    step: int
    shift: int  # from an item's start to the bases that hold its value in a format without overlaps
    lengths: NDArray[np.uint8] | None = None  # parallel to `values`; replaces `width`
    value_table: NDArray[np.float32] | None = None  # ascending

    def select_items(self, array: NDArray) -> NDArray:
        """Return the entries of an array parallel to `values` that lie in the runs."""
        if len(self.size) == 1:
            return array[self.first[0] : self.first[0] + self.size[0]]
        if 0 < len(self.size) * _MIN_MEAN_SLICE_SIZE <= len(array):
            ends = self.first + self.size
            return np.concatenate([array[first:end] for first, end in zip(self.first, ends, strict=True)])
        return array[~np.isnan(self.values) if self.value_table is None else self.values != MISSING_INDEX]

    def decode_values(self, values: NDArray) -> NDArray[np.float32]:
        """Convert entries of `values` that lie in the runs to scores."""
        return values if self.value_table is None else self.value_table.take(values)

    def get_scores(self) -> NDArray[np.float32]:
        """Return the score of every item."""
        return self.decode_values(self.select_items(self.values))

    def compute_bounds(self) -> tuple[Integers, Integers]:
        """Return the start and end of every item."""
        start, end = np.empty((2, self.size.sum()), np.int64)
        _fill_bounds(self.start, self.size, self.width, self.step, start, end)
        return start, end if self.lengths is None else start + self.select_items(self.lengths)

    def locate_items(self, offsets: Integers) -> Intervals:
        """Return the intervals of the items at these ascending offsets in `values`."""
        counts = np.diff(np.searchsorted(offsets, self.first), append=len(offsets))
        start = offsets * self.step
        start += np.repeat(self.start - self.first * self.step, counts)
        width = np.repeat(self.width, counts) if self.lengths is None else self.lengths[offsets]
        return Intervals(np.repeat(self.contig, counts), start, start + width)

    def get_display_intervals(self) -> tuple[Integers, Integers]:
        """For bigWig and bedGraph, return the start of each run's first value and the bases that each value covers."""
        return self.start + self.shift, np.minimum(self.width, self.step)


@nonallocating_kernel
def _fill_bounds(
    run_start: Integers, size: Integers, width: Integers, step: int, start: Integers, end: Integers
) -> None:
    row = 0
    for run in range(len(size)):
        starts, ends = start[row:], end[row:]
        origin, item_width = run_start[run], width[run]
        for item in range(size[run]):
            starts[item] = origin + item * step
            ends[item] = origin + item * step + item_width
        row += size[run]


def compute_hit_bounds(
    threshold: float, direction: Direction, value_table: NDArray[np.float32] | None
) -> tuple[np.float32, np.float32] | tuple[np.uint16, np.uint16]:
    """Return `(low, high)`: an entry of `Track.values` passes `threshold` if it is < low or >= high."""
    bound, infinity = np.float32(threshold), np.float32(np.inf)
    bounds = {"higher": (-infinity, bound), "lower": (bound, infinity), "magnitude": (-abs(bound), abs(bound))}
    low, high = bounds[direction]
    low = np.nextafter(low, infinity)
    if value_table is None:
        return low, high
    return np.uint16(np.searchsorted(value_table, low)), np.uint16(np.searchsorted(value_table, high))


class ValueTransform(NamedTuple):
    """Converts scores to the values that bigWig and bedGraph hold."""

    log_scale: bool
    grid: float | None  # a power of two

    @classmethod
    def from_spec(cls, spec: ScorerSpec, exact: bool, averaged_count: int = 1) -> "ValueTransform":
        """A mean of `averaged_count` scores resolves differences that many times finer, and so does its grid."""
        if exact or spec.grid is None:
            return cls(spec.log_scale, None)
        return cls(spec.log_scale, spec.grid / 2 ** (averaged_count - 1).bit_length())

    def transform_scores(self, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        values = self._apply_scale(scores)
        if self.grid is None:
            return values
        rounded = np.rint(np.divide(values, self.grid, dtype=np.float64)) * self.grid
        return (rounded + 0.0).astype(np.float32)  # the sum is never a negative zero

    def transform_track(self, track: Track) -> Track:
        """Return `track` with transformed values: as indexes, if it has them or the grid makes the values few."""
        if track.value_table is not None:
            return track._replace(value_table=self.transform_scores(track.value_table))
        values = self._apply_scale(track.values)
        if self.grid is None or not len(track.size):
            return track._replace(values=values)
        # The extremes, in multiples of the grid.
        low, high = (np.rint(float(extreme.reduce(values)) / self.grid) for extreme in (np.fmin, np.fmax))
        if not high - low < MISSING_INDEX:
            return track._replace(values=self._replace(log_scale=False).transform_scores(values))
        multiples = values / np.float32(self.grid)
        np.rint(multiples, out=multiples)
        multiples -= np.float32(low)
        indexes = np.fmin(multiples, MISSING_INDEX, out=multiples).astype(np.uint16)  # fmin replaces NaN
        value_table = ((low + np.arange(high - low + 1)) * self.grid).astype(np.float32)
        return track._replace(values=indexes, value_table=value_table)

    def _apply_scale(self, scores: NDArray) -> NDArray[np.float32]:
        return np.log10(scores, dtype=np.float64).astype(np.float32) if self.log_scale else scores
