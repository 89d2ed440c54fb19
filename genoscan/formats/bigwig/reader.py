"""The one reader of bigWig values."""

import os
from pathlib import Path
from threading import Lock
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Integers, compute_offsets
from genoscan.core.intervals import Intervals, locate_overlaps, merge_intervals
from genoscan.core.optional import import_optional, require_extra
from genoscan.core.paths import PathLike
from genoscan.formats.bigwig.header import create_damage_error, open_bigwig, read_header
from genoscan.genome.contig_names import ContigResolver

# Each query inflates its blocks anew, so intervals this close are read with one.
_MAX_QUERY_GAP = 512
_MAX_QUERY_BASES = 1 << 20  # bounds pyBigWig's own buffers


class BigWigReader:
    """Reads a bigWig by the genome's contig indexes. Threads may share it, and it can be pickled."""

    def __init__(self, path: PathLike, resolver: ContigResolver) -> None:
        require_extra("bigwig", "pyBigWig")
        self.path = os.fspath(path)
        # pyBigWig can crash on a truncated file and would fetch a URL, so it gets only a checked, absolute path.
        with open_bigwig(path) as stream:
            header = read_header(stream, path)
        self._absolute_path = str(Path(path).absolute())
        self._names = resolver.match_lengths(header.contig_lengths, self.path)
        self._contig_lengths = resolver.genome.lengths
        self._has_values = header.block_count > 0
        self.has_contig = np.zeros(len(self._contig_lengths), np.bool_)  # by the genome's contig index
        self.has_contig[list(self._names)] = True
        self._lock = Lock()
        self._file: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lock": None, "_file": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=Lock())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            if self._file is not None:
                self._file.close()
                self._file = None

    def read(self, intervals: Intervals) -> tuple[NDArray[np.float32], Integers]:
        """Return the values of all intervals end to end, and each one's offset followed by the total, as Genome.read.

        Strands are ignored. A base is NaN where the file has no value, lacks the contig, or the contig has ended.
        """
        offsets = compute_offsets(intervals.lengths).astype(np.int64)
        values = np.full(offsets[-1], np.nan, np.float32)
        start = np.maximum(intervals.start, 0)
        end = np.minimum(intervals.end, self._contig_lengths[intervals.contig])
        is_readable = (start < end) & self.has_contig[intervals.contig] & self._has_values
        clipped = Intervals(intervals.contig, start, end).take(is_readable)
        targets = (offsets[:-1] + start - intervals.start)[is_readable]

        queries = merge_intervals(clipped, _MAX_QUERY_GAP)
        query_indexes = locate_overlaps(clipped, queries)[0]
        sources = clipped.start - queries.start[query_indexes]
        copies = np.column_stack((query_indexes, sources, targets, clipped.lengths))[np.argsort(query_indexes)]
        query_rows = np.column_stack(queries.coordinates).tolist()
        current_index, query_values = -1, values[:0]
        for query_index, source, target, length in copies.tolist():
            if query_index != current_index:
                current_index, query_values = query_index, self._read_range(*query_rows[query_index])
            values[target : target + length] = query_values[source : source + length]
        return values, offsets

    def _read_range(self, contig: int, start: int, end: int) -> NDArray[np.float32]:
        values = np.empty(end - start, np.float32)
        for first in range(start, end, _MAX_QUERY_BASES):
            last = min(end, first + _MAX_QUERY_BASES)
            values[first - start : last - start] = self._query_values(self._names[contig], first, last)
        return values

    def _query_values(self, name: str, start: int, end: int) -> Any:
        with self._lock:
            try:
                if self._file is None:
                    open_bigwig(self._absolute_path).close()  # names the cause if a worker cannot read the file
                    pybigwig = import_optional("pyBigWig", "bigwig")
                    self._query_options = {"numpy": True} if pybigwig.numpy else {}  # a source build may lack it
                    self._file = pybigwig.open(self._absolute_path)
                return self._file.values(name, start, end, **self._query_options)
            except RuntimeError as error:
                raise create_damage_error(self.path) from error
