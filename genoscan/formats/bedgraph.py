"""bedGraph lines. A track has few distinct values, so pyarrow formats each once and a kernel copies them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genoscan.core.arrays import Bytes, Integers
from genoscan.core.jit import nonallocating_kernel, subroutine
from genoscan.formats.arrow import get_string_buffers, to_arrow_array, to_string_array
from genoscan.tracks.track import Track, ValueTransform

Strings = tuple[NDArray[np.int32], Bytes]  # offsets and characters

_TAB, _LINE_FEED, _ZERO = b"\t\n0"

u8, u64 = np.uint8, np.uint64


@dataclass(frozen=True)
class BedGraphLines:
    transform: ValueTransform

    def __call__(self, track: Track) -> memoryview | bytes:
        if not len(track.size):
            return b""
        track = self.transform.transform_track(track)
        values = track.select_items(track.values)
        if track.value_table is None:
            encoded = to_arrow_array(values).dictionary_encode()
            distinct_values = encoded.dictionary
            value_indexes = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(encoded))
        else:
            distinct_values, value_indexes = to_arrow_array(track.value_table), values
        value_strings = get_string_buffers(distinct_values.cast(pa.string()))
        names = get_string_buffers(to_string_array(track.metadata.names))
        name_indexes = track.contig - track.metadata.first_contig
        start, span = track.get_display_intervals()
        digit_count = len(str((start + track.size * track.step).max()))
        max_line_lengths = np.diff(names[0])[name_indexes] + 2 * digit_count + np.diff(value_strings[0]).max() + 4
        text = np.empty(max_line_lengths @ track.size, np.uint8)
        size = _write_lines(
            text, names, name_indexes, start, span, track.size, track.step, value_strings, value_indexes
        )
        return text[:size].data


@subroutine
def _write_string(text: Bytes, offset: np.uint64, strings: Strings, index: np.uint64, delimiter: np.uint8) -> np.uint64:
    bounds, characters = strings
    source_offset, end = u64(bounds[index]), u64(bounds[index + u64(1)])
    while source_offset < end:
        text[offset] = characters[source_offset]
        offset, source_offset = offset + u64(1), source_offset + u64(1)
    text[offset] = delimiter
    return offset + u64(1)


@subroutine
def _write_integer(text: Bytes, offset: np.uint64, value: np.uint64) -> np.uint64:
    end, power = offset + u64(1), u64(10)
    while power <= value:
        end, power = end + u64(1), power * u64(10)
    digit_offset = end
    while digit_offset > offset:
        digit_offset -= u64(1)
        text[digit_offset] = u64(_ZERO) + value % u64(10)
        value //= u64(10)
    text[end] = _TAB
    return end + u64(1)


@nonallocating_kernel
def _write_lines(
    text: Bytes,
    names: Strings,
    name_indexes: Integers,
    start: Integers,
    span: Integers,
    size: Integers,
    step: int,
    values: Strings,
    value_indexes: NDArray[np.integer],
) -> int:
    """Fill `text`, and return the number of bytes written."""
    offset = row = u64(0)
    for run in range(len(size)):
        for item in range(size[run]):
            position = start[run] + item * step
            offset = _write_string(text, offset, names, u64(name_indexes[run]), u8(_TAB))
            offset = _write_integer(text, offset, u64(position))
            offset = _write_integer(text, offset, u64(position + span[run]))
            offset = _write_string(text, offset, values, u64(value_indexes[row]), u8(_LINE_FEED))
            row += u64(1)
    return int(offset)
