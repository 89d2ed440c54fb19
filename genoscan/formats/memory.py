"""The writer of the table that a Python caller gets back."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa


def get_table(table: pa.Table) -> pa.Table:
    """The default `build_table`, for tasks whose result is a table already."""
    return table


class MemoryWriter:
    """After `finish`, `table` has all the rows, with dictionary columns decoded."""

    table: pa.Table

    def __init__(self, build_table: Callable[[Any], pa.Table] = get_table, schema: pa.Schema | None = None) -> None:
        """Without a `schema`, at least one table must be appended."""
        self.encoder = build_table
        self._tables: list[pa.Table] = []
        if schema is not None:
            self.append(pa.Table.from_batches([], schema))

    def append(self, encoded_chunk: pa.Table) -> None:
        schema = self._tables[0].schema if self._tables else _decode_dictionaries(encoded_chunk.schema)
        self._tables.append(encoded_chunk.cast(schema))

    def finish(self) -> None:
        self.table = pa.concat_tables(self._tables)


def _decode_dictionaries(schema: pa.Schema) -> pa.Schema:
    fields = [
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field for field in schema
    ]
    return pa.schema(fields, schema.metadata)
