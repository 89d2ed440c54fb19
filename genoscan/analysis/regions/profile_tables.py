"""A profile as tables: a row for each bin, or a row for each region."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from genoscan.analysis.regions.aggregation import FeatureProfile, RegionBins
from genoscan.analysis.regions.anchors import BinLayout, get_strands
from genoscan.formats.arrow import to_arrow_array, to_dictionary_array

MATRIX_SCHEMA = pa.schema(
    {
        "feature": pa.string(),
        "chrom": pa.string(),
        "start": pa.int64(),
        "end": pa.int64(),
        "name": pa.string(),
        "strand": pa.string(),
        "values": pa.list_(pa.float32()),
    }
)


def build_bin_table(profiles: Sequence[FeatureProfile], layout: BinLayout) -> pa.Table:
    feature_indexes = np.repeat(np.arange(len(profiles)), layout.bin_count)
    columns = {
        "feature": to_dictionary_array([profile.name for profile in profiles], feature_indexes).cast(pa.string()),
        "offset": to_arrow_array(np.tile(layout.offsets, len(profiles))),
    }
    for name in ("mean", "standard_error", "expected", "region_count"):
        values = np.concatenate([getattr(profile, name) for profile in profiles])
        columns[name] = to_arrow_array(values, np.isnan(values))
    return pa.table(columns)


def build_matrix_table(feature_names: Sequence[str], contig_names: pa.Array, bins: RegionBins) -> pa.Table:
    """A region's features are adjacent rows, so the order does not depend on how the regions were batched."""
    regions, matrices = bins
    feature_count, bin_count = len(matrices), matrices[0].shape[1]
    rows = regions.take(np.repeat(np.arange(len(regions)), feature_count))
    values = np.stack(matrices, axis=1).reshape(-1)
    list_offsets = to_arrow_array(np.arange(0, len(values) + 1, bin_count, dtype=np.int32))
    columns = [
        to_dictionary_array(feature_names, np.arange(len(rows)) % feature_count).cast(pa.string()),
        contig_names.take(to_arrow_array(rows.contig)),
        to_arrow_array(rows.start),
        to_arrow_array(rows.end),
        rows.columns["name"],
        to_dictionary_array("-.+", get_strands(rows) + 1).cast(pa.string()),
        pa.ListArray.from_arrays(list_offsets, to_arrow_array(values, np.isnan(values))),
    ]
    return pa.table(columns, schema=MATRIX_SCHEMA)
