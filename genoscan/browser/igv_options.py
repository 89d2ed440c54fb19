"""The configuration of igv.js for a snapshot."""

import html
from typing import Any

from genoscan.browser.colors import NEGATIVE_COLOR, format_color
from genoscan.browser.snapshot import Snapshot
from genoscan.browser.track_config import IntervalTrack, Locus, SignalTrack, TrackConfig
from genoscan.core.arrays import compute_offsets
from genoscan.genome.reference import Genome

Options = dict[str, Any]


def build_browser_options(snapshot: Snapshot, title: str, locus: Locus) -> Options:
    base_url = f"/{snapshot.id}"
    reference: Options = {"id": title, "name": title, "wholeGenomeView": False}
    reference |= {"fastaURL": f"{base_url}/genome.fa", "indexURL": f"{base_url}/genome.fa.fai"}
    if format_aliases(snapshot.genome):
        reference["aliasURL"] = f"{base_url}/aliases.txt"
    tracks = [_build_track_options(track, f"{base_url}/tracks/{index}") for index, track in enumerate(snapshot.tracks)]
    return {
        "baseUrl": base_url,
        "reference": reference,
        "locus": build_locus_options(locus, snapshot.genome),
        "tracks": tracks,
        "flanking": 0,
        "showIdeogram": False,
        "loadDefaultGenomes": False,
        "search": False,
        "queryParametersSupported": False,
    }


def build_locus_options(locus: Locus, genome: Genome) -> Options:
    contig, start, end = locus
    return {"chr": genome.names[contig], "start": start, "end": end}


def format_fasta_index(genome: Genome) -> str:
    """The bases are served end to end, whatever file they come from, and this index describes them as FASTA."""
    rows = zip(genome.names, genome.lengths.tolist(), compute_offsets(genome.lengths).tolist(), strict=False)
    return "".join(f"{name}\t{length}\t{offset}\t{length}\t{length}\n" for name, length, offset in rows)


def format_aliases(genome: Genome) -> str:
    """igv.js reads the contig names inside a bigWig as Latin-1."""
    return "".join(f"{name}\t{name.encode().decode('latin-1')}\n" for name in genome.names if not name.isascii())


def _build_track_options(track: TrackConfig, url: str) -> Options:
    # igv.js reads a track's name as HTML.
    options: Options = {"name": html.escape(track.label, quote=False), "color": f"rgb({format_color(track.color)})"}
    if isinstance(track, SignalTrack):
        options |= {"type": "wig", "format": "bigwig", "url": url, "height": 110}
        options |= {"altColor": f"rgb({format_color(NEGATIVE_COLOR)})"}
        options |= {"min": track.limits[0], "max": track.limits[1]} if track.limits else {"autoscale": True}
    elif isinstance(track, IntervalTrack):
        if track.path:
            options |= {"format": "bigbed", "url": url}
        else:
            options["features"] = []
        options |= {"type": "annotation", "displayMode": "EXPANDED", "autoHeight": True, "maxHeight": 2000}
        options |= {"popupFields": track.popup_fields, "showNames": track.name_index is not None}
        options |= {"minHeight": 44, "expandedRowHeight": 30 if track.name_index else 18}
    return options
