"""Transcription starts and their promoters, which wrap around the origin of a circular contig."""

from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genoscan.analysis.regions.anchors import expand_anchors, locate_anchors
from genoscan.core.arrays import Integers
from genoscan.core.errors import GenoscanError
from genoscan.core.intervals import Intervals, concatenate_intervals
from genoscan.formats.arrow import to_arrow_array
from genoscan.genome.contig_names import UNKNOWN_CONTIG, ContigResolver
from genoscan.genome.reference import Genome
from genoscan.genome.regions import clip_intervals


class ExcludedTranscripts(msgspec.Struct):
    without_strand: int
    on_unknown_contigs: int
    past_contig_end: int


class TranscriptionStarts(NamedTuple):
    """One row for each gene and distinct start, sorted."""

    bases: Intervals  # the first transcribed base, with its strand and the columns `name` and `is_circular`
    excluded: ExcludedTranscripts


def locate_transcription_starts(transcripts: pa.Table, resolver: ContigResolver, source: str) -> TranscriptionStarts:
    is_minus = pc.equal(transcripts["strand"], "-").to_numpy()
    if not (is_minus | pc.equal(transcripts["strand"], "+").to_numpy()).any():
        raise GenoscanError(f"{source} has no gene with a strand; give + or - (in BED, in the sixth column)")
    first_bases = np.where(is_minus, transcripts["end"].to_numpy() - 1, transcripts["start"].to_numpy())
    is_circular = np.zeros(len(transcripts), np.bool_)
    if "is_circular" in transcripts.column_names:
        # GFF3 continues the coordinates of a feature that crosses the origin past the contig's length.
        is_circular = transcripts["is_circular"].to_numpy()
        chroms = transcripts["chrom"].filter(is_circular).combine_chunks().dictionary_encode()
        contigs = resolver.resolve_names(chroms.dictionary.to_pylist(), source)[chroms.indices.to_numpy()]
        lengths, positions = resolver.genome.lengths[contigs], first_bases[is_circular]
        first_bases[is_circular] = np.where(positions < 2 * lengths, positions % lengths, positions)

    columns = {name: transcripts[name] for name in ("chrom", "strand")}
    columns |= {"start": to_arrow_array(first_bases), "end": to_arrow_array(first_bases + 1)}
    bases = resolver.resolve_batch(pa.table(columns), source)
    resolver.check_resolved(source)
    is_resolved = bases.contig != UNKNOWN_CONTIG
    is_kept = is_resolved & (bases.strand != 0)
    if not is_kept.any():
        raise GenoscanError(f"{source} has no gene with a strand on the genome's contigs; give + or -")
    report = resolver.reports[source]
    excluded = ExcludedTranscripts(
        int((is_resolved & ~is_kept).sum()), report.unknown_contig_rows, report.past_end_rows
    )

    keys: dict[str, Any] = {
        "contig": bases.contig,
        "start": bases.start,
        "strand": bases.strand,
        "is_circular": is_circular,
    }
    table = pa.table({name: to_arrow_array(key) for name, key in keys.items()} | {"name": transcripts["name"]})
    table = table.filter(to_arrow_array(is_kept)).group_by(table.column_names, use_threads=False).aggregate([])
    table = table.sort_by([(name, "ascending") for name in table.column_names])
    contig, start, strand, is_circular = (table[name].to_numpy() for name in keys)
    columns = {"name": table["name"].combine_chunks(), "is_circular": is_circular}
    return TranscriptionStarts(Intervals(contig, start, start + 1, strand, columns), excluded)


def build_promoters(bases: Intervals, upstream: int, downstream: int, genome: Genome) -> Intervals:
    """Return the non-empty parts of the promoters: one each, or two where a promoter crosses a circle's origin.

    The column `start_row` is the row in `bases`. `first_base` is its position, moved by the contig's length for a part
    beyond the origin, so that differences from it are distances along the circle.
    """
    promoters = expand_anchors(bases, locate_anchors(bases, "start"), upstream, downstream)
    circular_rows = np.flatnonzero(bases.columns["is_circular"])
    parts = []
    for turn, rows in ((0, np.arange(len(bases))), (-1, circular_rows), (1, circular_rows)):
        part = promoters.take(rows)
        shift = turn * genome.lengths[part.contig]
        columns: dict[str, Integers] = {"start_row": rows, "first_base": bases.start[rows] + shift}
        parts.append(part.replace(start=part.start + shift, end=part.end + shift, columns=columns))
    clipped = clip_intervals(concatenate_intervals(parts), genome)
    return clipped.take(clipped.lengths > 0)
