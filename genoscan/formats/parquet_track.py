"""A track as Parquet row groups, encoded from its runs and value indexes without building a table."""

import struct
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Integers, concatenate_ranges
from genoscan.core.scorer import MISSING_INDEX
from genoscan.core.summary import METADATA_KEY, Summary, to_json
from genoscan.core.version import __version__
from genoscan.formats import parquet_encodings as encodings
from genoscan.formats.parquet_file import RowGroups
from genoscan.formats.parquet_pages import (
    BYTE_ARRAY,
    DELTA_BINARY_PACKED,
    FLOAT,
    INT64,
    PLAIN,
    RLE_DICTIONARY,
    ColumnChunk,
    Page,
    build_file_metadata,
    encode_row_group,
    is_compressible,
)
from genoscan.formats.thrift import Struct
from genoscan.tracks.track import Track

_COLUMN_TYPES = {"chrom": BYTE_ARRAY, "start": INT64, "end": INT64, "score": FLOAT}
_SAMPLE_SIZE = 1 << 16
MAX_PAGE_ROWS = 1 << 20
MIN_MEAN_RUN_ROWS = 1 << 14  # a page for each shorter run would cost more time than encoding every delta


def build_track_metadata(provenance: Summary) -> Struct:
    return build_file_metadata(_COLUMN_TYPES, {METADATA_KEY: to_json(provenance)}, f"genoscan version {__version__}")


@dataclass(frozen=True)
class TrackRowGroupEncoder:
    """Makes one row group of each chunk."""

    file_metadata: Struct

    def __call__(self, track: Track) -> RowGroups:
        row_count = int(track.size.sum())
        if not row_count:
            return RowGroups([], [], 0, self.file_metadata)
        start = _encode_positions(track, track.start)
        if track.lengths is None:
            end = _encode_positions(track, track.start + track.width)
        else:
            end = _encode_values(track.compute_bounds()[1])
        columns = [_encode_contigs(track), start, end, _encode_scores(track)]
        parts, template = encode_row_group(_COLUMN_TYPES, columns, row_count)
        return RowGroups(parts, [template], row_count, self.file_metadata)


def _encode_contigs(track: Track) -> ColumnChunk:
    contigs, first_runs = np.unique(track.contig, return_index=True)
    names = [track.metadata.names[index].encode() for index in (contigs - track.metadata.first_contig).tolist()]
    dictionary = Page(len(names), b"".join([struct.pack("<I", len(name)) + name for name in names]))
    row_counts = np.add.reduceat(track.size, first_runs).tolist()
    page = Page(sum(row_counts), encodings.encode_index_runs(row_counts))
    return ColumnChunk(RLE_DICTIONARY, [page], dictionary, (min(names), max(names)))


def _encode_extremes(minimum: int, maximum: int) -> tuple[bytes, bytes]:
    return struct.pack("<q", minimum), struct.pack("<q", maximum)


def _encode_positions(track: Track, first_values: Integers) -> ColumnChunk:
    """Encode the column that rises by `track.step` from `first_values[i]` in run i."""
    if len(track.size) > 1 and track.size.mean() < MIN_MEAN_RUN_ROWS:
        return _encode_values(concatenate_ranges(first_values, track.size, track.step))
    pages = []
    for first_value, run_size in zip(first_values.tolist(), track.size.tolist(), strict=True):
        for first_row in range(0, run_size, MAX_PAGE_ROWS):
            count = min(MAX_PAGE_ROWS, run_size - first_row)
            pages.append(
                Page(count, encodings.encode_progression(first_value + first_row * track.step, track.step, count))
            )
    last_values = first_values + (track.size - 1) * track.step
    return ColumnChunk(DELTA_BINARY_PACKED, pages, extremes=_encode_extremes(first_values.min(), last_values.max()))


def _encode_values(values: Integers) -> ColumnChunk:
    minimum, maximum = int(values.min()), int(values.max())
    page_starts = set(range(0, len(values), MAX_PAGE_ROWS))
    if maximum - minimum > encodings.MAX_DELTA:
        page_starts.update((np.flatnonzero(np.abs(np.diff(values)) > encodings.MAX_DELTA) + 1).tolist())
    page_bounds = pairwise([*sorted(page_starts), len(values)])
    pages = [Page(end - start, encodings.encode_deltas(values[start:end])) for start, end in page_bounds]
    return ColumnChunk(DELTA_BINARY_PACKED, pages, extremes=_encode_extremes(minimum, maximum), is_compressed=True)


def _index_repeated_scores(scores: NDArray[np.float32]) -> tuple[NDArray, NDArray[np.float32] | None]:
    """Return value indexes and their table if a sample shows that scores repeat, else `scores` and None."""
    sample = scores[:: len(scores) // _SAMPLE_SIZE + 1]
    if 2 * len(np.unique(sample)) < len(sample):
        from genoscan.formats.arrow import to_arrow_array  # pyarrow is slow to import, and most tracks do not need it

        encoded = to_arrow_array(scores).dictionary_encode()
        if len(encoded.dictionary) <= MISSING_INDEX:
            return np.from_dlpack(encoded.indices).astype(np.uint16), np.from_dlpack(encoded.dictionary).view(
                np.float32
            )
    return scores, None


def _encode_scores(track: Track) -> ColumnChunk:
    items, table = track.select_items(track.values), track.value_table
    if table is None:
        items, table = _index_repeated_scores(items)
    page_items = [items[first_row : first_row + MAX_PAGE_ROWS] for first_row in range(0, len(items), MAX_PAGE_ROWS)]
    if table is None or len(items) < 2 * len(table):  # a dictionary would not pay for itself
        scores = page_items if table is None else map(table.take, page_items)
        pages = [Page(len(part), part.view(np.uint8).data) for part in scores]
        return ColumnChunk(PLAIN, pages, is_compressed=True)
    width = encodings.get_index_width(len(table))
    pages = [Page(len(part), encodings.encode_indexes(part, width)) for part in page_items]
    return ColumnChunk(RLE_DICTIONARY, pages, Page(len(table), table.tobytes()), None, is_compressible(pages[0].body))
