"""Selected attributes from the ninth column of GTF and GFF, located in one pass.

A key includes its separator: `gene_id ` is GTF's and `gene_id=` is GFF3's, so a suffix need not tell the dialect.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genoscan.core.arrays import Bytes, Index, Integers
from genoscan.core.jit import kernel
from genoscan.formats.arrow import build_string_array, get_string_buffers, to_arrow_array, to_string_array

MAX_KEY_LENGTH = 32

_ABSENT = -1
_TAB, _SPACE, _QUOTE, _PERIOD, _SEMICOLON, _EQUALS = b'\t ".;='


@dataclass(frozen=True)
class Attributes:
    text: pa.Buffer
    row_count: int
    spans: dict[str, NDArray[np.int32]]  # (rows, 2) for each key that occurs: the value's start and end in `text`

    def select_rows(self, rows: Integers) -> "Attributes":
        """`rows` must ascend."""
        return Attributes(self.text, len(rows), {key: spans.take(rows, axis=0) for key, spans in self.spans.items()})

    def has_key(self, *keys: str) -> NDArray[np.bool_]:
        is_present = np.zeros(self.row_count, np.bool_)
        for key in self.spans.keys() & keys:
            is_present |= self.spans[key][:, 0] != _ABSENT
        return is_present

    def get_values(self, *keys: str) -> pa.Array:
        """Return each row's first non-empty value among `keys`, or null."""
        candidates = [self.spans[key] for key in keys if key in self.spans]
        if not candidates:
            return pa.nulls(self.row_count, pa.string())
        spans = candidates[0]
        for fallback in candidates[1:]:
            spans = np.where(spans[:, 1:] > spans[:, :1], spans, fallback)
        # As offsets, the spans delimit the text before each value, then the value.
        offsets = np.maximum.accumulate(np.append(np.int32(0), spans.ravel()))
        slices = build_string_array(offsets, self.text)
        return pc.take(slices, to_arrow_array(np.arange(1, len(slices), 2), spans[:, 1] <= spans[:, 0]))


def locate_attributes(column: pa.Array, keys: Sequence[str]) -> Attributes:
    """Locate the first value of each key in each row. The values `.` and `""` are empty."""
    key_offsets, key_text = get_string_buffers(to_string_array(keys))
    is_candidate = np.zeros((256, MAX_KEY_LENGTH), np.bool_)
    is_candidate[key_text[key_offsets[:-1]], np.diff(key_offsets) - 1] = True
    offsets, text = get_string_buffers(column)
    spans = np.full((len(keys), len(column), 2), _ABSENT, np.int32)
    _locate_values(text, offsets, key_text, key_offsets, is_candidate, spans)
    present_keys = np.flatnonzero(spans.max(axis=(1, 2), initial=_ABSENT) != _ABSENT).tolist()
    return Attributes(column.buffers()[2], len(column), {keys[index]: spans[index] for index in present_keys})


@kernel
def _locate_values(
    text: Bytes,
    offsets: NDArray[np.int32],
    key_text: Bytes,
    key_offsets: NDArray[np.int32],
    is_candidate: NDArray[np.bool_],
    spans: NDArray[np.int32],
) -> None:
    """Fill `spans` (keys, rows, 2). `is_candidate[first byte, length]` rules out most names without a comparison."""
    for row in range(len(offsets) - 1):
        position, row_end = np.int64(offsets[row]), np.int64(offsets[row + 1])
        while position < row_end:
            name_start = position
            while position < row_end:
                byte = text[Index(position)]
                if byte <= _EQUALS and (byte <= _SPACE or byte in (_SEMICOLON, _EQUALS)):
                    break
                position += 1
            name_length = position - name_start
            if not name_length:
                position += 1
                continue

            separator = _SPACE
            while position < row_end and (text[Index(position)] == _SPACE or text[Index(position)] == _EQUALS):
                separator = max(separator, text[Index(position)])
                position += 1
            is_quoted = position < row_end and text[Index(position)] == _QUOTE
            start = end = position + is_quoted
            while is_quoted and end < row_end and text[Index(end)] != _QUOTE:
                end += 1
            position = end if end < row_end else start  # an unclosed quotation mark protects no semicolon
            while position < row_end and text[Index(position)] != _SEMICOLON and text[Index(position)] != _TAB:
                position += 1
            if name_length >= MAX_KEY_LENGTH or not is_candidate[text[Index(name_start)], name_length]:
                continue

            if not is_quoted or end == row_end:
                end = position
            while end > start and text[Index(end - 1)] == _SPACE:
                end -= 1
            if end == start + 1 and text[Index(start)] == _PERIOD:
                end = start
            for key in range(len(key_offsets) - 1):
                key_start, separator_index = key_offsets[key], key_offsets[key + 1] - 1
                if separator_index - key_start != name_length or key_text[separator_index] != separator:
                    continue
                matched = 0
                while matched < name_length and text[Index(name_start + matched)] == key_text[key_start + matched]:
                    matched += 1
                if matched == name_length and spans[key, row, 0] == _ABSENT:
                    spans[key, row, 0], spans[key, row, 1] = start, end
