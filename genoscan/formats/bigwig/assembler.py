"""The driver's half of a bigWig: assigns the blocks' offsets, then writes the zoom levels, indexes and header."""

import struct
from collections.abc import Callable

import numpy as np

from genoscan.core.errors import GenoscanError
from genoscan.core.output_files import OutputFiles
from genoscan.core.payloads import EncodedChunk, FileCopy, SharedFile, run_copies
from genoscan.formats.bigwig import zoom
from genoscan.formats.bigwig.block_writer import TASK_LEVEL_COUNT, BlockEncoder, BlockMetadata
from genoscan.formats.bigwig.deflate import MAX_BLOCK_WORDS
from genoscan.formats.bigwig.encoder import ITEMS_PER_SECTION
from genoscan.formats.bigwig.indexes import BlockIndex, write_contig_tree
from genoscan.formats.bigwig.zoom_writer import DriverZoomLevel, TaskZoomLevel
from genoscan.genome.reference import Genome
from genoscan.tracks.track import ValueTransform

MAX_CONTIG_LENGTH = (1 << 31) - 1  # the format has 32 bits, but UCSC's reader and IGV read them as signed
MAX_NAME_LENGTH = 255

_MAGIC, _VERSION = 0x888FFC26, 4
_HEADER = struct.Struct("<I2H3Q4x8xQI8x")
_ZOOM_ENTRY_SIZE = 24
_TOTALS = struct.Struct("<Q4d")


def _check_limits(genome: Genome) -> None:
    longest_contig = int(genome.lengths.argmax())
    if genome.lengths[longest_contig] > MAX_CONTIG_LENGTH:
        raise GenoscanError(
            f"contig {genome.names[longest_contig]!r} is too long for bigWig ({genome.lengths[longest_contig]:,} "
            f"bases; the limit is {MAX_CONTIG_LENGTH:,}); write .parquet or .bedgraph"
        )
    longest_name = max(map(str.encode, genome.names), key=len)
    if len(longest_name) > MAX_NAME_LENGTH:
        raise GenoscanError(
            f"the contig name {longest_name.decode()[:40]!r}... is too long for bigWig (the limit is "
            f"{MAX_NAME_LENGTH} bytes); shorten it, or write .parquet or .bedgraph"
        )


class BigWigWriter:
    def __init__(
        self, outputs: OutputFiles, file: SharedFile, genome: Genome, step: int, display: ValueTransform
    ) -> None:
        if file.path is None:
            raise GenoscanError(f"cannot write {file.output_name}: bigWig requires a regular file, not a stream")
        _check_limits(genome)
        reductions = zoom.compute_reductions(step, int(genome.lengths.max()))
        self.encoder = BlockEncoder(display, reductions)
        self._file = file
        self._index = BlockIndex(outputs.open_temporary_file(file.output_name))

        def open_spools() -> tuple[SharedFile, BlockIndex]:
            return outputs.open_shared_scratch(file.output_name), BlockIndex(
                outputs.open_temporary_file(file.output_name)
            )

        self._task_levels = [TaskZoomLevel(reduction, *open_spools()) for reduction in reductions[:TASK_LEVEL_COUNT]]
        self._driver_levels: list[DriverZoomLevel] = []
        for reduction in reversed(reductions[TASK_LEVEL_COUNT:]):
            coarser_level = next(iter(self._driver_levels), None)
            self._driver_levels.insert(0, DriverZoomLevel(reduction, *open_spools(), coarser_level))

        self._minimum, self._maximum, self._sums = np.inf, -np.inf, np.zeros(8)
        self._totals_offset = _HEADER.size + _ZOOM_ENTRY_SIZE * len(reductions)
        with file.open_at_end() as stream:
            stream.write(bytes(self._totals_offset + _TOTALS.size))
            write_contig_tree(stream, genome.names, genome.lengths)  # before the data, as some browsers require
        self._data_offset = file.append(bytes(8))  # the block count

    def append(self, encoded_chunk: EncodedChunk) -> None:
        if not encoded_chunk.payloads:
            return
        sections, *zoom_blocks = encoded_chunk.payloads
        metadata: BlockMetadata = encoded_chunk.metadata
        self._file.append(sections)
        self._index.add_leaves(metadata.section_leaves)
        for level, part, blocks in zip(self._task_levels, metadata.level_parts, zoom_blocks, strict=True):
            level.append(part, blocks)
        if self._driver_levels:
            self._driver_levels[0].append(metadata.coarse_records)
        self._minimum = min(self._minimum, metadata.minimum)
        self._maximum = max(self._maximum, metadata.maximum)
        self._sums += metadata.sums

    def finish(self) -> None:
        self.finish_with_copies(run_copies)

    def finish_with_copies(self, copy_ranges: Callable[[list[FileCopy]], None]) -> None:
        """`copy_ranges` moves the zoom blocks, a tenth of the file, from their spools into the output."""
        copies: list[FileCopy] = []
        with self._file.open_at_end() as stream:
            index_offset = stream.tell()
            self._index.write(stream, ITEMS_PER_SECTION)
            levels = (*self._task_levels, *self._driver_levels)
            zoom_entries = [level.write(stream, copies, self._file) for level in levels]
            stream.write(struct.pack("<I", _MAGIC))
            stream.seek(self._data_offset)
            stream.write(struct.pack("<Q", self._index.block_count))
            stream.seek(0)
            offsets = self._totals_offset + _TOTALS.size, self._data_offset, index_offset, self._totals_offset
            stream.write(_HEADER.pack(_MAGIC, _VERSION, len(zoom_entries), *offsets, 4 * MAX_BLOCK_WORDS))
            stream.writelines(zoom_entries)
            base_count = int(self._sums[zoom.BASES])
            extremes = (self._minimum, self._maximum) if base_count else (0, 0)
            stream.write(_TOTALS.pack(base_count, *extremes, self._sums[zoom.SUM], self._sums[zoom.SQUARES]))
        copy_ranges(copies)
