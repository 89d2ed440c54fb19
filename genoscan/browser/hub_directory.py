"""Tells a hub that genoscan wrote, which may be replaced, from the user's own files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from genoscan.browser import track_hub
from genoscan.core.errors import GenoscanError

# The hub's name is no mark: version 0.1 wrote `hub hub`.
_HUB_TEXT = re.compile(rf"hub \w+\nshortLabel genoscan .*\nlongLabel {track_hub.HUB_LABEL_PREFIX}([\w.-]+)\n")
_TRACK_STEM = r"\w+_\d+"


def check_replaceable(directory: Path) -> bool:
    """Return True if every entry of `directory` belongs to a genoscan hub; otherwise name one that does not."""
    hub_paths = _list_hub_paths(directory)
    for path in _iterate_entries(directory):
        if path.is_symlink() or path not in hub_paths:
            raise GenoscanError(
                f"cannot write a hub to {directory}: it would replace {path}, which is no part of a hub that genoscan "
                "wrote; move that away, or choose another `output`"
            )
    return True


def _iterate_entries(directory: Path) -> Iterator[Path]:
    for parent, directory_names, file_names in os.walk(directory):
        yield from (Path(parent, name) for name in sorted(file_names + directory_names))


def _list_hub_paths(directory: Path) -> set[Path]:
    hub_match = _HUB_TEXT.match(_read_text(directory / track_hub.HUB_FILE))
    if not hub_match:
        return set()
    assembly = hub_match[1]
    track_db = _read_text(directory / assembly / track_hub.TRACK_DB_FILE)
    genomes = _read_text(directory / track_hub.GENOMES_FILE)
    session = _read_text(directory / track_hub.SESSION_FILE)
    names = [track_hub.TRACK_DB_FILE, track_hub.GENOME_PAGE]
    if f'genome="{assembly}/{assembly}.2bit"' in session and "twoBitPath" in genomes:
        names.append(f"{assembly}.2bit")
    # A track that the user added is in trackDb.txt or in the session, but not in both.
    for stem, suffix in re.findall(rf"^bigDataUrl ({_TRACK_STEM})(\.b[bw])$", track_db, re.MULTILINE):
        if f'path="{assembly}/{stem}{suffix}"' in session:
            names.append(stem + suffix)
            if "written by genoscan" in _read_text(directory / assembly / f"{stem}.html"):
                names.append(f"{stem}.html")
    top_names = track_hub.HUB_FILE, track_hub.GENOMES_FILE, track_hub.SESSION_FILE, track_hub.HUB_PAGE, assembly
    return {directory / name for name in top_names} | {directory / assembly / name for name in names}


def _read_text(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""
