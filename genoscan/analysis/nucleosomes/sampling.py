"""The centers of the regions to label: tiles, sites, or random draws for the background."""

from collections.abc import Iterator

import numpy as np

from genoscan.analysis.nucleosomes.patterns import REGION_LENGTH
from genoscan.core.arrays import Integers, compute_offsets
from genoscan.core.intervals import Intervals

TILE_CENTER_LENGTH = 20

_TILE_BATCH_SIZE = 1 << 18


def generate_tile_centers(contig_lengths: Integers, step: int) -> Iterator[Intervals]:
    """Yield the centers of the regions that start at multiples of `step` and lie inside their contig."""
    offsets = compute_offsets(np.maximum((contig_lengths - REGION_LENGTH) // step + 1, 0))
    for first in range(0, offsets[-1], _TILE_BATCH_SIZE):
        yield _locate_centers(np.arange(first, min(first + _TILE_BATCH_SIZE, offsets[-1])), offsets, step)


def draw_random_centers(contig_lengths: Integers, count: int, seed: int) -> Intervals:
    """Every region that lies inside a contig is equally likely, and may be drawn again."""
    offsets = compute_offsets(np.maximum(contig_lengths - REGION_LENGTH + 1, 0))
    return _locate_centers(np.sort(np.random.default_rng(seed).integers(offsets[-1], size=count)), offsets, 1)


def get_site_centers(sites: Intervals) -> Intervals:
    """Return the centers in the order of their midpoints. A peak's center is a tile's, around its summit."""
    summit = sites.columns["summit"].fill_null(-1).to_numpy()
    summit_start = summit - TILE_CENTER_LENGTH // 2
    start = np.where(summit >= 0, summit_start, sites.start)
    # An empty site stands for the base that follows it.
    end = np.where(summit >= 0, summit_start + TILE_CENTER_LENGTH, np.maximum(sites.end, sites.start + 1))
    centers = sites.replace(start=start, end=end, columns={"name": sites.columns["name"]})
    return centers.take(np.lexsort((start, end, (start + end) // 2, sites.contig)))


def _locate_centers(indexes: Integers, contig_offsets: Integers, step: int) -> Intervals:
    """`indexes` count the regions of all contigs; `contig_offsets` is each contig's first."""
    contig = np.searchsorted(contig_offsets, indexes, side="right") - 1
    start = (indexes - contig_offsets[contig]) * step + (REGION_LENGTH - TILE_CENTER_LENGTH) // 2
    return Intervals(contig, start, start + TILE_CENTER_LENGTH)
