"""The task's half of a bigWig: compressed fixedStep sections and the finest zoom records."""

import numpy as np

from genoscan.core.arrays import concatenate_ranges
from genoscan.formats.bigwig import zoom
from genoscan.formats.bigwig.deflate import MAX_BLOCK_WORDS, BlockSource, deflate_blocks
from genoscan.formats.bigwig.indexes import Blocks, index_blocks
from genoscan.tracks.track import Track, ValueTransform

_HEADER_WORDS = 6
_FIXED_STEP = 3

ITEMS_PER_SECTION = MAX_BLOCK_WORDS - _HEADER_WORDS


def encode_sections_and_records(track: Track, transform: ValueTransform, reduction: int) -> tuple[Blocks, zoom.Records]:
    """Return the track's sections, and its zoom records for bins of `reduction` bases."""
    track = transform.transform_track(track)
    return _encode_sections(track), zoom.summarize_track(track, reduction, transform.grid)


def _encode_sections(track: Track) -> Blocks:
    section_counts = -(-track.size // ITEMS_PER_SECTION)
    run = np.repeat(np.arange(len(track.size)), section_counts)
    first_item = concatenate_ranges(np.zeros_like(track.size), section_counts, ITEMS_PER_SECTION)
    size = np.minimum(ITEMS_PER_SECTION, track.size[run] - first_item)
    run_start, run_span = track.get_display_intervals()
    contig, start, span = track.contig[run], run_start[run] + first_item * track.step, run_span[run]
    end = start + (size - 1) * track.step + span
    columns = contig, start, end, np.full_like(size, track.step), span, size << 16 | _FIXED_STEP
    headers, first = np.column_stack(columns).astype(np.uint32), track.first[run] + first_item
    if track.value_table is None:
        source = BlockSource(headers, first, size, track.values.view(np.uint32))
    else:
        source = BlockSource(headers, first, size, track.value_table.view(np.uint32), track.values.view(np.uint16))
    return index_blocks(*deflate_blocks(source, "bigWig sections"), contig, start, contig, end)
