"""The sequence of some spans and the sites in them, both by position in one array of codes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genoscan.analysis.regions.motif import NO_MOTIF, Motif
from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Integers
from genoscan.core.finder import Finder
from genoscan.core.intervals import Intervals, merge_intervals
from genoscan.engine.site_job import find_span_sites, read_span_sequences
from genoscan.genome.fasta_reader import FastaReader


class SpanSites(NamedTuple):
    codes: Codes
    origins: Integers  # (spans,): position p of span i's contig is at `codes[origins[i] + p]`
    sites: list[Intervals]  # for each finder, as `map_to_codes` returns them


def map_to_codes(intervals: Intervals, span_rows: Integers, spans: Intervals, origins: Integers) -> Intervals:
    """Clip each interval to its span, and return the sorted unions of their positions in the codes."""
    start = np.maximum(intervals.start, spans.start[span_rows]) + origins[span_rows]
    end = np.minimum(intervals.end, spans.end[span_rows]) + origins[span_rows]
    return merge_intervals(Intervals(np.zeros_like(start), start, end))


def search_spans(
    finders: Sequence[Finder], spans: Intervals, reader: FastaReader, skip_masked: bool, motif: Motif | None = None
) -> SpanSites:
    """The spans may overlap, but must lie inside their contigs. With a `motif`, only the sites near it are kept."""
    sequences = read_span_sequences(finders, spans, reader, skip_masked)
    origins = sequences.offsets[:-1] - sequences.start
    finder_sites = []
    for finder in finders:
        if motif is None:
            # The flanks make coverage exact inside the spans, so a long site need not be followed to its ends.
            sites = finder.find_sites(sequences.codes)
            span_rows = np.searchsorted(sequences.offsets, sites.start, side="right") - 1
            sites = Intervals(sites.contig, sites.start - origins[span_rows], sites.end - origins[span_rows])
        else:
            span_rows, sites = find_span_sites(finder, sequences)
            is_near = motif.find_nearest(sites, reader.take(span_rows), skip_masked) != NO_MOTIF
            span_rows, sites = span_rows[is_near], sites.take(is_near)
        finder_sites.append(map_to_codes(sites, span_rows, spans, origins))
    return SpanSites(sequences.codes, origins, finder_sites)
