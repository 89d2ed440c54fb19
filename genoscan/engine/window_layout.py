"""Which windows the regions select, and where they lie in a chunk's codes."""

from typing import NamedTuple

import numpy as np

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Integers, compute_offsets
from genoscan.core.errors import GenoscanError
from genoscan.core.intervals import Intervals
from genoscan.core.scorer import ScorerSpec
from genoscan.engine.chunks import Chunk, ChunkPlan
from genoscan.genome.fasta_reader import FastaReader
from genoscan.genome.reference import Genome


def get_anchor_offset(spec: ScorerSpec) -> int:
    """Return the offset from a window's start to the base that determines its bin and its chunk."""
    return (spec.window - 1) // 2 if spec.anchor == "centre" else 0


def plan_windows(genome: Genome, regions: Intervals, spec: ScorerSpec, chunk_size: int, bin_size: int = 1) -> ChunkPlan:
    """Plan the windows that lie on a contig and whose scored span lies in a region.

    A chunk's spans hold the anchors of its windows. No bin is split between chunks.
    """
    first_start = -(-np.maximum(regions.start - spec.span_offset, 0) // spec.step) * spec.step
    last_start = np.minimum(
        regions.end - spec.span_offset - spec.span_length, genome.lengths[regions.contig] - spec.window
    )
    anchors = Intervals(regions.contig, first_start + get_anchor_offset(spec), last_start + get_anchor_offset(spec) + 1)
    anchors = anchors.take(anchors.lengths > 0)
    if not len(anchors):
        raise GenoscanError(
            f"nothing to score: no window of {spec.window:,} bases at a multiple of {spec.step:,} fits the contigs or "
            f"regions (the longest has {regions.lengths.max(initial=0):,} bases)"
        )
    tile_size = -(-chunk_size // bin_size) * bin_size
    return ChunkPlan(genome, anchors, tile_size, spec.window + 2 * spec.context + 2 * spec.step)


class WindowLayout(NamedTuple):
    """A run of windows for each span."""

    start: Integers  # of its first window, on the contig
    first: Integers  # the offset of that window among the scores of the chunk's codes
    size: Integers  # its window count


def read_windows(
    reader: FastaReader, first_window: Integers, size: Integers, spec: ScorerSpec, skip_masked: bool
) -> tuple[Codes, WindowLayout]:
    """Read runs of `size` windows with their context into one array, in which windows start at multiples of step."""
    step = spec.step
    start = first_window * step
    context_steps = -(-spec.context // step)
    end = start + (size - 1) * step + spec.window + spec.context
    # Each slot has room for one more window than its run has, so that runs of scores are never adjacent.
    slots = compute_offsets(context_steps + size + (spec.window + spec.context) // step + 1) * step
    codes = reader.read_codes(start - context_steps * step, end, slots, skip_masked)
    return codes, WindowLayout(start, slots[:-1] // step + context_steps, size)


def read_chunk(chunk: Chunk, spec: ScorerSpec, skip_masked: bool) -> tuple[Codes, WindowLayout]:
    anchor_offset = get_anchor_offset(spec)
    first_window = -((anchor_offset - chunk.spans.start) // spec.step)
    end_window = -((anchor_offset - chunk.spans.end) // spec.step)
    return read_windows(chunk.reader, first_window, end_window - first_window, spec, skip_masked)
