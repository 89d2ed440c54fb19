"""An external merge sort of intervals, so that memory does not grow with a track's rows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from genoscan.core.arrays import Integers
from genoscan.core.intervals import CONTIG_STRIDE

# A run is spooled in blocks. The merge holds about one block of each run, and a batch.
_RUN_BYTES = 1 << 24
_ROWS_PER_BLOCK = 1024
_ROWS_PER_BATCH = 1 << 16


def _compute_keys(table: pa.Table) -> Integers:
    return table["contig"].to_numpy() * CONTIG_STRIDE + table["start"].to_numpy()


class RowSorter:
    """Sorts tables of one schema by their `contig` and `start` columns, through the Arrow file `spool_path`."""

    def __init__(self, spool_path: Path, schema: pa.Schema) -> None:
        self._spool_path = spool_path
        self._sink = pa.OSFile(str(spool_path), "wb")
        self._writer = pa.ipc.new_file(self._sink, schema)
        self._first_keys: list[int] = []
        self._run: list[pa.Table] = []
        self._run_bytes = 0

    def append(self, table: pa.Table) -> None:
        self._run.append(table)
        self._run_bytes += table.nbytes
        if self._run_bytes >= _RUN_BYTES:
            self._spool_run()

    def _spool_run(self) -> None:
        table = pa.concat_tables(self._run)
        self._run, self._run_bytes = [], 0
        keys = _compute_keys(table)
        order = np.argsort(keys, kind="stable")
        row = 0
        for block in table.take(order).to_batches(_ROWS_PER_BLOCK):
            if len(block):
                self._writer.write_batch(block)
                self._first_keys.append(int(keys[order[row]]))
                row += len(block)

    def close(self) -> None:
        with self._sink:
            if self._run:
                self._spool_run()
            self._writer.close()

    def iterate_sorted(self) -> Iterator[pa.Table]:
        """Yield all rows in order. Call `close` first."""
        block_order = np.argsort(self._first_keys, kind="stable").tolist()
        next_keys = [*sorted(self._first_keys)[1:], np.iinfo(np.int64).max]
        with pa.OSFile(str(self._spool_path)) as source:
            spool = pa.ipc.open_file(source)
            pending, carried_rows, new_rows = [], 0, 0
            for block_index, next_key in zip(block_order, next_keys, strict=False):
                pending.append(spool.get_batch(block_index))
                new_rows += len(pending[-1])
                if new_rows < max(_ROWS_PER_BATCH, carried_rows) and block_index != block_order[-1]:
                    continue
                table = pa.Table.from_batches(pending)
                keys = _compute_keys(table)
                order = np.argsort(keys, kind="stable")
                final_rows = int(np.searchsorted(keys[order], next_key, side="right"))  # no unread row precedes these
                for first in range(0, final_rows, _ROWS_PER_BATCH):
                    yield table.take(order[first : min(final_rows, first + _ROWS_PER_BATCH)])
                pending = table.take(order[final_rows:]).to_batches()
                carried_rows, new_rows = len(table) - final_rows, 0
