"""The number of sites on each contig, for a run's summary."""

import numpy as np

from genoscan.core.arrays import Integers
from genoscan.tracks.site_batch import SiteBatch


class SiteCountWriter:
    """A writer that keeps only `counts`, of shape (contigs, finders)."""

    def __init__(self, contig_count: int, finder_count: int) -> None:
        self.encoder = _count_sites
        self.counts = np.zeros((contig_count, finder_count), np.int64)

    def append(self, encoded_chunk: tuple[int, Integers]) -> None:
        first_contig, counts = encoded_chunk
        self.counts[first_contig : first_contig + len(counts)] += counts

    def finish(self) -> None:
        pass


def _count_sites(batch: SiteBatch) -> tuple[int, Integers]:
    """Return the chunk's first contig, and the counts from that contig on."""
    first_contig, finder_count = batch.metadata.first_contig, len(batch.finder_sites)
    keys = (batch.sites.contig - first_contig) * finder_count + batch.finder_index
    return first_contig, np.bincount(keys, minlength=len(batch.metadata.names) * finder_count).reshape(-1, finder_count)
