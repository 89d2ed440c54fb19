"""Anchors, and the bins around them."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Integers
from genoscan.core.intervals import Intervals

Anchor = Literal["center", "start", "end"]


class BinLayout(NamedTuple):
    """Bins that tile `[-upstream, downstream)` around an anchor, from 5' to 3'."""

    upstream: int
    downstream: int
    bin_size: int

    @property
    def bin_count(self) -> int:
        return (self.upstream + self.downstream) // self.bin_size

    @property
    def offsets(self) -> Integers:
        return np.arange(-self.upstream, self.downstream, self.bin_size)


def locate_anchors(regions: Intervals, anchor: Anchor) -> Integers:
    """Return a boundary between bases for each region. Without a strand, a region is on the plus strand."""
    if anchor != "center":
        is_left_end = is_minus_strand(regions) == (anchor == "end")
        return np.where(is_left_end, regions.start, regions.end)
    centers = (regions.start + regions.end) // 2
    if "summit" not in regions.columns:
        return centers
    summits = regions.columns["summit"].fill_null(-1).to_numpy()
    return np.where(summits >= 0, summits, centers)


def get_strands(regions: Intervals) -> NDArray[np.int8]:
    return np.zeros(len(regions), np.int8) if regions.strand is None else regions.strand


def is_minus_strand(regions: Intervals) -> NDArray[np.bool_]:
    return get_strands(regions) < 0


def expand_anchors(regions: Intervals, anchors: Integers, upstream: int, downstream: int) -> Intervals:
    """Return `[-upstream, downstream)` along each region's strand. It may extend past a contig's ends."""
    start = anchors - np.where(is_minus_strand(regions), downstream, upstream)
    return Intervals(regions.contig, start, start + upstream + downstream, regions.strand)
