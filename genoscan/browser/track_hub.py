"""The text files of a UCSC track hub and an IGV session. Every path in them is relative, so the directory can move."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from genoscan.browser import hub_pages
from genoscan.browser.colors import NEGATIVE_COLOR, format_color
from genoscan.browser.track_config import IntervalTrack, SignalTrack, TrackConfig
from genoscan.core.paths import get_compression_suffix
from genoscan.genome.reference import Genome

HUB_FILE, SESSION_FILE, GENOMES_FILE, TRACK_DB_FILE = "hub.txt", "igv_session.xml", "genomes.txt", "trackDb.txt"
HUB_PAGE, GENOME_PAGE = "genoscan_hub.html", "genoscan_genome.html"
HUB_NAME, HUB_LABEL_PREFIX = "genoscan", "genoscan tracks on "

_MAX_SHORT_LABEL, _MAX_LONG_LABEL = 17, 76  # UCSC cuts off longer ones

Stanza = dict[str, object]


def make_identifier(text: str) -> str:
    """Return a name that UCSC accepts for a track or an assembly."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:100]
    return name if name[:1].isalpha() else f"x{name}"


def get_stem(file_name: str) -> str:
    stem = Path(file_name).stem
    return Path(stem).stem if get_compression_suffix(file_name) else stem


class HubLayout:
    """An assembly hub if it is given the `genome` to carry; otherwise a hub on UCSC's `assembly`."""

    def __init__(self, assembly: str, genome: Genome | None, tracks: Sequence[TrackConfig], locus: str) -> None:
        self._assembly, self._genome, self._locus = assembly, genome, locus
        self.two_bit_path = None if genome is None else f"{assembly}/{assembly}.2bit"
        self.tracks: dict[PurePosixPath, TrackConfig] = {}  # by their paths in the hub
        for number, track in enumerate(tracks, 1):
            suffix = "bw" if isinstance(track, SignalTrack) else "bb"
            self.tracks[PurePosixPath(assembly, f"{make_identifier(track.label)}_{number}.{suffix}")] = track

    def format_files(self, email: str) -> dict[str, str]:
        """Return the text of each file by its path in the hub."""
        assembly = self._assembly
        hub: Stanza = {"hub": HUB_NAME, "shortLabel": f"genoscan {assembly}", "longLabel": HUB_LABEL_PREFIX + assembly}
        hub |= {"genomesFile": GENOMES_FILE, "email": email, "descriptionUrl": HUB_PAGE}
        genome: Stanza = {"genome": assembly, "trackDb": f"{assembly}/{TRACK_DB_FILE}"}
        files = {HUB_PAGE: hub_pages.format_hub_page(assembly, list(self.tracks.values()))}
        if self._genome is not None:
            genome |= dict.fromkeys(("organism", "scientificName", "description"), assembly)
            genome |= {"twoBitPath": self.two_bit_path, "defaultPos": self._locus, "orderKey": 1}
            genome |= {"htmlPath": f"{assembly}/{GENOME_PAGE}"}
            files[f"{assembly}/{GENOME_PAGE}"] = hub_pages.format_genome_page(assembly, self._genome)
        for path, track in self.tracks.items():
            files[str(path.with_suffix(".html"))] = hub_pages.format_track_page(track)
        return files | {
            HUB_FILE: _format_stanza(hub),
            GENOMES_FILE: _format_stanza(genome),
            f"{assembly}/{TRACK_DB_FILE}": self._format_track_db(),
            SESSION_FILE: self._format_session(),
        }

    def _format_track_db(self) -> str:
        short_labels = _choose_short_labels(list(self.tracks.values()))
        stanzas = []
        for index, (path, track) in enumerate(self.tracks.items()):
            stanza: Stanza = {"track": path.stem, "bigDataUrl": path.name, "html": path.with_suffix(".html").name}
            stanza |= {"shortLabel": short_labels[index], "longLabel": _shorten_label(track.label, _MAX_LONG_LABEL)}
            stanza |= {"color": format_color(track.color), "priority": index + 1}
            if isinstance(track, SignalTrack):
                stanza |= _build_signal_settings(track)
            elif isinstance(track, IntervalTrack):
                stanza |= _build_interval_settings(track)
            stanzas.append(_format_stanza(stanza))
        return "\n".join(stanzas)

    def _format_session(self) -> str:
        genome = self.two_bit_path or self._assembly
        session = ElementTree.Element("Session", genome=genome, locus=self._locus, version="8")
        resources = ElementTree.SubElement(session, "Resources")
        panel = ElementTree.SubElement(session, "Panel", name="DataPanel")
        for path, track in self.tracks.items():
            name = _sanitize_label(track.label)
            ElementTree.SubElement(resources, "Resource", path=str(path), name=name)
            element = ElementTree.SubElement(panel, "Track", id=str(path), name=name, color=format_color(track.color))
            if isinstance(track, SignalTrack):
                element.attrib |= {"altColor": format_color(NEGATIVE_COLOR), "autoScale": str(not track.limits).lower()}
                if track.limits:
                    ElementTree.SubElement(element, "DataRange", _build_data_range(*track.limits))
        ElementTree.indent(session)
        return ElementTree.tostring(session, "utf-8", xml_declaration=True).decode() + "\n"


def _build_data_range(low: float, high: float) -> dict[str, str]:
    baseline = min(max(low, 0), high)  # IGV rejects a range without one
    limits = {"minimum": f"{low:g}", "baseline": f"{baseline:g}", "maximum": f"{high:g}"}
    return limits | {"drawBaseline": "true", "flipAxis": "false", "type": "LINEAR"}


def _build_signal_settings(track: SignalTrack) -> Stanza:
    settings: Stanza = {"type": "bigWig", "visibility": "full", "altColor": format_color(NEGATIVE_COLOR)}
    settings |= {"windowingFunction": "mean", "maxHeightPixels": "128:60:16"}
    if track.limits:
        return settings | {"viewLimits": "{:g}:{:g}".format(*track.limits), "autoScale": "off"}
    return settings | {"autoScale": "on"}


def _build_interval_settings(track: IntervalTrack) -> Stanza:
    assert track.schema is not None
    extra_names = [field.name for field in track.schema.extra_fields]
    bed_type = f"bigBed {track.schema.standard_count}" + (" +" if extra_names else "")
    settings: Stanza = {"type": bed_type, "visibility": "pack"}
    labels = dict(track.popup_fields)
    if "score" not in labels:
        settings["noScoreFilter"] = "on"  # hides the placeholder that BED requires before the exons
    elif "score" not in extra_names:
        settings["scoreLabel"] = labels["score"]
    if "strand" in extra_names:
        settings |= {"labelFields": "name,strand", "defaultLabelFields": "name,strand", "labelSeparator": '" "'}
    return settings


def _format_stanza(stanza: Stanza) -> str:
    return "".join(f"{key} {value}\n" for key, value in stanza.items())


def _choose_short_labels(tracks: Sequence[TrackConfig]) -> list[str]:
    """Return distinct labels: a track's feature or file stem; else with its file's name; else with its number."""
    labels = [_shorten_label(_get_subject(track), _MAX_SHORT_LABEL) for track in tracks]
    for index in _find_duplicates(labels):
        feature, source_name = tracks[index].feature, tracks[index].source_name
        label = f"{feature} {get_stem(source_name)}" if feature else source_name
        labels[index] = _shorten_label(label, _MAX_SHORT_LABEL)
    for index in _find_duplicates(labels):
        labels[index] = _shorten_label(f"{labels[index]} {index + 1}", _MAX_SHORT_LABEL)
    return labels


def _get_subject(track: TrackConfig) -> str:
    if track.feature is None:
        return get_stem(track.source_name)
    label = f"{track.feature} sites"
    return label if len(label) <= _MAX_SHORT_LABEL else track.feature


def _find_duplicates(labels: list[str]) -> list[int]:
    return [index for index, label in enumerate(labels) if labels.count(label) > 1]


def _shorten_label(label: str, max_length: int) -> str:
    """Elide the middle, because file names tend to differ at their ends."""
    label = _sanitize_label(label)
    kept = (max_length - len("...")) // 2
    return label if len(label) <= max_length else f"{label[:kept]}...{label[-kept:]}"


def _sanitize_label(label: str) -> str:
    """Browsers may read a label as HTML, and a backslash would join two of a hub's lines."""
    return re.sub(r'[<>&"\\\x00-\x1f]', "_", label)
