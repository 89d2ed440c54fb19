"""Tracks as Arrow tables."""

import numpy as np
import pyarrow as pa

from genoscan.formats.arrow import DICTIONARY_TYPE, to_arrow_array, to_dictionary_array
from genoscan.tracks.track import Track

_TRACK_TYPES = {"chrom": DICTIONARY_TYPE, "start": pa.int64(), "end": pa.int64(), "score": pa.float32()}
TRACK_SCHEMA = pa.schema(pa.field(name, data_type, nullable=False) for name, data_type in _TRACK_TYPES.items())


def build_track_table(track: Track) -> pa.Table:
    contig = np.repeat((track.contig - track.metadata.first_contig).astype(np.int32), track.size)
    start, end = track.compute_bounds()
    columns = [to_dictionary_array(track.metadata.names, contig), *map(to_arrow_array, (start, end))]
    return pa.Table.from_arrays([*columns, to_arrow_array(track.get_scores())], schema=TRACK_SCHEMA)
