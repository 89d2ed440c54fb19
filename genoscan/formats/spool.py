"""A temporary file of tables, for input that needs two passes and may be a pipe or larger than memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile, gettempdir

import pyarrow as pa

from genoscan.core.paths import wrap_write_errors

_MAX_MEMORY_BYTES = 1 << 24


@contextmanager
def spool_tables(tables: Iterable[pa.Table]) -> Iterator[Iterator[pa.Table]]:
    """Consume `tables` on entry, and provide an iterator that reads them back once."""
    with SpooledTemporaryFile(_MAX_MEMORY_BYTES, prefix="genoscan-") as file:
        sizes = []
        for table in tables:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
            with wrap_write_errors(f"a temporary file in {gettempdir()} (set TMPDIR to move it)"):
                sizes.append(file.write(sink.getvalue()))
        file.seek(0)
        yield (pa.ipc.open_stream(file.read(size)).read_all() for size in sizes)
