"""Tracks as browsers need them: an indexed file, a label, a color, a scale, and a locus that has data."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from genoscan.formats.bigwig.renaming import ContigTreePatch

if TYPE_CHECKING:
    from genoscan.browser.name_index import NameIndex
    from genoscan.formats.bigbed import BigBedSchema

Color = tuple[int, int, int]
Locus = tuple[int, int, int]  # contig index, start, end

FLANK = 750  # shown on each side of a site


@dataclass(kw_only=True)
class TrackConfig:
    source_name: str  # the input's file name
    path: Path | None  # of a bigWig or a bigBed; None for an input without rows
    feature: str | None = None  # the structure or model, if the track has the sites of one
    color: Color = (0, 0, 0)
    initial_locus: Locus | None = None

    @property
    def label(self) -> str:
        return self.source_name if self.feature is None else f"{self.feature} ({self.source_name})"


@dataclass(kw_only=True)
class SignalTrack(TrackConfig):
    limits: tuple[float, float] | None = None  # None if the scale follows the view
    patch: ContigTreePatch | None = None  # None if the file has the genome's contig names


@dataclass(kw_only=True)
class IntervalTrack(TrackConfig):
    schema: "BigBedSchema | None" = None
    popup_fields: list[tuple[str, str]] = field(default_factory=list)  # the name and label of those that hold data
    row_count: int = 0
    has_exons: bool = False
    name_index: "NameIndex | None" = None
