"""The genome and tracks that one page shows. A page never mixes them with newer files."""

import secrets
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from genoscan.browser.track_config import TrackConfig
from genoscan.browser.tracks import prepare_tracks
from genoscan.core.paths import PathLike, TableSource, is_path
from genoscan.core.summary import Summary, to_summary
from genoscan.formats.aliases import read_alias_groups
from genoscan.genome.contig_names import ContigResolver
from genoscan.genome.reference import Genome, open_genome

Fingerprint = list[tuple[Path, int, int, int]]


def _compute_fingerprint(paths: Sequence[Path]) -> Fingerprint:
    """Identify the present contents of the regular files among `paths`, and under those that are directories."""
    fingerprint = []
    for path in paths:
        with suppress(OSError):  # a missing file changes the fingerprint by its absence
            for file in sorted(path.iterdir()) if path.is_dir() else [path]:
                if file.is_file():
                    status = file.stat()
                    fingerprint.append((file, status.st_ino, status.st_size, status.st_mtime_ns))
    return fingerprint


@dataclass(frozen=True)
class Snapshot:
    id: str  # part of every address that the page requests
    resolver: ContigResolver
    tracks: list[TrackConfig]
    input_reports: Summary
    paths: list[Path]
    fingerprint: Fingerprint

    @property
    def genome(self) -> Genome:
        return self.resolver.genome

    def is_current(self) -> bool:
        return _compute_fingerprint(self.paths) == self.fingerprint


class SnapshotLoader:
    """Prepares the inputs again when their files have changed."""

    def __init__(self, genome_paths: Sequence[PathLike], sources: Sequence[TableSource], aliases: PathLike | None):
        self._genome_paths, self._sources = list(genome_paths), list(sources)
        self._alias_groups = list(read_alias_groups(aliases))
        self._genome_stack, self._track_stack, self._lock = ExitStack(), ExitStack(), Lock()
        self._genome_fingerprint: Fingerprint | None = None
        self.snapshot: Snapshot | None = None

    def load_current(self) -> Snapshot:
        with self._lock:
            if self.snapshot is None or not self.snapshot.is_current():
                self.snapshot = None
                self.snapshot = self._load_snapshot()
                # A later reload must find the same files if the program changes its working directory.
                self._genome_paths = list(map(_make_absolute, self._genome_paths))
                self._sources = [_make_absolute(source) if is_path(source) else source for source in self._sources]
            return self.snapshot

    def close(self) -> None:
        with self._lock, self._genome_stack:
            self._track_stack.close()

    def _load_snapshot(self) -> Snapshot:
        genome_paths = list(map(_make_absolute, self._genome_paths))
        track_paths = list(map(_make_absolute, filter(is_path, self._sources)))
        genome_fingerprint, track_fingerprint = _compute_fingerprint(genome_paths), _compute_fingerprint(track_paths)
        if genome_fingerprint != self._genome_fingerprint:
            self._genome_fingerprint = None
            self._genome_stack.close()
            self._genome = self._genome_stack.enter_context(open_genome(self._genome_paths))
            self._genome_fingerprint = genome_fingerprint
        self._track_stack.close()
        scratch = self._track_stack.enter_context(TemporaryDirectory(prefix="genoscan-"))
        resolver = ContigResolver(self._genome, self._alias_groups)
        tracks = prepare_tracks(self._sources, resolver, Path(scratch))
        reports, paths = to_summary(dict(resolver.reports)), genome_paths + track_paths
        return Snapshot(secrets.token_hex(4), resolver, tracks, reports, paths, genome_fingerprint + track_fingerprint)


def _make_absolute(path: PathLike) -> Path:
    return Path(path).absolute()
