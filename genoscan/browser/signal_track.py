"""A bigWig as a track: its scale, a locus with data, and its contigs under the genome's names."""

import math
import os
from pathlib import Path

from genoscan.browser.track_config import FLANK, SignalTrack
from genoscan.core.paths import PathLike
from genoscan.formats.bigwig.header import ValueSummary, find_first_section, open_bigwig, read_header
from genoscan.formats.bigwig.renaming import create_patch
from genoscan.genome.contig_names import ContigResolver

_VALUES_IN_VIEW = 200
_MAX_STANDARD_DEVIATIONS = 10


def prepare_signal_track(path: PathLike, source_name: str, resolver: ContigResolver) -> SignalTrack:
    with open_bigwig(path) as stream:
        header = read_header(stream, path)
        lengths = header.contig_lengths
        indexes = {name: index for index, name in resolver.match_lengths(lengths, os.fspath(path)).items()}
        section = find_first_section(stream, header, indexes, path)
        file_size = stream.seek(0, os.SEEK_END)

    track = SignalTrack(source_name=source_name, path=Path(path).absolute(), limits=_choose_limits(header.summary))
    if section:
        value_span = (section.end - section.start) // max(section.value_count, 1)
        view_span = max(2 * FLANK, _VALUES_IN_VIEW * value_span)
        track.initial_locus = indexes[section.contig_name], section.start, section.start + view_span
    names = [_get_display_name(name, indexes, resolver) for name in lengths]
    if names != list(lengths):
        track.patch = create_patch(file_size, names, list(lengths.values()))
    return track


def _get_display_name(name: str, indexes: dict[str, int], resolver: ContigResolver) -> str:
    if name in indexes:
        return resolver.genome.names[indexes[name]]
    # A contig of another length must not be drawn on the genome's.
    return name if resolver.find_index(name) < 0 else f"{name}_unmatched"


def _choose_limits(summary: ValueSummary | None) -> tuple[float, float] | None:
    if summary is None or not summary.bases:
        return None
    low, high, mean = summary.minimum, summary.maximum, summary.total / summary.bases
    if 0 <= low <= high <= 1:
        return 0, 1  # a probability
    deviation = math.sqrt(max(summary.sum_of_squares / summary.bases - mean * mean, 0))
    if not 0 < max(high - mean, mean - low) <= _MAX_STANDARD_DEVIATIONS * deviation:
        return None  # rare peaks would flatten all other values
    return (-max(-low, high), max(-low, high)) if low < 0 < high else (low, high)
