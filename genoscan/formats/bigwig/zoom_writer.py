"""The driver's half of the zoom levels. Their blocks are spooled to disk, since they follow the data in the file."""

import struct
from abc import ABC, abstractmethod
from typing import BinaryIO

import numpy as np
from zlib_ng import zlib_ng

from genoscan.core.payloads import FileCopy, Payload, SharedFile
from genoscan.formats.bigwig import zoom
from genoscan.formats.bigwig.block_writer import Record, ZoomLevelPart
from genoscan.formats.bigwig.indexes import LEAF, BlockIndex
from genoscan.formats.bigwig.zoom import BASES, CONTIG, END, MAXIMUM, MINIMUM, SQUARES, START, SUM

_MAX_PENDING_RECORDS = 16_384


class ZoomLevel(ABC):
    def __init__(self, reduction: int, spool: SharedFile, index: BlockIndex) -> None:
        self.reduction = reduction
        self._spool, self._index = spool, index
        self._record_count = 0

    @abstractmethod
    def close_records(self) -> None:
        """Write the records that are still open."""

    def write(self, stream: BinaryIO, copies: list[FileCopy], output: SharedFile) -> bytes:
        """Write the level, after any finer one, and return its header entry. Its blocks are added to `copies`."""
        self.close_records()
        data_offset = stream.tell()
        stream.write(struct.pack("<I", self._record_count))
        copies += self._spool.plan_copies(output, stream.tell())
        index_offset = stream.seek(stream.tell() + self._spool.size)
        self._index.write(stream, zoom.RECORDS_PER_BLOCK)
        return struct.pack("<I4x2Q", self.reduction, data_offset, index_offset)

    def _add_leaves(self, leaves: bytes, record_count: int) -> None:
        self._index.add_leaves(leaves)
        self._record_count += record_count


class TaskZoomLevel(ZoomLevel):
    """A level that the tasks compress. The driver only merges the records at the chunks' boundaries."""

    def __init__(self, reduction: int, spool: SharedFile, index: BlockIndex) -> None:
        super().__init__(reduction, spool, index)
        self._boundary_records: list[Record] = []  # since the last inner blocks; only the last is open

    def append(self, part: ZoomLevelPart, inner_blocks: Payload) -> None:
        self._add_boundary_record(part.first_record)
        if part.inner_count:
            # The task writes the driver's small block with its own, which saves the driver a write per chunk.
            self._spool.append(inner_blocks, prefix=self._encode_boundary_block())
            self._add_leaves(part.inner_leaves, part.inner_count)
        if part.last_record:
            self._add_boundary_record(part.last_record)

    def close_records(self) -> None:
        if self._boundary_records:
            self._spool.append(self._encode_boundary_block())

    def _add_boundary_record(self, record: Record) -> None:
        records = self._boundary_records
        if records and self._get_bin(records[-1]) == self._get_bin(record):
            _merge_record(records[-1], record)
            return
        if len(records) == zoom.RECORDS_PER_BLOCK:
            self.close_records()
        self._boundary_records.append(record)

    def _encode_boundary_block(self) -> bytes:
        """Index the boundary records and return their block, which must be the next one in the spool."""
        records, self._boundary_records = self._boundary_records, []
        words = zoom.encode_records(np.array(records))
        block = zlib_ng.compress(words.tobytes(), 1)  # `zoom.compress_levels` has too high a fixed cost here
        bounds = records[0][CONTIG], records[0][START], records[-1][CONTIG], records[-1][END]
        self._add_leaves(LEAF.pack(*map(int, bounds), 0, len(block)), len(records))
        return block

    def _get_bin(self, record: Record) -> tuple[float, float]:
        return record[CONTIG], record[START] // self.reduction


def _merge_record(record: Record, following: Record) -> None:
    record[END] = following[END]
    record[MINIMUM] = min(record[MINIMUM], following[MINIMUM])
    record[MAXIMUM] = max(record[MAXIMUM], following[MAXIMUM])
    for column in (BASES, SUM, SQUARES):
        record[column] += following[column]


class DriverZoomLevel(ZoomLevel):
    """A coarse level, which the driver computes from finer records, in batches."""

    def __init__(self, reduction: int, spool: SharedFile, index: BlockIndex, coarser: "DriverZoomLevel | None") -> None:
        super().__init__(reduction, spool, index)
        self._coarser = coarser
        self._pending: list[zoom.Records] = []
        self._pending_count = 0

    def append(self, records: zoom.Records) -> None:
        """Take the next records, of this level or a finer one."""
        self._pending.append(records)
        self._pending_count += len(records)
        if self._pending_count >= _MAX_PENDING_RECORDS:
            self._flush_records(open_count=1)  # the last bin may continue

    def close_records(self) -> None:
        self._flush_records(open_count=0)

    def _flush_records(self, open_count: int) -> None:
        if not self._pending_count:
            return
        records = zoom.fold_records(np.concatenate(self._pending), self.reduction)
        closed_records = records[: len(records) - open_count]
        self._pending, self._pending_count = [records[len(closed_records) :].copy()], open_count
        blocks = zoom.compress_levels([closed_records])[0]
        self._spool.append(blocks.data.data)
        self._add_leaves(blocks.leaves.tobytes(), len(closed_records))
        if self._coarser:
            self._coarser.append(closed_records.copy())
