"""Elements (segments, near the motif if there is one), and the table that pairs them with genes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genoscan.analysis.regions.anchors import get_strands
from genoscan.analysis.regions.motif import NO_MOTIF, Motif
from genoscan.core.arrays import Floats, concatenate_ranges
from genoscan.core.intervals import Intervals, find_overlaps, locate_overlaps, merge_intervals
from genoscan.engine.run import Run
from genoscan.engine.site_job import collect_sites
from genoscan.formats.arrow import format_tab_lines, to_arrow_array, to_dictionary_array
from genoscan.genome.contig_names import ContigResolver
from genoscan.genome.reference import Genome
from genoscan.tracks.segment_finder import SegmentFinder

MAX_SEQUENCE_LENGTH = 10_000  # a longer element's sequence is null, since each of its many genes would repeat it

# From this `max_gap` on, segments can chain for megabases, which each promoter's search would read anew.
_MIN_CHAINING_GAP = 1000
_SHARED_READ_CONTEXTS = 6  # promoters this many of the finder's contexts apart would be read twice


def find_elements(run: Run, finder: SegmentFinder, promoters: Intervals, motif: Motif | None) -> Intervals:
    """Return the sorted, unclipped elements that overlap `promoters`, with `find`'s columns and `motif_start`."""
    searched = merge_intervals(promoters, _SHARED_READ_CONTEXTS * finder.context)
    if finder.rule.max_gap >= _MIN_CHAINING_GAP:
        searched = run.genome.to_intervals().take(np.unique(promoters.contig))
    table = collect_sites(run, [replace(finder, has_statistics=True)], searched)
    is_listed = pc.less_equal(pc.binary_length(table["sequence"]), MAX_SEQUENCE_LENGTH)
    table = table.drop_columns("sequence").append_column("sequence", pc.if_else(is_listed, table["sequence"], None))
    segments = ContigResolver(run.genome).resolve_table(table, "segments")
    segments = segments.take(find_overlaps(segments, merge_intervals(promoters)))
    motif_starts = np.full(len(segments), NO_MOTIF)
    if motif is not None:
        motif_starts = motif.find_nearest(segments, run.genome.reader.take(segments.contig), run.skip_masked)
    segments = segments.replace(columns={**segments.columns, "motif_start": motif_starts})
    return segments if motif is None else segments.take(motif_starts != NO_MOTIF)


def build_element_table(elements: Intervals, promoters: Intervals, bases: Intervals, genome: Genome) -> pa.Table:
    """Return a row for each element and each transcription start in whose promoter it lies, by descending area."""
    first_rows, counts = locate_overlaps(promoters, elements)
    element_rows = concatenate_ranges(first_rows, counts)
    parts = promoters.take(np.repeat(np.arange(len(promoters)), counts))
    start_rows, first_bases = parts.columns["start_row"], parts.columns["first_base"]
    nearest_bases = np.clip(first_bases, elements.start[element_rows], elements.end[element_rows] - 1)
    distances = (nearest_bases - first_bases) * get_strands(bases)[start_rows]

    areas = elements.columns["area"].to_numpy()[element_rows]
    order = np.lexsort((np.abs(distances), start_rows, element_rows, -areas))
    # Both parts of a promoter on a small circle may reach one element; the nearer one comes first.
    is_first = (np.diff(element_rows[order], prepend=-1) != 0) | (np.diff(start_rows[order], prepend=-1) != 0)
    order = order[is_first]
    rows, starts = elements.take(element_rows[order]), bases.take(start_rows[order])
    motif_starts = rows.columns["motif_start"]
    columns = {
        "chrom": to_dictionary_array(genome.names, rows.contig).cast(pa.string()),
        "start": to_arrow_array(rows.start),
        "end": to_arrow_array(rows.end),
        "score": rows.columns["score"].cast(pa.float32()),
        "gene": starts.columns["name"],
        "strand": to_dictionary_array("-.+", get_strands(starts) + 1).cast(pa.string()),
        "tss_distance": to_arrow_array(distances[order]),
        "motif_start": to_arrow_array(motif_starts, motif_starts == NO_MOTIF),
        "sequence": rows.columns["sequence"],
        "area": rows.columns["area"],
    }
    return pa.table(columns)


def format_bed_lines(table: pa.Table, normalize_score: Callable[[NDArray], Floats]) -> bytes:
    """Return the rows as BED6, named after their genes and sorted by position."""
    table = table.drop_columns("sequence").sort_by([("chrom", "ascending"), ("start", "ascending")])
    if not len(table):
        return b""
    names = pc.replace_substring_regex(table["gene"], r"\s+", "_")  # BED's fields end at white space
    scores = np.rint(1000 * np.clip(normalize_score(table["score"].to_numpy()), 0, 1)).astype(np.int64)
    columns = [table["chrom"], table["start"], table["end"], pc.if_else(pc.equal(names, ""), ".", names)]
    arrays = [column.combine_chunks() for column in columns]
    return format_tab_lines([*arrays, to_arrow_array(scores), table["strand"].combine_chunks()])
