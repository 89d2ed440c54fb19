"""Splits regions into chunks. Small scaffolds share a chunk; a chunk carries byte offsets, never sequence."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from genoscan.core.arrays import Integers, compute_offsets, concatenate_ranges
from genoscan.core.errors import OptionError
from genoscan.core.intervals import Intervals
from genoscan.genome.fasta_reader import FastaReader
from genoscan.genome.reference import Genome
from genoscan.tracks.track import ChunkMetadata

DEFAULT_CHUNK_SIZE = 1 << 22
MAX_TILES = 2_000_000  # beyond one for each region

_SPAN_OVERHEAD = 64  # the fixed cost of a span, in bases


class Chunk(NamedTuple):
    metadata: ChunkMetadata
    spans: Intervals
    previous_end: Integers  # (spans,), of the preceding span on the same contig, or 0
    region_end: Integers  # (spans,), of the region that the span was cut from
    reader: FastaReader  # row i reads the contig of span i


class TaskResult(NamedTuple):
    encoded_chunks: list[Any]  # one for each writer
    counters: Counter  # summed over all tasks


class ChunkPlan:
    """A sequence of chunks. Spans are cut at multiples of `tile_size`, and those of one tile stay in one chunk."""

    def __init__(self, genome: Genome, regions: Intervals, tile_size: int, padding: int) -> None:
        """`padding` is the number of bases that a task reads or holds around each span."""
        self._genome = genome
        first_tiles = regions.start // tile_size
        tile_counts = (regions.end - 1) // tile_size - first_tiles + 1
        if tile_counts.sum() - len(tile_counts) > MAX_TILES:
            raise OptionError(f"`chunk_size` {tile_size:,} would make over {MAX_TILES:,} tasks; increase it")
        span_regions = regions.take(np.repeat(np.arange(len(tile_counts)), tile_counts))
        self._region_end = span_regions.end
        tile_start = concatenate_ranges(first_tiles, tile_counts) * tile_size
        self._spans = spans = span_regions.replace(
            start=np.maximum(span_regions.start, tile_start), end=np.minimum(span_regions.end, tile_start + tile_size)
        )
        is_same_contig = np.diff(spans.contig, prepend=-1) == 0
        self._previous_end = np.roll(spans.end, 1) * is_same_contig
        tile_first_spans = np.flatnonzero(~is_same_contig | (np.diff(tile_start, prepend=-1) != 0))
        work_offsets = compute_offsets(spans.lengths + padding + _SPAN_OVERHEAD)
        tile_offsets = work_offsets[tile_first_spans]
        # A large tile has a chunk of its own: with a neighbor it would need up to twice the memory.
        is_large = 2 * np.diff(tile_offsets, append=work_offsets[-1]) > tile_size
        starts_chunk = (np.diff(tile_offsets // tile_size, prepend=-1) != 0) | is_large | np.roll(is_large, 1)
        self._span_offsets = np.append(tile_first_spans[starts_chunk], len(tile_start))

    @property
    def base_counts(self) -> list[int]:
        """The number of bases in each chunk's spans."""
        return np.diff(compute_offsets(self._spans.lengths)[self._span_offsets]).tolist()

    def __len__(self) -> int:
        return len(self._span_offsets) - 1

    def __iter__(self) -> Iterator[Chunk]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Chunk:
        rows = slice(self._span_offsets[index], self._span_offsets[index + 1])
        spans = self._spans.take(rows)
        first_contig, last_contig = int(spans.contig[0]), int(spans.contig[-1])
        metadata = ChunkMetadata(index, first_contig, self._genome.names[first_contig : last_contig + 1])
        reader = self._genome.reader.take(spans.contig)
        return Chunk(metadata, spans, self._previous_end[rows], self._region_end[rows], reader)
