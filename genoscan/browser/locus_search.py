"""What a user types for a locus: a region as `region` takes it, or the name of a gene, transcript or interval."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genoscan.browser.track_config import FLANK, IntervalTrack, Locus, SignalTrack, TrackConfig
from genoscan.core.errors import GenoscanError
from genoscan.core.intervals import Intervals, merge_intervals
from genoscan.genome.contig_names import UNKNOWN_CONTIG, ContigResolver
from genoscan.genome.reference import Genome
from genoscan.genome.regions import parse_region

_MAX_LISTED_LOCI = 3


class SearchResult(NamedTuple):
    locus: Locus
    note: str = ""


def format_locus(locus: Locus, genome: Genome) -> str:
    contig, start, end = locus
    return f"{genome.names[contig]}:{start + 1}-{end}"


def search_locus(text: str, tracks: Sequence[TrackConfig], resolver: ContigResolver) -> SearchResult:
    """A range or a contig's exact name comes first, then a name in a track, then a contig's other spellings."""
    text = text.strip()
    contig_name, colon, _ = text.rpartition(":")
    has_range = bool(colon) and resolver.find_index(contig_name.strip()) != UNKNOWN_CONTIG
    try:
        region = parse_region(text, resolver, "locus")
    except GenoscanError as error:
        if result := _search_name(text, tracks, resolver.genome):
            return result
        if has_range or (colon and text[-1].isdigit()):
            raise
        raise GenoscanError(
            f"no contig, gene or transcript is named {text!r:.60}; give a name from a track, "
            f"or a range like {resolver.genome.names[0]}:1,001-2,000"
        ) from error
    if has_range or text in resolver.genome.contig_indexes:
        return SearchResult(region)
    return _search_name(text, tracks, resolver.genome) or SearchResult(region)


def _search_name(name: str, tracks: Sequence[TrackConfig], genome: Genome) -> SearchResult | None:
    interval_tracks = [track for track in tracks if isinstance(track, IntervalTrack)]
    interval_tracks.sort(key=lambda track: not track.has_exons)  # a table of sites may name the nearest gene
    indexes = [track.name_index for track in interval_tracks if track.name_index and name not in ("", ".")]
    for ignore_version in (False, True):
        for index in indexes:
            contig, start, end = index.find_rows(name, ignore_version)
            if len(contig):
                merged = merge_intervals(Intervals(contig, start, np.maximum(end, start + 1)))
                return _describe_matches(name, merged, genome)
    return None


def _describe_matches(name: str, matches: Intervals, genome: Genome) -> SearchResult:
    loci = [tuple(row) for row in np.column_stack(matches.coordinates)[: _MAX_LISTED_LOCI + 1].tolist()]
    contig, start, end = loci[0]
    margin = max(FLANK, (end - start) // 10)
    locus = _clip_locus((contig, start - margin, end + margin), genome)
    if len(matches) == 1:
        return SearchResult(locus)
    others = ", ".join(format_locus(other, genome) for other in loci[1:])
    return SearchResult(locus, f"{name} has {len(matches):,} loci. This is the first; next are {others}.")


def choose_initial_locus(tracks: Sequence[TrackConfig], genome: Genome) -> Locus:
    """Return the best interval of the first list of sites, else the first values of a signal, else the first contig."""
    by_priority = sorted(tracks, key=lambda track: isinstance(track, SignalTrack))
    loci = (track.initial_locus for track in by_priority if track.initial_locus)
    return _clip_locus(next(loci, (0, 0, int(genome.lengths[0]))), genome)


def _clip_locus(locus: Locus, genome: Genome) -> Locus:
    contig, start, end = locus
    return contig, max(start, 0), min(end, int(genome.lengths[contig]))
