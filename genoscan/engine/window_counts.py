"""Counts of a scan's windows on each contig."""

from typing import NamedTuple

import numpy as np

from genoscan.core.arrays import Integers
from genoscan.engine.chunks import Chunk


class WindowCounts(NamedTuple):
    first_contig: int
    counts: Integers  # (3, contigs from `first_contig` on): all windows, scored windows, hits


def sum_span_counts(chunk: Chunk, windows: Integers, scored: Integers, hits: Integers) -> WindowCounts:
    """Sum counts that are parallel to the chunk's spans by contig."""
    first_contig = int(chunk.spans.contig[0])
    sums = [np.bincount(chunk.spans.contig - first_contig, counts) for counts in (windows, scored, hits)]
    return WindowCounts(first_contig, np.array(sums, np.int64))


class WindowCounter:
    """A `Writer` that accumulates the WindowCounts that a job returns after its encoded chunks."""

    encoder = staticmethod(WindowCounts._make)

    def __init__(self, contig_count: int) -> None:
        self._counts = np.zeros((3, contig_count), np.int64)
        self.windows, self.scored, self.hits = self._counts

    def append(self, chunk_counts: WindowCounts) -> None:
        first_contig, counts = chunk_counts
        self._counts[:, first_contig : first_contig + counts.shape[1]] += counts

    def finish(self) -> None:
        """There is no output to complete."""
