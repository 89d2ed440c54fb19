"""Finds a track's rows by gene or transcript name."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genoscan.core.arrays import Integers

_VERSION_SUFFIX = r"\.\d+$"


class NameIndex(NamedTuple):
    """The rows stay in the track's spool file, so that a long list of names costs no memory."""

    spool_path: Path
    name_columns: Sequence[str]

    def find_rows(self, name: str, ignore_version: bool) -> Integers:
        """Return the contig, start and end of each row that has `name` in any letter case, with shape (3, rows)."""
        lower_name = pc.utf8_lower(name)
        matches = [np.empty((3, 0), np.int64)]
        with pa.memory_map(str(self.spool_path)) as source:
            spool = pa.ipc.open_file(source)
            for batch in map(spool.get_batch, range(spool.num_record_batches)):
                for column in self.name_columns:
                    names = pc.utf8_lower(batch[column].cast(pa.string()))
                    if ignore_version:
                        names = pc.replace_substring_regex(names, _VERSION_SUFFIX, "")
                    if len(rows := pc.indices_nonzero(pc.equal(names, lower_name))):
                        matches.append(np.array([batch[key].take(rows) for key in ("contig", "start", "end")]))
        return np.hstack(matches)
