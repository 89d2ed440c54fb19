"""Tables as TSV or CSV."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from genoscan.core.payloads import EncodedChunk, SharedFile
from genoscan.formats.arrow import format_tab_lines, get_string_buffers, to_string_array
from genoscan.formats.text import TextEncoder, TextWriter

_BATCH_ROWS = 32_768
# What a spreadsheet would run as a formula, or read as opening a quotation. A lone sign is a strand.
_UNSAFE_PREFIX = r'^([=@"]|[+-].)'
_IS_UNSAFE_START = np.isin(np.arange(256), list(b'=@"+-'))


def _escape_column(column: pa.Array) -> pa.Array:
    """Return a column whose text stays one inert cell. A list becomes its elements, separated by commas."""
    data_type = column.type
    if pa.types.is_dictionary(data_type):
        return _escape_column(column.dictionary).take(column.indices)
    if pa.types.is_list(data_type) or pa.types.is_large_list(data_type) or pa.types.is_fixed_size_list(data_type):
        lists = pa.concat_arrays([column.cast(pa.list_(data_type.value_type))])
        comma, empty = to_string_array([",", ""])
        elements = _escape_column(lists.values).cast(pa.string()).fill_null(empty)
        return pc.binary_join(pa.ListArray.from_arrays(lists.offsets, elements, mask=lists.is_null()), comma)
    if not (pa.types.is_string(data_type) or pa.types.is_large_string(data_type) or pa.types.is_string_view(data_type)):
        return column
    column = pa.concat_arrays([column.cast(pa.string())])  # a slice shares the text of the whole column
    if not len(column):
        return column
    offsets, text = get_string_buffers(column)[0], column.buffers()[2].to_pybytes()
    # Both searches are far faster than the replacement, which few columns need.
    if any(character in text for character in b"\t\r\n"):
        column = pc.replace_substring_regex(column, r"[\t\r\n]", " ")
    if text and _IS_UNSAFE_START.take(np.frombuffer(text, np.uint8).take(offsets[:-1], mode="clip")).any():
        column = pc.replace_substring_regex(column, _UNSAFE_PREFIX, r"'\1")
    return column


def format_header(names: list[str], table_format: str) -> bytes:
    fields = _escape_column(to_string_array(names)).to_pylist()
    if table_format != "csv":
        return ("\t".join(fields) + "\n").encode()
    quoted_fields = ['"' + field.replace('"', '""') + '"' if {*',"'} & {*field} else field for field in fields]
    return (",".join(quoted_fields) + "\n").encode()


def format_rows(table: pa.Table, table_format: str) -> bytes:
    """Return the rows as "csv" or "tsv". Text that starts like a formula gets an apostrophe."""
    batches = (list(map(_escape_column, batch.columns)) for batch in table.to_batches(_BATCH_ROWS))
    if table_format != "csv":
        return b"".join(map(format_tab_lines, batches))
    sink = pa.BufferOutputStream()
    for columns in batches:
        csv.write_csv(pa.table(columns, table.column_names), sink, csv.WriteOptions(include_header=False))
    return sink.getvalue().to_pybytes()


@dataclass(frozen=True)
class _DelimitedEncoder:
    build_table: Callable[[Any], pa.Table]
    encode_text: TextEncoder

    def __call__(self, chunk_result: Any) -> EncodedChunk:
        table = self.build_table(chunk_result)
        return EncodedChunk(self.encode_text(table).payloads, table.column_names)


class DelimitedWriter:
    def __init__(
        self,
        file: SharedFile,
        is_compressed: bool,
        table_format: str,
        build_table: Callable[[Any], pa.Table],
        schema: pa.Schema | None,
    ) -> None:
        """Without a `schema`, the header is that of the first chunk."""
        self._text_writer = TextWriter(file, is_compressed, partial(format_rows, table_format=table_format))
        self.encoder = _DelimitedEncoder(build_table, self._text_writer.encoder)
        self._format, self._schema = table_format, schema
        self._has_header = False

    def append(self, encoded_chunk: EncodedChunk) -> None:
        self._write_header(encoded_chunk.metadata)
        self._text_writer.append(encoded_chunk)

    def finish(self) -> None:
        if self._schema is not None:
            self._write_header(self._schema.names)
        self._text_writer.finish()

    def _write_header(self, names: list[str]) -> None:
        if not self._has_header:
            self._text_writer.write_text(format_header(names, self._format))
            self._has_header = True
