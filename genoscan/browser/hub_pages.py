"""The description pages of a hub, its genome and its tracks. UCSC embeds them, so they are HTML fragments."""

import html
from collections.abc import Iterable, Sequence

from genoscan.browser.track_config import IntervalTrack, SignalTrack, TrackConfig
from genoscan.core.version import __version__
from genoscan.genome.reference import Genome


def format_hub_page(assembly: str, tracks: Sequence[TrackConfig]) -> str:
    return _format_page(f"This hub has these tracks on the assembly {assembly}:", (track.label for track in tracks))


def format_genome_page(assembly: str, genome: Genome) -> str:
    return _format_page(
        f"Assembly {assembly}.", [f"Contigs: {len(genome.names):,}", f"Bases: {genome.lengths.sum():,}"]
    )


def format_track_page(track: TrackConfig) -> str:
    if isinstance(track, IntervalTrack):
        kind = f"{track.feature} sites" if track.feature else "transcripts" if track.has_exons else "intervals"
        text = f"{track.row_count:,} {kind} from {track.source_name}. Click one to see its position and these columns:"
        return _format_page(text, (label for _, label in track.popup_fields))
    limits = track.limits if isinstance(track, SignalTrack) else None
    scale = "The scale runs from {:g} to {:g}.".format(*limits) if limits else "The scale follows the values in view."
    return _format_page(f"Values from {track.source_name}.", [scale, "A pixel shows the mean of the bases under it."])


def _format_page(description: str, items: Iterable[str]) -> str:
    lines = ["<h2>Description</h2>", f"<p>{html.escape(description)}</p>", "<ul>"]
    lines += [f"<li>{html.escape(item)}</li>" for item in items]
    lines += ["</ul>", f"<p>The hub was written by genoscan {__version__}.</p>\n"]
    return "\n".join(lines).encode("ascii", "xmlcharrefreplace").decode()
