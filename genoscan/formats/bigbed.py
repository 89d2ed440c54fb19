"""Writes sorted intervals as bigBed, so that a browser fetches only the rows in view."""

import struct
from collections.abc import Sequence
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import isal_zlib

from genoscan.core.arrays import Integers
from genoscan.core.intervals import CONTIG_STRIDE, Intervals
from genoscan.core.payloads import FileCopy, SharedFile, run_copies
from genoscan.formats.bigwig import zoom
from genoscan.formats.bigwig.header import BIGBED_SIGNATURE, FILE_HEADER, TOTAL_SUMMARY
from genoscan.formats.bigwig.indexes import FAN_OUT, BlockIndex, index_blocks, write_contig_tree
from genoscan.formats.bigwig.zoom_writer import DriverZoomLevel

MAX_CONTIG_LENGTH = (1 << 31) - 1  # the format has 32 bits, but UCSC's reader and IGV take them as signed

_VERSION = 4
_ROWS_PER_BLOCK = 512
_ZOOM_ENTRY_BYTES = 24
_MIN_BUFFER_BYTES = 1 << 16  # a zoom level's blocks fit
_STEPS_PER_ROW = 16  # makes the finest zoom level summarize about 16 rows a record


class Field(NamedTuple):
    type: str
    name: str
    label: str


class BigBedSchema(NamedTuple):
    """The fields after the coordinates: those that BED defines, in its order, and then any others."""

    standard_fields: Sequence[Field]
    extra_fields: Sequence[Field]

    @property
    def standard_count(self) -> int:
        return len(_COORDINATE_FIELDS) + len(self.standard_fields)

    def format_auto_sql(self) -> bytes:
        fields = [*_COORDINATE_FIELDS, *self.standard_fields, *self.extra_fields]
        lines = [f'{field.type} {field.name}; "{field.label}"' for field in fields]
        return "\n".join(["table intervals", '"Intervals"', "(", *lines, ")\n\0"]).encode()


_COORDINATE_FIELDS = (
    Field("string", "chrom", "Contig"),
    Field("uint", "chromStart", "Start, counted from 0"),
    Field("uint", "chromEnd", "End"),
)


class BigBedWriter:
    """A row's contig is an index into `contig_lengths`. `row_count` is the number of rows that will be appended."""

    def __init__(self, stream: BinaryIO, contig_lengths: dict[str, int], schema: BigBedSchema, row_count: int) -> None:
        """`stream` is a named file in a scratch directory. The zoom levels are spooled to files beside it."""
        self._stream, self._schema = stream, schema
        self._index = BlockIndex(BytesIO(), FAN_OUT)
        self._buffer_bytes = _MIN_BUFFER_BYTES
        lengths = np.array(list(contig_lengths.values()), np.int64)
        self._coverage = _CoverageSummary(lengths, row_count, stream.name)
        self._auto_sql_offset = stream.seek(FILE_HEADER.size + _ZOOM_ENTRY_BYTES * len(self._coverage.levels))
        stream.write(schema.format_auto_sql())
        self._summary_offset = stream.tell()
        stream.write(bytes(TOTAL_SUMMARY.size))
        write_contig_tree(stream, list(contig_lengths), lengths)
        self._data_offset = stream.tell()
        stream.write(struct.pack("<Q", row_count))

    def append(self, intervals: Intervals, fields: pa.Array) -> None:
        """Append the next rows in order of contig and start. `fields` has each row's other fields, joined by tabs."""
        records, offsets = _encode_records(intervals, fields)
        row_indexes = np.arange(len(intervals))
        index_in_contig = row_indexes - np.searchsorted(intervals.contig, intervals.contig)
        first_rows = np.flatnonzero(index_in_contig % _ROWS_PER_BLOCK == 0)
        bounds = np.append(offsets[first_rows], offsets[-1]).tolist()
        blocks = [isal_zlib.compress(records[start:end]) for start, end in pairwise(bounds)]
        self._buffer_bytes = max(self._buffer_bytes, int(np.diff(bounds).max()))

        data, sizes = np.frombuffer(b"".join(blocks), np.uint8), np.array(list(map(len, blocks)))
        contig, start = intervals.contig[first_rows], intervals.start[first_rows]
        largest_end = np.maximum.reduceat(intervals.end, first_rows)  # an early row may contain the later ones
        self._stream.write(data.data)
        self._index.add(index_blocks(data, sizes, contig, start, contig, largest_end))
        self._coverage.add(intervals)

    def finish(self) -> None:
        stream, schema = self._stream, self._schema
        index_offset = stream.tell()
        self._index.write(stream, _ROWS_PER_BLOCK)
        total_summary = self._coverage.finish()
        copies: list[FileCopy] = []
        output = SharedFile(stream.name, Path(stream.name))
        zoom_entries = [level.write(stream, copies, output) for level in self._coverage.levels]
        stream.write(BIGBED_SIGNATURE)
        stream.seek(self._summary_offset)
        stream.write(total_summary)
        stream.seek(0)
        offsets = self._summary_offset + TOTAL_SUMMARY.size, self._data_offset, index_offset
        field_counts = schema.standard_count + len(schema.extra_fields), schema.standard_count
        details = self._auto_sql_offset, self._summary_offset, self._buffer_bytes, 0
        stream.write(FILE_HEADER.pack(BIGBED_SIGNATURE, _VERSION, len(zoom_entries), *offsets, *field_counts, *details))
        stream.writelines(zoom_entries)
        stream.flush()
        run_copies(copies)


def _encode_records(intervals: Intervals, fields: pa.Array) -> tuple[memoryview, Integers]:
    """Return the rows as three integers and a NUL-terminated string each, and their offsets."""
    coordinates = np.column_stack(intervals.coordinates).astype("<u4")
    prefixes = pa.Array.from_buffers(pa.binary(12), len(intervals), [None, pa.py_buffer(coordinates)])
    parts = [part.cast(pa.large_binary()) for part in (prefixes, fields, pa.scalar(b"\0"), pa.scalar(b""))]
    _, offsets, data = pc.binary_join_element_wise(*parts).buffers()
    return memoryview(data), np.frombuffer(offsets, np.int64, len(intervals) + 1)


class _CoverageSummary:
    """The zoom levels of a bigBed summarize how many rows cover each base. UCSC draws them for wide views."""

    def __init__(self, contig_lengths: Integers, row_count: int, path: str) -> None:
        step = max(1, int(contig_lengths.sum()) // (_STEPS_PER_ROW * row_count))
        self.levels: list[DriverZoomLevel] = []
        for reduction in reversed(zoom.compute_reductions(step, int(contig_lengths.max()))):
            coarser = self.levels[0] if self.levels else None
            spool_path = Path(f"{path}.{reduction}.zoom")
            spool_path.write_bytes(b"")
            spool = SharedFile(path, spool_path)
            self.levels.insert(0, DriverZoomLevel(reduction, spool, BlockIndex(BytesIO()), coarser))
        self._position = 0  # in global coordinates; the coverage before it has been summarized
        self._open_ends = np.empty(0, np.int64)
        self._minimum, self._maximum, self._sums = np.inf, 0.0, np.zeros(3)

    def add(self, intervals: Intervals) -> None:
        starts, ends = intervals.to_global_coordinates()
        self._advance_to(int(starts[-1]), starts, ends)

    def finish(self) -> bytes:
        """Return the file's total summary."""
        self._advance_to(int(self._open_ends.max(initial=self._position)), self._open_ends[:0], self._open_ends[:0])
        bases, total, sum_of_squares = self._sums
        return TOTAL_SUMMARY.pack(int(bases), min(self._minimum, self._maximum), self._maximum, total, sum_of_squares)

    def _advance_to(self, position: int, starts: Integers, new_ends: Integers) -> None:
        ends = np.sort(np.concatenate((self._open_ends, new_ends)))
        closed_count = int(np.searchsorted(ends, position, side="right"))
        edges = np.concatenate(([self._position], starts, ends[:closed_count]))
        changes = np.repeat([len(self._open_ends), 1, -1], [1, len(starts), closed_count])
        order = np.argsort(edges, kind="stable")
        edges, depths = edges[order], np.cumsum(changes[order])[:-1]
        self._position, self._open_ends = position, ends[closed_count:]

        is_covered = (depths > 0) & (edges[1:] > edges[:-1])
        if not is_covered.any():
            return
        contig, start = np.divmod(edges[:-1][is_covered], CONTIG_STRIDE)
        depth, bases = depths[is_covered].astype(np.float64), np.diff(edges)[is_covered]
        sums = bases * depth, bases * depth**2
        self.levels[0].append(np.column_stack((contig, start, start + bases, bases, depth, depth, *sums)))
        self._minimum, self._maximum = min(self._minimum, depth.min()), max(self._maximum, depth.max())
        self._sums += [column.sum() for column in (bases, *sums)]
