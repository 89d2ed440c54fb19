"""NumPy arrays as Arrow columns, and Arrow columns as lines of text.

Columns are built from buffers: `pyarrow.array` imports pandas, where installed, which takes longer than a small scan.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from genoscan.core.arrays import compute_offsets

DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())

_SAMPLE_ROWS = 2048
_UNQUOTED_LINES = csv.WriteOptions(include_header=False, batch_size=4096, delimiter="\t", quoting_style="none")


def to_arrow_array(array: NDArray, missing: NDArray[np.bool_] | None = None) -> pa.Array:
    validity = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    data = np.packbits(array, bitorder="little") if array.dtype == np.bool_ else np.ascontiguousarray(array)
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [validity, pa.py_buffer(data)])


def build_string_array(offsets: NDArray[np.integer], text: bytes | NDArray[np.uint8]) -> pa.Array:
    """Return the strings `text[offsets[i] : offsets[i + 1]]`, without copying `text`."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def to_string_array(texts: Sequence[str]) -> pa.Array:
    encoded_texts = [text.encode() for text in texts]
    offsets = compute_offsets(np.fromiter(map(len, encoded_texts), np.int64, len(encoded_texts)))
    return build_string_array(offsets, b"".join(encoded_texts))


def to_dictionary_array(texts: Sequence[str], indexes: NDArray[np.integer]) -> pa.DictionaryArray:
    index_array = to_arrow_array(indexes.astype(np.int32, copy=False))
    return pa.DictionaryArray.from_arrays(index_array, to_string_array(texts), safe=False)


def get_string_buffers(column: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Return the offsets and the bytes of a string column."""
    _, offsets, text = column.buffers()
    return np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset), np.frombuffer(text, np.uint8)


def _format_column(column: pa.Array) -> pa.Array:
    # Formatting a float costs several times as much as hashing it, so repeated ones are formatted once.
    if pa.types.is_floating(column.type) and len(column[:_SAMPLE_ROWS].unique()) < 0.8 * _SAMPLE_ROWS:
        encoded = column.dictionary_encode()
        return encoded.dictionary.cast(pa.string()).take(encoded.indices)
    return column.cast(pa.string())


def format_tab_lines(columns: Sequence[pa.Array]) -> bytes:
    """Return unquoted lines. A null is empty."""
    if not len(columns[0]):
        return b""
    fields, sink = list(map(_format_column, columns)), pa.BufferOutputStream()
    try:
        csv.write_csv(pa.table(fields, [""] * len(fields)), sink, _UNQUOTED_LINES)
    except pa.ArrowInvalid:  # the CSV writer is twice as fast, but refuses a quotation mark in an unquoted field
        return _join_fields(fields)
    return sink.getvalue().to_pybytes()


def _join_fields(columns: Sequence[pa.Array]) -> bytes:
    tab, line_feed, empty = to_string_array(["\t", "\n", ""])
    *fields, last_field = columns
    last_field = pc.binary_join_element_wise(last_field, empty, line_feed, null_handling="replace")
    offsets, text = get_string_buffers(pc.binary_join_element_wise(*fields, last_field, tab, null_handling="replace"))
    return text[offsets[0] : offsets[-1]].tobytes()
