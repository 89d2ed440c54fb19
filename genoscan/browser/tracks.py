"""Turns the user's inputs into tracks."""

import os
from collections.abc import Sequence
from pathlib import Path

from genoscan.browser.colors import assign_colors
from genoscan.browser.signal_track import prepare_signal_track
from genoscan.browser.track_config import TrackConfig
from genoscan.core.errors import OptionError
from genoscan.core.paths import TableSource, is_path, wrap_read_errors, wrap_write_errors
from genoscan.core.progress import log_step
from genoscan.formats.bigwig.header import open_bigwig
from genoscan.formats.suffixes import FORMATS_BY_SUFFIX, get_format
from genoscan.genome.contig_names import ContigResolver

_TRACK_FORMATS = ("bigwig", "bed", "narrowpeak", "broadpeak", "gtf", "gff3", "tsv", "csv", "parquet")


def check_sources(sources: Sequence[TableSource]) -> None:
    """Refuse a missing file or an unknown suffix, before the genome is decompressed."""
    if not sources:
        raise OptionError("`tracks` must name at least one track")
    for path in filter(is_path, sources):
        if get_format(path) not in _TRACK_FORMATS:
            suffixes = [suffix for suffix, name in FORMATS_BY_SUFFIX.items() if name in _TRACK_FORMATS]
            raise OptionError(f"cannot show {path}; give tracks that end in {', '.join(suffixes)}")
        if get_format(path) == "bigwig":
            open_bigwig(path).close()
        with wrap_read_errors(path):
            Path(path).stat()


def prepare_tracks(sources: Sequence[TableSource], resolver: ContigResolver, scratch: Path) -> list[TrackConfig]:
    """A bigWig is not copied. Intervals are written as bigBed files under the directory `scratch`."""
    tracks: list[TrackConfig] = []
    for number, source in enumerate(sources, 1):
        report_name = os.fspath(source) if is_path(source) else f"table {number}"
        source_name = " ".join(Path(report_name).name.encode(errors="replace").decode().split())
        with log_step(f"Preparing {report_name}"):
            if is_path(source) and get_format(source) == "bigwig":
                tracks.append(prepare_signal_track(source, source_name, resolver))
                continue
            from genoscan.browser.interval_tracks import prepare_interval_tracks  # pyarrow is slow to import

            with wrap_write_errors(f"an index of {report_name} in {scratch} (set TMPDIR to move it)"):
                directory = scratch / str(number)
                directory.mkdir()
                tracks += prepare_interval_tracks(source, report_name, source_name, resolver, directory)
    assign_colors(tracks)
    return tracks
