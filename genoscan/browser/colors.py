"""The tracks' colors. A structure has the same one in every session."""

from collections.abc import Sequence
from itertools import cycle

from genoscan.browser.track_config import Color, IntervalTrack, SignalTrack, TrackConfig
from genoscan.structures.registry import FINDERS

NEGATIVE_COLOR = (213, 94, 0)

# From the palettes of Okabe and Ito, and of Paul Tol, which are made for color-blind readers.
_SIGNAL_COLORS = (0, 114, 178), (0, 158, 115), (86, 180, 233)
_STRUCTURE_COLORS = (
    (51, 34, 136),
    (204, 121, 167),
    (17, 119, 51),
    (68, 170, 153),
    (230, 159, 0),
    (136, 34, 85),
    (153, 153, 51),
    (102, 153, 204),
    (170, 68, 153),
)
_OTHER_COLORS = (213, 94, 0), (0, 68, 136), (153, 119, 0), (238, 51, 119), (34, 85, 85), (136, 136, 136)
_GENE_COLOR = (60, 60, 60)


def assign_colors(tracks: Sequence[TrackConfig]) -> None:
    feature_colors: dict[str | None, Color] = dict(zip(FINDERS, cycle(_STRUCTURE_COLORS)))
    signal_colors, other_colors = cycle(_SIGNAL_COLORS), cycle(_OTHER_COLORS)
    for track in tracks:
        if isinstance(track, SignalTrack):
            track.color = next(signal_colors)
        elif isinstance(track, IntervalTrack) and track.has_exons:
            track.color = _GENE_COLOR
        else:
            track.color = feature_colors.get(track.feature) or next(other_colors)


def format_color(color: Color) -> str:
    return ",".join(map(str, color))
