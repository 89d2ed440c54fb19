"""The task of a search: find the complete sites that a chunk owns, and encode them.

A span owns the sites that overlap it and no earlier span. If such a site is near the end of the sequence that was read,
the task reads further and searches again. The driver therefore merges nothing, and finders are unaware of chunks.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Integers, compute_offsets
from genoscan.core.finder import Finder
from genoscan.core.intervals import Intervals, concatenate_intervals, find_overlaps
from genoscan.engine.chunks import Chunk, ChunkPlan, TaskResult
from genoscan.engine.pipeline import NamedWriters
from genoscan.engine.run import Run
from genoscan.formats.memory import MemoryWriter
from genoscan.formats.site_tables import SiteFormats
from genoscan.genome.fasta_reader import FastaReader
from genoscan.genome.reference import Genome
from genoscan.tracks.segment_finder import SegmentFinder
from genoscan.tracks.site_batch import SiteBatch

_FLANK_GROWTH_FACTOR = 4


def _compute_flank(finders: Sequence[Finder]) -> int:
    """Return the number of bases that are first read on each side of a span."""
    return 3 * max(finder.context for finder in finders) + 1


def plan_sites(genome: Genome, regions: Intervals, finders: Sequence[Finder], chunk_size: int) -> ChunkPlan:
    return ChunkPlan(genome, regions, chunk_size, 2 * _compute_flank(finders))


def optimize_finders(finders: Sequence[Finder], base_count: int) -> list[Finder]:
    """Return equivalent finders, with a threshold filter for each model where `base_count` amortizes one."""
    return [
        finder.add_threshold_filter(base_count) if isinstance(finder, SegmentFinder) else finder for finder in finders
    ]


@dataclass(frozen=True)
class SpanSequences:
    """The sequences `[start, end)` around `spans`, with OUTSIDE between them. Row i of each field is for span i."""

    spans: Intervals
    reader: FastaReader
    skip_masked: bool
    alignment: int
    start: Integers
    end: Integers
    offsets: Integers  # of each sequence in `codes`, then the total size
    codes: Codes


def read_span_sequences(
    finders: Sequence[Finder], spans: Intervals, reader: FastaReader, skip_masked: bool
) -> SpanSequences:
    """Read `spans`, which lie inside their contigs and may overlap, with the flanks that all `finders` need."""
    alignment = int(np.lcm.reduce([finder.alignment for finder in finders]))
    flank = _compute_flank(finders)
    return _read_sequences(spans, reader, skip_masked, alignment, spans.start - flank, spans.end + flank)


def _read_sequences(
    spans: Intervals, reader: FastaReader, skip_masked: bool, alignment: int, start: Integers, end: Integers
) -> SpanSequences:
    start, end = np.maximum(start, 0) // alignment * alignment, np.minimum(end, reader.lengths)
    offsets = compute_offsets((end - start) // alignment + 1) * alignment
    codes = reader.read_codes(start, end, offsets, skip_masked)
    return SpanSequences(spans, reader, skip_masked, alignment, start, end, offsets, codes)


def find_span_sites(
    finder: Finder, sequences: SpanSequences, min_start: Integers | None = None
) -> tuple[Integers, Intervals]:
    """Return each site's span row, and the complete sites that overlap a span, unsorted, in genome coordinates.

    `min_start` holds for each span the position before which none of its sites may start.
    """
    span_rows = np.arange(len(sequences.spans))
    row_parts, site_parts = [], []
    safe_distance = 2 * finder.context
    while True:
        spans, sites = sequences.spans, finder.find_sites(sequences.codes)
        row = np.searchsorted(sequences.offsets, sites.start, side="right") - 1
        shift = (sequences.start - sequences.offsets[:-1])[row]
        sites = sites.replace(contig=spans.contig[row], start=sites.start + shift, end=sites.end + shift)
        is_selected = (sites.start < spans.end[row]) & (sites.end > spans.start[row])
        if min_start is not None:
            is_selected &= sites.start >= min_start[span_rows][row]

        extends_left, extends_right = np.zeros((2, len(spans)), np.bool_)
        extends_left[row[is_selected & (sites.start <= sequences.start[row] + safe_distance)]] = True
        extends_right[row[is_selected & (sites.end >= sequences.end[row] - safe_distance)]] = True
        extends_left &= sequences.start > 0
        extends_right &= sequences.end < sequences.reader.lengths
        is_incomplete = extends_left | extends_right
        is_selected &= ~is_incomplete[row]
        row_parts.append(span_rows[row[is_selected]])
        site_parts.append(sites.take(is_selected))
        if not is_incomplete.any():
            return np.concatenate(row_parts), concatenate_intervals(site_parts)
        sequences, span_rows = _extend_sequences(sequences, extends_left, extends_right), span_rows[is_incomplete]


def _extend_sequences(
    sequences: SpanSequences, extends_left: NDArray[np.bool_], extends_right: NDArray[np.bool_]
) -> SpanSequences:
    """Read the spans that are marked on either side again, with a longer flank on that side."""
    spans, rows = sequences.spans, np.flatnonzero(extends_left | extends_right)
    left_flank = (spans.start - sequences.start) * np.where(extends_left, _FLANK_GROWTH_FACTOR, 1)
    right_flank = (sequences.end - spans.end) * np.where(extends_right, _FLANK_GROWTH_FACTOR, 1)
    # Another search costs the span's length in any case, so a flank of that length at most doubles it.
    right_flank = np.maximum(right_flank, spans.lengths * extends_right)
    start, end = (spans.start - left_flank)[rows], (spans.end + right_flank)[rows]
    reader = sequences.reader.take(rows)
    return _read_sequences(spans.take(rows), reader, sequences.skip_masked, sequences.alignment, start, end)


@dataclass(frozen=True)
class SiteJob:
    """Its counters have the keys `(finder.name, "found")` and `(finder.name, "supported")`."""

    finders: Sequence[Finder]
    skip_masked: bool
    support: Intervals | None  # merged
    encoders: Sequence[Callable[[SiteBatch], Any]]

    def __call__(self, chunk: Chunk) -> TaskResult:
        counters: Counter = Counter()
        sequences = read_span_sequences(self.finders, chunk.spans, chunk.reader, self.skip_masked)
        finder_sites = [find_span_sites(finder, sequences, chunk.previous_end)[1] for finder in self.finders]
        for index, (finder, sites) in enumerate(zip(self.finders, finder_sites, strict=True)):
            counters[finder.name, "found"] = len(sites)
            if self.support is not None:
                finder_sites[index] = sites.take(find_overlaps(sites, self.support))
                counters[finder.name, "supported"] = len(finder_sites[index])
        batch = SiteBatch.from_finder_sites(chunk.metadata, self.finders, finder_sites)
        return TaskResult([encode(batch) for encode in self.encoders], counters)


def stream_sites(
    run: Run, finders: Sequence[Finder], regions: Intervals, writers: NamedWriters, support: Intervals | None = None
) -> Counter:
    """Stream the sites that overlap the merged `regions`, unclipped, to `writers`, whose encoders take a SiteBatch."""
    finders = optimize_finders(finders, int(regions.lengths.sum()))
    job = SiteJob(finders, run.skip_masked, support, [writer.encoder for _, writer in writers])
    return run.stream("Searching", job, plan_sites(run.genome, regions, finders, run.chunk_size), writers)


def collect_sites(run: Run, finders: Sequence[Finder], regions: Intervals) -> pa.Table:
    """Return the sites that overlap the merged `regions`, unclipped and sorted."""
    formats = SiteFormats.from_finders(finders)
    writer = MemoryWriter(formats.build_table, formats.schema)
    stream_sites(run, finders, regions, [("memory", writer)])
    return writer.table
