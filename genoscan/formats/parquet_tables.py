"""Any Arrow table as Parquet row groups. pyarrow encodes a whole file, from which the pages and footer are taken."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from genoscan.core.summary import METADATA_KEY, Summary, to_json
from genoscan.formats.parquet_file import MAGIC, ROW_GROUPS_FIELD, RowGroups
from genoscan.formats.thrift import I64, FileOffset, Struct, decode_struct, encode_template

_TRAILER_SIZE = 4 + len(MAGIC)
_MAX_ROW_GROUP_ROWS = 1 << 20
_POSITION_COLUMNS = ("start", "end", "pos")

# Field ids in parquet.thrift.
_COLUMNS_FIELD, _GROUP_OFFSET_FIELD, _ORDINAL_FIELD = 1, 5, 7  # RowGroup
_COLUMN_METADATA_FIELD = 3  # ColumnChunk
_PAGE_OFFSET_FIELDS = (9, 10, 11)  # ColumnMetaData: data, index and dictionary page


@dataclass(frozen=True)
class TableRowGroupEncoder:
    build_table: Callable[[Any], pa.Table]
    provenance: Summary | None

    def __call__(self, chunk_result: Any) -> RowGroups:
        return encode_table(self.build_table(chunk_result), self.provenance)


def encode_table(table: pa.Table, provenance: Summary | None) -> RowGroups:
    """The footer gets the metadata of the table's schema, and `provenance` if it is given."""
    file = _write_file(table, provenance)
    footer_end = len(file) - _TRAILER_SIZE
    footer_start = footer_end - int.from_bytes(file[footer_end : footer_end + 4], "little")
    file_metadata = decode_struct(bytes(file[footer_start:footer_end]))
    _, (_, row_groups) = file_metadata.pop(ROW_GROUPS_FIELD)
    for row_group in row_groups:
        row_group.pop(_ORDINAL_FIELD, None)
        _make_offsets_relative(row_group, (_GROUP_OFFSET_FIELD,))
        _, (_, columns) = row_group[_COLUMNS_FIELD]
        for column in columns:
            _make_offsets_relative(column[_COLUMN_METADATA_FIELD][1], _PAGE_OFFSET_FIELDS)
    templates = [encode_template(row_group) for row_group in row_groups]
    return RowGroups([file[len(MAGIC) : footer_start]], templates, len(table), file_metadata)


def _make_offsets_relative(struct: Struct, field_ids: tuple[int, ...]) -> None:
    for field_id in struct.keys() & field_ids:
        struct[field_id] = (I64, FileOffset(struct[field_id][1] - len(MAGIC)))


def _write_file(table: pa.Table, provenance: Summary | None) -> memoryview:
    metadata = (table.schema.metadata or {}) | ({METADATA_KEY: to_json(provenance)} if provenance else {})
    sink = pa.BufferOutputStream()
    # Positions are not delta-encoded, because fastparquet misreads large deltas.
    with parquet.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        use_dictionary=[name for name in table.column_names if name not in _POSITION_COLUMNS],
        write_page_index=False,  # it would hold offsets too
        store_schema=False,  # so that dictionary columns are read as plain strings
    ) as writer:
        if metadata:
            writer.add_key_value_metadata(metadata)
        if len(table):
            writer.write_table(table, row_group_size=_MAX_ROW_GROUP_ROWS)
    return memoryview(sink.getvalue())
